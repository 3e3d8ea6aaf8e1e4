// What Spark's and StarRocks' SQL have in common.
import { BindError, catchBindError } from '../policy/bind-column.ts'
import { baseType, type Column } from '../policy/table/columns.ts'
import { quoteIdentifier, type Reference } from './dialect.ts'

const TYPES = {
  boolean: 'BOOLEAN',
  int: 'INT',
  long: 'BIGINT',
  float: 'FLOAT',
  double: 'DOUBLE',
  string: 'STRING',
  date: 'DATE',
}

export const identifier = (name: string): string => quoteIdentifier(name, '`')

/** Gives a column's type in SQL, if it is one that both engines have or is among `own`. */
export function typeNamer(own: Record<string, string>) {
  const names: Record<string, string> = { ...TYPES, ...own }
  return ({ type }: Column): string | undefined =>
    baseType(type) === 'decimal'
      ? `DECIMAL(${String(type).match(/\d+/g)?.join(', ')})`
      : names[baseType(type)]
}

export function nullOf(type: string | undefined, own: Reference): string {
  if (type) return `CAST(NULL AS ${type})`
  const value = catchBindError(own)
  return value instanceof BindError ? 'NULL' : `IF(FALSE, ${value}, NULL)`
}
