// The SQL of filtered reads. Holdfast runs it itself, in UTC, and each mask and filter gives what Trino's gives.
import { baseType, type Column } from '../policy/table/columns.ts'
import { childrenOf, isField } from '../policy/table/fields.ts'
import { type Dialect, isPlainText, swapBytes, unsupportedType, utf8Hex } from './dialect.ts'

const TYPES = new Map(
  Object.entries({
    boolean: 'BOOLEAN',
    int: 'INTEGER',
    long: 'BIGINT',
    float: 'FLOAT',
    double: 'DOUBLE',
    string: 'VARCHAR',
    uuid: 'UUID',
    binary: 'BLOB',
    fixed: 'BLOB',
    date: 'DATE',
    time: 'TIME',
    timestamp: 'TIMESTAMP',
    timestamptz: 'TIMESTAMPTZ',
    timestamp_ns: 'TIMESTAMP_NS',
    timestamptz_ns: 'TIMESTAMPTZ_NS',
  }),
)

/** The type that holds every value of a primitive Iceberg type, if DuckDB has one. */
export function primitiveType(type: string): string | undefined {
  const [, precision, scale] = /^decimal\(\s*(\d+)\s*,\s*(\d+)\s*\)$/i.exec(type)?.map(Number) ?? []
  if (!precision || scale === undefined) return TYPES.get(baseType(type))
  return precision <= 38 && scale <= precision ? `DECIMAL(${precision},${scale})` : undefined
}

export function typeOf(column: Column): string {
  if (typeof column.type === 'string') {
    const type = primitiveType(column.type)
    if (!type) throw unsupportedType('DuckDB', column, 'type')
    return type
  }
  const children = childrenOf(column)
  if (column.type.type === 'struct')
    return `STRUCT(${children.map((field) => `"${storedName(field)}" ${typeOf(field)}`).join(', ')})`
  const types = children.map(typeOf).join(', ')
  return column.type.type === 'list' ? `${types}[]` : `MAP(${types})`
}

/**
 * A column's or a field's name in a rewritten file, where readers go by ids. DuckDB ignores case, and Parquet's
 * Java library trips over dots, so any name but a plain one in lower case is made unique by the id.
 */
export function storedName(column: Column): string {
  const name = isField(column) ? column.step : column.name
  return /^[a-z][a-z\d_]*$/.test(name) ? name : `_${column.id}_${name.replace(/\W/g, '_')}`
}

export const aliasOf = ({ id }: Column): string => `"c${id}"`

export const structOf = (fields: readonly { name: string; value: string }[]): string =>
  `{${fields.map(({ name, value }) => `'${name}': ${value}`).join(', ')}}`

export const duckdb: Dialect = {
  aliases: { column: aliasOf, field: storedName },
  identifier: (name) => `"${name.replaceAll('"', '""')}"`,
  text,
  literal: (value, column) => `CAST(${text(value)} AS ${typeOf(column)})`,
  nullOf: (column) => `CAST(NULL AS ${typeOf(column)})`,
  currentUser() {
    throw new TypeError("A filtered read's filter must have current_user filled in")
  },
  likeEscape: " ESCAPE '\\'",
  replaceAll: ", 'g'",
  isNaN: (value) => `isnan(${value})`,
  length: (value) => `length(${value})`,
  concat: (values) => `(${values.join(' || ')})`,
  hash(value, column) {
    if (column.type === 'string') return `sha256(${value})`
    if (column.type === 'binary') return `unhex(sha256(${value}))`
    const bytes = column.type === 'int' ? 4 : 8
    const input = swapBytes(`hex(CAST(CAST(${value} AS BIT) AS BLOB))`, bytes, '\\')
    const output = swapBytes(`substr(sha256(unhex(${input})), 1, ${2 * bytes})`, bytes, '\\')
    return `CAST(CAST(unhex(${output}) AS BIT) AS ${typeOf(column)})`
  },
  truncate(unit, value, column) {
    const cut = (timestamp: string) => `date_trunc('${unit}', ${timestamp})`
    // Through microseconds, since the functions of zoned values are many times slower.
    if (column.type === 'timestamptz')
      return `make_timestamptz(epoch_us(${cut(`make_timestamp(epoch_us(${value}))`)}))`
    if (!String(column.type).endsWith('_ns')) return `CAST(${cut(value)} AS ${typeOf(column)})`
    // DuckDB's own cast rounds, which takes a year's last nanoseconds into the next.
    const micros = `epoch_ns(${value}) // 1000 - IF(epoch_ns(${value}) % 1000 < 0, 1, 0)`
    return `CAST(CAST(${cut(`make_timestamp(${micros})`)} AS TIMESTAMP_NS) AS ${typeOf(column)})`
  },
  struct: structOf,
  transform: (collection, value, item) =>
    collection === 'list'
      ? `list_transform(${value}, lambda v: ${item})`
      : `map(map_keys(${value}), list_transform(map_values(${value}), lambda v: ${item}))`,
}

/** Hex, because a NUL would end the statement. */
function text(value: string): string {
  return isPlainText(value) ? `'${value}'` : `decode(unhex('${utf8Hex(value)}'))`
}
