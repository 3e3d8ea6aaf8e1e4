// Keeps the cache within its size. After taking stock, a replica may add up to a sixteenth of the size before it
// must take stock again. That, and its uploads under way, is all that the other replicas can be unaware of.
import pLimit from 'p-limit'
import type { Gauge } from 'prom-client'
import { HoldfastError } from '../../errors.ts'
import { evict } from './evictions.ts'
import type { Pins } from './pins.ts'
import type { Store } from './store.ts'
import { type Item, survey } from './survey.ts'

const STEPS = 16
const LONGEST_IDLE = 7 * 24 * 3_600_000
/** Victims can be pinned at the last moment, and then others are chosen. */
const ATTEMPTS = 5

export class Room {
  private readonly inTurn = pLimit(1)
  /** The bytes of this replica's uploads under way, by id. */
  private readonly reserved = new Map<string, number>()
  private allowance = 0
  private readonly step: number
  /** What the smallest entry counts as, which bounds their number. */
  private readonly leastBytes: number

  constructor(
    private readonly store: Store,
    private readonly pins: Pins,
    private readonly size: number,
    private readonly gauge: Gauge,
  ) {
    this.step = Math.floor(size / STEPS)
    this.leastBytes = Math.min(64_000, Math.ceil(size / 1000))
  }

  /** Runs `write` once there is room for it. */
  async reserve(id: string, bytes: number, write: () => Promise<void>): Promise<void> {
    const needed = Math.max(bytes, this.leastBytes)
    await this.inTurn(async () => {
      for (let attempt = 0; this.allowance < needed; attempt++) {
        if (attempt === ATTEMPTS || !(await this.free(needed))) throw cacheFull()
      }
      this.allowance -= needed
      this.reserved.set(id, needed)
      this.gauge.inc(needed)
    })
    try {
      await write()
    } catch (error) {
      this.gauge.dec(needed)
      throw error
    } finally {
      this.reserved.delete(id)
    }
  }

  async sweep(): Promise<void> {
    await this.inTurn(() => this.free(0))
  }

  /** Takes stock, evicts, and renews the allowance. False if what is pinned leaves no room for `needed`. */
  private async free(needed: number): Promise<boolean> {
    const reserved = new Map(this.reserved)
    const items = (await survey(this.store, this.pins)).filter(({ id }) => !reserved.has(id))
    const total = [...reserved.values()].reduce((sum, bytes) => sum + bytes, this.bytesOf(items))
    const unpinned = items.filter(({ isPinned }) => !isPinned)
    const canFit = total - this.bytesOf(unpinned) + needed <= this.size
    const wanted = canFit ? needed : 0
    // A step more than is needed goes, so that the next entries need no eviction of their own.
    const excess = total + wanted > this.size ? total + Math.max(wanted, this.step) - this.size : 0
    const evicted = await evict(this.store, this.pins, this.victims(unpinned, excess))
    const held = total - this.bytesOf(evicted)
    this.allowance = Math.min(this.size - held, Math.max(wanted, this.step))
    this.gauge.set(held)
    return canFit
  }

  private victims(unpinned: readonly Item[], excess: number): Item[] {
    const idleSince = Date.now() - LONGEST_IDLE
    const victims = unpinned.filter(({ isWaste }) => isWaste)
    let freed = this.bytesOf(victims)
    for (const item of unpinned.filter(({ isWaste }) => !isWaste)) {
      if (freed >= excess && item.lastUsed > idleSince) break
      victims.push(item)
      freed += this.bytesOf([item])
    }
    return victims
  }

  private bytesOf(items: readonly Item[]): number {
    return items.reduce((sum, { bytes }) => sum + Math.max(bytes, this.leastBytes), 0)
  }
}

const cacheFull = () =>
  new HoldfastError(
    'cache_full',
    'The cache of filtered reads has no room for this scan beside the files that are in use. ' +
      'Try again later, or ask an operator to raise filteredReads.cacheSize.',
  )
