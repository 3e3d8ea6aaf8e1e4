// The same translation as a mirror's, as a policy document that people will own and edit.
import { z } from 'zod'
import { identifierSchema, type RuleSpec, ruleFields } from '../policy/rule-spec.ts'
import type { MirrorSettings } from './context.ts'
import type { RangerRole, RangerSet } from './ranger-policy.ts'
import { serviceFor } from './services.ts'
import { membersOf } from './subjects.ts'
import { type Known, translate } from './translate.ts'

const policyFields = { id: z.string(), name: z.string() }

export const migrationSchema = z.object({
  roles: z.record(z.string(), z.array(z.string())),
  rules: z.array(ruleFields),
  /** Each policy whose meaning would change, and how. */
  changed: z.array(z.object({ ...policyFields, notes: z.array(z.string()) })),
  skipped: z.array(z.object({ ...policyFields, why: z.string() })),
})

export type Migration = z.output<typeof migrationSchema>

export function migrate(mirror: MirrorSettings, set: RangerSet, known: Known): Migration {
  const roles = keptRoles(mirror, set.roles)
  const flattened = set.roles.filter(({ name }) => !roles.has(name))
  const ownRoles = [...known.roles, ...roles.keys()]
  const translations = translate(
    mirror,
    { ...set, roles: flattened },
    { ...known, roles: ownRoles },
    { keepsEveryTag: true },
  )
  const isAboutPaths = serviceFor(set.policies, mirror.type).type === 'hdfs'
  const migration: Migration = { roles: Object.fromEntries(roles), rules: [], changed: [], skipped: [] }
  for (const { policy, state, rules, notes } of translations.filter(({ policy }) => !policy.isZone)) {
    const { id, name } = policy
    const stem = [mirror.name, slugOf(name), rules[0]?.id.split(':')[2]].filter(Boolean).join('-')
    for (const [index, rule] of rules.entries())
      migration.rules.push(tidy(rule, rules.length > 1 ? `${stem}.${index + 1}` : stem))
    const caveats =
      isAboutPaths && rules.length > 0 ? ['Its paths become the tables that are under them now.'] : []
    const why = state === 'enabled' ? 'it does nothing to a table of these catalogs' : `it is ${state}`
    if (notes.length + caveats.length > 0) migration.changed.push({ id, name, notes: [...notes, ...caveats] })
    else if (rules.length === 0 && policy.tag === undefined) migration.skipped.push({ id, name, why })
  }
  return migration
}

/** Roles stay roles only if every one can, and no exclusion needs to see their members. */
function keptRoles({ prefix, exclude }: MirrorSettings, roles: readonly RangerRole[]): Map<string, string[]> {
  const kept = new Map<string, string[]>()
  const names = new Set(roles.map(({ name }) => name))
  for (const role of exclude.principals.length > 0 ? [] : roles) {
    const members = membersOf(role, prefix)
    const isWhole = role.roles.every(({ name }) => names.has(name))
    if (!members || !isWhole || !identifierSchema.safeParse(role.name).success) return new Map()
    kept.set(role.name, members)
  }
  return kept
}

const slugOf = (name: string) => (name.toLowerCase().match(/[a-z\d]+/g) ?? []).join('-').slice(0, 60)

/** Without the defaults, as a person would write it. */
function tidy({ id: _id, follow: _follow, via, ...rule }: RuleSpec, id: string) {
  return { id, ...rule, ...(via && via !== 'any' ? { via } : {}) }
}
