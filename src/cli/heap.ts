import { setFlagsFromString } from 'node:v8'

const FLAG = '--heap-growing-percent'

/**
 * Left to itself, V8 lets the heap grow to four times what is in use before it collects. Most of a replica's heap is
 * its snapshot, which is never garbage, and a request's own objects die young. So that room would buy nothing.
 */
export function keepHeapSmall(): void {
  if (!process.execArgv.some((given) => given.replaceAll('_', '-').startsWith(FLAG)))
    setFlagsFromString(`${FLAG}=10`)
}
