// Which Iceberg types a rewrite keeps exactly. The proxy asks at each load, so nothing here loads DuckDB.
import { baseType, type Column, typeName } from '../../policy/table/columns.ts'
import { childrenOf, fieldsOf } from '../../policy/table/fields.ts'
import { primitiveType } from '../../sql/duckdb.ts'

/** Why a column cannot be rewritten, if it cannot. The answer names the column. */
export function whyUnsupported(column: Column): string | undefined {
  const refused = [column, ...fieldsOf([column])].find((each) => !isSupported(each))
  if (!refused) return undefined
  const type = typeof refused.type === 'string' ? refused.type : `empty ${typeName(refused.type)}`
  return `column ${refused.name} is of type ${type}, which filtered reads cannot rewrite`
}

/** Parquet has no struct without fields. */
const isSupported = (column: Column): boolean =>
  typeof column.type === 'string' ? primitiveType(column.type) !== undefined : childrenOf(column).length > 0

/** Rewritten files have exact bounds for these, so they prune whatever their sources' bounds did. */
export const isBounded = ({ type }: Column): boolean =>
  /^(boolean|int|long|decimal|date|time|timestamp(tz)?(_ns)?|string)$/.test(baseType(type))
