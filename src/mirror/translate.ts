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
import { isOnTags, type RangerPolicy, type RangerSet } from './ranger-policy.ts'
import { serviceFor } from './services.ts'
import { union } from './subjects.ts'
import { type PolicyDraft, type ScopedGrant, translatePolicy } from './translate-policy.ts'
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
}

export function translate(mirror: MirrorSettings, set: RangerSet, known: Known): PolicyTranslation[] {
  const context = contextFor(mirror, set, known)
  const enabled = set.policies.filter((each) => !each.isZone && stateOf(mirror, each) === 'enabled')
  const drafts = new Map(enabled.map((policy) => [policy, translatePolicy(context, policy)]))
  const all = [...drafts.values()]
  withholdUnderUnknownZones(context, set.policies, all)
  withholdUnderTags(all)
  separateZones(context, all)
  skipExcludedTables(mirror, all)
  denyExclusions(all)
  narrowColumnAllows(all, known.tables && context.tables)
  notePrecedence(all)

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
    tables,
    nestedTables: tables.filter(({ name }) => name.length > 3),
    rangerRoles: new Map(roles.map((role) => [role.name, role])),
    ownRoles: new Set(known.roles),
    zones: new Map(),
  }
  return { ...unzoned, zones: zonesOf(unzoned, policies) }
}

function stateOf({ exclude }: MirrorSettings, { id, repeatedId, name, isEnabled, isZone }: RangerPolicy) {
  if (!isZone && exclude.policies.some((each) => [id, repeatedId, name].includes(each))) return 'excluded'
  return isEnabled ? 'enabled' : 'disabled'
}

const digestOf = (value: unknown) =>
  createHash('sha256').update(JSON.stringify(value)).digest('hex').slice(0, 12)

/** A rule's id comes from its content, so a sync rewrites only the rules that differ. */
function rulesOf({ via }: MirrorSettings, prefix: string, { policy, grants, restrictions }: PolicyDraft) {
  const description = `Ranger policy ${JSON.stringify([...policy.name].slice(0, 255).join(''))} (id ${policy.id.slice(0, 255)})`
  const fields = [...grants.map(({ hasExclusions: _, ...grant }) => ({ ...grant, via })), ...restrictions]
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

/** Only a cache and Ranger Admin say what is in a zone. Any table could be in one that an export names. */
function withholdUnderUnknownZones(
  { zones }: MirrorContext,
  policies: readonly RangerPolicy[],
  all: readonly PolicyDraft[],
): void {
  // Where the zones are listed, a tag's policy in another one is about some other service.
  const counted = policies.filter((each) => zones.size === 0 || !isOnTags(each))
  const name = counted.find(({ zoneName }) => zoneName && !zones.has(zoneName))?.zoneName
  if (name)
    withholdAllows(all, `The file names security zones, and not the resources of ${JSON.stringify(name)}`)
}

/** Holdfast does not know what carries a tag, so a restriction on one could be on any table. */
function withholdUnderTags(all: readonly PolicyDraft[]): void {
  const onTags = all.filter(({ policy }) => isOnTags(policy))
  const restricting = onTags.filter(({ policy }) => restricts(policy))
  for (const { policy, notes } of onTags) {
    notes.add(
      restricts(policy)
        ? 'It restricts by tag, which is not mirrored: it guards no rename, and no allow is carried until it is excluded.'
        : 'It is on a tag, which is not mirrored, so it gives nothing.',
    )
  }
  if (restricting[0]) withholdAllows(all, `Policy ${restricting[0].policy.id} restricts by tag`)
}

const restricts = (policy: RangerPolicy): boolean =>
  policy.isDenyAllElse ||
  [policy.denyPolicyItems, policy.dataMaskPolicyItems, policy.rowFilterPolicyItems].some(
    ({ length }) => length > 0,
  )

function withholdAllows(all: readonly PolicyDraft[], why: string): void {
  for (const draft of all) {
    if (draft.grants.length > 0) draft.notes.add(`${why}, so no allow is carried.`)
    draft.grants = []
    draft.exclusions = []
  }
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
  }
}

/** An exclusion list becomes a deny. That would beat other allows, so it spares those whom one of them names. */
function denyExclusions(all: readonly PolicyDraft[]): void {
  if (all.every(({ exclusions }) => exclusions.length === 0)) return
  const plain = new ScopeIndex<ScopedGrant>()
  for (const grant of all.flatMap(({ grants }) => grants))
    if (grant.except.length === 0 && !grant.hasExclusions) plain.add(scopeOf(grant), grant)
  for (const { exclusions, restrictions, notes } of all) {
    for (const { allow, to, except, ...where } of exclusions) {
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
function notePrecedence(all: readonly PolicyDraft[]): void {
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
  const lowest = scoped.reduce((least, { owner }) => Math.min(least, owner.policy.policyPriority), Infinity)
  for (const { policy, notes } of all) {
    if (policy.policyPriority > lowest)
      notes.add('Its priority is ignored: it overrides no other restriction.')
  }
}
