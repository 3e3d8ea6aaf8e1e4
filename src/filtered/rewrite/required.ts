// Readers do not look for NULL where the schema says required, and would show some other value, such as zero.
import type { BoundMask } from '../../policy/bind-mask.ts'
import { baseType, type Column } from '../../policy/table/columns.ts'
import { childrenOf } from '../../policy/table/fields.ts'
import { aliasOf, storedName } from '../../sql/duckdb.ts'

/** The SQL of `shown`, which fails for a row whose raw column has such a NULL at any depth. */
export function checkRequired(shown: string, column: Column, mask: BoundMask | undefined): string {
  const tests = nullTests(aliasOf(column), column, mask)
  if (tests.length === 0) return shown
  return `IF(${tests.join(' OR ')}, error('column ${column.id} has NULL where a value is required'), ${shown})`
}

/** What is masked is optional in the filtered table. */
function nullTests(value: string, column: Column, mask: BoundMask | undefined): string[] {
  if (mask && mask.type !== 'fields') return []
  const base = baseType(column.type)
  const inner = childrenOf(column).flatMap((child) => {
    const testsOf = (sql: string) => nullTests(sql, child, mask?.masks.get(child.id))
    if (base === 'struct')
      return testsOf(`(${value})."${storedName(child)}"`).map((test) => `(${value} IS NOT NULL AND ${test})`)
    const items = base === 'list' ? value : `map_${child.step}s(${value})`
    return testsOf('v').map((test) => `len(list_filter(${items}, lambda v: ${test})) > 0`)
  })
  return column.required && !mask ? [`${value} IS NULL`, ...inner] : inner
}
