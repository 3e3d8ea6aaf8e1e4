// Filters and masks as the `read-restrictions` of an Iceberg load. What that cannot say becomes stricter.

import { bindDecision } from '../../policy/bind.ts'
import { type BoundCondition, type BoundFilter, CURRENT_USER, valuesOf } from '../../policy/bind-filter.ts'
import type { Decision } from '../../policy/decide.ts'
import type { Comparator } from '../../policy/filter/tree.ts'
import { baseType, type Column } from '../../policy/table/columns.ts'
import { isField } from '../../policy/table/fields.ts'
import { jsonValue } from './json-value.ts'
import { readLike } from './like.ts'
import { projectionsOf } from './projections.ts'

type Predicate = boolean | object

/** Numbers in it are for `lossless-json`. */
export interface IcebergRestrictions {
  readonly 'required-row-filter'?: Predicate | null
  readonly 'required-column-projections'?: readonly { 'field-id': unknown; action: string }[] | null
}

const COMPARISONS = { '=': 'eq', '<>': 'not-eq', '<': 'lt', '<=': 'lt-eq', '>': 'gt', '>=': 'gt-eq' }

/** Adds one reader's restrictions to those that the upstream itself sent. */
export function toReadRestrictions(
  select: Decision,
  user: string | undefined,
  upstream: IcebergRestrictions = {},
): IcebergRestrictions {
  const restrictions = bindDecision(select)
  const { filters } = restrictions
  const theirs = upstream['required-column-projections'] ?? []
  const theirActions = new Map(theirs.map(({ 'field-id': id, action }) => [Number(id), action]))
  const { actions, isComplete } = projectionsOf(select, restrictions, theirActions)
  const predicates = [
    upstream['required-row-filter'] ?? true,
    ...(filters ? filters.map((filter) => predicate(filter, user)) : [false]),
    isComplete,
  ]

  const filter = join('and', predicates)
  const projections = [...actions].map(([id, action]) => ({ 'field-id': id, action }))
  return {
    ...upstream,
    ...(filter !== true && { 'required-row-filter': filter }),
    ...(projections.length > 0 && { 'required-column-projections': projections }),
  }
}

function predicate(filter: BoundFilter, user: string | undefined): Predicate {
  if ('operands' in filter) {
    const operands = filter.operands.map((operand) => predicate(operand, user))
    return join(filter.op, operands)
  }
  const values = valuesOf(filter).map((value) => (value === CURRENT_USER ? user : value))
  return values.every((value) => value !== undefined) && condition(filter, values)
}

function condition({ op, column }: BoundCondition, values: readonly string[]): Predicate {
  const [first = '', second = ''] = values
  const child = { type: 'reference', id: column.id }
  const test = (type: string, text: string) => ({
    type,
    left: child,
    right: { type: 'literal', value: value(text, column) },
  })
  const compare = (comparator: Comparator, text: string) => test(COMPARISONS[comparator], text)
  const nullTests = (type: string) => nullWith(column).map(({ id }) => ({ type, child: { ...child, id } }))
  // Iceberg's predicates have two values: NULL is "not equal" to anything, and Java's evaluator sorts it first.
  const unlessNull = (tested: Predicate) => join('and', [...nullTests('not-null'), tested])
  const among = (type: string) => ({ type, child, values: values.map((text) => value(text, column)) })

  switch (op) {
    case 'is null':
      return join('or', nullTests('is-null'))
    case 'is not null':
      return join('and', nullTests('not-null'))
    case 'in':
      return among('in')
    case 'not in':
      return unlessNull(among('not-in'))
    case 'between':
      return join('and', [compare('>=', first), compare('<=', second)])
    case 'not between':
      return unlessNull(join('or', [compare('<', first), compare('>', second)]))
    case 'like':
    case 'not like': {
      const like = readLike(first)
      if (!like) return false
      const type = like.isPrefix ? 'starts-with' : 'eq'
      return op === 'like' ? test(type, like.text) : unlessNull(test(`not-${type}`, like.text))
    }
    default:
      return op.startsWith('<') ? unlessNull(compare(op, first)) : compare(op, first)
  }
}

/** PyIceberg's binder takes a required field never to be NULL, though it is when a parent is. So that is tested too. */
function nullWith(column: Column): Column[] {
  let nullable = column
  while (nullable.required && isField(nullable)) nullable = nullable.parent
  return nullable === column || nullable.required ? [column] : [column, nullable]
}

/** Iceberg's `and` and `or` take two operands. A balanced tree keeps long lists within parsers' depth limits. */
function join(type: 'and' | 'or', predicates: readonly Predicate[]): Predicate {
  const decisive = type === 'or'
  if (predicates.includes(decisive)) return decisive
  const operands = predicates.filter((each) => each !== !decisive)
  if (operands.length < 2) return operands[0] ?? !decisive
  const half = operands.length >> 1
  return { type, left: join(type, operands.slice(0, half)), right: join(type, operands.slice(half)) }
}

/** Iceberg's JSON single-value form spells UTC as an offset. */
const value = (text: string, column: Column) =>
  jsonValue(baseType(column.type).startsWith('timestamptz') ? text.replace('Z', '+00:00') : text, column)
