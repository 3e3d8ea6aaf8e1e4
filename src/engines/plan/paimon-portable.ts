// Narrows filters and masks to what every stock Paimon reader applies without showing too much.

import { type BoundCondition, type BoundFilter, type BoundValue, valuesOf } from '../../policy/bind-filter.ts'
import type { BoundMask } from '../../policy/bind-mask.ts'
import { baseType, type Column } from '../../policy/table/columns.ts'
import { isField } from '../../policy/table/fields.ts'
import { readLike } from './like.ts'
import { paimonType } from './paimon-json.ts'

const LARGEST: Record<string, string> = { float: '3.4028234663852886e+38', double: String(Number.MAX_VALUE) }
const LAST_CODE_POINT = 0x10ffff

export const portableFilter = (filter: BoundFilter): BoundFilter | false =>
  narrowed(filter, portableCondition)

/** For a reader that knows every condition, but only on top-level columns. */
export const withoutFields = (filter: BoundFilter): BoundFilter | false =>
  narrowed(filter, (condition) => !isField(condition.column) && condition)

/** `false` shows no rows. A tree has no NOT, so that in place of one condition can only hide more. */
function narrowed(
  filter: BoundFilter,
  narrow: (condition: BoundCondition) => BoundFilter | false,
): BoundFilter | false {
  if (!('operands' in filter)) return narrow(filter)
  const operands = filter.operands
    .map((operand) => narrowed(operand, narrow))
    .filter((operand) => operand !== false)
  // Some readers drop a compound that has no children, and show every row.
  const hasRows = filter.op === 'or' ? operands.length > 0 : operands.length === filter.operands.length
  return hasRows && { op: filter.op, operands }
}

export function portableMask(mask: BoundMask, column: Column): BoundMask {
  const isPortable =
    mask.type === 'substring' ||
    mask.type === 'concat' ||
    (mask.type === 'constant' && column.type === 'string') ||
    (mask.type === 'column' && paimonType(column) !== undefined)
  return isPortable ? mask : { type: 'nullify' }
}

function portableCondition(condition: BoundCondition): BoundFilter | false {
  const { column } = condition
  const type = baseType(column.type)
  // Paimon has no uuid literal and keeps times in milliseconds; pypaimon cuts literals to microseconds.
  const isInexact = (value: BoundValue) =>
    type === 'uuid' || type === 'time' || (type.endsWith('_ns') && /\.\d{7}/.test(String(value)))
  if (isField(column) || !paimonType(column) || valuesOf(condition).some(isInexact)) return false
  if (condition.op === 'not like') return withoutNotLike(column, condition.pattern)
  const largest = LARGEST[type]
  return largest ? inTotalOrder(condition, largest) : condition
}

/** Not every reader has NOT_LIKE. Text without a prefix sorts before it, or after all that have it. */
function withoutNotLike(column: Column, pattern: string): BoundFilter | false {
  const like = readLike(pattern)
  if (!like) return false
  if (!like.isPrefix) return { op: '<>', column, value: like.text }
  const before: BoundFilter = { op: '<', column, value: like.text }
  const next = afterPrefix(like.text)
  return next === undefined ? before : { op: 'or', operands: [before, { op: '>=', column, value: next }] }
}

function afterPrefix(prefix: string): string | undefined {
  const characters = [...prefix]
  const last = characters.pop()?.codePointAt(0)
  if (last === undefined) return undefined
  const start = characters.join('')
  if (last === LAST_CODE_POINT) return afterPrefix(start)
  return start + String.fromCodePoint(last === 0xd7ff ? 0xe000 : last + 1)
}

/** Java sorts NaN above every number, and -0.0 below 0.0. In a rule, NaN is above nothing and zeros are equal. */
function inTotalOrder(condition: BoundCondition, largest: string): BoundFilter {
  const { column } = condition
  const lowerZero = (value: BoundValue) => (value === '0' ? '-0' : value)
  const above = (op: '>' | '>=', value: BoundValue): BoundFilter => ({
    op: 'and',
    operands: [
      { op, column, value },
      { op: '<=', column, value: largest },
    ],
  })
  switch (condition.op) {
    case '<':
      return { ...condition, value: lowerZero(condition.value) }
    case '>':
      return above('>', condition.value)
    case '>=':
      return above('>=', lowerZero(condition.value))
    case 'between':
      return { ...condition, low: lowerZero(condition.low) }
    case 'not between':
      return {
        op: 'or',
        operands: [{ op: '<', column, value: lowerZero(condition.low) }, above('>', condition.high)],
      }
    case '=':
    case '<>':
    case 'in':
    case 'not in': {
      const values = valuesOf(condition)
      const op = condition.op === '=' || condition.op === 'in' ? 'in' : 'not in'
      return values.includes('0') ? { op, column, values: [...values, '-0'] } : condition
    }
    default:
      return condition
  }
}
