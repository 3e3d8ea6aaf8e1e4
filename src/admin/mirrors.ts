import { and, eq } from 'drizzle-orm'
import { z } from 'zod'
import type { Context } from '../cluster/context.ts'
import type { MirrorConfig } from '../config/mirrors.ts'
import { HoldfastError } from '../errors.ts'
import { migrate, migrationSchema } from '../mirror/migrate.ts'
import { forgetMirror } from '../mirror/retire.ts'
import { mirrorStatuses, mirrorStatusSchema } from '../mirror/status.ts'
import { knownTo, storedSet, syncMirror } from '../mirror/sync.ts'
import { mirrorPolicies } from '../store/schema/mirrors.ts'
import { operation } from './operation.ts'
import { pageOf, pageQuery, pageSchema } from './paging.ts'

const ids = z.array(z.string())
const stateSchema = z.enum(['enabled', 'disabled', 'excluded'])

export const mirrorSyncSchema = mirrorStatusSchema.extend({
  changes: z.object({ created: ids, changed: ids, disabled: ids, deleted: ids }),
})
export const mirrorPolicySchema = z.object({
  id: z.string(),
  name: z.string(),
  state: stateSchema,
  notes: z.array(z.string()),
})

export const mirrorOperations = [
  operation({
    method: 'get',
    path: '/mirrors',
    summary: 'List Ranger mirrors, with how fresh each is',
    openTo: ['policyRead'],
    query: pageQuery,
    response: pageSchema(mirrorStatusSchema),
    handle: async ({ context, query }) => pageOf(await mirrorStatuses(context), ({ name }) => name, query),
  }),
  operation({
    method: 'get',
    path: '/mirrors/{name}/policies',
    summary: "List a mirror's policies, with each way in which their translation differs",
    openTo: ['policyRead'],
    query: pageQuery.extend({ state: stateSchema.optional() }),
    response: pageSchema(mirrorPolicySchema),
    async handle({ context, params, query }) {
      const { mirror, id, name, state, notes } = mirrorPolicies
      const rows = await context.db
        .select({ id, name, state, notes })
        .from(mirrorPolicies)
        .where(and(eq(mirror, mirrorNamed(context, params.name).name), query.state && eq(state, query.state)))
      return pageOf(rows, (row) => row.id.padStart(20), query)
    },
  }),
  operation({
    method: 'get',
    path: '/mirrors/{name}/migration',
    summary: "A mirror's policies as rules and roles of Holdfast's own",
    openTo: ['policyRead'],
    response: migrationSchema,
    async handle({ context, params }) {
      const mirror = mirrorNamed(context, params.name)
      const set = await storedSet(context.db, mirror.name)
      if (!set)
        throw new HoldfastError('conflict', `Mirror ${mirror.name} has not been read yet. Sync it first.`)
      return migrate(mirror, set, knownTo(context.replica.current()))
    },
  }),
  operation({
    method: 'post',
    path: '/mirrors/{name}/sync',
    summary: 'Read a mirror now, and answer when what changed is in force',
    response: mirrorSyncSchema,
    async handle({ context, caller, params }) {
      const mirror = mirrorNamed(context, params.name)
      const changes = await syncMirror(context, mirror, caller.actor)
      // Another sync may have stored the same set a moment ago, and still be waiting for the replicas.
      await context.ledger.catchUp()
      await context.replica.publish()
      return { ...(await mirrorStatuses(context)).find(({ name }) => name === mirror.name), changes }
    },
  }),
  operation({
    method: 'delete',
    path: '/mirrors/{name}',
    summary: 'Forget a mirror that is no longer configured, with its restrictions and guards',
    handle: ({ context, caller, params: { name = '' } }) => forgetMirror(context, name, caller.actor),
  }),
]

function mirrorNamed({ config }: Context, name = ''): MirrorConfig {
  const mirror = config.mirrors.find((each) => each.name === name)
  if (!mirror) throw new HoldfastError('not_found', `There is no mirror named ${name}.`)
  return mirror
}
