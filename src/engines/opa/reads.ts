// What a user may see of a table: columns, rows and values.

import { bindDecision, inputsOf, maskFor } from '../../policy/bind.ts'
import type { Decision } from '../../policy/decide.ts'
import { columnCalled, mayReadCalled, otherNamesOf } from '../../policy/former-names.ts'
import { leafOf, type Name, parentOf, tableTarget } from '../../policy/names.ts'
import { coversColumn } from '../../policy/rule.ts'
import { NO_COLUMNS } from '../../policy/table/column-history.ts'
import type { Table } from '../../policy/table/tables.ts'
import { filterSql, maskSql } from '../../sql/index.ts'
import { allOf, type OpaRequest, type Verdict } from './request.ts'

/** `orders$files` and its like show bounds, counts and partition values of `orders`, unmasked and unfiltered. */
export function baseTableOf(name: Name): Name | undefined {
  const end = leafOf(name).indexOf('$')
  return end < 0 ? undefined : [...parentOf(name), leafOf(name).slice(0, end)]
}

export function mayRead(request: OpaRequest, name: Name, columns: readonly string[]): Verdict {
  const base = baseTableOf(name)
  if (base) return request.mayReadRaw(base)
  const select = request.decide('select', tableTarget(name))
  const table = request.snapshot.tables.at(name)
  const isReadable = (column: string) => mayReadCalled(select, table, column)
  const verdict = request.may('select', tableTarget(name))
  const read = { ...verdict, columns, allowed: verdict.allowed && columns.every(isReadable) }
  // The hidden columns `$partition` and `$path` spell out the values of partition columns.
  return columns.some((column) => column.startsWith('$')) ? allOf(read, request.mayReadRaw(name)) : read
}

export function rowFilters(request: OpaRequest, name: Name): string[] {
  // Trino leaves out the masks of a user whom it finds denied, and asks again later. If an allow arrives
  // in between, this keeps that query from returning raw values.
  if (!mayRead(request, name, []).allowed) return ['FALSE']
  if (baseTableOf(name)) return []
  const select = request.decide('select', tableTarget(name))
  if (select.filters.length === 0) return []
  const { filters } = bindDecision(select, request.snapshot.tables.at(name) ?? NO_COLUMNS)
  return filters ? filters.map((filter) => filterSql('trino', filter)) : ['FALSE']
}

export function columnMask(request: OpaRequest, name: Name, column: string): string | undefined {
  if (baseTableOf(name)) return undefined
  const select = request.decide('select', tableTarget(name))
  const table = request.snapshot.tables.at(name)
  const maskedNames = [column, ...otherNamesOf(table, column)].filter((each) =>
    select.masks.some((rule) => coversColumn(rule, each)),
  )
  const [sql, ...rivals] = new Set(maskedNames.map((ruled) => maskUnder(select, table, column, ruled)))
  return rivals.length > 0 ? 'NULL' : sql
}

/** The mask that rules put on the name `ruled`, for a query that calls the column `column`. */
function maskUnder(select: Decision, table: Table | undefined, column: string, ruled: string): string {
  const own = table && columnCalled(table, column)
  const mask = own && maskFor(select, { ...own, name: ruled }, table.columns)
  if (!mask) return 'NULL'
  const readsColumns = mask.type === 'column' || mask.type === 'concat'
  // In an old snapshot, an input's name could be that of a column which is masked.
  const isAmbiguous = inputsOf(mask, own).some((input) => otherNamesOf(table, input.name).length > 0)
  return isAmbiguous || (readsColumns && ruled !== column) ? 'NULL' : maskSql('trino', mask, own)
}
