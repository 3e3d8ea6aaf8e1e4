import type { Draft } from '../cluster/draft.ts'
import {
  describeGuard,
  formatTableOrColumn,
  guardMove,
  type TableOrColumn,
} from '../policy/plan/guard-move.ts'
import type { Rule } from '../policy/rule.ts'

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
