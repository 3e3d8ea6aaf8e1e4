// How rules follow a table's columns, and the changes that say so.
import type { Draft } from '../cluster/draft.ts'
import type { RuleChangeKind } from '../policy/change.ts'
import { formatName, type Name } from '../policy/names.ts'
import type { ColumnMovePlan } from '../policy/plan/column-move.ts'
import { describeRule, lineageOf, type Rule } from '../policy/rule.ts'
import { recordLeftPolicies } from './left-policies.ts'

/**
 * Writes a whole plan, once the columns have their new names. `inForce` are copies that a hold inserted
 * earlier. The caller puts the table's new record in the same draft.
 */
export function carryColumns(
  draft: Draft,
  table: Name,
  plan: ColumnMovePlan,
  inForce: readonly Rule[] = [],
): void {
  for (const rule of plan.outdated) draft.deleteRule(rule.id)
  for (const rule of [...plan.copies, ...plan.rewritten]) draft.putRule(rule)
  recordColumnCopies(draft, table, [...inForce, ...plan.copies])

  for (const rule of plan.rewritten) {
    const sentence = `Rewrote rule ${describeRule(rule)} with the new column names.`
    recordRule(draft, table, rewriteKind(rule), rule, sentence)
  }
  for (const rule of plan.left) {
    const sentence = `Rule ${describeRule(rule)} does not cover a column's new name, so ${rule.to.join(', ')} may have lost it.`
    recordRule(
      draft,
      table,
      rule.stored.origin === 'ranger' ? 'ranger_policy:left' : 'perm_grant:left',
      rule,
      sentence,
    )
  }

  const renames = plan.renames.filter(({ isCurrent }) => isCurrent)
  if (renames.length === 0) return
  for (const { from, to } of renames)
    recordLeftPolicies(draft, { table, column: from }, { table, column: to }, plan.left)
  const named = renames.map(({ from, to }) => `${from} to ${to}`).join(', ')
  const gains = plan.gained.map((rule) => ` ${rule.to.join(', ')} gained access through rule ${rule.id}.`)
  draft.record({
    kind: 'column:rename',
    sentence: `Renamed column ${named} in ${formatName(table)}.${gains.join('')}`,
    table,
    details: {
      columns: renames.map(({ id, from, to }) => ({ id, from, to })),
      gained: plan.gained.map(({ id }) => id),
      outdated: plan.outdated.map(({ id }) => id),
    },
  })
}

export function recordColumnCopies(draft: Draft, table: Name, copies: readonly Rule[]): void {
  for (const copy of copies) {
    const sentence = `Copied rule ${lineageOf(copy)} to a column's new name, as ${describeRule(copy)}.`
    recordRule(draft, table, copy.kind === 'deny' ? 'perm_grant:copy' : 'perm_rule:copy', copy, sentence)
  }
}

function rewriteKind(rule: Rule): RuleChangeKind {
  if (rule.kind !== 'allow') return 'perm_rule:rewrite'
  return rule.via === 'catalog' ? 'catalog_grant:move' : 'perm_grant:move'
}

function recordRule(
  draft: Draft,
  table: Name,
  kind: RuleChangeKind | 'ranger_policy:left',
  rule: Rule,
  sentence: string,
): void {
  draft.record({ kind, sentence, table, ruleId: rule.id, details: { rule: rule.stored } })
}
