// A record from before former fields were kept has none, and must not take the past that it now sees for renames.
import type { Rule } from '../rule.ts'
import { type ColumnHistory, sameColumn } from '../table/column-history.ts'
import { hasFieldMoved } from '../table/schema-history.ts'
import { columnsReadBy } from './rename-in-rule.ts'

/**
 * `known` with the former fields of `seen`, if it has none and its fields are where they were. Masks and denies need
 * no copies on those paths, since `resolve` follows a field there by its id. A filter on one could test the wrong data.
 */
export function withUnrecordedPast(
  known: ColumnHistory,
  seen: ColumnHistory,
  rules: readonly Rule[],
): ColumnHistory {
  const { formerFields = [] } = seen
  if (known.formerFields?.length || formerFields.length === 0 || hasFieldMoved(known, seen)) return known
  const filtered = rules.filter(({ kind }) => kind === 'filter').flatMap(columnsReadBy)
  const isFiltered = formerFields.some(({ name }) => filtered.some((path) => sameColumn(path, name)))
  return isFiltered ? known : { ...known, formerFields }
}
