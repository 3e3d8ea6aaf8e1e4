// The column names inside a rule, and the same rule under other names.
import { conditionsOf, printFilter, printPath } from '../filter/tree.ts'
import { parseRule, type Rule } from '../rule.ts'
import type { MaskSpec } from '../rule-spec.ts'
import { isLiteralGlob, matchesGlob } from '../scope/glob.ts'

export type Rename = (column: string) => string

/** Whether the rule lists this column by name, and not just by a pattern. */
export const listsColumn = (rule: Rule, column: string): boolean =>
  rule.columns?.some((glob) => isLiteralGlob(glob) && matchesGlob(glob, column)) ?? false

/** The columns whose values a filter tests or a mask is built from. */
export function columnsReadBy(rule: Rule): string[] {
  if (rule.kind === 'filter') return conditionsOf(rule.filter).map(({ column }) => column)
  if (rule.kind !== 'mask' || typeof rule.mask === 'string') return []
  const parts = 'concat' in rule.mask ? rule.mask.concat : 'column' in rule.mask ? [rule.mask] : []
  return parts.flatMap((part) => (typeof part === 'string' ? [] : [part.column]))
}

export function withInputsRenamed<Of extends Rule>(rule: Of, rename: Rename): Of {
  if (columnsReadBy(rule).every((column) => rename(column) === column)) return rule
  // A release without paths can read a dot only in quotes.
  const hasBarePath =
    columnsReadBy(rule).some((column) => column.includes('.')) && !rule.stored.filter?.includes('"')
  const edit =
    rule.kind === 'filter'
      ? { filter: printFilter(rule.filter, rename, hasBarePath ? printPath : undefined) }
      : { mask: renameInMask(rule.stored.mask as Exclude<MaskSpec, string>, rename) }
  return parseRule({ ...rule.stored, ...edit }) as Of
}

/** Patterns stay as they are. */
export function withColumnsRenamed<Of extends Rule>(rule: Of, rename: Rename): Of {
  const columns = rule.columns?.map((glob, index) => {
    const [name = ''] = glob.pieces
    const isRenamed = isLiteralGlob(glob) && rename(name) !== name
    return isRenamed ? quoteColumn(rename(name)) : (rule.stored.columns?.[index] ?? '')
  })
  return parseRule({ ...rule.stored, columns: [...new Set(columns)] }) as Of
}

export const onColumn = <Of extends Rule>(rule: Of, column: string): Of =>
  parseRule({ ...rule.stored, columns: [quoteColumn(column)] }) as Of

/** Bare, a stray dot would be refused as a mistyped path, and a comma warned of as a list. */
export const quoteColumn = (name: string): string =>
  /[*",]|^\.|\.\.|\.$/.test(name) ? `"${name.replaceAll('"', '""')}"` : name

function renameInMask(mask: Exclude<MaskSpec, string>, rename: Rename): MaskSpec {
  if ('column' in mask) return { column: rename(mask.column) }
  if (!('concat' in mask)) return mask
  const concat = mask.concat.map((part) =>
    typeof part === 'string' ? part : { column: rename(part.column) },
  )
  return { ...mask, concat }
}
