import { randomUUID } from 'node:crypto'
import { and, eq, gt, lt, ne, sql } from 'drizzle-orm'
import { outcomeUnknown, unavailable } from '../errors.ts'
import type { Log } from '../log.ts'
import { replicas } from '../store/schema/cluster.ts'
import { fromNow, type Store } from '../store/store.ts'
import type { Ledger } from './ledger.ts'
import type { Snapshot } from './snapshot.ts'
import { type Deadline, deadlineIn, pollUntil, repeat } from './wait.ts'

const FORGET_AFTER_MS = 3_600_000
const UNLISTED = { id: '(unlisted since the restore)' }
const isLive = gt(replicas.leaseUntil, sql`clock_timestamp()`)

/**
 * This process's lease. Writers wait for every replica that holds one, and a replica without one decides
 * nothing, so no decision rests on a rule that a finished write has replaced.
 */
export class Replica {
  readonly id = randomUUID()
  private validUntil = 0
  private acknowledged = -1
  private following: Promise<void> | undefined
  private hasNews = false
  private stopRenewing = async () => {}

  constructor(
    private readonly store: Store,
    private readonly ledger: Ledger,
    private readonly leaseMs: number,
    private readonly log: Log,
  ) {}

  async join(): Promise<void> {
    await this.ledger.catchUp()
    if (!this.store.isShared) {
      this.validUntil = Number.POSITIVE_INFINITY
      return
    }
    await this.store.db.delete(replicas).where(lt(replicas.leaseUntil, fromNow(-FORGET_AFTER_MS)))
    await this.renew()
    await this.store.listen(() => this.follow())
    this.stopRenewing = repeat(
      Math.min(1000, this.leaseMs / 4),
      () => this.renew(),
      (err) => this.log.warn({ err }, 'could not renew the lease'),
    )
  }

  async leave(): Promise<void> {
    await this.stopRenewing()
    this.validUntil = 0
    await this.following
    await this.store.db.delete(replicas).where(eq(replicas.id, this.id))
  }

  get hasLease(): boolean {
    return performance.now() < this.validUntil
  }

  /** The snapshot to decide with. */
  current(): Snapshot {
    if (this.hasLease) return this.ledger.snapshot
    throw unavailable(
      'This Holdfast replica has lost touch with its store, so its rules may be stale. Try again.',
    )
  }

  /** Waits for every live replica to have what this one has now. Returns those that still do not. */
  async awaitOthers(limit: Deadline): Promise<string[]> {
    if (!this.store.isShared) return []
    const { revision } = this.ledger.snapshot
    const isBehind = and(isLive, ne(replicas.id, this.id), lt(replicas.revision, revision))
    let behind: { id: string }[] = []
    await pollUntil(async () => {
      // A restore wipes out the rows of leases, and their holders go on deciding until they end.
      const mayLackRows = performance.now() < this.ledger.restoredAt + this.leaseMs
      behind = await this.store.db.select({ id: replicas.id }).from(replicas).where(isBehind)
      if (mayLackRows) behind.push(UNLISTED)
      return behind.length === 0
    }, limit)
    return behind.map(({ id }) => id)
  }

  /** Returns once what this replica has written is in force everywhere. A silent replica costs one lease. */
  async publish(): Promise<void> {
    const behind = await this.awaitOthers(deadlineIn(2 * this.leaseMs + 5000))
    if (behind.length > 0) {
      throw outcomeUnknown(`The change is stored, but replica ${behind.join(', ')} has not confirmed it.`)
    }
  }

  async liveIds(): Promise<Set<string>> {
    const rows = await this.store.db.select({ id: replicas.id }).from(replicas).where(isLive)
    return new Set(rows.map(({ id }) => id))
  }

  private async renew(): Promise<void> {
    // A replica that cannot catch up must let its lease end, or writers would wait for it for ever.
    await this.ledger.catchUp()
    const start = performance.now()
    const lease = { revision: this.ledger.snapshot.revision, leaseUntil: fromNow(this.leaseMs) }
    await this.store.db
      .insert(replicas)
      .values({ id: this.id, ...lease })
      .onConflictDoUpdate({ target: replicas.id, set: lease })
    // A writer either saw that row and waits, or committed before it and is caught here.
    await this.ledger.catchUp()
    this.validUntil = start + this.leaseMs
    this.acknowledged = lease.revision
    await this.acknowledge()
  }

  /** A burst of notifications costs one more round, not one each. */
  private follow(): void {
    this.hasNews = true
    this.following ??= (async () => {
      while (this.hasNews) {
        this.hasNews = false
        await this.ledger
          .catchUp()
          .then(() => this.acknowledge())
          .catch((err) => this.log.warn({ err }, 'could not follow the store'))
      }
      this.following = undefined
    })()
  }

  private async acknowledge(): Promise<void> {
    const { revision } = this.ledger.snapshot
    if (revision === this.acknowledged) return
    await this.store.db.update(replicas).set({ revision }).where(eq(replicas.id, this.id))
    this.acknowledged = revision
  }
}
