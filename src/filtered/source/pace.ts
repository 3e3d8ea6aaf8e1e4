import { setImmediate } from 'node:timers/promises'

const SLICE_MS = 5

/** Lets other requests run every few milliseconds, however the work is split into loops. */
export class Pace {
  private since = performance.now()

  async each<Item>(items: Iterable<Item>, visit: (item: Item) => void): Promise<void> {
    for (const item of items) {
      visit(item)
      if (performance.now() - this.since < SLICE_MS) continue
      await setImmediate()
      this.since = performance.now()
    }
  }
}
