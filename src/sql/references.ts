// The SQL that reads a column, or a field of a struct.

import { BindError } from '../policy/bind-column.ts'
import { fold } from '../policy/names.ts'
import type { Column } from '../policy/table/columns.ts'
import { childrenOf, type Field, isField } from '../policy/table/fields.ts'
import type { Dialect } from './dialect.ts'

/** `column` is not inside a list or a map. */
export function referenceTo(dialect: Dialect, column: Column): string {
  if (dialect.aliases) return dialect.aliases.column(column)
  if (!isField(column)) return dialect.identifier(column.name)
  const { parent } = column
  return fieldReader(dialect, parent, referenceTo(dialect, parent))(column)
}

/** Gives the SQL that reads each field of `struct`, which `value` reads. */
export function fieldReader(dialect: Dialect, struct: Column, value: string): (field: Field) => string {
  requireFields(dialect, struct)
  const { aliases } = dialect
  if (aliases) return (field) => `(${value}).${dialect.identifier(aliases.field(field))}`
  // In a table called address, engines read `address.country` as the table's own column. No table is called this.
  const base = isField(struct) ? value : `coalesce(${value}, NULL)`
  const counts = new Map<string, number>()
  for (const { step } of childrenOf(struct)) counts.set(fold(step), (counts.get(fold(step)) ?? 0) + 1)
  return ({ name, step }) => {
    if (step === '') throw new BindError(`a field of ${struct.name} has an empty name`)
    if (counts.get(fold(step)) !== 1) throw new BindError(`field ${name} differs from another only by case`)
    return `${base}.${dialect.identifier(step)}`
  }
}

export function requireFields({ struct }: Dialect, column: Column): NonNullable<Dialect['struct']> {
  if (struct) return struct
  throw new BindError(`this engine is given no SQL for the fields inside ${column.name}`)
}
