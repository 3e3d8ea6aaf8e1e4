// Below a list or map that lies directly in another, PyIceberg 0.12 pairs a file's fields with the schema's by
// name. A field that shares a name with a sibling, present or former, can then show that sibling's values.
import { type BoundMask, NULLIFY } from '../../policy/bind-mask.ts'
import type { ColumnHistory, FieldName } from '../../policy/table/column-history.ts'
import { baseType, type Column } from '../../policy/table/columns.ts'
import { childrenOf, isField } from '../../policy/table/fields.ts'
import { everyField } from '../../policy/table/schema-history.ts'

/** A mask on fields, with NULL for every such field in its column. */
export function hidingReusedNames(column: Column, mask: BoundMask, table: ColumnHistory): BoundMask {
  if (mask.type !== 'fields' || !table.formerFields?.length) return mask
  const reused = withReusedNames(everyField({ ...table, columns: [column] }))
  const visit = (field: Column, own: BoundMask = { type: 'fields', masks: new Map() }): BoundMask => {
    if (reused.has(field.id) && isPairedByName(field)) return NULLIFY
    if (own.type !== 'fields') return own
    const masks = childrenOf(field).map((child) => [child.id, visit(child, own.masks.get(child.id))] as const)
    return { type: 'fields', masks: new Map(masks) }
  }
  return visit(column, mask)
}

function withReusedNames(fields: readonly FieldName[]): Set<number> {
  const owners = new Map<string, Set<number>>()
  for (const { id, parentId, name } of fields) {
    const key = `${parentId}${name.slice(name.lastIndexOf('.'))}`
    owners.set(key, (owners.get(key) ?? new Set()).add(id))
  }
  return new Set([...owners.values()].flatMap((ids) => (ids.size > 1 ? [...ids] : [])))
}

const isCollection = ({ type }: Column): boolean => ['list', 'map'].includes(baseType(type))

const isPairedByName = (field: Column): boolean =>
  isField(field) && ((isCollection(field) && isCollection(field.parent)) || isPairedByName(field.parent))
