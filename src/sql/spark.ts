import { identifier, nullOf, typeNamer } from './backticks.ts'
import { type Dialect, isPlainText, swapBytes, unsupportedType, utf8Hex } from './dialect.ts'

const typeOf = typeNamer({
  uuid: 'STRING',
  binary: 'BINARY',
  fixed: 'BINARY',
  timestamp: 'TIMESTAMP_NTZ',
  timestamptz: 'TIMESTAMP',
})

export const spark: Dialect = {
  identifier,
  text,
  literal(value, column, own) {
    const type = typeOf(column)
    if (!type) throw unsupportedType('Spark', column, 'literal')
    // Iceberg orders UUIDs unlike its files' bounds and skips matching rows, so this is kept from being pushed down.
    if (column.type === 'uuid') return `substr(concat_ws('', ${text(value)}, ${own()}), 1, ${value.length})`
    return type === 'STRING' ? text(value) : `CAST('${value}' AS ${type})`
  },
  nullOf: (column, own) => nullOf(typeOf(column), own),
  currentUser: () => 'current_user()',
  likeEscape: '',
  isNaN: (value) => `isnan(${value})`,
  length: (value) => `length(${value})`,
  concat: (values) => `concat(${values.join(', ')})`,
  hash(value, { type }) {
    if (type === 'string') return `sha2(${value}, 256)`
    if (type === 'binary') return `unhex(sha2(${value}, 256))`
    const bytes = type === 'int' ? 4 : 8
    const input = swapBytes(`substr(lpad(hex(${value}), 16, '0'), -${2 * bytes})`, bytes, '$')
    const output = swapBytes(`substr(sha2(unhex(${input}), 256), 1, ${2 * bytes})`, bytes, '$')
    // conv reads a sign only from bit 63, so an int goes through the high half.
    const signed = `CAST(conv(rpad(${output}, 16, '0'), 16, -10) AS BIGINT)`
    return type === 'int' ? `CAST(shiftright(${signed}, 32) AS INT)` : signed
  },
  truncate(unit, value, column) {
    if (column.type === 'date') return `trunc(${value}, '${unit}')`
    if (column.type === 'timestamp') return `CAST(trunc(CAST(${value} AS DATE), '${unit}') AS TIMESTAMP_NTZ)`
    if (column.type !== 'timestamptz') throw unsupportedType('Spark', column, 'truncation')
    // date_trunc would cut in the session's zone.
    const day = `date_from_unix_date(CAST(floor(unix_seconds(${value}) / 86400) AS INT))`
    return `timestamp_seconds(unix_date(trunc(${day}, '${unit}')) * 86400L)`
  },
  struct: (fields) =>
    `named_struct(${fields.map(({ name, value }) => `${text(name)}, ${value}`).join(', ')})`,
}

/** Hex, because a session can turn backslash escapes off. */
function text(value: string): string {
  return isPlainText(value) ? `'${value}'` : `CAST(X'${utf8Hex(value)}' AS STRING)`
}
