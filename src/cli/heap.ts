import { getHeapStatistics, setFlagsFromString } from 'node:v8'

const FLAG = '--heap-growing-percent'
const FREE_BYTES = 200 * 2 ** 20
const CHECK_MS = 250

/**
 * Left to itself, V8 lets the heap grow to four times what is in use before it collects. Most of a large heap is the
 * snapshot, which is never garbage, so that room would buy nothing. A small one needs it: buffers count as growth,
 * and every large answer would set off a full collection.
 */
const growingPercent = (usedBytes: number): number =>
  Math.min(300, Math.max(10, Math.round(10 * (FREE_BYTES / usedBytes - 1)) * 10))

export function keepHeapSmall(): void {
  if (process.execArgv.some((given) => given.replaceAll('_', '-').startsWith(FLAG))) return
  let percent = 0
  const adjust = () => {
    const wanted = growingPercent(getHeapStatistics().used_heap_size)
    if (wanted !== percent) setFlagsFromString(`${FLAG}=${wanted}`)
    percent = wanted
  }
  adjust()
  setInterval(adjust, CHECK_MS).unref()
}
