import { fold } from '../names.ts'

export type Comparator = '=' | '<>' | '<' | '<=' | '>' | '>='

/** Numbers stay text, so that 64-bit and decimal values are exact. */
export type FilterValue =
  | { readonly type: 'string' | 'number' | 'boolean'; readonly text: string }
  | { readonly type: 'current_user' }

export type Condition<Column, Value> = { readonly column: Column } & (
  | { readonly op: Comparator; readonly value: Value }
  /** With an `attribute`, the values are the reader's, and there are none until the filter is bound for one. */
  | { readonly op: 'in' | 'not in'; readonly values: readonly Value[]; readonly attribute?: string }
  | { readonly op: 'between' | 'not between'; readonly low: Value; readonly high: Value }
  | { readonly op: 'like' | 'not like'; readonly pattern: string }
  | { readonly op: 'is null' | 'is not null' }
)

/** NOT is pushed into the conditions when a filter is parsed, because not every target has it. */
export type FilterTree<Column, Value> =
  | { readonly op: 'and' | 'or'; readonly operands: readonly FilterTree<Column, Value>[] }
  | Condition<Column, Value>

export type Filter = FilterTree<string, FilterValue>

const COMPARISONS = { '=': '<>', '<': '>=', '>': '<=' }
const WORDS = { and: 'or', in: 'not in', between: 'not between', like: 'not like', 'is null': 'is not null' }
const PAIRS = Object.entries({ ...COMPARISONS, ...WORDS })
const OPPOSITE = Object.fromEntries([...PAIRS, ...PAIRS.map((pair) => pair.toReversed())])

export function negate(filter: Filter): Filter {
  const operands = 'operands' in filter ? { operands: filter.operands.map(negate) } : {}
  return { ...filter, ...operands, op: OPPOSITE[filter.op] } as Filter
}

export function conditionsOf<Column, Value>(filter: FilterTree<Column, Value>): Condition<Column, Value>[] {
  return 'operands' in filter ? filter.operands.flatMap(conditionsOf) : [filter]
}

export const attributeOf = (condition: Condition<unknown, unknown>): string | undefined =>
  'attribute' in condition ? condition.attribute : undefined

/** The attributes that a filter reads, in lower case. */
export const attributesIn = (filter: FilterTree<unknown, unknown>): string[] => [
  ...new Set(conditionsOf(filter).flatMap((condition) => attributeOf(condition) ?? [])),
]

/** What a condition compares its column with, in the order written. A pattern is no value. */
export function comparedWith<Value>(condition: Condition<unknown, Value>): readonly Value[] {
  if ('value' in condition) return [condition.value]
  if ('values' in condition) return condition.values
  return 'low' in condition ? [condition.low, condition.high] : []
}

export const KEYWORDS = new Set('and or not in between like is null true false current_user'.split(' '))

/** Text that parses back to the same tree. `rename` is applied to each column, and `quote` to the result. */
export function printFilter(
  filter: Filter,
  rename: (column: string) => string = (column) => column,
  quote = printColumn,
): string {
  if ('operands' in filter) {
    const print = (operand: Filter) =>
      'operands' in operand ? `(${printFilter(operand, rename, quote)})` : printFilter(operand, rename, quote)
    return filter.operands.map(print).join(` ${filter.op.toUpperCase()} `)
  }
  const start = `${quote(rename(filter.column))} ${filter.op.toUpperCase()}`
  if ('value' in filter) return `${start} ${printValue(filter.value)}`
  if (attributeOf(filter)) return `${start} user.${attributeOf(filter)}`
  if ('values' in filter) return `${start} (${filter.values.map(printValue).join(', ')})`
  if ('low' in filter) return `${start} ${printValue(filter.low)} AND ${printValue(filter.high)}`
  if ('pattern' in filter) return `${start} ${printValue({ type: 'string', text: filter.pattern })}`
  return start
}

/** Equal for filters that differ only in spacing, quoting or the case of keywords and columns. */
export const filterKey = (filter: Filter): string => printFilter(filter, fold)

/** `a.b` and `"a.b"` mean the same, and a path reads better bare. */
export const printPath = (path: string): string =>
  path.split('.').includes('') ? printColumn(path) : path.split('.').map(printColumn).join('.')

function printColumn(column: string): string {
  const plain = /^[a-z_]\w*$/i.test(column) && !KEYWORDS.has(column.toLowerCase())
  return plain ? column : `"${column.replaceAll('"', '""')}"`
}

function printValue(value: FilterValue): string {
  if (value.type === 'current_user') return 'current_user'
  return value.type === 'string' ? `'${value.text.replaceAll("'", "''")}'` : value.text
}
