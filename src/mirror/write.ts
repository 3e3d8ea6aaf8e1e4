// The writes that a Ranger mirror makes: its read-only rules and its guards.
import { isDeepStrictEqual } from 'node:util'
import type { Context } from '../cluster/context.ts'
import type { Draft } from '../cluster/draft.ts'
import type { Guard } from '../policy/guard.ts'
import { parseRule, type StoredRule } from '../policy/rule.ts'
import { requireUnheld } from '../rules/edit.ts'

interface Mirrored {
  readonly rules: readonly StoredRule[]
  readonly guards: readonly Guard[]
}

/** Makes these the mirror's only rules and guards, touching none that are already so. */
export function replaceMirrored(context: Context, draft: Draft, mirror: string, wanted: Mirrored): void {
  const { rules, guards } = draft.snapshot.policy
  const kept = new Set([...wanted.rules, ...wanted.guards].map(({ id }) => id))
  for (const rule of rules.values()) {
    if (rule.stored.origin !== 'ranger' || rule.stored.source !== mirror || kept.has(rule.id)) continue
    requireUnheld(context, draft, rule, undefined)
    draft.deleteRule(rule.id)
  }
  for (const stored of wanted.rules) {
    const before = rules.get(stored.id)
    if (isDeepStrictEqual(before?.stored, stored)) continue
    const after = parseRule(stored)
    requireUnheld(context, draft, before, after)
    draft.putRule(after)
  }
  for (const guard of guards.values())
    if (guard.mirror === mirror && !kept.has(guard.id)) draft.putGuard(guard.id, null)
  for (const guard of wanted.guards) {
    if (!isDeepStrictEqual(guards.get(guard.id), guard)) draft.putGuard(guard.id, guard)
  }
}
