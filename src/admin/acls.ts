import { and, eq, gt } from 'drizzle-orm'
import { z } from 'zod'
import { audit } from '../acls/audit.ts'
import type { AclJob } from '../acls/plan.ts'
import { enqueue, jobsOf, retryParked } from '../acls/queue.ts'
import { aclJobCounts, JOB_STATES } from '../acls/status.ts'
import { locationOf } from '../acls/storage.ts'
import { changeOf, finishJobs } from '../acls/work.ts'
import type { Context } from '../cluster/context.ts'
import type { AclTarget } from '../config/acls.ts'
import { conflict, findNamed } from '../errors.ts'
import { aclJobs } from '../store/schema/acls.ts'
import { byName, pageOf, pageQuery, pageSchema } from './paging.ts'
import { done, resource, route } from './route.ts'

const countsSchema = z.record(z.enum(JOB_STATES), z.int())
const pathSchema = z.string().regex(/^[^\0]*$/, 'must not contain NUL')
const option = z.stringbool().default(false)

const aclJobSchema = z.object({
  path: z.string(),
  location: z.string(),
  kind: z.enum(['table', 'parent', 'retired']),
  tables: z.array(z.string()),
  state: z.enum(JOB_STATES),
  entries: z.record(z.string(), z.string()),
  removes: z.array(z.string()),
  revokes: z.boolean(),
  attempts: z.int(),
  processed: z.int(),
  failed: z.int(),
  error: z.string().nullable(),
  withheld: z.string().nullable(),
  drift: z.string().nullable(),
  updatedAt: z.iso.datetime(),
})
const aclTargetSchema = z.object({
  name: z.string(),
  type: z.enum(['posix', 'adls']),
  root: z.string(),
  dryRun: z.boolean(),
  jobs: countsSchema,
})
const aclSyncSchema = z.object({ dryRun: z.boolean(), changes: z.array(aclJobSchema), jobs: countsSchema })
const aclAuditSchema = z.object({
  folders: z.int(),
  paths: z.int(),
  drift: z.array(aclJobSchema),
  jobs: countsSchema,
})

export const aclRoutes = resource()
  .openapi(
    route('get', '/acls', {
      summary: 'List storage ACL targets, with their jobs counted by state',
      openTo: ['policyRead'],
      request: { query: pageQuery },
      responses: { 200: done(pageSchema(aclTargetSchema)) },
    }),
    async ({ env: context, req, json }) => {
      const views = context.config.acls.map(async (target) => {
        const { name, type, root, dryRun } = target
        return { name, type, root, dryRun, jobs: await countsOf(context, target) }
      })
      return json(pageOf(await Promise.all(views), byName, req.valid('query')))
    },
  )
  .openapi(
    route('get', '/acls/{name}/jobs', {
      summary: "List a target's jobs, one for each folder",
      openTo: ['policyRead'],
      request: { query: pageQuery.extend({ state: z.enum(JOB_STATES).optional() }) },
      responses: { 200: done(pageSchema(aclJobSchema)) },
    }),
    async ({ env: context, req, json }) => {
      const { state, cursor, limit } = req.valid('query')
      const target = targetNamed(context, req.param('name'))
      const after = cursor === undefined ? undefined : gt(aclJobs.path, pathIn(cursor))
      const jobs = await context.db
        .select()
        .from(aclJobs)
        .where(and(jobsOf(target), state && eq(aclJobs.state, state), after))
        .orderBy(aclJobs.path)
        .limit(limit + 1)
      const last = jobs.length > limit ? jobs[limit - 1] : undefined
      return json({ items: viewsOf(target, jobs.slice(0, limit)), next: last ? cursorAt(last.path) : null })
    },
  )
  .openapi(
    route('post', '/acls/{name}/sync', {
      summary: 'Bring ACLs in step with the rules, and answer when done',
      request: { query: z.strictObject({ dryRun: option, force: option }) },
      responses: { 200: done(aclSyncSchema) },
    }),
    async ({ env: context, req, json }) => {
      const query = req.valid('query')
      const target = targetNamed(context, req.param('name'))
      const dryRun = query.dryRun || target.dryRun
      await context.ledger.catchUp()
      const isQueued = and(jobsOf(target), eq(aclJobs.state, 'queued'))
      const readOpen = () => context.db.select().from(aclJobs).where(isQueued)
      const before = await readOpen()
      const queued = await enqueue(context, target, query.force ? 'force' : 'all', dryRun)
      // A replica's follower may have queued a change in between, which neither of those shows.
      const after = await readOpen()
      if (!dryRun) await finishJobs(context, target)
      const changes = new Map([...before, ...after, ...queued].map((job) => [job.path, job]))
      const jobs = await countsOf(context, target)
      return json({ dryRun, changes: viewsOf(target, [...changes.values()]), jobs })
    },
  )
  .openapi(
    route('post', '/acls/{name}/audit', {
      summary: 'Compare ACLs with the rules, repair them if asked, and answer when done',
      request: { query: z.strictObject({ repair: option }) },
      responses: { 200: done(aclAuditSchema) },
    }),
    async ({ env: context, req, json }) => {
      const { repair } = req.valid('query')
      const target = targetNamed(context, req.param('name'))
      if (repair && target.dryRun)
        throw conflict(`${target.name} has dryRun set, so nothing may be repaired.`)
      await context.ledger.catchUp()
      const { folders, paths, drifted } = await audit(context, target, repair)
      if (repair) await finishJobs(context, target)
      return json({ folders, paths, drift: viewsOf(target, drifted), jobs: await countsOf(context, target) })
    },
  )
  .openapi(
    route('post', '/acls/{name}/retry', {
      summary: 'Queue parked jobs again: all, or the one at a path',
      request: { query: z.strictObject({ path: pathSchema.optional() }) },
      responses: { 200: done(z.object({ requeued: z.int() })) },
    }),
    async ({ env: context, req, json }) => {
      const target = targetNamed(context, req.param('name'))
      return json({ requeued: await retryParked(context, target, req.valid('query').path) })
    },
  )

// The slash keeps the root's cursor from being empty.
const cursorAt = (path: string) => Buffer.from(`/${path}`).toString('base64url')
const pathIn = (cursor: string) => Buffer.from(cursor, 'base64url').toString().slice(1).replaceAll('\0', '')

const targetNamed = ({ config }: Context, name: string) => findNamed(config.acls, name, 'ACL target')

async function countsOf(context: Context, { name }: AclTarget) {
  const counts = { queued: 0, running: 0, parked: 0, done: 0 }
  for (const { target, state, count } of await aclJobCounts(context))
    if (target === name) counts[state] = count
  return counts
}

function viewsOf(target: AclTarget, jobs: readonly AclJob[]): z.output<typeof aclJobSchema>[] {
  return jobs.map((job) => {
    const { path, kind, state, revokes, attempts, processed, failed, error, withheld, drift } = job
    return {
      path,
      location: locationOf(target, path),
      tables: [...job.tables],
      entries: job.wanted,
      removes: [...changeOf(job).remove],
      ...{ kind, state, revokes, attempts, processed, failed, error, withheld, drift },
      updatedAt: new Date(job.updatedAt).toISOString(),
    }
  })
}
