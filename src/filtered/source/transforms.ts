// Iceberg's partition transforms, backwards: what a range of partition values says of the column that they came from.
import murmurhash from 'murmurhash'
import type { Bounds, Range } from './ranges.ts'
import { bigEndian, isTimestamp, shortestBytes, ticksADay, type Value } from './values.ts'

export interface Transform {
  /** The base type of its results. */
  readonly result: string
  invert(bounds: Bounds): Pick<Range, 'lower' | 'upper' | 'admits'>
}

const MILLISECONDS_A_DAY = 86_400_000
/** Beyond this, Java's arithmetic for `truncate` overflows. */
const WIDEST = 2n ** 30n
/** No UTF-8 text has this byte, so it sorts after every way in which a prefix can go on. */
const AFTER_ALL_TEXT = Buffer.of(0xff)

/** Undefined for `void`, and for a transform that is unknown or does not fit the type. These say nothing. */
export function transformOf(name: string, base: string): Transform | undefined {
  if (name === 'identity') return { result: base, invert: (bounds) => bounds }
  const [, kind, digits] = /^(bucket|truncate)\[([1-9]\d{0,9})\]$/.exec(name) ?? []
  if (kind === 'bucket') return bucket(Number(digits), base)
  if (kind === 'truncate') return truncate(BigInt(digits as string), base)
  return base === 'date' || isTimestamp(base) ? period(name, base) : undefined
}

const ofIntegers = (
  result: string,
  invert: (lower: bigint, upper: bigint) => ReturnType<Transform['invert']>,
) => ({
  result,
  invert: ({ lower, upper }: Bounds) =>
    typeof lower === 'bigint' && typeof upper === 'bigint' ? invert(lower, upper) : {},
})

function bucket(count: number, base: string): Transform | undefined {
  if (!/^(int|long|decimal|date|time.*|string|uuid|fixed|binary)$/.test(base)) return undefined
  return ofIntegers('int', (lower, upper) => ({
    admits(value) {
      const bucket = (hashOf(value, base) & 0x7fffffff) % count
      return lower <= bucket && bucket <= upper
    },
  }))
}

/** Appendix B of Iceberg's specification. */
export function hashOf(value: Value, base: string): number {
  if (typeof value === 'object') return murmurhash.v3(value, 0) | 0
  const integer = BigInt(value)
  if (base === 'decimal') return hashOf(shortestBytes(integer), base)
  // Nanoseconds are hashed as microseconds, rounded down.
  const long = base.endsWith('_ns') ? (integer - (integer < 0n ? 999n : 0n)) / 1000n : integer
  return hashOf(bigEndian(long, 8).reverse(), base)
}

function truncate(width: bigint, base: string): Transform | undefined {
  if (base === 'string') {
    const after = (prefix?: Value) =>
      typeof prefix === 'object' ? Buffer.concat([prefix, AFTER_ALL_TEXT]) : undefined
    return { result: base, invert: ({ lower, upper }) => ({ lower, upper: after(upper) }) }
  }
  if (!['int', 'long', 'decimal'].includes(base) || width > WIDEST) return undefined
  return ofIntegers(base, (lower, upper) => {
    // In Java, the very lowest ints and longs wrap round to the top.
    const mayHaveWrapped = [2n ** 31n, 2n ** 63n].some((top) => lower < top && upper >= top - width)
    return { lower: mayHaveWrapped ? undefined : lower, upper: upper + width - 1n }
  })
}

function period(unit: string, base: string): Transform | undefined {
  const day = ticksADay(base)
  const startOfMonth = (months: bigint) => {
    const days = Date.UTC(1970, Number(months)) / MILLISECONDS_A_DAY
    return Number.isNaN(days) ? undefined : BigInt(days) * day
  }
  const startOf = new Map<string, (count: bigint) => bigint | undefined>([
    ['year', (years) => startOfMonth(years * 12n)],
    ['month', startOfMonth],
    ['day', (days) => days * day],
    ['hour', (hours) => (base === 'date' ? undefined : (hours * day) / 24n)],
  ]).get(unit)
  if (!startOf) return undefined
  return ofIntegers('int', (lower, upper) => {
    // Java has put times before 1970 in the period after theirs, and a few in the one before.
    const next = startOf(upper + (upper < 0n ? 2n : 1n))
    return { lower: startOf(lower <= 0n ? lower - 1n : lower), upper: next === undefined ? next : next - 1n }
  })
}
