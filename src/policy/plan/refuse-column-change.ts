// The changes of schema that no copy or rewrite of a rule can make safe.

import {
  coversColumn,
  describeRule,
  describeRules,
  isCarried,
  isMirrored,
  isRestriction,
  type Rule,
} from '../rule.ts'
import {
  type ColumnHistory,
  newlySharedNames,
  regroupedColumns,
  ruledNames,
  type SharedName,
  sameColumn,
} from '../table/column-history.ts'
import { fieldsOf, findAllCalled, isField } from '../table/fields.ts'
import { type Refusal, refusalBy, refuseMirrored } from './refusal.ts'
import { columnsReadBy } from './rename-in-rule.ts'

export interface Change {
  readonly before: ColumnHistory
  readonly after: ColumnHistory
  readonly rewritten: readonly Rule[]
}

/** A filter's column may not go, and may be renamed only if the filter can be rewritten. */
export function refuseBrokenFilters(rules: readonly Rule[], { before, after }: Change): Refusal | undefined {
  const broken = rules
    .filter((rule) => rule.kind === 'filter')
    .flatMap((rule) =>
      columnsReadBy(rule).flatMap((name) =>
        findAllCalled(before.columns, name).flatMap((column, _, called) => {
          const next = (isField(column) ? fieldsOf(after.columns) : after.columns).find(
            ({ id }) => id === column.id,
          )
          // A name that is both a column and a path cannot be rewritten for one of them.
          const canRewrite = isCarried(rule) && called.length === 1
          const isSafe = next && (canRewrite || sameColumn(next.name, column.name))
          return isSafe ? [] : [{ rule, column, isDropped: !next }]
        }),
      ),
    )
  const [first] = broken
  if (!first) return undefined
  const offenders = [...new Set(broken.map(({ rule }) => rule))]
  const problem = first.isDropped
    ? 'which would be dropped. Change or delete the rule first'
    : 'and covers other tables too, so it cannot be rewritten for this one. Give this table a filter of its own, and narrow that rule, first'
  const explanation = `rule ${describeRule(first.rule)} filters on column ${first.column.name}, ${problem}.`
  return refuseMirrored(offenders.filter(isMirrored)) ?? refusalBy(offenders, 'filter_column', explanation)
}

/** Engines apply rules by name, and time travel reads a snapshot under the names that it had. */
export function refuseSharedNames(rules: readonly Rule[], change: Change): Refusal | undefined {
  const shared = newlySharedNames(change.before, change.after)
  if (shared.length === 0) return undefined
  const confused = rules.flatMap((rule) => {
    const found = shared.find(confuses(rule, change))
    return found ? [{ rule, name: found.name }] : []
  })
  const [first] = confused
  if (!first) return undefined
  const offenders = confused.map(({ rule }) => rule)
  const explanation = `two columns would have had the name ${first.name}, so time travel would apply ${describeRules(offenders)} to the wrong data. Choose a name that this table has never used.`
  return refusalBy(offenders, first.rule.kind === 'mask' ? 'mask_conflict' : 'filter_column', explanation)
}

function confuses(rule: Rule, { before, after, rewritten }: Change): (shared: SharedName) => boolean {
  const known = ruledNames(before)
  if (rule.kind === 'allow') {
    const next = rewritten.find(({ id }) => id === rule.id) ?? rule
    const added = ruledNames(after)
    const isAllowed = (id: number) =>
      known.get(id)?.some((name) => coversColumn(rule, name)) ??
      added.get(id)?.some((name) => coversColumn(next, name))
    // An allow stays on the old name of a dropped column that comes back under another.
    return ({ name, ids: [arriving, other] }) =>
      isAllowed(arriving) !== isAllowed(other) || (coversColumn(next, name) && !isAllowed(arriving))
  }
  const inputs = columnsReadBy(rule)
  const isInput = (name: string) => inputs.some((input) => sameColumn(input, name))
  // A mask that came to read an existing column by its input's name could show the very value it hides.
  if (rule.kind === 'mask') return ({ name, ids: [arriving] }) => isInput(name) && known.has(arriving)
  return ({ name, ids }) => isInput(name) || ids.some((id) => known.get(id)?.some(isInput))
}

export function refuseRegrouping(rules: readonly Rule[], { before, after }: Change): Refusal | undefined {
  const columns = regroupedColumns(before, after)
  const guards = (rule: Rule) =>
    rule.columns && columns.some((column) => coversColumn(rule, column) === isRestriction(rule))
  const offenders = rules.filter(guards)
  const explanation = `a field of column ${columns[0]} would move into another column, where ${describeRules(offenders)} cannot follow it. Add a new field instead.`
  return refusalBy(offenders, 'restriction_would_escape', explanation)
}
