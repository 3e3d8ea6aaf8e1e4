// Written from StarRocks' manual and not run in it, so whatever is in doubt is left unsaid.

import { BindError } from '../policy/bind-column.ts'
import { identifier, nullOf, typeNamer } from './backticks.ts'
import { type Dialect, isPlainText, unsupportedType, utf8Hex } from './dialect.ts'

// A zoned timestamp is missing on purpose: StarRocks shows it in the session's zone, which the user picks.
const typeOf = typeNamer({ timestamp: 'DATETIME' })

export const starrocks: Dialect = {
  identifier,
  text,
  literal(value, column) {
    const type = typeOf(column)
    if (!type) throw unsupportedType('StarRocks', column, 'literal')
    if (type === 'STRING') return text(value)
    return type === 'BOOLEAN' ? value.toUpperCase() : `CAST('${value.replace('T', ' ')}' AS ${type})`
  },
  nullOf: (column, own) => nullOf(typeOf(column), own),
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
