// Turns the version log into jobs. A stored cursor says how far it has been read, so a write to the policy
// does nothing extra, and no crash between the write and its jobs can lose them.

import { createHash } from 'node:crypto'
import { isDeepStrictEqual } from 'node:util'
import { and, eq, gt, inArray, type SQL, sql } from 'drizzle-orm'
import type { PgUpdateSetSource } from 'drizzle-orm/pg-core'
import { isEnforced } from '../access/enforcement.ts'
import type { Context } from '../cluster/context.ts'
import type { Snapshot } from '../cluster/snapshot.ts'
import type { AclTarget } from '../config/acls.ts'
import { tableTarget } from '../policy/names.ts'
import type { StoredRule } from '../policy/rule.ts'
import { parseScope } from '../policy/scope/scope.ts'
import { ScopeIndex } from '../policy/scope/scope-index.ts'
import type { Table } from '../policy/table/tables.ts'
import { deleteAll, updateIf, upsertAll } from '../store/bulk.ts'
import type { Head } from '../store/delta.ts'
import { readHead } from '../store/read.ts'
import { aclJobs, aclTargets } from '../store/schema/acls.ts'
import { policyEdits } from '../store/schema/policy.ts'
import { type Database, storeClock } from '../store/store.ts'
import { isPruned } from '../store/watermark.ts'
import { expiriesAround } from './expiry.ts'
import { addUntracked, type Cursor } from './hand-made-store.ts'
import { type AclJob, enclosing, type Folder, isPlanAffected, planFolders, takesAway } from './plan.ts'

/** `changes` plans only the tables that the log names. `all` plans every table, and `force` also redoes every job. */
type SyncMode = 'changes' | 'all' | 'force'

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
export const rowOf = ({ target, path }: AclJob) => and(eq(aclJobs.target, target), eq(aclJobs.path, path))

/** Returns the rows as they are now. */
export const updateJobs = (db: Database, where: SQL | undefined, fields: PgUpdateSetSource<typeof aclJobs>) =>
  db.update(aclJobs).set(fields).where(where).returning()

/** Every change to a target's jobs is made under its row's lock, so none sees another half done. */
export function withQueue<Result>(
  { db }: Context,
  { name, root }: AclTarget,
  work: (tx: Database, now: number, cursor: Cursor) => Promise<Result>,
): Promise<Result> {
  return db.transaction(async (tx) => {
    const lock = () => tx.select().from(aclTargets).where(eq(aclTargets.name, name)).for('update')
    let [cursor] = await lock()
    if (!cursor) {
      const first = { name, root, revision: -1, version: -1, digest: '', auditedAt: storeClock }
      await tx.insert(aclTargets).values(first).onConflictDoNothing()
      ;[cursor] = await lock()
    }
    return work(tx, (await readHead(tx)).now, cursor as Cursor)
  })
}

/** Queues what has changed, and returns those jobs. A dry run stores nothing. */
export function enqueue(
  context: Context,
  target: AclTarget,
  mode: SyncMode,
  isDryRun = false,
): Promise<AclJob[]> {
  const catalogs = context.config.catalogs.filter(isEnforced).map(({ name }) => name)
  const settings = [target.root, target.principals, target.exclude, catalogs]

  return withQueue(context, target, async (tx, now, cursor) => {
    const current = context.replica.current()
    // A replica that is behind the cursor would undo newer work.
    if (current.revision < cursor.revision) return []
    const readTo = current.version
    // With the latest expiry in it, the stored digest shows one that has passed since, whoever was running then.
    const { last } = expiriesAround(current, now)
    const digest = createHash('sha256')
      .update(JSON.stringify(last === undefined ? settings : [...settings, last]))
      .digest('hex')
    const changed = mode === 'changes' && cursor.digest === digest && (await changedScopes(tx, cursor))
    const isAffectedIn = (snapshot: Snapshot) => {
      const scopes = snapshot.version === readTo && changed
      const hasChanged = (table: Table | undefined) =>
        !scopes ||
        !table ||
        table.revision > cursor.revision ||
        scopes.covering(tableTarget(table.name)).length > 0
      // A second name has no more readers than its first.
      return (table: Table) =>
        hasChanged(table) || table.predecessors.some((id) => hasChanged(snapshot.tables.get(id)))
    }
    const advance = ({ revision, version }: Head) =>
      updateIf(tx, aclTargets, eq(aclTargets.name, target.name), {
        root: target.root,
        revision,
        version,
        digest,
      })

    // Holds, guards and rules on tables that are elsewhere change no folder, so no job is read for them.
    if (changed && !(await hasClearedFolder(tx, target))) {
      const snapshot = context.replica.current()
      // A table that was dropped since may have left memory already.
      const seesAll = snapshot.lastArchived <= cursor.revision
      if (seesAll && !isPlanAffected(target, snapshot, cursor.revision, isAffectedIn(snapshot))) {
        if (!isDryRun) await advance(snapshot)
        return []
      }
    }
    const stored = await tx.select().from(aclJobs).where(jobsOf(target))
    // Jobs under an earlier root are forgotten, and so is what they found there.
    const hasNewRoot = cursor.root !== target.root
    const known = new Map(hasNewRoot ? [] : stored.map((job) => [job.path, job]))

    const snapshot = context.replica.current()
    const { revision, version } = snapshot
    const plan = planFolders({
      snapshot,
      time: now,
      target,
      catalogs,
      known,
      isAffected: isAffectedIn(snapshot),
    })
    const { queued, relabelled } = jobsFor(target, plan, known, now, mode === 'force')
    if (isDryRun) return queued

    const gone = stored.filter(({ path }) => hasNewRoot || !plan.has(path))
    const written = gone.flatMap((job) => job.written)
    if (hasNewRoot) await addUntracked(tx, cursor, written)
    const paths = gone.map(({ path }) => path)
    await deleteAll(tx, aclJobs.path, paths, jobsOf(target))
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
    const isAtPath = path === undefined ? undefined : eq(aclJobs.path, path)
    const isParked = and(jobsOf(target), isAtPath, eq(aclJobs.state, 'parked'))
    const restart = { ...RESTART, generation: sql`${aclJobs.generation} + 1`, dueAt: now, updatedAt: now }
    return (await updateJobs(tx, isParked, restart)).length
  })
}

/** The scopes of the rules edited since, or false if any table may be affected: by a role, or by a pruned edit. */
async function changedScopes(tx: Database, { revision, version }: Head): Promise<ScopeIndex<true> | false> {
  const edits = await tx
    .select()
    .from(policyEdits)
    .where(and(inArray(policyEdits.kind, ['rule', 'role']), gt(policyEdits.version, version)))
  if (await isPruned(tx, revision)) return false
  const scopes = new ScopeIndex<true>()
  for (const { kind, before, after } of edits) {
    if (kind === 'role') return false
    for (const { table, namespace = '' } of [before, after].filter(Boolean) as StoredRule[])
      scopes.add(table ? parseScope('table', table) : parseScope('namespace', namespace), true)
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
    const isUnchanged = before?.kind === kind && isDeepStrictEqual(before.wanted, wanted)
    if (isUnchanged && !isForced && inner.length === 0) {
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
      generation: (before?.generation ?? 0) + 1,
      // A worker that is still on the job this replaces must finish its batch before another starts.
      worker: before?.worker ?? null,
      dueAt: earlier.reduce((latest, job) => (job.worker ? Math.max(latest, job.dueAt) : latest), now),
      drift: before?.drift ?? null,
      updatedAt: now,
    })
  }
  return { queued, relabelled }
}
