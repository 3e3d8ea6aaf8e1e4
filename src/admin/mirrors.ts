import { and, eq } from 'drizzle-orm'
import { z } from 'zod'
import type { Context } from '../cluster/context.ts'
import { conflict, findNamed } from '../errors.ts'
import { migrate, migrationSchema } from '../mirror/migrate.ts'
import { forgetMirror } from '../mirror/retire.ts'
import { mirrorStatuses, mirrorStatusSchema } from '../mirror/status.ts'
import { knownTo, storedSet, syncMirror } from '../mirror/sync.ts'
import { mirrorPolicies } from '../store/schema/mirrors.ts'
import { byName, pageOf, pageQuery, pageSchema } from './paging.ts'
import { done, NO_CONTENT, resource, route } from './route.ts'

const ids = z.array(z.string())
const stateSchema = z.enum(['enabled', 'disabled', 'excluded'])

const mirrorSyncSchema = mirrorStatusSchema.extend({
  changes: z.object({ created: ids, changed: ids, disabled: ids, deleted: ids }),
})
const mirrorPolicySchema = z.object({
  id: z.string(),
  name: z.string(),
  state: stateSchema,
  notes: z.array(z.string()),
})

export const mirrorRoutes = resource()
  .openapi(
    route('get', '/mirrors', {
      summary: 'List Ranger mirrors, with how fresh each is',
      openTo: ['policyRead'],
      request: { query: pageQuery },
      responses: { 200: done(pageSchema(mirrorStatusSchema)) },
    }),
    async ({ env: context, req, json }) =>
      json(pageOf(await mirrorStatuses(context), byName, req.valid('query'))),
  )
  .openapi(
    route('get', '/mirrors/{name}/policies', {
      summary: "List a mirror's policies, with each way in which their translation differs",
      openTo: ['policyRead'],
      request: { query: pageQuery.extend({ state: stateSchema.optional() }) },
      responses: { 200: done(pageSchema(mirrorPolicySchema)) },
    }),
    async ({ env: context, req, json }) => {
      const query = req.valid('query')
      const { mirror, id, name, state, notes } = mirrorPolicies
      const isOfMirror = eq(mirror, mirrorNamed(context, req.param('name')).name)
      const isWanted = and(isOfMirror, query.state && eq(state, query.state))
      const rows = await context.db.select({ id, name, state, notes }).from(mirrorPolicies).where(isWanted)
      const policies = rows.map((row) => ({ ...row, notes: [...row.notes] }))
      return json(pageOf(policies, (row) => row.id.padStart(20), query))
    },
  )
  .openapi(
    route('get', '/mirrors/{name}/migration', {
      summary: "A mirror's policies as rules and roles of Holdfast's own",
      openTo: ['policyRead'],
      responses: { 200: done(migrationSchema) },
    }),
    async ({ env: context, req, json }) => {
      const mirror = mirrorNamed(context, req.param('name'))
      const set = await storedSet(context.db, mirror.name)
      if (!set) throw conflict(`Mirror ${mirror.name} has not been read yet. Sync it first.`)
      return json(migrate(mirror, set, knownTo(context.replica.current())))
    },
  )
  .openapi(
    route('post', '/mirrors/{name}/sync', {
      summary: 'Read a mirror now, and answer when what changed is in force',
      responses: { 200: done(mirrorSyncSchema) },
    }),
    async ({ env: context, req, json, var: { caller } }) => {
      const mirror = mirrorNamed(context, req.param('name'))
      const changes = await syncMirror(context, mirror, caller.actor)
      // Another sync may have stored the same set a moment ago, and still be waiting for the replicas.
      await context.ledger.catchUp()
      await context.replica.publish(context.hangUp)
      const status = (await mirrorStatuses(context)).find(({ name }) => name === mirror.name)
      if (!status) throw new Error(`mirror ${mirror.name} is configured and has no status`)
      return json({ ...status, changes })
    },
  )
  .openapi(
    route('delete', '/mirrors/{name}', {
      summary: 'Forget a mirror that is no longer configured, with its restrictions and guards',
      responses: NO_CONTENT,
    }),
    async ({ env: context, req, body, var: { caller } }) => {
      await forgetMirror(context, req.param('name'), caller.actor)
      return body(null, 204)
    },
  )

const mirrorNamed = ({ config }: Context, name: string) => findNamed(config.mirrors, name, 'mirror')
