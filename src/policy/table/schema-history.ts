// What is remembered of a table's schemas: the names and types of its columns, and of the fields inside them.
import { type ColumnHistory, type FieldName, formerColumns, hasNames } from './column-history.ts'
import { baseType, type Column } from './columns.ts'
import { fieldsOf } from './fields.ts'

type FormerType = Required<ColumnHistory>['formerTypes'][number]

/** What each type may have been promoted from, in a schema that has since been removed. */
const PROMOTED_FROM: Readonly<Record<string, string>> = {
  long: 'int',
  double: 'float',
  timestamp: 'date',
  timestamp_ns: 'date',
}

export const schemaOf = (columns: readonly Column[]): ColumnHistory => ({ columns, formerColumns: [] })

/** The history alone, out of a record or a table's facts. */
export function historyOf(history: ColumnHistory): Required<ColumnHistory> {
  const { columns, formerColumns, formerFields = [], formerTypes = [] } = history
  return { columns, formerColumns, formerFields, formerTypes }
}

/** The history of a table that has these columns now, and has been seen as each of `others`. */
export function historyAfter(
  columns: readonly Column[],
  others: readonly ColumnHistory[],
): Required<ColumnHistory> {
  if (others.length === 0) return historyOf(schemaOf(columns))
  const now = schemaOf(columns)
  const names = others.flatMap((other) => [...other.formerColumns, ...other.columns])
  return {
    columns,
    formerColumns: formerColumns(columns, names),
    formerFields: without(others.flatMap(everyField), everyField(now), fieldKey),
    formerTypes: without(others.flatMap(everyType), everyType(now), typeKey),
  }
}

/** Whether a record has all the past that `seen` shows. Their present columns are the same. */
export function knowsPastOf(known: ColumnHistory, seen: ColumnHistory): boolean {
  const has = <Item>(
    items: readonly Item[] = [],
    wanted: readonly Item[] = [],
    key: (item: Item) => string,
  ) => wanted.length === 0 || without(wanted, items, key).length === 0
  return (
    has(known.formerColumns, seen.formerColumns, ({ id, name }) => `${id}:${name}`) &&
    has(known.formerFields, seen.formerFields, fieldKey) &&
    has(known.formerTypes, seen.formerTypes, typeKey)
  )
}

/** Whether a field has been dropped, or has another path or parent. */
export const hasFieldMoved = (before: ColumnHistory, after: ColumnHistory): boolean =>
  without(presentFields(before), presentFields(after), fieldKey).length > 0

export const presentFields = ({ columns }: ColumnHistory): FieldName[] =>
  fieldsOf(columns).map(({ id, parent, name, shortName }) => ({ id, parentId: parent.id, name, shortName }))

export const everyField = (history: ColumnHistory): FieldName[] => [
  ...(history.formerFields ?? []),
  ...presentFields(history),
]

/**
 * The fields as if they were top-level columns named by their paths, so that they are ruled and renamed in the same
 * way. A short path counts as a column of its own, under the id that `fieldIdOf` reads.
 */
export function fieldHistory({ columns, formerFields = [] }: ColumnHistory): ColumnHistory {
  const spellings = <Each extends Omit<FieldName, 'parentId'>>(field: Each) =>
    field.shortName === field.name ? [field] : [field, { ...field, id: ~field.id, name: field.shortName }]
  return { columns: fieldsOf(columns).flatMap(spellings), formerColumns: formerFields.flatMap(spellings) }
}

/** Whether a table has the columns and fields of `wanted`, by id and name, and knows every name that it does. */
export const hasAllNames = (seen: ColumnHistory, wanted: ColumnHistory): boolean =>
  hasNames(seen, wanted) && hasNames(fieldHistory(seen), fieldHistory(wanted))

export const fieldIdOf = (id: number): number => (id < 0 ? ~id : id)

/** Gives a test of whether a column or field has, had or may have had one of `types`. */
export function typeTest(history: ColumnHistory): (id: number, types: readonly string[]) => boolean {
  const known = new Map<number, string[]>()
  for (const { id, type } of everyType(history))
    known.set(id, [...(known.get(id) ?? []), type, PROMOTED_FROM[type] ?? type])
  return (id, types) => known.get(fieldIdOf(id))?.some((type) => types.includes(type)) ?? true
}

const everyType = ({ columns, formerTypes = [] }: ColumnHistory): FormerType[] => [
  ...formerTypes,
  ...[...columns, ...fieldsOf(columns)].map(({ id, type }) => ({ id, type: baseType(type) })),
]

const fieldKey = ({ id, parentId, name }: FieldName): string => `${id}:${parentId}:${name}`
const typeKey = ({ id, type }: FormerType): string => `${id}:${type}`

function without<Item>(items: readonly Item[], others: readonly Item[], key: (item: Item) => string): Item[] {
  const distinct = new Map(items.map((item) => [key(item), item]))
  for (const other of others) distinct.delete(key(other))
  return [...distinct.values()]
}
