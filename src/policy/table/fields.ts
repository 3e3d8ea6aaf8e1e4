// The fields inside a table's columns, under the paths by which rules name them.
import { isRecord } from '../../validation.ts'
import { baseType, type Column, type ColumnType, findColumn } from './columns.ts'

/** A field of a struct, the element of a list, or the key or value of a map. Its `name` is its whole path. */
export interface Field extends Column {
  readonly parent: Column
  /** The last part of the path: its own name, or `element`, `key` or `value`. */
  readonly step: string
  /** As in Iceberg, `items.element.sku` is also `items.sku`. */
  readonly shortName: string
}

export const isField = (column: Column): column is Field => 'parent' in column

/** The top-level column, and then each step down to this one. */
export const pathOf = (column: Column): string[] =>
  isField(column) ? [...pathOf(column.parent), column.step] : [column.name]

export const rootOf = (column: Column): Column => (isField(column) ? rootOf(column.parent) : column)

/** Whether a row can have any number of its values. */
export const isRepeated = (column: Column): boolean =>
  isField(column) && (baseType(column.parent.type) !== 'struct' || isRepeated(column.parent))

export function childrenOf(parent: Column): Field[] {
  const prefix = shortPrefixOf(parent)
  return membersOf(parent.type).flatMap(({ id, name: step, type, required }) =>
    typeof id === 'number' && typeof step === 'string' && isType(type)
      ? {
          id,
          name: `${parent.name}.${step}`,
          type,
          required: required === true,
          parent,
          step,
          shortName: `${prefix}.${step}`,
        }
      : [],
  )
}

/** At any depth, each after its parent. */
export function fieldsOf(columns: readonly Column[], found: Field[] = []): Field[] {
  for (const column of columns) {
    if (typeof column.type === 'string') continue
    for (const child of childrenOf(column)) {
      found.push(child)
      fieldsOf([child], found)
    }
  }
  return found
}

/** What a name means: a top-level column, a field, or both where a column has a dot in its name. */
export function findAllCalled(columns: readonly Column[], name: string): Column[] {
  const column = findColumn(columns, name)
  if (!name.includes('.')) return column ? [column] : []
  const fields = fieldsOf(columns)
  const spelled = fields.flatMap((field) =>
    field.shortName === field.name ? field : [field, { ...field, name: field.shortName }],
  )
  const exact = spelled.filter((field) => field.name === name)
  const called = exact.length > 0 ? exact : [findColumn(spelled, name)]
  return [...(column ? [column] : []), ...fields.filter(({ id }) => called.some((each) => each?.id === id))]
}

function shortPrefixOf(column: Column): string {
  if (!isField(column)) return column.name
  const isLeftOut =
    baseType(column.type) === 'struct' && baseType(column.parent.type) !== 'struct' && column.step !== 'key'
  return isLeftOut ? shortPrefixOf(column.parent) : column.shortName
}

function membersOf(type: ColumnType): Record<string, unknown>[] {
  if (typeof type === 'string') return []
  if (type.type === 'struct') return Array.isArray(type.fields) ? type.fields.filter(isRecord) : []
  return (type.type === 'list' ? ['element'] : ['key', 'value']).map((name) => ({
    id: type[`${name}-id`],
    name,
    type: type[name],
    required: name === 'key' || type[`${name}-required`],
  }))
}

const isType = (type: unknown): type is ColumnType =>
  typeof type === 'string' || (isRecord(type) && ['struct', 'list', 'map'].includes(type.type as string))
