// Masks by the column or field that they end up on.
import { maskedValues } from '../engines/plan/field-masks.ts'
import { bindFields } from '../policy/bind-fields.ts'
import type { BoundMask } from '../policy/bind-mask.ts'
import { type Mask, matchesAny, pathsOf, type Rule, selectedBy } from '../policy/rule.ts'
import { type ColumnHistory, otherNamesOf } from '../policy/table/column-history.ts'
import type { Column } from '../policy/table/columns.ts'
import { fieldsOf, isField } from '../policy/table/fields.ts'
import { fieldHistory } from '../policy/table/schema-history.ts'

export interface MaskedPart {
  /** The column, or a field in it. */
  readonly column: Column
  readonly mask: BoundMask
  readonly rules: readonly Mask[]
}

/** Whether a rule in force names this very column or field, and not only something in or around it. */
export function selects(rule: Rule, column: Column): boolean {
  if (!isField(column)) return matchesAny(selectedBy(rule), column.name)
  const paths = pathsOf(rule)
  return matchesAny(paths, column.name) || matchesAny(paths, column.shortName)
}

/** What masks on fields do inside a top-level column: the outermost parts whose values they replace. */
export function maskedParts(masks: readonly Mask[], column: Column, table: ColumnHistory): MaskedPart[] {
  const history = fieldHistory(table)
  const rulesOn = (part: Column) => {
    const within = [part, ...fieldsOf([part])]
    // A reused path also has the masks of the field that had it before.
    const inherited = within.flatMap(({ name }) => otherNamesOf(history, name))
    const naming = masks.filter(
      (rule) =>
        within.some((each) => selects(rule, each)) ||
        inherited.some((path) => matchesAny(pathsOf(rule), path)),
    )
    return naming.length > 0 ? naming : masks
  }
  const bound = bindFields(masks, column, table)
  if (!bound) return []
  return maskedValues(column, bound).map(([part, mask]) => ({ column: part, mask, rules: rulesOn(part) }))
}
