// Filters and masks as the `read-restrictions` of an Iceberg load. What that cannot say becomes stricter.

import { bindDecision, masksOn } from '../../policy/bind.ts'
import { type BoundCondition, type BoundFilter, CURRENT_USER, valuesOf } from '../../policy/bind-filter.ts'
import type { BoundMask } from '../../policy/bind-mask.ts'
import { type Decision, mayReadColumn } from '../../policy/decide.ts'
import type { Comparator } from '../../policy/filter/tree.ts'
import { NO_COLUMNS } from '../../policy/table/column-history.ts'
import { baseType, type Column } from '../../policy/table/columns.ts'
import { jsonValue } from './json-value.ts'
import { readLike } from './like.ts'

type Predicate = boolean | object

/** Numbers in it are for `lossless-json`. */
export interface IcebergRestrictions {
  readonly 'required-row-filter'?: Predicate | null
  readonly 'required-column-projections'?: readonly { 'field-id': unknown; action: string }[] | null
}

const COMPARISONS = { '=': 'eq', '<>': 'not-eq', '<': 'lt', '<=': 'lt-eq', '>': 'gt', '>=': 'gt-eq' }
const ACTIONS: Partial<Record<BoundMask['type'], string>> = {
  hash: 'sha-256-global',
  redact: 'mask-alphanum',
  first4: 'show-first-4',
  last4: 'show-last-4',
  year: 'truncate-to-year',
  month: 'truncate-to-month',
}
const NULL = 'replace-with-null'
const FIXED = 'mask-to-fixed-value'
const LACKS_FIXED_VALUE = /"(type|element|key|value)":"(unknown|geometry|geography)\b/

/** Adds one reader's restrictions to those that the upstream itself sent. */
export function toReadRestrictions(
  select: Decision,
  user: string | undefined,
  upstream: IcebergRestrictions = {},
): IcebergRestrictions {
  const { filters, masks, hidden } = bindDecision(select)
  const theirs = upstream['required-column-projections'] ?? []
  const actions = new Map(theirs.map(({ 'field-id': id, action }) => [Number(id), action]))
  const predicates = [
    upstream['required-row-filter'] ?? true,
    ...(filters ? filters.map((filter) => predicate(filter, user)) : [false]),
  ]

  for (const column of new Set([...masks.keys(), ...hidden])) {
    const own = hidden.includes(column) ? undefined : ACTIONS[masks.get(column)?.type ?? 'nullify']
    const agreed = (actions.get(column.id) ?? own) === own ? own : undefined
    // The spec forbids NULL in a required column, and some types have no fixed value either.
    const action = agreed ?? (column.required ? FIXED : NULL)
    if (action === FIXED && LACKS_FIXED_VALUE.test(JSON.stringify(column))) predicates.push(false)
    else actions.set(column.id, action)
  }
  for (const id of guardedDroppedFields(select)) actions.set(id, NULL)

  const filter = join('and', predicates)
  const projections = [...actions].map(([id, action]) => ({ 'field-id': id, action }))
  return {
    ...upstream,
    ...(filter !== true && { 'required-row-filter': filter }),
    ...(projections.length > 0 && { 'required-column-projections': projections }),
  }
}

/** Time travel still reads a column that was dropped. */
function guardedDroppedFields(select: Decision): number[] {
  const { columns, formerColumns } = select.rules.table ?? NO_COLUMNS
  const current = new Set(columns.map(({ id }) => id))
  const isGuarded = (name: string) => !mayReadColumn(select, name) || masksOn(select, name).length > 0
  return formerColumns.filter(({ id, name }) => !current.has(id) && isGuarded(name)).map(({ id }) => id)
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
  // Iceberg's predicates have two values: NULL is "not equal" to anything, and Java's evaluator sorts it first.
  const unlessNull = (tested: Predicate) => join('and', [{ type: 'not-null', child }, tested])
  const among = (type: string) => ({ type, child, values: values.map((text) => value(text, column)) })

  switch (op) {
    case 'is null':
      return { type: 'is-null', child }
    case 'is not null':
      return { type: 'not-null', child }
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
