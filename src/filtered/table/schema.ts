// A filtered table's schema. It is built from ids, names and types, so no default or comment comes along.
import type { BoundMask } from '../../policy/bind-mask.ts'
import { baseType, type Column, type ColumnType } from '../../policy/table/columns.ts'
import { childrenOf } from '../../policy/table/fields.ts'
import type { Projection } from '../model.ts'

export const schemaOf = ({ columns }: Projection) => ({
  type: 'struct',
  'schema-id': 0,
  fields: columns.map(({ column, mask }) => fieldOf(column, column.name, mask)),
})

/** Any mask may give NULL. */
function fieldOf(column: Column, name: string, mask: BoundMask | undefined): Column {
  return { id: column.id, name, required: column.required && !mask, type: typeOf(column, mask) }
}

function typeOf(column: Column, mask: BoundMask | undefined): ColumnType {
  // DuckDB writes no Parquet column of a fixed length, and PyIceberg refuses a file whose type is not the schema's.
  if (baseType(column.type) === 'fixed') return 'binary'
  if (typeof column.type === 'string') return column.type
  const inner = mask?.type === 'fields' ? mask.masks : undefined
  const fields = childrenOf(column).map((child) => fieldOf(child, child.step, inner?.get(child.id)))
  if (baseType(column.type) === 'struct') return { type: 'struct', fields }
  const members = fields.flatMap(({ id, name, type, required }) => [
    [`${name}-id`, id],
    [name, type],
    ...(name === 'key' ? [] : [[`${name}-required`, required]]),
  ])
  return { type: column.type.type, ...Object.fromEntries(members) }
}
