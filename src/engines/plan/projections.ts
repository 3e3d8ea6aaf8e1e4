// Masks as the `required-column-projections` of an Iceberg load: one action for each field id.

import { masksOn, type ReadRestrictions } from '../../policy/bind.ts'
import type { BoundMask } from '../../policy/bind-mask.ts'
import { type Decision, mayReadColumn } from '../../policy/decide.ts'
import { type ColumnHistory, NO_COLUMNS } from '../../policy/table/column-history.ts'
import { baseType, type Column } from '../../policy/table/columns.ts'
import { fieldsOf, isField } from '../../policy/table/fields.ts'
import { maskedValues } from './field-masks.ts'
import { maskedFormerFields, parentIds } from './former-fields.ts'

export const ACTIONS: Partial<Record<BoundMask['type'], string>> = {
  hash: 'sha-256-global',
  redact: 'mask-alphanum',
  first4: 'show-first-4',
  last4: 'show-last-4',
  year: 'truncate-to-year',
  month: 'truncate-to-month',
}
const NULL = 'replace-with-null'
const FIXED = 'mask-to-fixed-value'
const LACKS_FIXED_VALUE = /"(type|element|key|value)":"(unknown|geometry|geography)\b/

export interface Projections {
  /** By field id. */
  readonly actions: ReadonlyMap<number, string>
  /** False if something that must be hidden takes no action, so that no row may be shown. */
  readonly isComplete: boolean
}

/** One reader's actions, joined with those that the upstream itself sent. */
export function projectionsOf(
  select: Decision,
  { masks, hidden }: ReadRestrictions,
  upstream: ReadonlyMap<number, string>,
): Projections {
  const table = select.rules.table ?? NO_COLUMNS
  const actions = new Map(upstream)
  let isComplete = true
  const hide = (column: Column) => {
    const target = hiddenWith(column)
    if (target) actions.set(target.id, target.required ? FIXED : NULL)
    else isComplete = false
  }

  for (const [column, mask] of [...masks].flatMap((each) => maskedValues(...each))) {
    const own = ACTIONS[mask.type]
    if (own && (actions.get(column.id) ?? own) === own) actions.set(column.id, own)
    else hide(column)
  }
  for (const column of hidden) hide(column)
  for (const id of guardedDroppedColumns(select)) actions.set(id, NULL)
  for (const { parent, childId } of maskedFormerFields(select)) {
    if (baseType(parent.type) !== 'struct' || isInKey(parent)) hide(parent)
    else if (!actions.has(childId) || upstream.has(childId)) actions.set(childId, NULL)
  }
  // An action of the upstream's on a nested type stands for those inside it only if it is known to hide them.
  if (upstream.size > 0) {
    for (const column of [...table.columns, ...fieldsOf(table.columns)]) {
      const isUnknown = ![undefined, NULL, FIXED].includes(actions.get(column.id))
      if (isUnknown && fieldsOf([column]).some(({ id }) => actions.has(id))) hide(column)
    }
  }
  return { actions: outermost(actions, table), isComplete }
}

/**
 * The column or field itself, or its nearest parent that an action can hide. The spec forbids NULL in a required
 * field and any action on a map's key, and some types have no fixed value.
 */
export function hiddenWith(column: Column): Column | undefined {
  const lacksValue = column.required && LACKS_FIXED_VALUE.test(JSON.stringify({ type: column.type }))
  if (!lacksValue && !isInKey(column)) return column
  return isField(column) ? hiddenWith(column.parent) : undefined
}

const isInKey = (column: Column): boolean =>
  isField(column) &&
  ((column.step === 'key' && baseType(column.parent.type) === 'map') || isInKey(column.parent))

/** Time travel still reads a column that was dropped. */
function guardedDroppedColumns(select: Decision): number[] {
  const { columns, formerColumns } = select.rules.table ?? NO_COLUMNS
  const current = new Set(columns.map(({ id }) => id))
  const isGuarded = (name: string) => !mayReadColumn(select, name) || masksOn(select, name).length > 0
  return formerColumns.filter(({ id, name }) => !current.has(id) && isGuarded(name)).map(({ id }) => id)
}

/** A reader must fail if both a field and something inside it have an action. */
function outermost(actions: ReadonlyMap<number, string>, table: ColumnHistory): Map<number, string> {
  const parents = parentIds(table)
  const topLevel = new Set([...table.columns, ...table.formerColumns].map(({ id }) => id))
  const hides = (id: number) => [NULL, FIXED].includes(actions.get(id) ?? '')
  const isCovered = (id: number) => {
    const open = new Set([id])
    for (const each of open) {
      const above = parents.get(each)
      if (!above || topLevel.has(each)) return false
      for (const parent of above) if (!hides(parent)) open.add(parent)
    }
    return true
  }
  return new Map([...actions].filter(([id]) => !isCovered(id)))
}
