// An allow expires without any write, so the queue goes by the clock as well as by the log.
import type { Snapshot } from '../cluster/snapshot.ts'

/** When an allow last expired, and when the next one will. */
export function expiriesAround(
  { expiries }: Snapshot,
  time: number,
): { last: number | undefined; next: number } {
  let last: number | undefined
  let next = Number.POSITIVE_INFINITY
  for (const expiry of expiries.values()) {
    if (expiry > time) next = Math.min(next, expiry)
    else last = Math.max(last ?? expiry, expiry)
  }
  return { last, next }
}
