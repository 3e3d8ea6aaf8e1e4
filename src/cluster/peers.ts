import type { Config } from '../config/config.ts'
import type { Log } from '../log.ts'
import {
  forgetOldLeases,
  hasLapsedTicket,
  type Lease,
  putLease,
  type ReplicaRow,
  readReplicas,
  recordRevocation,
  renewLease,
} from '../store/replicas.ts'
import type { Database } from '../store/store.ts'
import type { Ledger } from './ledger.ts'
import type { Tickets } from './tickets.ts'

const UNLISTED = '(unlisted since the restore)'

/** The other replicas, as a writer has to see them: who may still be deciding by an older revision. */
export class Peers {
  /** Every replica that may decide is known to have this revision. */
  everywhere = 0
  /** This replica's last renewal that the store confirmed. */
  private renewal = 0
  private lostRowsAt = Number.NEGATIVE_INFINITY
  private lastLostRenewal = 0
  /** When this replica started on a store whose rows may not name every ticket. */
  private suspectedAt = Number.NEGATIVE_INFINITY
  /** The restore after which tickets were last revoked. Undefined until that has been done for the start. */
  private sweptAfter: number | undefined
  private unlistedUntil = 0

  constructor(
    private readonly ownId: string,
    private readonly db: Database,
    private readonly ledger: Ledger,
    private readonly times: Config['replicas'],
    private readonly tickets: Tickets | undefined,
    private readonly log: Log,
  ) {}

  /** Call it before the first sweep. */
  async lookForTickets(): Promise<void> {
    if (await hasLapsedTicket(this.db)) this.suspectedAt = performance.now()
  }

  /** Writes this replica's own row, which is also how a restore is noticed that undid no write. */
  async announce(lease: Lease): Promise<void> {
    const { renewal } = this
    if (!(await renewLease(this.db, lease, renewal))) {
      this.noteLost(renewal)
      await putLease(this.db, lease)
    }
    this.renewal = lease.renewal
  }

  /** Those that may be deciding. */
  async read(): Promise<ReplicaRow[]> {
    const { renewal } = this
    const { revision } = this.ledger.snapshot
    const rows = await readReplicas(this.db, this.ownId)
    const own = rows.find(({ id }) => id === this.ownId)
    if ((own?.renewal ?? 0) < renewal) this.noteLost(renewal)
    const others = rows.filter((row) => row !== own)
    if (!this.mayLackRows)
      this.everywhere = Math.max(this.everywhere, Math.min(revision, ...others.map((row) => row.revision)))
    return others
  }

  /** The ids of those that may be deciding without this revision. With `mayRevoke`, any without a lease lose their tickets. */
  async behind(revision: number, mayRevoke: boolean): Promise<string[]> {
    const behind = (await this.read()).filter((row) => row.revision < revision)
    if (mayRevoke)
      await Promise.all(behind.filter(({ hasLease }) => !hasLease).map((row) => this.revoke(row)))
    return [...behind.map(({ id }) => id), ...(this.mayLackRows ? [UNLISTED] : [])]
  }

  /**
   * Revokes the tickets that rows may no longer vouch for: all of them after a restore and, since a new replica
   * cannot know of an earlier restore, at its start those of replicas without a lease.
   */
  async sweepTickets(): Promise<void> {
    const { restoredAt, tickets } = this
    if (this.sweptAfter === restoredAt) return
    if (tickets) await this.revokeUnlisted(tickets, Number.isFinite(restoredAt))
    this.sweptAfter = restoredAt
    // Not before: an old row is what tells the next replica to start that there may be tickets.
    await forgetOldLeases(this.db)
  }

  private async revokeUnlisted(tickets: Tickets, isRestored: boolean): Promise<void> {
    const leased = isRestored ? [] : (await readReplicas(this.db)).filter(({ hasLease }) => hasLease)
    const remainingMs = await tickets.revokeAllBut(leased.flatMap(({ ticket }) => ticket ?? []))
    const now = performance.now()
    this.unlistedUntil = Math.max(this.unlistedUntil, remainingMs > 0 ? now + remainingMs : 0)
    if (isRestored && this.times.outage) {
      // A flush may have hidden a ticket, and one on the server that answered before is out of reach.
      const ends = [now + this.times.lease, tickets.serverChangedAt + this.times.outage]
      this.unlistedUntil = Math.max(this.unlistedUntil, ...ends)
    }
  }

  private noteLost(renewal: number): void {
    if (renewal <= this.lastLostRenewal) return
    this.lastLostRenewal = renewal
    this.lostRowsAt = performance.now()
  }

  private get restoredAt(): number {
    return Math.max(this.ledger.restoredAt, this.lostRowsAt)
  }

  /** A restore wipes out the rows of leases, and their holders go on deciding until they end. */
  private get mayLackRows(): boolean {
    const { restoredAt, times } = this
    const unswept = this.sweptAfter === restoredAt ? 0 : Math.max(restoredAt, this.suspectedAt) + times.outage
    return performance.now() < Math.max(restoredAt + times.lease, unswept, this.unlistedUntil)
  }

  /** If the ticket cannot be revoked where it was made, the row stays as it is, and ends with the outage. */
  private async revoke(row: ReplicaRow): Promise<void> {
    if (!row.ticket || !this.tickets) return
    const remainingMs = await this.tickets.revoke(row.ticket).catch((err) => {
      this.log.debug({ err, replica: row.id }, 'could not revoke a ticket')
      return null
    })
    if (remainingMs !== null) await recordRevocation(this.db, row, remainingMs)
  }
}
