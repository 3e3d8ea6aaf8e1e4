import { isDeepStrictEqual } from 'node:util'
import { fold } from '../names.ts'

/** An Iceberg type as it is written in a schema: a primitive's name, or an object for a nested type. */
export type ColumnType =
  string | { readonly type: 'struct' | 'list' | 'map'; readonly [member: string]: unknown }

export const TYPE_NAMES = [
  ...['boolean', 'int', 'long', 'float', 'double', 'decimal', 'string', 'uuid', 'fixed', 'binary'],
  ...['date', 'time', 'timestamp', 'timestamptz', 'timestamp_ns', 'timestamptz_ns'],
  ...['struct', 'list', 'map', 'variant', 'geometry', 'geography', 'unknown'],
] as const

/** A column of a table's current schema. It is top-level unless it is a `Field`. */
export interface Column {
  readonly id: number
  readonly name: string
  readonly type: ColumnType
  readonly required: boolean
}

/** The type without its parameters: `decimal`, `fixed`, `struct`. */
export function baseType(type: ColumnType): string {
  const [base = ''] = typeName(type).split(/[([]/)
  return base.toLowerCase().trim()
}

export const typeName = (type: ColumnType): string => (typeof type === 'string' ? type : type.type)

/** The column that a rule means. Of two that differ only by case, only the exact spelling counts. */
export function findColumn(columns: readonly Column[], name: string): Column | undefined {
  const matches = columns.filter((column) => fold(column.name) === fold(name))
  return matches.length === 1 ? matches[0] : matches.find((column) => column.name === name)
}

/** Every load asks this, so only nested types are compared in depth. */
export function sameColumns(a: readonly Column[], b: readonly Column[]): boolean {
  const isSame = ({ id, name, required, type }: Column, other: Column | undefined) =>
    id === other?.id &&
    name === other.name &&
    required === other.required &&
    (type === other.type || isDeepStrictEqual(type, other.type))
  return a.length === b.length && a.every((column, index) => isSame(column, b[index]))
}
