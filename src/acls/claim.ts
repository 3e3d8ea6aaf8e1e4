// A worker's claim on one job: a lease that it renews, and that ends when the job is replaced.
import { randomUUID } from 'node:crypto'
import { isDeepStrictEqual } from 'node:util'
import { and, asc, desc, eq, inArray, lte, sql } from 'drizzle-orm'
import type { Context } from '../cluster/context.ts'
import type { AclTarget } from '../config/acls.ts'
import { aclJobs } from '../store/schema/acls.ts'
import { type Database, storeClock } from '../store/store.ts'
import { type HandMade, without } from './hand-made.ts'
import { addUntracked, forgetHandMade, readHandMade, saveHandMade } from './hand-made-store.ts'
import type { AclJob } from './plan.ts'
import { jobsOf, RESTART, rowOf, updateJobs, withQueue } from './queue.ts'

/** A running job comes due when its worker's lease ends. */
const isDue = and(inArray(aclJobs.state, ['queued', 'running']), lte(aclJobs.dueAt, storeClock))

/** Revocations go first, and a table's folder gets its entries before its parents let anyone through to it. */
const ORDER = [desc(aclJobs.revokes), asc(aclJobs.dueAt), sql`${aclJobs.kind} = 'parent'`, asc(aclJobs.path)]

export class Claim {
  private constructor(
    readonly context: Context,
    readonly target: AclTarget,
    /** As this worker last saved it. */
    public job: AclJob,
    public handMade: HandMade,
  ) {}

  static async next(context: Context, target: AclTarget): Promise<Claim | undefined> {
    const first = (db: Database) =>
      db
        .select()
        .from(aclJobs)
        .where(and(jobsOf(target), isDue))
        .orderBy(...ORDER)
        .limit(1)
    if ((await first(context.db)).length === 0) return undefined
    return withQueue(context, target, async (tx, now, cursor) => {
      const [job] = await first(tx)
      if (!job || cursor.root !== target.root) return undefined
      const [taken] = await updateJobs(tx, rowOf(job), {
        state: 'running',
        worker: randomUUID(),
        generation: job.generation + 1,
        dueAt: now + context.config.replicas.lease,
        updatedAt: now,
      })
      return taken && new Claim(context, target, taken, await readHandMade(tx, job))
    })
  }

  async renew(): Promise<void> {
    const { db, config } = this.context
    await updateJobs(db, this.isMine(), { dueAt: sql`${storeClock} + ${config.replicas.lease}` })
  }

  /** Saves progress. False if the worker should stop: the job was replaced, or a revocation is waiting. */
  checkpoint(progress: Partial<AclJob>, handMade = this.handMade): Promise<boolean> {
    return withQueue(this.context, this.target, async (tx, now) => {
      const isCurrent = and(this.isMine(), eq(aclJobs.generation, this.job.generation))
      const [saved] = await updateJobs(tx, isCurrent, { ...progress, updatedAt: now })
      if (!saved) return false
      if (!isDeepStrictEqual(handMade, this.handMade)) await saveHandMade(tx, saved, handMade)
      this.job = { ...this.job, ...progress }
      this.handMade = handMade
      if (this.job.revokes) return true
      return (await tx.$count(aclJobs, and(jobsOf(this.target), isDue, aclJobs.revokes))) === 0
    })
  }

  /** The folder is missing. It may have been moved, with Holdfast's entries still in it. */
  markUntracked(): Promise<void> {
    const { context, target, job } = this
    return withQueue(context, target, (tx, _, cursor) => addUntracked(tx, cursor, job.written))
  }

  /** Stores the outcome if the job is still this worker's, and lets the next worker in. */
  release(outcome: Partial<AclJob>, waitMs: number): Promise<unknown> {
    const { job, handMade } = this
    return withQueue(this.context, this.target, async (tx, now) => {
      const [stored] = await tx.select().from(aclJobs).where(rowOf(job))
      if (!stored) return undefined
      const update = (fields: Partial<AclJob>) => updateJobs(tx, rowOf(job), { ...fields, updatedAt: now })
      if (stored.worker === job.worker) {
        if (stored.generation !== job.generation) return update({ worker: null, dueAt: now })
        const revoked = Object.keys(without(handMade, outcome.written ?? job.written))
        if (outcome.state === 'done' && revoked.length > 0) await forgetHandMade(tx, job, revoked)
        return update({ ...outcome, worker: null, dueAt: now + waitMs })
      }
      // This worker outlived its lease. Its last batch may have undone part of its successor's work, and the
      // successor may have taken that batch's entries for hand-made ones.
      const latest = await readHandMade(tx, job)
      const changed = job.written.filter((key) => !isDeepStrictEqual(latest[key], handMade[key]))
      await forgetHandMade(tx, job, changed)
      return update({
        ...RESTART,
        written: [...new Set([...stored.written, ...job.written])],
        revokes: true,
        generation: stored.generation + 1,
        dueAt: stored.worker ? stored.dueAt : now,
      })
    })
  }

  private isMine() {
    return and(rowOf(this.job), eq(aclJobs.worker, this.job.worker ?? ''))
  }
}
