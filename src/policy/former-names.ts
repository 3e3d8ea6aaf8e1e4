// An engine checks a query of an old snapshot under that snapshot's column names, and does not say that it is one.

import { type Decision, mayReadColumn } from './decide.ts'
import { fold } from './names.ts'
import type { ColumnHistory } from './table/column-history.ts'
import type { Column } from './table/columns.ts'

/** The other names under which rules may speak of whatever a query calls `name`. */
export function otherNamesOf(table: ColumnHistory | undefined, name: string): string[] {
  if (!table) return []
  return table.formerColumns
    .filter((former) => fold(former.name) === fold(name))
    .flatMap(({ id }) => {
      const today = table.columns.filter((column) => column.id === id)
      return today.length > 0 ? today : table.formerColumns.filter((column) => column.id === id)
    })
    .map((column) => column.name)
    .filter((other) => fold(other) !== fold(name))
}

/** Whether a query may read `name`, whichever column it means by that. */
export const mayReadCalled = (select: Decision, table: ColumnHistory | undefined, name: string): boolean =>
  [name, ...otherNamesOf(table, name)].every((each) => mayReadColumn(select, each))

/** The column that has or had this name, under that name. A dropped one is not known. */
export function columnCalled(table: ColumnHistory, name: string): Column | undefined {
  const named = [...table.columns, ...table.formerColumns].find((column) => fold(column.name) === fold(name))
  const column = table.columns.find(({ id }) => id === named?.id)
  return column && { ...column, name }
}
