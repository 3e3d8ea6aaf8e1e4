// Filters and masks as engines' SQL. What a dialect cannot say exactly becomes FALSE or NULL.
// The output never has a brace or `[[`, so it is also safe inside a Ranger policy.

import { BindError, catchBindError } from '../policy/bind-column.ts'
import type { BoundFilter } from '../policy/bind-filter.ts'
import type { BoundMask } from '../policy/bind-mask.ts'
import { conditionsOf } from '../policy/filter/tree.ts'
import type { Column } from '../policy/table/columns.ts'
import { renderCondition } from './conditions.ts'
import { renderMask } from './rebuild.ts'
import { spark } from './spark.ts'
import { starrocks } from './starrocks.ts'
import { trino } from './trino.ts'

const DIALECTS = { trino, spark, starrocks }

export type SqlDialect = keyof typeof DIALECTS

/** Safe to join with AND or OR. A tree has no NOT, so FALSE for one condition can only hide more. */
export function filterSql(dialect: SqlDialect, filter: BoundFilter): string {
  if ('operands' in filter)
    return `(${filter.operands.map((operand) => filterSql(dialect, operand)).join(` ${filter.op.toUpperCase()} `)})`
  const sql = catchBindError(() => renderCondition(DIALECTS[dialect], filter))
  return sql instanceof BindError ? 'FALSE' : sql
}

export function maskSql(dialect: SqlDialect, mask: BoundMask, column: Column): string {
  return renderMask(DIALECTS[dialect], mask, column).sql
}

/** Why `filterSql` is stricter than the filter, if it is. */
export function whyFilterIsStricter(dialect: SqlDialect, filter: BoundFilter): string | undefined {
  return conditionsOf(filter)
    .map((condition) => catchBindError(() => renderCondition(DIALECTS[dialect], condition)))
    .find((sql) => sql instanceof BindError)?.why
}

/** Why `maskSql` gives NULL instead of the mask, for the column or for a part of it, if it does. */
export function whyMaskIsStricter(dialect: SqlDialect, mask: BoundMask, column: Column): string | undefined {
  return renderMask(DIALECTS[dialect], mask, column).whyStricter
}
