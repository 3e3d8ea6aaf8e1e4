import { LosslessNumber } from 'lossless-json'
import { baseType, type Column } from '../../policy/table/columns.ts'

/** A canonical literal as JSON for `lossless-json`. Decimals, dates, times and uuids stay strings. */
export function jsonValue(text: string, column: Column): boolean | LosslessNumber | string {
  const type = baseType(column.type)
  if (type === 'boolean') return text === 'true'
  if (type === 'int' || type === 'long') return new LosslessNumber(text)
  if (type !== 'float' && type !== 'double') return text
  // A reader may compare in doubles, where the float 0.1 is not 0.1, or take bare digits for a long.
  const value = type === 'float' ? Math.fround(Number(text)) : Number(text)
  const digits = Object.is(value, -0) ? '-0' : String(value)
  return new LosslessNumber(/[.e]/.test(digits) ? digits : `${digits}.0`)
}
