interface Waiter {
  readonly bytes: number
  grant(): void
}

/** A number of bytes, handed out in the order in which they were asked for. */
export class MemoryPool {
  private used = 0
  private readonly waiters = new Set<Waiter>()

  constructor(private readonly bytes: number) {}

  /** Whether something that has `held` bytes could have `wanted` now. Only what is under way passes the queue. */
  hasRoom(wanted: number, held: number): boolean {
    return (held > 0 || this.waiters.size === 0) && this.fits(wanted, held)
  }

  /** Takes bytes whether or not there is room, or with a negative number gives them back. */
  add(bytes: number): void {
    this.used += bytes
    for (const waiter of this.waiters) {
      if (!this.fits(waiter.bytes, 0)) return
      this.used += waiter.bytes
      waiter.grant()
    }
  }

  /** Takes the bytes when their turn comes. False if the time ran out or the signal aborted first. */
  take(bytes: number, waitMs: number, signal: AbortSignal): Promise<boolean> {
    if (signal.aborted) return Promise.resolve(false)
    return new Promise((resolve) => {
      const end = (isGranted: boolean) => {
        this.waiters.delete(waiter)
        clearTimeout(timer)
        signal.removeEventListener('abort', leave)
        resolve(isGranted)
      }
      const leave = () => {
        end(false)
        // Those behind it may fit.
        this.add(0)
      }
      const waiter = { bytes, grant: () => end(true) }
      const timer = setTimeout(leave, waitMs)
      signal.addEventListener('abort', leave)
      this.waiters.add(waiter)
      this.add(0)
    })
  }

  /** What is larger than the whole pool gets it alone. */
  private fits(wanted: number, held: number): boolean {
    return this.used === held || this.used - held + wanted <= this.bytes
  }
}

/** Up to this size, a need for memory is met from a part of its budget that larger ones cannot take. */
export const SMALL_BYTES = 2 ** 20
const SMALL_PART = 1 / 8

/** A budget in two pools, so that the small never queue behind the large. */
export function splitBudget(bytes: number): (wanted: number) => MemoryPool {
  const [small, large] = [new MemoryPool(bytes * SMALL_PART), new MemoryPool(bytes * (1 - SMALL_PART))]
  return (wanted) => (wanted > SMALL_BYTES ? large : small)
}
