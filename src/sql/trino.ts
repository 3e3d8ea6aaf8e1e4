import { baseType } from '../policy/table/columns.ts'
import { type Dialect, isPlainText, quoteIdentifier } from './dialect.ts'

const LITERAL_TYPES: Record<string, string> = { int: 'INTEGER', long: 'BIGINT', float: 'REAL' }

export const trino: Dialect = {
  identifier: (name) => quoteIdentifier(name, '"'),
  text,
  literal(value, { type }) {
    const base = baseType(type)
    if (base === 'string') return text(value)
    if (base === 'boolean') return value.toUpperCase()
    if (base === 'decimal') return `CAST('${value}' AS DECIMAL(${String(type).match(/\d+/g)?.join(', ')}))`
    if (base.startsWith('timestamp')) return `TIMESTAMP '${value.replace('T', ' ').replace('Z', ' UTC')}'`
    return `${LITERAL_TYPES[base] ?? base.toUpperCase()} '${value}'`
  },
  // Trino casts a mask to its column's type, which for an old snapshot need not be today's.
  nullOf: () => 'NULL',
  currentUser: () => 'current_user',
  likeEscape: " ESCAPE '\\'",
  length: (value) => `length(${value})`,
  concat: (values) => `(${values.join(' || ')})`,
  hash(value, { type }) {
    if (type === 'string') return `lower(to_hex(sha256(to_utf8(${value}))))`
    if (type === 'binary') return `sha256(${value})`
    const bits = type === 'int' ? 32 : 64
    const digest = `sha256(reverse(to_big_endian_${bits}(${value})))`
    return `from_big_endian_${bits}(reverse(substr(${digest}, 1, ${bits / 8})))`
  },
  truncate(unit, value, { type }) {
    return `date_trunc('${unit}', ${value}${baseType(type).startsWith('timestamptz') ? " AT TIME ZONE 'UTC'" : ''})`
  },
  // The cast to the column's type gives the fields their names back.
  struct: (fields) => `ROW(${fields.map(({ value }) => value).join(', ')})`,
}

function text(value: string): string {
  if (isPlainText(value)) return `'${value}'`
  const escaped = (character: string) => `\\+${character.codePointAt(0)?.toString(16).padStart(6, '0')}`
  return `U&'${value.replace(/[^ -~]|['\\{}[]/gu, escaped)}'`
}
