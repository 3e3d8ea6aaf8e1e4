import { setImmediate } from 'node:timers/promises'

const SLICE_MS = 5

/** Visits each item, and lets other requests run every few milliseconds. */
export async function forEachPaced<Item>(items: Iterable<Item>, visit: (item: Item) => void): Promise<void> {
  let since = performance.now()
  for (const item of items) {
    visit(item)
    if (performance.now() - since < SLICE_MS) continue
    await setImmediate()
    since = performance.now()
  }
}
