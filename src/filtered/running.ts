// Work that outlasts the request that started it, so that a client which retries or polls finds it going on, or done.
import { LRUCache } from 'lru-cache'
import { awaitUntil, type Deadline, timeLeft } from '../cluster/wait.ts'
import { type HoldfastError, unavailable } from '../errors.ts'

type Outcome<Result> = { readonly result: Result } | { readonly error: unknown }

// Longer than Java clients pause between polls.
const KEPT_MS = 90_000
const KEPT_BYTES = 32 * 2 ** 20
// No limit on requests bounds work that outlasts them.
const MOST_A_READER = 8

export const stillRewriting = (): HoldfastError =>
  unavailable("The table's files are still being rewritten. Try again.")

export class Running<Result> {
  private readonly started = new Map<string, Promise<Outcome<Result>>>()
  private readonly byReader = new Map<string, Set<Promise<unknown>>>()
  private readonly ended: LRUCache<string, Outcome<Result>>

  constructor(bytesOf: (result: Result) => number) {
    this.ended = new LRUCache({
      ttl: KEPT_MS,
      maxSize: KEPT_BYTES,
      sizeCalculation: (outcome) => 1024 + ('result' in outcome ? bytesOf(outcome.result) : 0),
    })
  }

  /**
   * Undefined if the deadline comes first, perhaps before the reader's turn to start it. A failure is told to those who
   * wait, or else to the next who asks.
   */
  async resultOf(
    reader: string,
    key: string,
    work: () => Promise<Result>,
    limit: Deadline,
  ): Promise<Result | undefined> {
    while (!this.started.has(key) && !this.ended.has(key)) {
      const own = this.byReader.get(reader)
      if (!own || own.size < MOST_A_READER) break
      if (timeLeft(limit) === 0) return undefined
      await awaitUntil(
        Promise.race(own).then(() => {}),
        limit,
      )
    }
    let outcome = this.ended.get(key)
    if (!outcome) {
      const ending = (this.started.get(key) ?? this.start(reader, key, work)).then((ended) => {
        outcome = ended
      })
      await awaitUntil(ending, limit)
    }
    if (!outcome || 'result' in outcome) return outcome?.result
    this.ended.delete(key)
    throw outcome.error
  }

  private start(reader: string, key: string, work: () => Promise<Result>): Promise<Outcome<Result>> {
    const own = this.byReader.get(reader) ?? new Set()
    const end = (outcome: Outcome<Result>) => {
      this.started.delete(key)
      own.delete(running)
      if (own.size === 0) this.byReader.delete(reader)
      this.ended.set(key, outcome)
      return outcome
    }
    const running: Promise<Outcome<Result>> = work().then(
      (result) => end({ result }),
      (error) => end({ error }),
    )
    this.started.set(key, running)
    this.byReader.set(reader, own.add(running))
    return running
  }
}
