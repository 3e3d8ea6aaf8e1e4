import { LRUCache } from 'lru-cache'
import pLimit, { type LimitFunction } from 'p-limit'
import { HoldfastError } from '../errors.ts'

const MINUTE_MS = 60_000
// Evicting one's own entry takes this many requests, which is itself a limit.
const MOST_REMEMBERED = 100_000
const LONGEST_ACCOUNT = 100

interface Guesser {
  /** The address that the secret came from. */
  readonly source: string
  readonly account: string
}

/**
 * Limits wrong secrets for each account and source address together, so that a stranger's guesses do not
 * lock out the account's owner elsewhere. A source over its limit is refused even the right secret, since
 * accepting it would answer the guess.
 */
export class Guesses {
  /** When each source's wrong guesses will all have been forgiven, on the `performance.now()` clock. */
  private readonly clearAt = new LRUCache<string, number>({ max: MOST_REMEMBERED })
  private readonly queues = new Map<string, { limit: LimitFunction; size: number }>()
  private readonly costMs: number

  constructor(perMinute: number) {
    this.costMs = MINUTE_MS / perMinute
  }

  requireAllowance(guesser: Guesser): void {
    if (this.clearAt.size === 0) return
    const waitMs = (this.clearAt.get(keyFor(guesser)) ?? 0) - performance.now() + this.costMs - MINUTE_MS
    if (waitMs <= 0) return
    throw new HoldfastError(
      'too_many_requests',
      `Too many wrong secrets have come from this address. Try again in ${Math.ceil(waitMs / 1000)} s.`,
    )
  }

  countWrong(guesser: Guesser): void {
    const key = keyFor(guesser)
    this.clearAt.set(key, Math.max(this.clearAt.get(key) ?? 0, performance.now()) + this.costMs)
  }

  /**
   * For a secret that someone else checks. Concurrent checks are limited to the wrong guesses that are left, so a
   * burst of guesses gains nothing, and a burst of right secrets only waits.
   */
  async attempt<Result>(
    guesser: Guesser,
    check: () => Promise<Result>,
    isWrong: (result: Result) => boolean,
  ): Promise<Result> {
    const key = keyFor(guesser)
    const queue = this.queues.get(key) ?? { limit: pLimit(this.mostAtOnce(key)), size: 0 }
    this.queues.set(key, queue)
    queue.size++
    try {
      return await queue.limit(async () => {
        this.requireAllowance(guesser)
        const result = await check()
        if (isWrong(result)) this.countWrong(guesser)
        queue.limit.concurrency = this.mostAtOnce(key)
        return result
      })
    } finally {
      if (--queue.size === 0) this.queues.delete(key)
    }
  }

  private mostAtOnce(key: string): number {
    const owedMs = Math.max(0, (this.clearAt.get(key) ?? 0) - performance.now())
    return Math.max(1, Math.floor((MINUTE_MS - owedMs) / this.costMs))
  }
}

// Copied through a buffer, because a slice would keep the whole request that it came from in memory.
const keyFor = ({ source, account }: Guesser): string =>
  Buffer.from(`${source} ${account.slice(0, LONGEST_ACCOUNT)}`).toString()
