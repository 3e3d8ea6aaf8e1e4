// The audit trail's lines about single rules.
import type { Draft } from '../cluster/draft.ts'
import type { RuleChangeKind } from '../policy/change.ts'
import type { Name } from '../policy/names.ts'
import {
  describeGuard,
  formatTableOrColumn,
  guardMove,
  type TableOrColumn,
} from '../policy/plan/guard-move.ts'
import { isMirrored, type Rule } from '../policy/rule.ts'

export const grantKind = (rule: Rule) =>
  rule.kind === 'allow' && rule.via === 'catalog' ? 'catalog_grant' : 'perm_grant'
export const copyKind = (rule: Rule) => (rule.kind === 'deny' ? 'perm_grant:copy' : 'perm_rule:copy')
export const leftKind = (rule: Rule) => (isMirrored(rule) ? 'ranger_policy:left' : 'perm_grant:left')

/** Gives a function that records what became of a rule on this table. */
export const ruleRecorder =
  (draft: Draft, table: Name, renamedTo?: Name) =>
  (kind: RuleChangeKind | 'ranger_policy:left', rule: Rule, sentence: string, more?: object): void =>
    draft.record({
      kind,
      sentence,
      table,
      renamedTo,
      ruleId: rule.id,
      details: { rule: rule.stored, ...more },
    })

export const gainsText = (gained: readonly Rule[]): string =>
  gained.map((rule) => ` ${rule.to.join(', ')} gained access through rule ${rule.id}.`).join('')

/** Records the mirrored allows that stay on the old name, except those whose rules are in `recorded`. */
export function recordLeftPolicies(
  draft: Draft,
  from: TableOrColumn,
  to: TableOrColumn,
  recorded: readonly Rule[] = [],
): void {
  for (const guard of guardMove(draft.snapshot.policy, from, to).left) {
    if (recorded.some(({ id }) => id.startsWith(`${guard.id}:`))) continue
    draft.record({
      kind: 'ranger_policy:left',
      sentence: `${describeGuard(guard)} does not cover ${formatTableOrColumn(to)}, so those it allows may have lost access.`,
      table: from.table,
      renamedTo: to.table,
      ruleId: guard.id,
      details: { mirror: guard.mirror, policy: guard.name, policyId: guard.policyId },
    })
  }
}
