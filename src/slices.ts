// For work that can take seconds: other requests get a turn every few milliseconds.
import { setImmediate as nextTurn } from 'node:timers/promises'

const SLICE_MS = 5

/** Call the result between steps, and await what it returns. */
export function slicer(): () => Promise<void> | undefined {
  let sliceEnd = performance.now() + SLICE_MS
  const startNext = () => {
    sliceEnd = performance.now() + SLICE_MS
  }
  return () => (performance.now() < sliceEnd ? undefined : nextTurn().then(startNext))
}

/** Many short loops must share one `pause`, or none would run long enough to take it. */
export async function eachInSlices<Item>(
  items: Iterable<Item>,
  visit: (item: Item) => void,
  pause = slicer(),
): Promise<void> {
  for (const item of items) {
    visit(item)
    const pausing = pause()
    if (pausing) await pausing
  }
}
