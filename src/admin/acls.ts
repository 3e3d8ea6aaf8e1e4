import { and, eq, gt } from 'drizzle-orm'
import { z } from 'zod'
import { audit } from '../acls/audit.ts'
import { finishJobs } from '../acls/finish.ts'
import type { AclJob } from '../acls/plan.ts'
import { enqueue, jobsOf, retryParked } from '../acls/queue.ts'
import { aclJobCounts, JOB_STATES } from '../acls/status.ts'
import { locationOf } from '../acls/storage.ts'
import { changeOf } from '../acls/work.ts'
import type { Context } from '../cluster/context.ts'
import type { AclTarget } from '../config/acls.ts'
import { HoldfastError } from '../errors.ts'
import { aclJobs } from '../store/schema/acls.ts'
import { operation } from './operation.ts'
import { pageOf, pageQuery, pageSchema } from './paging.ts'

const countsSchema = z.record(z.enum(JOB_STATES), z.int())
const option = z.stringbool().default(false)

export const aclJobSchema = z.object({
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
export const aclTargetSchema = z.object({
  name: z.string(),
  type: z.enum(['posix', 'adls']),
  root: z.string(),
  dryRun: z.boolean(),
  jobs: countsSchema,
})
export const aclSyncSchema = z.object({
  dryRun: z.boolean(),
  changes: z.array(aclJobSchema),
  jobs: countsSchema,
})
export const aclAuditSchema = z.object({
  folders: z.int(),
  paths: z.int(),
  drift: z.array(aclJobSchema),
  jobs: countsSchema,
})

export const aclOperations = [
  operation({
    method: 'get',
    path: '/acls',
    summary: 'List storage ACL targets, with their jobs counted by state',
    openTo: ['policyRead'],
    query: pageQuery,
    response: pageSchema(aclTargetSchema),
    async handle({ context, query }) {
      const views = context.config.acls.map(async (target) => {
        const { name, type, root, dryRun } = target
        return { name, type, root, dryRun, jobs: await countsOf(context, target) }
      })
      return pageOf(await Promise.all(views), ({ name }) => name, query)
    },
  }),
  operation({
    method: 'get',
    path: '/acls/{name}/jobs',
    summary: "List a target's jobs, one for each folder",
    openTo: ['policyRead'],
    query: pageQuery.extend({ state: z.enum(JOB_STATES).optional() }),
    response: pageSchema(aclJobSchema),
    async handle({ context, params, query: { state, cursor, limit } }) {
      const target = targetNamed(context, params.name)
      const after = cursor === undefined ? undefined : gt(aclJobs.path, pathIn(cursor))
      const jobs = await context.db
        .select()
        .from(aclJobs)
        .where(and(jobsOf(target), state && eq(aclJobs.state, state), after))
        .orderBy(aclJobs.path)
        .limit(limit + 1)
      const last = jobs.length > limit ? jobs[limit - 1] : undefined
      return { items: viewsOf(target, jobs.slice(0, limit)), next: last ? cursorAt(last.path) : null }
    },
  }),
  operation({
    method: 'post',
    path: '/acls/{name}/sync',
    summary: 'Bring ACLs in step with the rules, and answer when done',
    query: z.strictObject({ dryRun: option, force: option }),
    response: aclSyncSchema,
    async handle({ context, params, query }) {
      const target = targetNamed(context, params.name)
      const dryRun = query.dryRun || target.dryRun
      await context.ledger.catchUp()
      const readOpen = () =>
        context.db
          .select()
          .from(aclJobs)
          .where(and(jobsOf(target), eq(aclJobs.state, 'queued')))
      const before = await readOpen()
      const queued = await enqueue(context, target, query.force ? 'force' : 'all', dryRun)
      // A replica's follower may have queued a change in between, which neither of those shows.
      const after = await readOpen()
      if (!dryRun) await finishJobs(context, target)
      const changes = new Map([...before, ...after, ...queued].map((job) => [job.path, job]))
      return {
        dryRun,
        changes: viewsOf(target, [...changes.values()]),
        jobs: await countsOf(context, target),
      }
    },
  }),
  operation({
    method: 'post',
    path: '/acls/{name}/audit',
    summary: 'Compare ACLs with the rules, repair them if asked, and answer when done',
    query: z.strictObject({ repair: option }),
    response: aclAuditSchema,
    async handle({ context, params, query: { repair } }) {
      const target = targetNamed(context, params.name)
      if (repair && target.dryRun)
        throw new HoldfastError('conflict', `${target.name} has dryRun set, so nothing may be repaired.`)
      await context.ledger.catchUp()
      const { folders, paths, drifted } = await audit(context, target, repair)
      if (repair) await finishJobs(context, target)
      return { folders, paths, drift: viewsOf(target, drifted), jobs: await countsOf(context, target) }
    },
  }),
  operation({
    method: 'post',
    path: '/acls/{name}/retry',
    summary: 'Queue parked jobs again: all, or the one at a path',
    query: z.strictObject({
      path: z
        .string()
        .regex(/^[^\0]*$/, 'must not contain NUL')
        .optional(),
    }),
    response: z.object({ requeued: z.int() }),
    handle: async ({ context, params, query }) => ({
      requeued: await retryParked(context, targetNamed(context, params.name), query.path),
    }),
  }),
]

// The slash keeps the root's cursor from being empty.
const cursorAt = (path: string) => Buffer.from(`/${path}`).toString('base64url')
const pathIn = (cursor: string) => Buffer.from(cursor, 'base64url').toString().slice(1).replaceAll('\0', '')

function targetNamed({ config }: Context, name = ''): AclTarget {
  const target = config.acls.find((each) => each.name === name)
  if (!target) throw new HoldfastError('not_found', `There is no ACL target named ${name}.`)
  return target
}

async function countsOf(context: Context, { name }: AclTarget) {
  const counts = (await aclJobCounts(context)).filter(({ target }) => target === name)
  return Object.fromEntries(counts.map(({ state, count }) => [state, count]))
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
