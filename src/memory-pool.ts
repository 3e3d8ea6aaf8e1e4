interface Waiter {
  readonly bytes: number
  readonly since: number
  grant(): void
}

/** What one owner has of a pool, and what it waits for, oldest first. */
interface Share {
  held: number
  readonly waiters: Set<Waiter>
}

/** A number of bytes. The owner who holds least is served first, and each owner in the order in which it asked. */
export class MemoryPool {
  private used = 0
  /** The share that changed last is last, so that owners who hold as much as each other take turns. */
  private readonly shares = new Map<string, Share>()

  constructor(private readonly bytes: number) {}

  /** Whether something that has `held` bytes could have `wanted` now. Only what is under way passes the queue. */
  hasRoom(wanted: number, held: number): boolean {
    return (held > 0 || !this.next()) && this.fits(wanted, held)
  }

  heldBy(owner: string): number {
    return this.shares.get(owner)?.held ?? 0
  }

  /** Of the first in the queue: what its owner holds, since when it has waited, and how much has to be given back. */
  head(): { held: number; since: number; lacking: number } | undefined {
    const next = this.next()
    if (!next) return undefined
    const { bytes, since } = next.waiter
    return { held: next.held, since, lacking: this.used - Math.max(0, this.bytes - bytes) }
  }

  /** Takes bytes whether or not there is room, or with a negative number gives them back. */
  add(bytes: number, owner = ''): void {
    this.count(bytes, owner)
    for (let next = this.next(); next && this.fits(next.waiter.bytes, 0); next = this.next()) {
      next.waiter.grant()
      this.count(next.waiter.bytes, next.owner)
    }
  }

  /** Takes the bytes when their turn comes. False if the time ran out or the signal aborted first. */
  take(bytes: number, waitMs: number, signal: AbortSignal, owner = ''): Promise<boolean> {
    if (signal.aborted) return Promise.resolve(false)
    return new Promise((resolve) => {
      const { waiters } = this.shareOf(owner)
      const end = (isGranted: boolean) => {
        waiters.delete(waiter)
        clearTimeout(timer)
        signal.removeEventListener('abort', leave)
        resolve(isGranted)
      }
      const leave = () => {
        end(false)
        // Those behind it may fit.
        this.add(0, owner)
      }
      const waiter = { bytes, since: performance.now(), grant: () => end(true) }
      const timer = setTimeout(leave, waitMs)
      signal.addEventListener('abort', leave)
      waiters.add(waiter)
      this.add(0, owner)
    })
  }

  private shareOf(owner: string): Share {
    const share = this.shares.get(owner) ?? { held: 0, waiters: new Set() }
    this.shares.set(owner, share)
    return share
  }

  private count(bytes: number, owner: string): void {
    const share = this.shareOf(owner)
    this.used += bytes
    share.held += bytes
    if (bytes !== 0) this.shares.delete(owner)
    if (share.held > 0 || share.waiters.size > 0) this.shares.set(owner, share)
    else this.shares.delete(owner)
  }

  /** The head of the queue. Nobody passes it, so a large need is met in the end. */
  private next() {
    let next: { owner: string; held: number; waiter: Waiter } | undefined
    for (const [owner, { held, waiters }] of this.shares) {
      const [waiter] = waiters
      if (waiter && (!next || held < next.held)) next = { owner, held, waiter }
    }
    return next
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
