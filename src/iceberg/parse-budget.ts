// Bounds the parsed request bodies that are in the heap together. Parsed, a body can take 20 times its bytes.
import { getHeapStatistics } from 'node:v8'
import { unavailable } from '../errors.ts'
import { LIMITS } from '../limits.ts'
import { splitBudget } from '../memory-pool.ts'

const UNCOUNTED_BYTES = 8 * 1024
// `{},` is three bytes, and makes the dearest value.
const HEAP_PER_VALUE = 64
const HEAP_PER_BYTE = HEAP_PER_VALUE / 3

export class ParseBudget {
  private readonly poolFor = splitBudget(getHeapStatistics().heap_size_limit / 3)

  constructor(
    private readonly waitMs: number,
    private readonly onShed: () => void,
  ) {}

  /** Runs `handle` once there is room for the most that the body could take. */
  within<Result>(
    { length }: Buffer,
    hangUp: AbortSignal,
    handle: () => Promise<Result>,
    mostValues: number = LIMITS.jsonValues,
  ): Promise<Result> {
    if (length <= UNCOUNTED_BYTES) return handle()
    // Text takes up to two bytes a character.
    const bytes = Math.ceil(Math.min(length * HEAP_PER_BYTE, mostValues * HEAP_PER_VALUE + 2 * length))
    return this.withBytes(bytes, hangUp, handle)
  }

  private async withBytes<Result>(bytes: number, hangUp: AbortSignal, handle: () => Promise<Result>) {
    const pool = this.poolFor(bytes)
    if (!(await pool.take(bytes, this.waitMs, hangUp))) {
      if (!hangUp.aborted) this.onShed()
      throw unavailable('Too many large requests are under way. Try again.', { retryAfter: 1 })
    }
    try {
      return await handle()
    } finally {
      pool.add(-bytes)
    }
  }
}
