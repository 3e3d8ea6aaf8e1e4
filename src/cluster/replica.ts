import { randomUUID } from 'node:crypto'
import type { Config } from '../config/config.ts'
import { outcomeUnknown, storeAway } from '../errors.ts'
import type { Log } from '../log.ts'
import { acknowledge, deleteLease, readReplicas } from '../store/replicas.ts'
import type { Store } from '../store/store.ts'
import { FORMAT, replicasWithout } from './formats.ts'
import type { Ledger } from './ledger.ts'
import { OutageLease } from './outage-lease.ts'
import { Peers } from './peers.ts'
import type { Snapshot } from './snapshot.ts'
import type { Tickets } from './tickets.ts'
import { type Deadline, deadlineIn, pollUntil, repeat } from './wait.ts'

// However short `holds.deadline` is, a replica that is merely busy gets this long to confirm a write.
const SHORTEST_PUBLISH_MS = 5000

/**
 * This process's lease. Writers wait for every replica that holds one, and a replica without one decides
 * nothing, so no decision rests on a rule that a finished write has replaced.
 */
export class Replica {
  readonly id = randomUUID()
  private readonly peers: Peers
  private readonly outage: OutageLease | undefined
  private validUntil = 0
  private leasedSince = 0
  private renewals = 0
  private acknowledged = -1
  private following: Promise<void> | undefined
  private hasNews = false
  private isAmongOlder = false
  private readonly loops: (() => Promise<void>)[] = []

  constructor(
    private readonly store: Store,
    private readonly ledger: Ledger,
    private readonly config: Pick<Config, 'replicas' | 'holds'>,
    tickets: Tickets | undefined,
    private readonly log: Log,
  ) {
    const { lease, outage } = config.replicas
    this.peers = new Peers(this.id, store.db, ledger, config.replicas, tickets, log)
    this.outage = tickets && outage ? new OutageLease(tickets, lease, outage) : undefined
  }

  async join(): Promise<void> {
    await this.ledger.catchUp()
    if (!this.store.isShared) {
      this.validUntil = Number.POSITIVE_INFINITY
      return
    }
    await this.peers.lookForTickets()
    const sweep = () => this.peers.sweepTickets()
    const keepTicket = async () => this.outage?.keep()
    // A replica starts without Redis too. The loops below say so, and try again.
    for (const task of [sweep, keepTicket]) await task().catch(() => {})
    await this.renew()
    await this.store.listen(() => this.follow())
    this.repeat(() => this.renew(), 'could not renew the lease')
    this.repeat(sweep, 'could not revoke tickets', this.outage ? 'warn' : 'debug')
    this.repeat(keepTicket, 'could not keep a ticket in Redis, so reads would not outlast the lease')
  }

  async leave(): Promise<void> {
    await Promise.all(this.loops.map((stop) => stop()))
    this.validUntil = 0
    await this.outage?.end().catch((err) => this.log.debug({ err }, 'could not give up the ticket'))
    await this.following
    await deleteLease(this.store.db, this.id)
  }

  get hasLease(): boolean {
    return performance.now() < this.validUntil
  }

  /** With its lease or, while Postgres is away, with its ticket. */
  get mayDecide(): boolean {
    return this.hasLease || (this.outage?.isValid ?? false)
  }

  /** Whether the store is worth asking. */
  get isInTouch(): boolean {
    return this.hasLease && this.store.isReachable
  }

  /** How long this replica could go on deciding on its ticket. Undefined without `replicas.outage`. */
  get ticketMs(): number | undefined {
    return this.outage?.remainingMs
  }

  /** The snapshot to decide with. */
  current(): Snapshot {
    if (this.mayDecide) return this.ledger.snapshot
    throw storeAway('This Holdfast replica has lost touch with its store, so its rules may be stale.')
  }

  /** Waits for every live replica to have what this one has now. Returns those that still do not. */
  async awaitOthers(limit: Deadline): Promise<string[]> {
    if (!this.store.isShared) return []
    const { revision } = this.ledger.snapshot
    let behind: string[] = []
    await pollUntil(async () => {
      behind = await this.behind(revision)
      return behind.length === 0
    }, limit)
    return behind
  }

  /** Whether every replica that may decide has this revision. Once they have, the store is not asked again. */
  async isEverywhere(revision: number): Promise<boolean> {
    if (!this.store.isShared || revision <= this.peers.everywhere) return true
    return (await this.behind(revision)).length === 0
  }

  /** Returns once what this replica has written is in force everywhere. `hangUp` ends the wait, with an error. */
  async publish(hangUp?: AbortSignal): Promise<void> {
    const longest = Math.max(this.config.holds.deadline, SHORTEST_PUBLISH_MS)
    const behind = await this.awaitOthers(deadlineIn(longest, hangUp)).catch((cause) => {
      throw outcomeUnknown('The change is stored, but the store did not say whether every replica has it.', {
        cause,
      })
    })
    if (behind.length > 0) {
      throw outcomeUnknown(`The change is stored, but replica ${behind.join(', ')} has not confirmed it.`)
    }
  }

  /** Those that hold a lease in the store. One on its ticket can finish no hold. */
  async liveIds(): Promise<Set<string>> {
    const rows = await readReplicas(this.store.db)
    return new Set(rows.filter(({ hasLease }) => hasLease).map(({ id }) => id))
  }

  private get intervalMs(): number {
    return Math.min(1000, this.config.replicas.lease / 4)
  }

  /** When Postgres has just come back, the others are about to renew too, and will need their tickets if it goes again. */
  private behind(revision: number): Promise<string[]> {
    const mayRevoke = this.hasLease && performance.now() > this.leasedSince + 2 * this.intervalMs
    return this.peers.behind(revision, mayRevoke)
  }

  private async renew(): Promise<void> {
    // A replica that cannot catch up must let its lease end, or writers would wait for it for ever.
    await this.ledger.catchUp()
    const older = replicasWithout('replicas.outage', await this.peers.read())
    if (this.outage && older.length > 0 && !this.isAmongOlder)
      this.log.warn({ replicas: older }, 'replicas.outage waits until these replicas have been upgraded')
    this.isAmongOlder = older.length > 0

    const start = performance.now()
    const ticket = this.outage?.offer(!this.isAmongOlder)
    const outage = ticket && this.outage && { ticket, outageMs: this.outage.outageMs }
    const [{ revision }, leaseMs, renewal] = [
      this.ledger.snapshot,
      this.config.replicas.lease,
      ++this.renewals,
    ]
    await this.peers.announce({ id: this.id, renewal, revision, format: FORMAT, leaseMs, outage })
    // A writer either saw that row and waits, or committed before it and is caught here.
    await this.ledger.catchUp()
    if (!this.hasLease) this.leasedSince = start
    this.validUntil = start + leaseMs
    if (ticket) this.outage?.accept(ticket, start)
    this.acknowledged = revision
    await this.acknowledge()
  }

  /** A failure that goes on is logged once. */
  private repeat(task: () => Promise<void>, failure: string, level: 'warn' | 'debug' = 'warn'): void {
    let isFailing = false
    const run = async () => {
      await task()
      isFailing = false
    }
    const onError = (err: unknown) => {
      if (!isFailing) this.log[level]({ err }, failure)
      isFailing = true
    }
    this.loops.push(repeat(this.intervalMs, run, onError))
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
    await acknowledge(this.store.db, this.id, revision)
    this.acknowledged = revision
  }
}
