// Written from StarRocks' manual and not run in it, so whatever is in doubt is left unsaid.

import { BindError } from '../policy/bind.ts'
import { baseType, type Column } from '../policy/table/columns.ts'
import { canQuote, type Dialect, isPlainText, quoteIdentifier, unsupportedType, utf8Hex } from './dialect.ts'

// A zoned timestamp is missing on purpose: StarRocks shows it in the session's zone, which the user picks.
const TYPES: Record<string, string> = {
  boolean: 'BOOLEAN',
  int: 'INT',
  long: 'BIGINT',
  float: 'FLOAT',
  double: 'DOUBLE',
  string: 'STRING',
  date: 'DATE',
  timestamp: 'DATETIME',
}

export const starrocks: Dialect = {
  identifier: (name) => quoteIdentifier(name, '`'),
  text,
  literal(value, column) {
    const type = typeOf(column)
    if (!type) throw unsupportedType('StarRocks', column, 'literal')
    if (type === 'STRING') return text(value)
    return type === 'BOOLEAN' ? value.toUpperCase() : `CAST('${value.replace('T', ' ')}' AS ${type})`
  },
  nullOf(column) {
    const type = typeOf(column)
    if (type) return `CAST(NULL AS ${type})`
    return canQuote(column.name) ? `IF(FALSE, ${starrocks.identifier(column.name)}, NULL)` : 'NULL'
  },
  currentUser() {
    throw new BindError("StarRocks' current_user is an account with a host, not the user's name")
  },
  likeEscape: '',
  length: (value) => `char_length(${value})`,
  concat: (values) => `concat(${values.join(', ')})`,
  hash(value, column) {
    if (column.type !== 'string') throw unsupportedType('StarRocks', column, 'hash')
    return `sha2(${value}, 256)`
  },
  truncate(unit, value, column) {
    if (!typeOf(column)) throw unsupportedType('StarRocks', column, 'truncation')
    return `date_trunc('${unit}', ${value})`
  },
}

function text(value: string): string {
  return isPlainText(value) ? `'${value}'` : `unhex('${utf8Hex(value)}')`
}

function typeOf({ type }: Column): string | undefined {
  if (baseType(type) === 'decimal') return `DECIMAL(${String(type).match(/\d+/g)?.join(', ')})`
  return TYPES[baseType(type)]
}
