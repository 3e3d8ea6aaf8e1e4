// Work that outlasts the request that started it, so that a client which retries or polls finds it going on, or done.
import { LRUCache } from 'lru-cache'
import { awaitUntil, type Deadline } from '../cluster/wait.ts'
import { type HoldfastError, unavailable } from '../errors.ts'

type Outcome<Result> = { readonly result: Result } | { readonly error: unknown }

// Longer than Java clients pause between polls.
const KEPT_MS = 90_000
const KEPT_BYTES = 32 * 2 ** 20

export const stillRewriting = (): HoldfastError =>
  unavailable("The table's files are still being rewritten. Try again.")

export class Running<Result> {
  private readonly started = new Map<string, Promise<Outcome<Result>>>()
  private readonly ended: LRUCache<string, Outcome<Result>>

  constructor(bytesOf: (result: Result) => number) {
    this.ended = new LRUCache({
      ttl: KEPT_MS,
      maxSize: KEPT_BYTES,
      sizeCalculation: (outcome) => 1024 + ('result' in outcome ? bytesOf(outcome.result) : 0),
    })
  }

  /** Undefined if the deadline comes first. A failure is told to those who wait, or else to the next who asks. */
  async resultOf(key: string, work: () => Promise<Result>, limit: Deadline): Promise<Result | undefined> {
    let outcome = this.ended.get(key)
    if (!outcome) {
      const ending = (this.started.get(key) ?? this.start(key, work)).then((ended) => {
        outcome = ended
      })
      await awaitUntil(ending, limit)
    }
    if (!outcome || 'result' in outcome) return outcome?.result
    this.ended.delete(key)
    throw outcome.error
  }

  private start(key: string, work: () => Promise<Result>): Promise<Outcome<Result>> {
    const end = (outcome: Outcome<Result>) => {
      this.started.delete(key)
      this.ended.set(key, outcome)
      return outcome
    }
    const running = work().then(
      (result) => end({ result }),
      (error) => end({ error }),
    )
    this.started.set(key, running)
    return running
  }
}
