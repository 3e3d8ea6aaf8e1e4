// Single values of Iceberg's types, from each form in which they are written. Undefined means that it is not known.
import { baseType, type ColumnType } from '../../policy/table/columns.ts'

/** Floats are numbers. Text, uuids and binaries are bytes. The rest are integers: of days, of microseconds, unscaled. */
export type Value = bigint | number | Buffer

const SECONDS_A_DAY = 86_400n
const BYTES = new Set(['string', 'uuid', 'fixed', 'binary'])

export const isFloating = (base: string): boolean => base === 'float' || base === 'double'
export const isTimestamp = (base: string): boolean => base.startsWith('timestamp')

const fractionDigits = (base: string) => (base.endsWith('_ns') ? 9 : 6)
const ticksASecond = (base: string) => 10n ** BigInt(fractionDigits(base))
export const ticksADay = (base: string): bigint => (base === 'date' ? 1n : SECONDS_A_DAY * ticksASecond(base))

/** Of two values of one type, neither of them NaN. Text is in the order of its UTF-8 bytes. */
export function compare(a: Value, b: Value): number {
  if (typeof a === 'object' && typeof b === 'object') return Buffer.compare(a, b)
  return Number(a > b) - Number(a < b)
}

/** `text` is canonical: see `canonicalLiteral`. */
export function fromLiteral(text: string, base: string): Value | undefined {
  if (base === 'string') return Buffer.from(text)
  if (base === 'uuid') return Buffer.from(text.replaceAll('-', ''), 'hex')
  if (base === 'boolean') return BigInt(text === 'true')
  if (base === 'int' || base === 'long' || base === 'decimal') return BigInt(text.replace('.', ''))
  if (base === 'double') return Number(text)
  if (base === 'float') return nearestFloat(Number(text))
  if (base === 'date') return BigInt(Date.parse(text) / 1000) / SECONDS_A_DAY
  if (base !== 'time' && !isTimestamp(base)) return undefined
  const [whole, fraction = ''] = (base === 'time' ? `1970-01-01T${text}` : text).replace('Z', '').split('.')
  const seconds = BigInt(Date.parse(`${whole}Z`) / 1000)
  return seconds * ticksASecond(base) + BigInt(fraction.padEnd(fractionDigits(base), '0'))
}

/** Halfway between two floats, an engine that rounds straight from the text may pick the other one. */
function nearestFloat(double: number): number | undefined {
  const float = Math.fround(double)
  const other = 2 * double - float
  return other !== float && Math.fround(other) === other ? undefined : float
}

/** A bound keeps the width of the type that its file was written with, which may have been promoted since. */
export function fromBound(hex: string | undefined, base: string): Value | undefined {
  if (hex === undefined) return undefined
  const bytes = Buffer.from(hex, 'hex')
  if (BYTES.has(base) || base === 'decimal') return fromAvro(bytes, base)
  if (base === 'boolean') return bytes.length === 1 ? BigInt(bytes[0] !== 0) : undefined
  if (bytes.length === 4) return fromAvro(isFloating(base) ? bytes.readFloatLE() : bytes.readInt32LE(), base)
  if (bytes.length !== 8) return undefined
  return fromAvro(isFloating(base) ? bytes.readDoubleLE() : bytes.readBigInt64LE(), base)
}

/** `value` is as avsc decodes it: an Avro int is a number, and a long is a bigint. */
export function fromAvro(value: unknown, base: string): Value | undefined {
  if (typeof value === 'string')
    return base === 'string' || base === 'uuid' ? fromLiteral(value, base) : undefined
  if (typeof value === 'boolean') return base === 'boolean' ? BigInt(value) : undefined
  if (value instanceof Uint8Array) {
    const bytes = Buffer.from(value)
    if (base === 'decimal') return unscaled(bytes)
    return BYTES.has(base) && (base !== 'uuid' || bytes.length === 16) ? bytes : undefined
  }
  if (isFloating(base)) return typeof value === 'number' ? value : undefined
  if (typeof value !== 'bigint' && !Number.isInteger(value)) return undefined
  const integer = BigInt(value as bigint | number)
  // Only a date that has been promoted to a timestamp is so narrow.
  if (isTimestamp(base)) return typeof value === 'number' ? integer * ticksADay(base) : integer
  return ['int', 'long', 'date', 'time'].includes(base) ? integer : undefined
}

function unscaled(bytes: Buffer): bigint | undefined {
  if (bytes.length === 0 || bytes.length > 32) return undefined
  return BigInt.asIntN(bytes.length * 8, BigInt(`0x${bytes.toString('hex')}`))
}

export function bigEndian(value: bigint, bytes: number): Buffer {
  const hex = BigInt.asUintN(8 * bytes, value).toString(16)
  return Buffer.from(hex.padStart(2 * bytes, '0'), 'hex')
}

/** A decimal's binary form. */
export function shortestBytes(unscaled: bigint): Buffer {
  let bytes = 1
  while (BigInt.asIntN(8 * bytes, unscaled) !== unscaled) bytes++
  return bigEndian(unscaled, bytes)
}

/** Iceberg's JSON single-value form. As in Java's, a NaN or an infinity is a string. */
export function toJson(value: Value, type: ColumnType): string {
  const base = baseType(type)
  if (typeof value === 'number') {
    if (Object.is(value, -0)) return '-0.0'
    return Number.isFinite(value) ? String(value) : `"${value}"`
  }
  if (typeof value === 'object') {
    const text = value.toString(base === 'string' ? 'utf8' : 'hex')
    return JSON.stringify(base === 'uuid' ? text.replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-') : text)
  }
  if (base === 'boolean') return String(value !== 0n)
  if (base === 'int' || base === 'long') return String(value)
  return `"${base === 'decimal' ? decimalText(value, String(type)) : timeText(value, base)}"`
}

function decimalText(value: bigint, type: string): string {
  const scale = Number(/,\s*(\d{1,2})\s*\)/.exec(type)?.[1] ?? 0)
  const digits = String(value < 0n ? -value : value).padStart(scale + 1, '0')
  const point = digits.length - scale
  return `${value < 0n ? '-' : ''}${digits.slice(0, point)}${scale > 0 ? '.' : ''}${digits.slice(point)}`
}

function timeText(value: bigint, base: string): string {
  const iso = (seconds: bigint) => new Date(Number(seconds) * 1000).toISOString().slice(0, -5)
  if (base === 'date') return iso(value * SECONDS_A_DAY).slice(0, -9)
  const second = ticksASecond(base)
  const fraction = ((value % second) + second) % second
  const text = `${iso((value - fraction) / second)}.${String(fraction).padStart(fractionDigits(base), '0')}`
  if (base === 'time') return text.slice(11)
  return base.startsWith('timestamptz') ? `${text}+00:00` : text
}
