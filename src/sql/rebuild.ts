// A mask on fields, as SQL that builds their column again. Fields are read by name, never by position, so in an old
// snapshot whose struct has other fields the query fails or is masked.

import { BindError, catchBindError } from '../policy/bind-column.ts'
import type { BoundMask } from '../policy/bind-mask.ts'
import { baseType, type Column } from '../policy/table/columns.ts'
import { childrenOf } from '../policy/table/fields.ts'
import type { Dialect, Reference } from './dialect.ts'
import { renderValueMask } from './masks.ts'
import { fieldReader, referenceTo, requireFields } from './references.ts'

export interface RenderedMask {
  readonly sql: string
  /** Why the column, or a part of it, is NULL instead. */
  readonly whyStricter?: string | undefined
}

type Masks = ReadonlyMap<number, BoundMask>

/** What cannot be said makes the nearest value around it NULL. */
export function renderMask(
  dialect: Dialect,
  mask: BoundMask,
  column: Column,
  own: Reference = () => referenceTo(dialect, column),
): RenderedMask {
  const rendered = catchBindError(() => {
    if (mask.type !== 'fields') return { sql: renderValueMask(dialect, mask, column, own) }
    const rebuild = baseType(column.type) === 'struct' ? rebuildStruct : rebuildCollection
    return rebuild(dialect, mask.masks, column, own())
  })
  return rendered instanceof BindError
    ? { sql: dialect.nullOf(column, own), whyStricter: rendered.why }
    : rendered
}

function rebuildStruct(dialect: Dialect, masks: Masks, struct: Column, value: string): RenderedMask {
  const read = fieldReader(dialect, struct, value)
  const fields = childrenOf(struct).map((field) => {
    const [mask, raw] = [masks.get(field.id), read(field)]
    const { sql, whyStricter }: RenderedMask = mask
      ? renderMask(dialect, mask, field, () => raw)
      : { sql: raw }
    return { name: dialect.aliases?.field(field) ?? field.step, value: sql, whyStricter }
  })
  return {
    sql: `IF(${value} IS NULL, NULL, ${requireFields(dialect, struct)(fields)})`,
    whyStricter: fields.find(({ whyStricter }) => whyStricter)?.whyStricter,
  }
}

/** A mask on a field reads only that field, so it does not matter which columns a lambda's parameters hide. */
function rebuildCollection(dialect: Dialect, masks: Masks, collection: Column, value: string): RenderedMask {
  requireFields(dialect, collection)
  const item = childrenOf(collection).find(({ step }) => step !== 'key')
  const mask = item && masks.get(item.id)
  if (!item || !mask || masks.size > 1) throw new BindError(`the keys of ${collection.name} cannot be masked`)
  const { sql, whyStricter } = renderMask(dialect, mask, item, () => 'v')
  const kind = baseType(collection.type) === 'list' ? 'list' : 'map'
  return { sql: (dialect.transform ?? transform)(kind, value, sql), whyStricter }
}

const transform: NonNullable<Dialect['transform']> = (collection, value, item) =>
  collection === 'list'
    ? `transform(${value}, v -> ${item})`
    : `transform_values(${value}, (k, v) -> ${item})`
