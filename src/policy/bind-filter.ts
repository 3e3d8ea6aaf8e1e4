// Binds a row filter to a table's columns and to a reader's attributes.
import { BindError, catchBindError, requireLiteral, requireType } from './bind-column.ts'
import { canonicalLiteral } from './filter/literals.ts'
import {
  attributeOf,
  type Condition,
  comparedWith,
  type Filter,
  type FilterTree,
  type FilterValue,
} from './filter/tree.ts'
import { type ColumnHistory, otherNamesOf } from './table/column-history.ts'
import { baseType, type Column } from './table/columns.ts'
import { findAllCalled, isField, isRepeated } from './table/fields.ts'
import { fieldHistory } from './table/schema-history.ts'

export const CURRENT_USER = Symbol('current_user')

/** The canonical text of a value of the column's type: see `canonicalLiteral`. */
export type BoundValue = string | typeof CURRENT_USER
/** Its columns may be `Field`s, but none inside a list or a map. */
export type BoundFilter = FilterTree<Column, BoundValue>
export type BoundCondition = Condition<Column, BoundValue>

/** A condition on an attribute has no values yet: see `withAttributes`. */
export const bindFilter = (filter: Filter, table: ColumnHistory): BoundFilter | BindError =>
  catchBindError(() => filterOn(filter, table))

export const valuesOf = (condition: BoundCondition): readonly BoundValue[] =>
  'pattern' in condition ? [condition.pattern] : comparedWith(condition)

/** An attribute's values as those of a column. One that is not of its type matches no row, and is left out. */
export function attributeLiterals(values: readonly string[], { type }: Column): string[] {
  const isBoolean = (text: string) => baseType(type) === 'boolean' && /^(true|false)$/.test(text)
  const literals = values.flatMap(
    (text) => canonicalLiteral({ type: isBoolean(text) ? 'boolean' : 'string', text }, type) ?? [],
  )
  return [...new Set(literals)]
}

/** The filter for one reader, or `false` if their attributes leave it no row. */
export function withAttributes(
  filter: BoundFilter,
  valuesFor: (attribute: string) => readonly string[],
): BoundFilter | false {
  if ('operands' in filter) {
    const all = filter.operands.map((operand) => withAttributes(operand, valuesFor))
    const operands = all.filter((operand) => operand !== false)
    if (filter.op === 'and' && operands.length < all.length) return false
    return operands.length > 1 ? { op: filter.op, operands } : (operands[0] ?? false)
  }
  const attribute = attributeOf(filter)
  if (attribute === undefined) return filter
  const values = attributeLiterals(valuesFor(attribute), filter.column)
  return values.length > 0 && { op: 'in', column: filter.column, values }
}

function filterOn(filter: Filter, table: ColumnHistory): BoundFilter {
  if ('operands' in filter)
    return { op: filter.op, operands: filter.operands.map((operand) => filterOn(operand, table)) }
  const operands = findAllCalled(table.columns, filter.column).map((column) =>
    conditionOn(filter, requireTestable(column, table)),
  )
  const [first, second] = operands
  if (!first) throw new BindError(`there is no column ${filter.column}`)
  return second ? { op: 'and', operands } : first
}

function requireTestable(column: Column, table: ColumnHistory): Column {
  if (isRepeated(column))
    throw new BindError(`${column.name} is inside a list or a map, so a row has no single value of it`)
  const [other] = otherNamesOf(isField(column) ? fieldHistory(table) : table, column.name)
  if (!other) return column
  throw new BindError(
    `column ${other} was once called ${column.name}, so time travel would test the wrong data until ${column.name} gets a name that the table has never used`,
  )
}

function conditionOn(filter: Condition<string, FilterValue>, column: Column): BoundCondition {
  const bind = (value: FilterValue): BoundValue => {
    if (value.type !== 'current_user') return requireLiteral(value, column)
    requireType(column, ['string'], 'current_user')
    return CURRENT_USER
  }
  if ('value' in filter) return { op: filter.op, column, value: bind(filter.value) }
  if ('values' in filter) return { ...filter, column, values: filter.values.map(bind) }
  if ('low' in filter) return { op: filter.op, column, low: bind(filter.low), high: bind(filter.high) }
  if ('pattern' in filter) requireType(column, ['string'], 'LIKE')
  return { ...filter, column }
}
