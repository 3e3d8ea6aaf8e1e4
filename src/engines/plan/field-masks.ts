import type { BoundMask, ValueMask } from '../../policy/bind-mask.ts'
import type { Column } from '../../policy/table/columns.ts'
import { childrenOf } from '../../policy/table/fields.ts'

/** What a mask replaces: the column itself, or fields at any depth in it. None of them is inside another. */
export function maskedValues(column: Column, mask: BoundMask): [Column, ValueMask][] {
  if (mask.type !== 'fields') return [[column, mask]]
  return childrenOf(column).flatMap((child) => {
    const inner = mask.masks.get(child.id)
    return inner ? maskedValues(child, inner) : []
  })
}
