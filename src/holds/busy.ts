import { setTimeout as sleep } from 'node:timers/promises'
import type { Ledger } from '../cluster/ledger.ts'
import type { Snapshot } from '../cluster/snapshot.ts'
import { type Deadline, isAbandoned, timeLeft } from '../cluster/wait.ts'
import { HoldfastError } from '../errors.ts'
import { describeIntent, type Hold, heldBy } from '../policy/hold.ts'
import { formatName, type Name, type Target } from '../policy/names.ts'

/** The names are not free yet. `whenFree` tries again; if it gives up, this is what the caller sees. */
export class Busy extends HoldfastError {
  constructor(
    message: string,
    readonly hold?: Hold,
    /** Set when the wait is known to end, in which case it is sat out however long the queue may be. */
    readonly freeInMs?: number,
  ) {
    const scope = hold && heldBy(hold.intent).map(({ name }) => formatName(name))
    super('table_change_held', message, {
      rows: hold ? [{ id: hold.id, kind: 'hold', scope: scope?.join(', ') ?? '' }] : [],
    })
  }

  static behind(hold: Hold): Busy {
    const wayOut =
      hold.state === 'in_doubt'
        ? `Its outcome is unknown; try again later, or have an admin resolve hold ${hold.id}.`
        : 'Try again in a moment.'
    return new Busy(`The name is held by ${describeIntent(hold.intent)}. ${wayOut}`, hold)
  }

  /** What was read from the upstream may be older than what the store knows. */
  static overtaken(name: Name): Busy {
    const message = `${formatName(name)} is being changed by another request. Try again in a moment.`
    return new Busy(message, undefined, 0)
  }
}

export function requireFree(snapshot: Snapshot, targets: readonly Target[]): void {
  for (const target of targets) {
    const hold = snapshot.holdOn(target)
    if (hold) throw Busy.behind(hold)
  }
}

const MOST_KNOWN_WAITS = 20

/** Repeats `attempt` for as long as it finds its names busy and the deadline has not passed. */
export async function whenFree<Result>(
  ledger: Ledger,
  limit: Deadline,
  attempt: () => Promise<Result>,
): Promise<Result> {
  for (let knownWaits = 0; ; ) {
    try {
      return await attempt()
    } catch (error) {
      if (!(error instanceof Busy) || isAbandoned(limit)) throw error
      if (error.freeInMs !== undefined) {
        if (++knownWaits > MOST_KNOWN_WAITS) throw error
        await sleep(error.freeInMs)
        continue
      }
      const isOpen = () => ledger.snapshot.hold(error.hold?.id) !== undefined
      while (isOpen() && timeLeft(limit) > 0) await ledger.nextChange(limit)
      if (isOpen() || timeLeft(limit) === 0) throw error
    }
  }
}
