import { setImmediate as nextTurn } from 'node:timers/promises'

const SLICE_MS = 5

/** A large policy takes seconds to compile, so other requests get a turn every few milliseconds. */
export async function eachInSlices<Item>(items: Iterable<Item>, visit: (item: Item) => void): Promise<void> {
  let sliceEnd = performance.now() + SLICE_MS
  for (const item of items) {
    visit(item)
    if (performance.now() < sliceEnd) continue
    await nextTurn()
    sliceEnd = performance.now() + SLICE_MS
  }
}
