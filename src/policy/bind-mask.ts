// Binds a mask to one column or field.
import {
  BindError,
  catchBindError,
  requireColumn,
  requireLiteral,
  requireType,
  wrongType,
} from './bind-column.ts'
import type { WrittenLiteral } from './filter/literals.ts'
import type { MaskSpec } from './rule-spec.ts'
import { baseType, type Column, typeName } from './table/columns.ts'
import { isField } from './table/fields.ts'

export type BoundMask =
  | { readonly type: Extract<MaskSpec, string> }
  | { readonly type: 'constant'; readonly value: string }
  | { readonly type: 'column'; readonly column: Column }
  | { readonly type: 'substring'; readonly start: number; readonly length: number }
  | { readonly type: 'concat'; readonly parts: readonly (string | Column)[]; readonly separator?: string }
  /**
   * A struct, list or map that is built again from its children, with these masks on some of them, by id. A struct
   * is rebuilt even without any, and by its fields' present names: an old snapshot has a field that must not show.
   */
  | { readonly type: 'fields'; readonly masks: ReadonlyMap<number, BoundMask> }

/** A mask that replaces a whole value. */
export type ValueMask = Exclude<BoundMask, { type: 'fields' }>

export const NULLIFY: BoundMask = { type: 'nullify' }
const TEMPORAL = ['date', 'timestamp', 'timestamptz', 'timestamp_ns', 'timestamptz_ns']
const TYPES_BY_MASK = {
  hash: ['string', 'int', 'long', 'binary'],
  redact: ['string'],
  first4: ['string'],
  last4: ['string'],
  year: TEMPORAL,
  month: TEMPORAL,
}

export const bindMask = (mask: MaskSpec, column: Column, columns: readonly Column[]): BoundMask | BindError =>
  catchBindError(() => maskOf(mask, column, columns))

/** The columns whose raw values a mask reads, apart from the one it is on. */
export function inputsOf(mask: BoundMask, own: Column): Column[] {
  const inputs = mask.type === 'column' ? [mask.column] : mask.type === 'concat' ? mask.parts : []
  return inputs.filter((input) => typeof input !== 'string').filter((input) => input.id !== own.id)
}

function maskOf(mask: MaskSpec, column: Column, columns: readonly Column[]): BoundMask {
  if (typeof mask === 'string') {
    if (mask !== 'nullify') requireType(column, TYPES_BY_MASK[mask], `the ${mask} mask`)
    return { type: mask }
  }
  if ('constant' in mask) {
    const type = (
      baseType(column.type) === 'string' ? 'string' : typeof mask.constant
    ) as WrittenLiteral['type']
    return { type: 'constant', value: requireLiteral({ type, text: String(mask.constant) }, column) }
  }
  if (isField(column) && !('substring' in mask))
    throw new BindError(`${column.name} is a field, which does not take a mask that reads columns`)
  if ('column' in mask) {
    const input = requireColumn(columns, mask.column)
    if (input.type !== column.type)
      throw wrongType(column, `a copy of ${input.name} (${typeName(input.type)})`)
    return { type: 'column', column: input }
  }
  requireType(column, ['string'], 'a mask that builds text')
  if ('substring' in mask) return { type: 'substring', start: mask.substring[0], length: mask.substring[1] }
  const parts = mask.concat.map((part) =>
    typeof part === 'string' ? part : requireType(requireColumn(columns, part.column), ['string'], 'concat'),
  )
  return { type: 'concat', parts, separator: mask.separator }
}
