// Turns the version log into jobs. A stored cursor says how far it has been read, so a write to the policy
// does nothing extra, and no crash between the write and its jobs can lose them.

import { createHash } from 'node:crypto'
import { isDeepStrictEqual } from 'node:util'
import { and, eq, gt, inArray, sql } from 'drizzle-orm'
import { isEnforced } from '../access/enforcement.ts'
import type { Context } from '../cluster/context.ts'
import type { Snapshot } from '../cluster/snapshot.ts'
import type { AclTarget } from '../config/acls.ts'
import { tableTarget } from '../policy/names.ts'
import type { StoredRule } from '../policy/rule.ts'
import { parseScope } from '../policy/scope/scope.ts'
import { ScopeIndex } from '../policy/scope/scope-index.ts'
import type { Table } from '../policy/table/tables.ts'
import { inBatches, upsertAll } from '../store/bulk.ts'
import type { Head } from '../store/delta.ts'
import { readHead } from '../store/read.ts'
import { aclJobs, aclTargets } from '../store/schema/acls.ts'
import { policyEdits } from '../store/schema/policy.ts'
import type { Database } from '../store/store.ts'
import { addStrayed } from './hand-made-store.ts'
import { type AclJob, bearsOn, enclosing, type Folder, planFolders, takesAway } from './plan.ts'

/** `changes` looks only at what the log names. `all` looks at every table, and `force` also redoes every job. */
export type Reach = 'changes' | 'all' | 'force'

/** What a job is reset to when it must start over. */
export const RESTART = {
  state: 'queued',
  attempts: 0,
  continuation: null,
  processed: 0,
  failed: 0,
  error: null,
} as const

export const jobsOf = (target: AclTarget) => eq(aclJobs.target, target.name)
export const jobAt = (target: AclTarget, path: string) => and(jobsOf(target), eq(aclJobs.path, path))

/** Every change to a target's jobs is made under its row's lock, so each sees the others whole. */
export function withQueue<Result>(
  { db }: Context,
  target: AclTarget,
  work: (tx: Database, now: number, cursor: typeof aclTargets.$inferSelect) => Promise<Result>,
): Promise<Result> {
  return db.transaction(async (tx) => {
    const lock = () => tx.select().from(aclTargets).where(eq(aclTargets.name, target.name)).for('update')
    let [cursor] = await lock()
    const { now } = await readHead(tx)
    if (!cursor) {
      const first = {
        name: target.name,
        root: target.root,
        revision: -1,
        version: -1,
        digest: '',
        auditedAt: now,
      }
      await tx.insert(aclTargets).values(first).onConflictDoNothing()
      ;[cursor] = await lock()
    }
    return work(tx, now, cursor as NonNullable<typeof cursor>)
  })
}

/** Queues what has changed, and returns those jobs. A dry run stores nothing. */
export function enqueue(
  context: Context,
  target: AclTarget,
  reach: Reach,
  isDryRun = false,
): Promise<AclJob[]> {
  const catalogs = context.config.catalogs.filter(isEnforced).map(({ name }) => name)
  const digest = createHash('sha256')
    .update(JSON.stringify([target.root, target.principals, target.exclude, catalogs]))
    .digest('hex')

  return withQueue(context, target, async (tx, now, cursor) => {
    // A replica that is behind the cursor would undo newer work.
    if (context.replica.current().revision < cursor.revision) return []
    const readTo = context.replica.current().version
    const changed =
      reach === 'changes' && cursor.digest === digest && (await changedScopes(tx, cursor.version))
    const isAffectedIn = (snapshot: Snapshot) => {
      const scopes = snapshot.version === readTo && changed
      return (table: Table) =>
        !scopes || table.revision > cursor.revision || scopes.covering(tableTarget(table.name)).length > 0
    }
    const advance = ({ revision, version }: Head) =>
      tx
        .update(aclTargets)
        .set({ root: target.root, revision, version, digest })
        .where(eq(aclTargets.name, target.name))

    // Holds, guards and rules on tables that are elsewhere change no folder, so no job is read for them.
    if (changed && !(await hasClearedFolder(tx, target))) {
      const snapshot = context.replica.current()
      if (!bearsOn(target, snapshot, cursor.revision, isAffectedIn(snapshot))) {
        if (!isDryRun) await advance(snapshot)
        return []
      }
    }
    const stored = await tx.select().from(aclJobs).where(jobsOf(target))
    const known = new Map(cursor.root === target.root ? stored.map((job) => [job.path, job]) : [])

    const snapshot = context.replica.current()
    const { revision, version } = snapshot
    const plan = planFolders({ snapshot, target, catalogs, known, isAffected: isAffectedIn(snapshot) })
    const gone = stored.filter(({ path }) => !plan.has(path))
    const { queued, relabelled } = jobsFor(target, plan, known, now, reach === 'force')
    if (isDryRun) return queued

    // Jobs under an earlier root are forgotten, and so is what they found there.
    const isRerooted = cursor.root !== target.root
    if (isRerooted)
      await addStrayed(
        tx,
        cursor,
        stored.flatMap(({ written }) => written),
      )
    const paths = (isRerooted ? stored : gone).map(({ path }) => path)
    await inBatches(paths, (some) =>
      tx.delete(aclJobs).where(and(jobsOf(target), inArray(aclJobs.path, some))),
    )
    await upsertAll(tx, aclJobs, [aclJobs.target, aclJobs.path], [...queued, ...relabelled])
    await advance({ revision, version })
    return queued
  })
}

/** Tables inside a retired folder wait for it to be cleared. */
const hasClearedFolder = async (tx: Database, target: AclTarget): Promise<boolean> =>
  (await tx.$count(aclJobs, and(jobsOf(target), eq(aclJobs.kind, 'retired'), eq(aclJobs.state, 'done')))) > 0

/** Puts parked jobs back in the queue, and returns how many there were. */
export function retryParked(context: Context, target: AclTarget, path?: string): Promise<number> {
  return withQueue(context, target, async (tx, now) => {
    const requeued = await tx
      .update(aclJobs)
      .set({ ...RESTART, turn: sql`${aclJobs.turn} + 1`, dueAt: now, updatedAt: now })
      .where(and(path === undefined ? jobsOf(target) : jobAt(target, path), eq(aclJobs.state, 'parked')))
      .returning({ path: aclJobs.path })
    return requeued.length
  })
}

/** The scopes of the rules edited since a version, or false if a role was, which may bear on any table. */
async function changedScopes(tx: Database, version: number): Promise<ScopeIndex<true> | false> {
  const edits = await tx
    .select()
    .from(policyEdits)
    .where(and(inArray(policyEdits.kind, ['rule', 'role']), gt(policyEdits.version, version)))
  const scopes = new ScopeIndex<true>()
  for (const { kind, before, after } of edits) {
    if (kind === 'role') return false
    for (const { table, namespace = '' } of [before, after].filter(Boolean) as StoredRule[]) {
      scopes.add(table ? parseScope('table', table) : parseScope('namespace', namespace), true)
    }
  }
  return scopes
}

function jobsFor(
  target: AclTarget,
  plan: ReadonlyMap<string, Folder>,
  known: ReadonlyMap<string, AclJob>,
  now: number,
  isForced: boolean,
) {
  // A folder that comes to enclose others takes over what was written in them.
  const absorbed = new Map<Folder | undefined, AclJob[]>()
  for (const job of known.values()) {
    if (plan.has(job.path) || job.written.length === 0) continue
    const outer = enclosing(plan, job.path)
    absorbed.set(outer, [...(absorbed.get(outer) ?? []), job])
  }

  const queued: AclJob[] = []
  const relabelled: AclJob[] = []
  for (const folder of plan.values()) {
    const { path, kind, tables, wanted, withheld } = folder
    const before = known.get(path)
    const inner = absorbed.get(folder) ?? []
    if (
      !isForced &&
      inner.length === 0 &&
      before?.kind === kind &&
      isDeepStrictEqual(before.wanted, wanted)
    ) {
      if (before.withheld !== withheld || !isDeepStrictEqual(before.tables, tables))
        relabelled.push({ ...before, tables, withheld })
      continue
    }
    const earlier = before ? [before, ...inner] : inner
    const written = [...new Set(earlier.flatMap((job) => job.written))]
    const revokes =
      written.some((key) => !wanted[key]) ||
      earlier.some((job) => takesAway(job.wanted, wanted) || (job.revokes && job.state !== 'done'))
    queued.push({
      target: target.name,
      ...{ path, kind, tables, wanted, withheld, written, revokes },
      ...RESTART,
      turn: (before?.turn ?? 0) + 1,
      // A worker that is still on the job this replaces must finish its batch before another starts.
      worker: before?.worker ?? null,
      dueAt: earlier.reduce((latest, job) => (job.worker ? Math.max(latest, job.dueAt) : latest), now),
      drift: before?.drift ?? null,
      updatedAt: now,
    })
  }
  return { queued, relabelled }
}
