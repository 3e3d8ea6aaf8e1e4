// Turns one service's policies into rules and guards. Pure. No rule gives what Ranger would not, and each
// policy that comes out stricter says how.
import { createHash } from 'node:crypto'
import type { Guard } from '../policy/guard.ts'
import { catalogOf, sameName } from '../policy/names.ts'
import { type Action, type RuleSpec, ruleSchema } from '../policy/rule-spec.ts'
import { covers, isLiteral } from '../policy/scope/scope.ts'
import { ScopeIndex } from '../policy/scope/scope-index.ts'
import type { Table } from '../policy/table/tables.ts'
import { narrowColumnAllows } from './column-allows.ts'
import type { MirrorContext, MirrorSettings } from './context.ts'
import type { RuleScope } from './coverage.ts'
import { grouped } from './effects.ts'
import { hasColumnsOf, mayOverlap, mayShareColumn, sampleTargetOf, scopeOf } from './overlap.ts'
import { isEntry, isOnTags, type RangerPolicy, type RangerSet } from './ranger-policy.ts'
import { serviceFor } from './services.ts'
import { union } from './subjects.ts'
import { translateTags } from './tag-policies.ts'
import { type PolicyDraft, type ScopedGrant, translatePolicy } from './translate-policy.ts'
import { withholdUnderInexactTags, withholdUnderUnknownTags, withholdUnderUnknownZones } from './withhold.ts'
import { separateZones, zonesOf } from './zones.ts'

export interface PolicyTranslation {
  readonly policy: RangerPolicy
  readonly state: 'enabled' | 'disabled' | 'excluded'
  readonly rules: readonly RuleSpec[]
  readonly guards: readonly Guard[]
  readonly notes: readonly string[]
  /** Tables that it names, and gives nothing on until Holdfast has seen their columns. */
  readonly unknownTables: readonly string[]
}

/** What Holdfast itself has. */
export interface Known {
  /** Absent if there is no server to ask. */
  readonly tables?: Iterable<Table>
  readonly roles: Iterable<string>
  /** In milliseconds. It defaults to now. */
  readonly time?: number
}

export function translate(
  mirror: MirrorSettings,
  set: RangerSet,
  known: Known,
  { keepsEveryTag = false } = {},
): PolicyTranslation[] {
  const context = contextFor(mirror, set, known)
  const enabled = set.policies.filter((each) => !each.isZone && stateOf(mirror, each) === 'enabled')
  const all = [
    ...enabled
      .filter((each) => !isEntry(each) && !isOnTags(each))
      .map((each) => translatePolicy(context, each)),
    ...translateTags(context, enabled, keepsEveryTag),
  ]
  const drafts = new Map(all.map((draft) => [draft.policy, draft]))
  withholdUnderUnknownZones(context, set.policies, all)
  withholdUnderUnknownTags(all)
  separateZones(context, all)
  skipExcludedTables(mirror, all)
  denyExclusions(all)
  narrowColumnAllows(all, known.tables && context.tables)
  noteOverlaps(all)
  withholdUnderInexactTags(context, all)
  notePriorities(all)

  return set.policies.map((policy) => {
    const draft = drafts.get(policy)
    const id = `ranger:${mirror.name}:${/^\d{1,20}$/.test(policy.id) ? policy.id : digestOf(policy.id)}`
    const notes = [...(draft?.notes ?? [])]
    if (policy.repeatedId)
      notes.unshift(`An earlier policy has the id ${policy.repeatedId} too. Both are kept.`)
    return {
      policy,
      state: stateOf(mirror, policy),
      rules: draft ? rulesOf(mirror, id, draft) : [],
      guards: draft ? guardsOf(mirror, id, draft) : [],
      notes,
      unknownTables: draft?.unknownTables ?? [],
    }
  })
}

function contextFor(mirror: MirrorSettings, { policies, roles }: RangerSet, known: Known): MirrorContext {
  const catalogs = Object.values(mirror.catalogs)
  const tables = [...(known.tables ?? [])].filter(
    ({ name, state }) => state !== 'deleted' && catalogs.some((ours) => sameName([ours], [catalogOf(name)])),
  )
  const unzoned = {
    mirror,
    service: serviceFor(policies, mirror.type),
    time: known.time ?? Date.now(),
    tables,
    nestedTables: tables.filter(({ name }) => name.length > 3),
    rangerRoles: new Map(roles.map((role) => [role.name, role])),
    ownRoles: new Set(known.roles),
    zones: new Map(),
  }
  return { ...unzoned, zones: zonesOf(unzoned, policies) }
}

export function stateOf({ exclude }: MirrorSettings, policy: RangerPolicy) {
  const { id, repeatedId, name, isEnabled } = policy
  if (!isEntry(policy) && exclude.policies.some((each) => [id, repeatedId, name].includes(each)))
    return 'excluded'
  return isEnabled ? 'enabled' : 'disabled'
}

const digestOf = (value: unknown) =>
  createHash('sha256').update(JSON.stringify(value)).digest('hex').slice(0, 12)

/** A rule's id comes from its content, so a sync rewrites only the rules that differ. */
function rulesOf({ via }: MirrorSettings, prefix: string, draft: PolicyDraft) {
  const { policy, grants, restrictions, tagRules } = draft
  const quoted = JSON.stringify([...(policy.tag ?? policy.name)].slice(0, 255).join(''))
  const description = policy.tag
    ? `Ranger tag ${quoted}`
    : `Ranger policy ${quoted} (id ${policy.id.slice(0, 255)})`
  const fields = [
    ...grants.map(({ hasExclusions: _, ...grant }) => ({ ...grant, via })),
    ...restrictions.filter(({ isByTag }) => !isByTag),
    ...tagRules,
  ]
  const byId = new Map(fields.map((rule) => [`${prefix}:${digestOf(rule)}`, rule]))
  return [...byId].map(([id, rule]) => ruleSchema.parse({ id, ...rule, description }))
}

function guardsOf(mirror: MirrorSettings, id: string, { policy, guard, borders }: PolicyDraft): Guard[] {
  const skips = mirror.exclude.tables.map(({ text }) => text)
  const own = { id, mirror: mirror.name, policyId: policy.id, name: policy.name, skips, ...guard }
  const atBorders = borders.map((zone, index) => ({
    ...own,
    ...zone,
    id: `${id}:border:${index}`,
    mentions: [],
  }))
  return [own, ...atBorders].filter(({ areas }) => areas.length > 0)
}

function skipExcludedTables({ exclude }: MirrorSettings, all: readonly PolicyDraft[]): void {
  if (exclude.tables.length === 0) return
  const isSkipped = (where: RuleScope) =>
    'table' in where && exclude.tables.some((scope) => covers(scope, sampleTargetOf(scopeOf(where))))
  for (const draft of all) draft.grants = draft.grants.filter((grant) => !isSkipped(grant))
  const wide = all.flatMap(({ grants }) => grants.map(scopeOf)).filter((scope) => !isLiteral(scope))
  for (const draft of all) {
    const isNeeded = (where: RuleScope) => {
      if (!isSkipped(where)) return true
      const isAllowed = wide.some((scope) => mayOverlap(scope, scopeOf(where)))
      if (isAllowed)
        draft.notes.add(
          'It still restricts an excluded table, because a wider allow of this mirror reaches it.',
        )
      return isAllowed
    }
    draft.restrictions = draft.restrictions.filter(isNeeded)
    draft.exclusions = draft.exclusions.filter(isNeeded)
    draft.tagRules = draft.tagRules.filter(isNeeded)
  }
}

/**
 * An exclusion list becomes a deny. That would beat other allows, so it spares those whom one of them names. The
 * deny lasts, so an allow that expires spares nobody.
 */
function denyExclusions(all: readonly PolicyDraft[]): void {
  if (all.every(({ exclusions }) => exclusions.length === 0)) return
  const plain = new ScopeIndex<ScopedGrant>()
  for (const grant of all.flatMap(({ grants }) => grants))
    if (grant.except.length === 0 && !grant.hasExclusions && !grant.expires) plain.add(scopeOf(grant), grant)
  for (const { exclusions, restrictions, notes } of all) {
    for (const { allow, to, except, expires: _, ...where } of exclusions) {
      notes.add('Its exclusion list becomes a deny, which also beats allows from outside this mirror.')
      const covering = plain.covering(sampleTargetOf(scopeOf(where)))
      const spared = (action: Action) =>
        covering.filter(
          (grant) => action === 'describe' || (grant.allow.includes(action) && hasColumnsOf(grant, where)),
        )
      const actions: readonly Action[] = where.columns ? ['select'] : ['describe', ...allow]
      const exceptFor = (action: Action) => union(except, ...spared(action).map((grant) => grant.to))
      const denials = actions.map((action) => ({ action, to, except: exceptFor(action) }))
      for (const { actions: deny, ...audience } of grouped(denials))
        restrictions.push({ deny, ...audience, ...where })
    }
  }
}

/** Ranger lets one policy override another. Holdfast applies them all. */
function noteOverlaps(all: readonly PolicyDraft[]): void {
  const scoped = all.flatMap((owner) =>
    owner.restrictions.map((restriction) => ({ owner, restriction, scope: scopeOf(restriction) })),
  )
  const index = new ScopeIndex<(typeof scoped)[number]>()
  for (const each of scoped) index.add(each.scope, each)
  const patterns = scoped.filter(({ scope }) => !isLiteral(scope))

  for (const { owner, restriction, scope } of scoped.filter(({ owner }) => owner.policy.policyType !== 0)) {
    for (const other of isLiteral(scope) ? index.covering(sampleTargetOf(scope)) : patterns) {
      if (other.owner === owner || other.owner.policy.policyType !== owner.policy.policyType) continue
      if (!mayOverlap(scope, other.scope) || !mayShareColumn(restriction, other.restriction)) continue
      const result = owner.policy.policyType === 1 ? 'two different masks give NULL' : 'filters are ANDed'
      for (const each of [owner, other.owner])
        each.notes.add(`It overlaps another policy. Ranger picks one; here ${result}.`)
    }
  }
}

function notePriorities(all: readonly PolicyDraft[]): void {
  const lowest = all
    .filter(({ restrictions }) => restrictions.length > 0)
    .reduce((least, { policy }) => Math.min(least, policy.policyPriority), Infinity)
  for (const { policy, notes } of all) {
    if (policy.policyPriority > lowest)
      notes.add('Its priority is ignored: it overrides no other restriction.')
  }
}
