import type { Ticket } from '../store/schema/cluster.ts'
import type { Tickets } from './tickets.ts'

interface Held {
  readonly ticket: Ticket
  /** The end of the outage that this replica's row allows for the ticket. Until a row names it, it is worth nothing. */
  endsAt: number
  isFailing: boolean
}

/**
 * This replica's right to decide without Postgres. It needs a ticket that its row named at its last renewal, so a
 * writer that finds the lease ended knows what to revoke. All times are on the `performance.now()` clock.
 */
export class OutageLease {
  private held: Held | undefined
  private validUntil = 0

  constructor(
    private readonly tickets: Tickets,
    private readonly leaseMs: number,
    readonly outageMs: number,
  ) {}

  get isValid(): boolean {
    return performance.now() < this.validUntil
  }

  /** How long this replica could go on without Postgres, if Redis keeps answering. */
  get remainingMs(): number {
    const until = this.held && !this.held.isFailing ? this.held.endsAt : this.validUntil
    return Math.max(0, until - performance.now())
  }

  /** Extends the ticket, or makes one. */
  async keep(): Promise<void> {
    const { held } = this
    if (held && (await this.extend(held))) return
    this.held = undefined
    this.held = { ticket: await this.tickets.create(this.leaseMs), endsAt: 0, isFailing: false }
  }

  /**
   * The ticket for the row that is about to be written. One that the row will not name is given up first.
   * That includes one that Redis has stopped answering for: if this replica crashed, nobody could revoke it.
   */
  offer(isAllowed: boolean): Ticket | undefined {
    if (this.held && (!isAllowed || this.held.isFailing)) this.held.endsAt = 0
    return isAllowed && !this.held?.isFailing ? this.held?.ticket : undefined
  }

  /** A renewal that began at `start` has stored `ticket` in the row, and caught up since. */
  accept(ticket: Ticket, start: number): void {
    if (this.held?.ticket === ticket) this.held.endsAt = start + this.outageMs
  }

  async end(): Promise<void> {
    const { held } = this
    this.held = undefined
    this.validUntil = 0
    if (held) await this.tickets.surrender(held.ticket)
  }

  private async extend(held: Held): Promise<boolean> {
    const start = performance.now()
    try {
      const isExtended = await this.tickets.extend(held.ticket)
      held.isFailing = false
      if (isExtended) this.validUntil = Math.max(this.validUntil, Math.min(start + this.leaseMs, held.endsAt))
      return isExtended
    } catch (error) {
      held.isFailing = true
      throw error
    }
  }
}
