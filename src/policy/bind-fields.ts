// Binds the masks on the fields inside one top-level column.
import { BindError } from './bind-column.ts'
import { type BoundMask, bindMask, NULLIFY } from './bind-mask.ts'
import { fold } from './names.ts'
import { type Mask, maskKey, matchesAny, pathsOf } from './rule.ts'
import { prefixesOf } from './select.ts'
import type { ColumnHistory, FieldName } from './table/column-history.ts'
import { baseType, type Column } from './table/columns.ts'
import { childrenOf, type Field } from './table/fields.ts'
import { presentFields } from './table/schema-history.ts'

/**
 * What `masks` together do inside `column`, which has the name that a query calls it. The query may be of an old
 * snapshot, so a path counts as every field that has had it.
 */
export function bindFields(
  masks: readonly Mask[],
  column: Column,
  table: ColumnHistory,
): BoundMask | undefined {
  const { byId, byPath } = maskedFields(masks, table)
  const parents = new Set([...byPath.keys()].flatMap((path) => [...prefixesOf(path)]))

  const maskOf = (field: Field): BoundMask | undefined => {
    const [rule, ...others] = [...(byId.get(field.id) ?? []), ...(byPath.get(fold(field.name)) ?? [])]
    if (!rule) return inside(field)
    const mask = bindMask(rule.mask, field, [])
    const isAlone = others.every((other) => maskKey(other.mask) === maskKey(rule.mask))
    return isAlone && !(mask instanceof BindError) ? mask : NULLIFY
  }
  const inside = (parent: Column): BoundMask | undefined => {
    const children = childrenOf(parent)
    const masked = new Map<number, BoundMask>()
    for (const child of children) {
      const mask = maskOf(child)
      if (mask) masked.set(child.id, mask)
    }
    if (masked.size === 0 && !parents.has(fold(parent.name))) return undefined
    const kind = baseType(parent.type)
    // Masked keys could be NULL or equal, which no map can hold.
    const hasMaskedKey = kind === 'map' && children.some(({ id, step }) => step === 'key' && masked.has(id))
    const canRebuild = kind === 'struct' ? children.length > 0 : masked.size > 0 && !hasMaskedKey
    return canRebuild ? { type: 'fields', masks: masked } : NULLIFY
  }
  return inside(column)
}

/** A field has the masks on its present path or, once it is dropped, on any that it had. */
function maskedFields(masks: readonly Mask[], table: ColumnHistory) {
  const patterns = masks.map((rule) => ({ rule, paths: pathsOf(rule) }))
  const naming = ({ name, shortName }: FieldName) =>
    patterns
      .filter(({ paths }) => matchesAny(paths, name) || matchesAny(paths, shortName))
      .map(({ rule }) => rule)
  const [present, former] = [presentFields(table), table.formerFields ?? []]
  const byId = new Map<number, Mask[]>()
  for (const field of former) byId.set(field.id, [...(byId.get(field.id) ?? []), ...naming(field)])
  for (const field of present) byId.set(field.id, naming(field))

  const byPath = new Map<string, Mask[]>()
  for (const field of [...present, ...former]) {
    const path = fold(field.name)
    const rules = new Set([...(byPath.get(path) ?? []), ...(byId.get(field.id) ?? []), ...naming(field)])
    if (rules.size > 0) byPath.set(path, [...rules])
  }
  return { byId, byPath }
}
