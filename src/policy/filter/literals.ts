import { baseType, type ColumnType } from '../table/columns.ts'

export interface WrittenLiteral {
  readonly type: 'string' | 'number' | 'boolean'
  readonly text: string
}

const INTEGER_BITS: Record<string, number> = { int: 32, long: 64 }
const TIMESTAMP = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d)(:\d\d)?(\.\d{1,9})?)?\s*(Z|UTC|[-+]\d\d:\d\d)?$/

/**
 * A literal as a value of a column's type, in one canonical text, or undefined if it is not exactly such a
 * value. Decimals have the column's scale; times are ISO 8601 with seconds; zoned ones are UTC, with a `Z`.
 */
export function canonicalLiteral(
  { type: written, text }: WrittenLiteral,
  type: ColumnType,
): string | undefined {
  const base = baseType(type)
  if (base === 'boolean') return written === 'boolean' ? text : undefined
  if (written === 'boolean') return undefined
  const bits = INTEGER_BITS[base]
  if (bits) return integer(text, bits)
  if (base === 'float' || base === 'double') return floating(text, base)
  if (base === 'decimal') return decimal(text, String(type))
  if (written !== 'string') return undefined
  if (base === 'string') return text
  if (base === 'date') return /^\d{4}-\d\d-\d\d$/.test(text) ? timestamp(text, base)?.slice(0, 10) : undefined
  if (base === 'time') return timestamp(`1970-01-01T${text}`, base)?.slice(11)
  if (base === 'uuid')
    return /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i.test(text) ? text.toLowerCase() : undefined
  return base.startsWith('timestamp') ? timestamp(text, base) : undefined
}

function integer(text: string, bits: number): string | undefined {
  if (!/^-?\d{1,30}$/.test(text)) return undefined
  const value = BigInt(text)
  return BigInt.asIntN(bits, value) === value ? String(value) : undefined
}

function floating(text: string, base: string): string | undefined {
  const value = /^-?\d+(\.\d+)?(e[-+]?\d+)?$/i.test(text) ? Number(text) : Number.NaN
  return Number.isFinite(base === 'float' ? Math.fround(value) : value) ? String(value) : undefined
}

function decimal(text: string, type: string): string | undefined {
  const [precision = 0, scale = 0] = type.match(/\d+/g)?.map(Number) ?? []
  const parts = /^(-?)(\d+)(?:\.(\d+))?$/.exec(text)
  if (!parts) return undefined
  const [, sign, digits = '', decimals = ''] = parts
  const whole = digits.replace(/^0+/, '')
  if (whole.length > precision - scale || /[1-9]/.test(decimals.slice(scale))) return undefined
  const fraction = decimals.slice(0, scale).padEnd(scale, '0')
  return `${/[1-9]/.test(whole + fraction) ? sign : ''}${whole || '0'}${fraction && `.${fraction}`}`
}

/** A zoned column needs a zone in the literal: each engine would otherwise assume its own. */
function timestamp(text: string, base: string): string | undefined {
  const parts = TIMESTAMP.exec(text)
  if (!parts) return undefined
  const [, date, minutes = '00:00', seconds = ':00', decimals = '', zone] = parts
  const local = `${date}T${minutes}${seconds}`
  const fraction = decimals.replace(/\.?0*$/, '')
  const isZoned = base.startsWith('timestamptz')
  if (isZoned !== Boolean(zone) || fraction.length > (base.endsWith('_ns') ? 10 : 7)) return undefined
  // A Date rolls 30 February over into March, which the round trip shows.
  if (new Date(`${local}Z`).toJSON()?.slice(0, 19) !== local) return undefined
  const utc = new Date(`${local}${zone && zone !== 'UTC' ? zone : 'Z'}`).toJSON()
  return /^\d{4}-/.test(utc ?? '') ? `${utc.slice(0, 19)}${fraction}${isZoned ? 'Z' : ''}` : undefined
}
