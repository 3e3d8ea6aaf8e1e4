import { type BoundValue, CURRENT_USER } from '../policy/bind-filter.ts'
import type { Comparator, Condition } from '../policy/filter/tree.ts'
import type { Column } from '../policy/table/columns.ts'
import type { Dialect } from './dialect.ts'
import { referenceTo } from './references.ts'

/** One condition of a filter. A NaN is unequal to every number, and neither above nor below any. */
export function renderCondition(dialect: Dialect, condition: Condition<Column, BoundValue>): string {
  const { column } = condition
  const name = referenceTo(dialect, column)
  const operator = condition.op.toUpperCase()
  const render = (value: BoundValue) =>
    value === CURRENT_USER ? dialect.currentUser() : dialect.literal(value, column, () => name)
  const compare = (comparator: Comparator, value: BoundValue) => {
    const comparison = `${name} ${comparator} ${render(value)}`
    const mayPassNaN = comparator.startsWith('>') && (column.type === 'float' || column.type === 'double')
    return mayPassNaN && dialect.isNaN ? `(${comparison} AND NOT ${dialect.isNaN(name)})` : comparison
  }

  if ('value' in condition) return compare(condition.op, condition.value)
  if ('values' in condition && condition.values.length === 0) return 'FALSE'
  if ('values' in condition) return `${name} ${operator} (${condition.values.map(render).join(', ')})`
  if ('pattern' in condition)
    return `${name} ${operator} ${dialect.text(condition.pattern)}${dialect.likeEscape}`
  if (!('low' in condition)) return `${name} ${operator}`
  return condition.op === 'between'
    ? `${name} BETWEEN ${render(condition.low)} AND ${render(condition.high)}`
    : `(${compare('<', condition.low)} OR ${compare('>', condition.high)})`
}
