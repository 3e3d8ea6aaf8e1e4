import type { Policy } from '../policy/policy.ts'
import { parseRule } from '../policy/rule.ts'
import type { PolicyEdit } from '../store/delta.ts'

/** Applies an edit of a rule, a role, a subject's attributes or a guard. The other kinds are not about a `Policy`. */
export function applyToPolicy(policy: Policy, edit: PolicyEdit): void {
  switch (edit.kind) {
    case 'rule':
      if (edit.after) policy.putRule(parseRule(edit.after))
      else policy.deleteRule(edit.key)
      break
    case 'role':
      if (edit.after) policy.putRole(edit.key, edit.after)
      else policy.deleteRole(edit.key)
      break
    case 'attributes':
      if (edit.after) policy.attributes.set(edit.key, edit.after)
      else policy.attributes.delete(edit.key)
      break
    case 'guard':
      if (edit.after) policy.guards.set(edit.key, edit.after)
      else policy.guards.delete(edit.key)
      break
  }
}
