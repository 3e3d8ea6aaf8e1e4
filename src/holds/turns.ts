import { randomUUID } from 'node:crypto'
import type { Draft } from '../cluster/draft.ts'
import type { Ledger } from '../cluster/ledger.ts'
import { type Locks, lockAll } from '../cluster/locks.ts'
import type { Replica } from '../cluster/replica.ts'
import { deadlineIn } from '../cluster/wait.ts'
import { type Hold, heldBy, type Intent } from '../policy/hold.ts'
import { formatName, keyOf, type Target } from '../policy/names.ts'
import { Busy, requireFree, whenFree } from './busy.ts'

/** The right to open one hold on the names that were locked. */
export interface Turn {
  /** Repeats `attempt` while the names are held, for what is left of `holds.queue`. */
  whenFree<Result>(attempt: () => Promise<Result>): Promise<Result>
  open<Of extends Intent>(
    draft: Draft,
    hold: Pick<Hold<Of>, 'intent' | 'state' | 'actor' | 'copies'>,
  ): Hold<Of>
}

/** Gives each change of a name its turn, and knows which holds a request on this replica is still driving. */
export class Turns {
  private readonly driven = new Set<string>()

  constructor(
    private readonly locks: Locks,
    private readonly ledger: Ledger,
    private readonly replica: Replica,
    private readonly queueMs: number,
  ) {}

  async take<Result>(targets: readonly Target[], signal: AbortSignal, work: (turn: Turn) => Promise<Result>) {
    const limit = deadlineIn(this.queueMs, signal)
    const unlock = await lockAll(
      this.locks,
      targets.map(({ name }) => keyOf(name)),
      limit,
    )
    if (!unlock) {
      requireFree(this.ledger.snapshot, targets)
      throw new Busy(
        `Another change to ${targets.map(({ name }) => formatName(name)).join(' or ')} is under way. Try again in a moment.`,
      )
    }
    const id = randomUUID()
    this.driven.add(id)
    try {
      return await work({
        whenFree: (attempt) =>
          whenFree(this.ledger, limit, () => {
            requireFree(this.ledger.snapshot, targets)
            return attempt()
          }),
        open: (draft, hold) => {
          requireFree(draft.snapshot, heldBy(hold.intent))
          return draft.putHold({ ...hold, id, owner: this.replica.id, since: draft.now })
        },
      })
    } finally {
      this.driven.delete(id)
      await unlock()
    }
  }

  /** The open holds that no request is driving: their replica died, or their request gave up. */
  async orphans(): Promise<Hold[]> {
    const candidates = this.ledger.snapshot.holds.filter(({ id }) => !this.driven.has(id))
    if (candidates.length === 0) return []
    const live = await this.replica.liveIds()
    return candidates.filter(({ owner }) => owner === this.replica.id || !live.has(owner))
  }
}
