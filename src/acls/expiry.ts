// An allow expires without any write, so the queue goes by the clock as well as by the log.
import type { Policy } from '../policy/policy.ts'

/** When an allow last expired, and when the next one will. */
export function expiriesAround({ rules }: Policy, time: number): { last: number | undefined; next: number } {
  let last: number | undefined
  let next = Number.POSITIVE_INFINITY
  for (const rule of rules.values()) {
    if (rule.kind !== 'allow' || rule.expiresAt === undefined) continue
    if (rule.expiresAt > time) next = Math.min(next, rule.expiresAt)
    else last = Math.max(last ?? rule.expiresAt, rule.expiresAt)
  }
  return { last, next }
}
