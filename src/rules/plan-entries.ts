// Compares each entry of a document with what its source last applied, and with the policy.
import { isDeepStrictEqual } from 'node:util'
import type { PolicyDocument } from '../policy/document.ts'
import { type Entry, type PlannedEntry, type Step, stepFor } from '../policy/plan/apply.ts'
import { stepForAttributes } from '../policy/plan/apply-attributes.ts'
import { type Policy, withInnerRoles } from '../policy/policy.ts'
import { specOf } from '../policy/rule.ts'
import type { Applied } from '../store/applied.ts'

export function planEntries(
  policy: Policy,
  applied: Applied,
  { document, source }: { document: PolicyDocument; source: string },
): PlannedEntry[] {
  const plan = <Kind, Value extends object>(
    kind: Kind,
    written: Map<string, Value>,
    last: Applied['rule'],
    now: (id: string) => Pick<Entry<Value>, 'live' | 'isOurs'>,
    stepOf: (entry: Entry<Value>) => Step = stepFor,
  ) =>
    [...new Set([...written.keys(), ...last.keys()])].map((id) => {
      const before = last.get(id)?.entry as Value | undefined
      const { live, isOurs } = now(id)
      const step = stepOf({ id, written: written.get(id), applied: before, live, isOurs })
      // Spelled out, since a spread would double its size, and there is one for every rule.
      return { kind, id, written: written.get(id), applied: before, live, isOurs, step }
    })
  // A restriction that its owner has withdrawn is still wanted by these files, so it is new to them, with its roles.
  const restrictions = document.rules.filter((rule) => !rule.allow)
  const writtenRoles = new Map<string, readonly string[]>(Object.entries(document.roles))
  const subjects = restrictions.flatMap(({ to = [] }) => to)
  const restricted = withInnerRoles(writtenRoles, subjects)
  const withdrawn = new Set(restrictions.map(({ id }) => id).filter((id) => !policy.rules.has(id)))
  const lastRules = new Map([...applied.rule].filter(([id, { owned }]) => owned || !withdrawn.has(id)))
  const lastRoles = new Map(
    [...applied.role].filter(
      ([name, { owned }]) => owned || policy.roles.has(name) || !restricted.has(`role:${name}`),
    ),
  )
  const roles = plan('role' as const, writtenRoles, lastRoles, (name) => ({
    live: policy.roles.get(name),
    isOurs: applied.role.get(name)?.owned ?? false,
  }))
  const writtenAttributes = new Map(Object.entries(document.attributes ?? {}))
  const attributes = plan(
    'attributes' as const,
    writtenAttributes,
    applied.attributes,
    (subject) => ({
      live: policy.attributes.get(subject),
      isOurs: applied.attributes.get(subject)?.owned ?? false,
    }),
    stepForAttributes,
  )
  const writtenRules = new Map(document.rules.map((rule) => [rule.id, rule]))
  const rules = plan('rule' as const, writtenRules, lastRules, (id) => {
    const stored = policy.rules.get(id)?.stored
    const [live, written] = [stored && specOf(stored), writtenRules.get(id)]
    if (stored?.origin !== 'copy')
      return { live, isOurs: stored?.origin === 'file' && stored.source === source }
    // A source may edit a copy once it has applied it as it is. Leaving a copy out never deletes it.
    const isOurs = written !== undefined && (applied.rule.has(id) || isDeepStrictEqual(written, live))
    return { live, isOurs }
  })
  return [...roles, ...attributes, ...rules]
}
