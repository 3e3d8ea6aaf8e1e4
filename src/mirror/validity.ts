// When a policy is in force, if an allow's `expires` can say it.
import { parseExpiry } from '../policy/rule-spec.ts'
import type { RangerPolicy } from './ranger-policy.ts'

export type Validity =
  | { readonly type: 'always' | 'ended' }
  | { readonly type: 'until'; readonly expires: string }
  /** `why` completes "Its schedule …". */
  | { readonly type: 'inexact'; readonly why: string }

const LOCAL_TIME = /^\d{4}\/\d\d\/\d\d \d\d:\d\d:\d\d$/
const FIXED_ZONE = /^GMT[+-](0\d|1[0-4]):[0-5]\d$/
// Java takes a name that it does not know, or one in the wrong case, for GMT. Intl is more forgiving.
const NAMED_ZONE = /^(?!.*[A-Z]{4})(UTC|GMT|[A-Z]\w*(\/[A-Z][\w+-]*)+)$/
const FURTHEST_ZONE_MS = 14 * 3_600_000

export function validityOf({ validitySchedules }: RangerPolicy, time: number): Validity {
  const [schedule, ...others] = validitySchedules
  if (!schedule) return { type: 'always' }
  const inexact = (why: string) => ({ type: 'inexact', why }) as const
  const { startTime, endTime, timeZone, recurrences } = schedule
  if (others.length > 0) return inexact('has several periods')
  if (!endTime) return inexact('has no end')
  // A set that an earlier release stored has neither zones nor recurrences, so it stops here.
  if (!timeZone?.trim()) return inexact("has no time zone, and some plugins then use their machine's")
  if (recurrences.length > 0) return inexact('recurs')

  const [start, expires] = [startTime && withOffset(startTime, timeZone), withOffset(endTime, timeZone)]
  const end = expires && parseExpiry(expires)
  if (!expires || !end || (startTime && !start)) {
    return inexact(
      'has a time or a zone that cannot be read, or a time within 14 hours of a change of the clocks',
    )
  }
  if (end <= time) return { type: 'ended' }
  return start && Date.parse(start) > time ? inexact(`starts at ${start}`) : { type: 'until', expires }
}

/** Ranger's local time in ISO form, unless it could mean another instant to some plugin. */
function withOffset(text: string, zone: string): string | undefined {
  const local = text.replaceAll('/', '-').replace(' ', 'T')
  const asUtc = new Date(`${local}Z`)
  if (!LOCAL_TIME.test(text) || !asUtc.toJSON()?.startsWith(local)) return undefined
  // A plugin reads the time in its machine's zone, and takes the schedule's offset at that instant.
  const [earliest, latest] = [-1, 1].map((sign) => offsetOf(zone, asUtc.getTime() + sign * FURTHEST_ZONE_MS))
  return earliest && earliest === latest ? `${local}${earliest}` : undefined
}

function offsetOf(timeZone: string, time: number): string | undefined {
  if (FIXED_ZONE.test(timeZone)) return timeZone.slice(3)
  const format = NAMED_ZONE.test(timeZone) ? formatIn(timeZone) : undefined
  const found = /GMT([+-]\d\d:\d\d)?$/.exec(format?.format(time) ?? '')
  return found ? (found[1]?.replace('+00:00', 'Z') ?? 'Z') : undefined
}

function formatIn(timeZone: string): Intl.DateTimeFormat | undefined {
  try {
    const format = new Intl.DateTimeFormat('en-US', { timeZone, timeZoneName: 'longOffset' })
    const known = format.resolvedOptions().timeZone
    return known !== timeZone && known.toLowerCase() === timeZone.toLowerCase() ? undefined : format
  } catch (error) {
    if (error instanceof RangeError) return undefined
    throw error
  }
}
