// Binds filters and masks to a table's columns. Every renderer starts from here, so all mean the same.

import { type Decision, mayReadColumn } from './decide.ts'
import { canonicalLiteral, type WrittenLiteral } from './filter/literals.ts'
import {
  type Condition,
  comparedWith,
  type Filter,
  type FilterTree,
  type FilterValue,
} from './filter/tree.ts'
import { otherNamesOf } from './resolve.ts'
import { coversColumn, type Mask, maskKey } from './rule.ts'
import type { MaskSpec } from './rule-spec.ts'
import type { ColumnHistory } from './table/column-history.ts'
import { NO_COLUMNS } from './table/column-history.ts'
import { baseType, type Column, findColumn, typeName } from './table/columns.ts'

/** Why a rule cannot be applied to a table as it is written. */
export class BindError {
  constructor(readonly why: string) {}
}

export const CURRENT_USER = Symbol('current_user')

/** The canonical text of a value of the column's type: see `canonicalLiteral`. */
export type BoundValue = string | typeof CURRENT_USER
export type BoundFilter = FilterTree<Column, BoundValue>
export type BoundCondition = Condition<Column, BoundValue>

export type BoundMask =
  | { readonly type: Extract<MaskSpec, string> }
  | { readonly type: 'constant'; readonly value: string }
  | { readonly type: 'column'; readonly column: Column }
  | { readonly type: 'substring'; readonly start: number; readonly length: number }
  | { readonly type: 'concat'; readonly parts: readonly (string | Column)[]; readonly separator?: string }

export const NULLIFY: BoundMask = { type: 'nullify' }
const TEMPORAL = ['date', 'timestamp', 'timestamptz', 'timestamp_ns', 'timestamptz_ns']
const TYPES_BY_MASK = {
  hash: ['string', 'int', 'long', 'binary'],
  redact: ['string'],
  first4: ['string'],
  last4: ['string'],
  year: TEMPORAL,
  month: TEMPORAL,
}

export const bindFilter = (filter: Filter, table: ColumnHistory): BoundFilter | BindError =>
  catchBindError(() => filterOn(filter, table))

export const bindMask = (mask: MaskSpec, column: Column, columns: readonly Column[]): BoundMask | BindError =>
  catchBindError(() => maskOf(mask, column, columns))

export const valuesOf = (condition: BoundCondition): readonly BoundValue[] =>
  'pattern' in condition ? [condition.pattern] : comparedWith(condition)

/** The columns whose raw values a mask reads, apart from the one it is on. */
export function inputsOf(mask: BoundMask, own: Column): Column[] {
  const inputs = mask.type === 'column' ? [mask.column] : mask.type === 'concat' ? mask.parts : []
  return inputs.filter((input) => typeof input !== 'string').filter((input) => input.id !== own.id)
}

/** Everything that one reader's decision does to one table. What does not bind has become stricter. */
export interface ReadRestrictions {
  /** All must hold. `false` means that no row is shown. */
  readonly filters: readonly BoundFilter[] | false
  readonly masks: ReadonlyMap<Column, BoundMask>
  readonly hidden: readonly Column[]
}

/** Without the table's columns, no filter binds. */
export function bindDecision(select: Decision): ReadRestrictions {
  const table = select.rules.table ?? NO_COLUMNS
  const bound = select.filters.map((rule) => bindFilter(rule.filter, table))
  const filters = bound.filter((filter): filter is BoundFilter => !(filter instanceof BindError))
  const masks = new Map<Column, BoundMask>()
  for (const column of table.columns) {
    const mask = maskOn(select, column.name)
    if (mask) masks.set(column, mask)
  }
  const hidden = table.columns.filter((column) => !mayReadColumn(select, column.name))
  return { filters: filters.length === bound.length && filters, masks, hidden }
}

export const masksOn = ({ masks, rules }: Decision, name: string): Mask[] =>
  masks.filter((rule) => rules.restricts(rule, name))

/** The mask that a reader gets on what a query calls `name`. Two different ones, or one that does not bind, give NULL. */
export function maskOn(select: Decision, name: string): BoundMask | undefined {
  const { rules } = select
  const [rule, ...others] = masksOn(select, name)
  if (!rule) return undefined
  const column = rules.columnCalled(name)
  if (!column || others.some((other) => maskKey(other.mask) !== maskKey(rule.mask))) return NULLIFY
  const mask = bindMask(rule.mask, column, rules.table?.columns ?? [])
  if (mask instanceof BindError) return NULLIFY
  if (mask.type !== 'column' && mask.type !== 'concat') return mask

  // In an old snapshot, the names in the mask could be those of other columns.
  const isInherited = rules
    .namesFor(name)
    .slice(1)
    .some((other) => select.masks.some((each) => coversColumn(each, other)))
  const isUnsafe = (input: Column) =>
    rules.namesFor(input.name).length > 1 ||
    masksOn(select, input.name).length > 0 ||
    !mayReadColumn(select, input.name)
  return isInherited || inputsOf(mask, column).some(isUnsafe) ? NULLIFY : mask
}

function filterOn(filter: Filter, table: ColumnHistory): BoundFilter {
  if ('operands' in filter)
    return { op: filter.op, operands: filter.operands.map((operand) => filterOn(operand, table)) }
  const column = requireColumn(table.columns, filter.column)
  const [other] = otherNamesOf(table, column.name)
  if (other) {
    throw new BindError(
      `column ${other} was once called ${column.name}, so time travel would test the wrong data until ${column.name} gets a name that the table has never used`,
    )
  }
  const bind = (value: FilterValue): BoundValue => {
    if (value.type !== 'current_user') return requireLiteral(value, column)
    requireType(column, ['string'], 'current_user')
    return CURRENT_USER
  }
  if ('value' in filter) return { op: filter.op, column, value: bind(filter.value) }
  if ('values' in filter) return { op: filter.op, column, values: filter.values.map(bind) }
  if ('low' in filter) return { op: filter.op, column, low: bind(filter.low), high: bind(filter.high) }
  if ('pattern' in filter) requireType(column, ['string'], 'LIKE')
  return { ...filter, column }
}

function maskOf(mask: MaskSpec, column: Column, columns: readonly Column[]): BoundMask {
  if (typeof mask === 'string') {
    if (mask !== 'nullify') requireType(column, TYPES_BY_MASK[mask], `the ${mask} mask`)
    return { type: mask }
  }
  if ('constant' in mask) {
    const type = (
      baseType(column.type) === 'string' ? 'string' : typeof mask.constant
    ) as WrittenLiteral['type']
    return { type: 'constant', value: requireLiteral({ type, text: String(mask.constant) }, column) }
  }
  if ('column' in mask) {
    const input = requireColumn(columns, mask.column)
    if (input.type !== column.type)
      throw wrongType(column, `a copy of ${input.name} (${typeName(input.type)})`)
    return { type: 'column', column: input }
  }
  requireType(column, ['string'], 'a mask that builds text')
  if ('substring' in mask) return { type: 'substring', start: mask.substring[0], length: mask.substring[1] }
  const parts = mask.concat.map((part) =>
    typeof part === 'string' ? part : requireType(requireColumn(columns, part.column), ['string'], 'concat'),
  )
  return { type: 'concat', parts, separator: mask.separator }
}

function requireColumn(columns: readonly Column[], name: string): Column {
  const column = findColumn(columns, name)
  if (!column) throw new BindError(`there is no column ${name}`)
  return column
}

function requireType(column: Column, types: readonly string[], use: string): Column {
  if (!types.includes(baseType(column.type))) throw wrongType(column, use)
  return column
}

function requireLiteral(literal: WrittenLiteral, column: Column): string {
  const value = canonicalLiteral(literal, column.type)
  if (value !== undefined) return value
  throw wrongType(column, `the value ${literal.type === 'string' ? `'${literal.text}'` : literal.text}`)
}

function wrongType(column: Column, use: string): BindError {
  return new BindError(`column ${column.name} has type ${typeName(column.type)}, which does not take ${use}`)
}

export function catchBindError<Bound>(bind: () => Bound): Bound | BindError {
  try {
    return bind()
  } catch (error) {
    if (error instanceof BindError) return error
    throw error
  }
}
