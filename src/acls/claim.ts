// A worker's hold on one job: a lease that it renews, and that ends when the job is replaced.
import { randomUUID } from 'node:crypto'
import { isDeepStrictEqual } from 'node:util'
import { and, asc, desc, eq, inArray, lte, sql } from 'drizzle-orm'
import type { Context } from '../cluster/context.ts'
import type { AclTarget } from '../config/acls.ts'
import { aclJobs } from '../store/schema/acls.ts'
import { type Database, storeClock } from '../store/store.ts'
import { type HandMade, without } from './hand-made.ts'
import { addStrayed, forgetHandMade, readHandMade, saveHandMade } from './hand-made-store.ts'
import type { AclJob } from './plan.ts'
import { jobAt, jobsOf, RESTART, withQueue } from './queue.ts'

/** A running job comes due when its worker's lease ends. */
const isDue = and(inArray(aclJobs.state, ['queued', 'running']), lte(aclJobs.dueAt, storeClock))

export class Claim {
  private constructor(
    private readonly context: Context,
    private readonly target: AclTarget,
    /** As this worker last saved it. */
    public job: AclJob,
    public handMade: HandMade,
  ) {}

  /** Revocations go first, and a table's folder is put right before the way to it is opened. */
  static async next(context: Context, target: AclTarget): Promise<Claim | undefined> {
    const first = (db: Database) =>
      db
        .select()
        .from(aclJobs)
        .where(and(jobsOf(target), isDue))
        .orderBy(
          desc(aclJobs.revokes),
          asc(aclJobs.dueAt),
          sql`${aclJobs.kind} = 'parent'`,
          asc(aclJobs.path),
        )
        .limit(1)
    if ((await first(context.db)).length === 0) return undefined
    return withQueue(context, target, async (tx, now, cursor) => {
      const [job] = await first(tx)
      if (!job || cursor.root !== target.root) return undefined
      const taken = {
        state: 'running' as const,
        worker: randomUUID(),
        turn: job.turn + 1,
        dueAt: now + context.config.replicas.lease,
        updatedAt: now,
      }
      await tx.update(aclJobs).set(taken).where(jobAt(target, job.path))
      return new Claim(context, target, { ...job, ...taken }, await readHandMade(tx, target, job.path))
    })
  }

  async renew(): Promise<void> {
    await this.context.db
      .update(aclJobs)
      .set({ dueAt: sql`${storeClock} + ${this.context.config.replicas.lease}` })
      .where(and(jobAt(this.target, this.job.path), eq(aclJobs.worker, this.job.worker ?? '')))
  }

  /** Saves progress. False if the worker should stop: the job was replaced, or a revocation is waiting. */
  checkpoint(progress: Partial<AclJob>, handMade = this.handMade): Promise<boolean> {
    return withQueue(this.context, this.target, async (tx, now) => {
      const saved = await tx
        .update(aclJobs)
        .set({ ...progress, updatedAt: now })
        .where(this.isMine())
        .returning({ path: aclJobs.path })
      if (saved.length === 0) return false
      if (!isDeepStrictEqual(handMade, this.handMade))
        await saveHandMade(tx, this.target, this.job.path, handMade)
      this.job = { ...this.job, ...progress }
      this.handMade = handMade
      return (
        this.job.revokes || (await tx.$count(aclJobs, and(jobsOf(this.target), isDue, aclJobs.revokes))) === 0
      )
    })
  }

  /** The folder is missing, and may have taken its entries to another place. */
  lose(): Promise<void> {
    return withQueue(this.context, this.target, (tx, _, cursor) => addStrayed(tx, cursor, this.job.written))
  }

  /** Stores the outcome if the job is still this worker's, and lets the next worker in. */
  release(outcome: Partial<AclJob>, waitMs = 0): Promise<void> {
    const { path, turn, worker, written } = this.job
    return withQueue(this.context, this.target, async (tx, now) => {
      const [stored] = await tx.select().from(aclJobs).where(jobAt(this.target, path))
      const update = async (fields: Partial<AclJob>) =>
        void (await tx
          .update(aclJobs)
          .set({ ...fields, updatedAt: now })
          .where(jobAt(this.target, path)))
      if (stored?.worker === worker) {
        const ended = Object.keys(without(this.handMade, outcome.written ?? written))
        if (stored.turn === turn && outcome.state === 'done' && ended.length > 0)
          await forgetHandMade(tx, this.target, path, ended)
        return update(
          stored.turn === turn
            ? { ...outcome, worker: null, dueAt: now + waitMs }
            : { worker: null, dueAt: now },
        )
      }
      // This worker outlived its lease, and its last batch may have undone part of its successor's work.
      if (stored) {
        // A successor may have taken that batch's entries for hand-made ones.
        const since = await readHandMade(tx, this.target, path)
        const doubted = written.filter((key) => !isDeepStrictEqual(since[key], this.handMade[key]))
        await forgetHandMade(tx, this.target, path, doubted)
        const all = [...new Set([...stored.written, ...written])]
        await update({
          ...RESTART,
          written: all,
          revokes: true,
          turn: stored.turn + 1,
          dueAt: stored.worker ? stored.dueAt : now,
        })
      }
    })
  }

  private isMine() {
    const { path, turn, worker } = this.job
    return and(jobAt(this.target, path), eq(aclJobs.turn, turn), eq(aclJobs.worker, worker ?? ''))
  }
}
