// One policy on its own: its effects, each with the scopes that it applies to.
import type { Area, Guard } from '../policy/guard.ts'
import type { Action } from '../policy/rule-spec.ts'
import { type MirrorContext, type PolicyContext, type Purpose, withoutNotes } from './context.ts'
import type { RuleScope } from './coverage.ts'
import { effectsOf, type Grant, type Restriction } from './effects.ts'
import { mentionsOf } from './expressions.ts'
import { type RangerPolicy, type RangerResources, resourcesOf } from './ranger-policy.ts'
import { coverageInZone } from './zone-coverage.ts'

/** With `hasExclusions`, it is right only together with the denies that its policy's `exclusions` become. */
export type ScopedGrant = Grant & RuleScope & { readonly hasExclusions?: boolean }
/** With `isByTag`, it is what a restriction by tag comes to on one place: it is compared, and never written. */
export type ScopedRestriction = Restriction & RuleScope & { readonly isByTag?: boolean }

/** One policy's translation. The steps that compare policies go on to change it. */
export interface PolicyDraft {
  readonly policy: RangerPolicy
  grants: ScopedGrant[]
  exclusions: ScopedGrant[]
  restrictions: ScopedRestriction[]
  /** `tag` rules, or restrictions by tag. */
  tagRules: ((Restriction | { readonly tag: readonly string[] }) & RuleScope)[]
  /** It restricts by tag, and which tables that reaches is not known. */
  readonly isUnmirrored?: boolean
  /** The security zones whose borders it guards. */
  readonly borders: Pick<Guard, 'zone' | 'areas'>[]
  readonly notes: Set<string>
  readonly unknownTables: string[]
  readonly guard: Pick<Guard, 'kind' | 'grants' | 'areas' | 'mentions' | 'tags'>
}

export const KINDS = ['deny', 'mask', 'filter'] as const

export const emptyDraft = (policy: RangerPolicy): PolicyDraft => ({
  policy,
  notes: new Set(),
  grants: [],
  exclusions: [],
  restrictions: [],
  tagRules: [],
  borders: [],
  unknownTables: [],
  guard: { kind: 'allow', grants: false, mentions: [], areas: [] },
})

export function translatePolicy(shared: MirrorContext, policy: RangerPolicy): PolicyDraft {
  const notes = new Set<string>()
  const context: PolicyContext = { ...shared, note: (sentence) => notes.add(sentence) }
  // Notes on a policy about other catalogs, or about functions or queries, would only be noise.
  const pending: string[] = []
  const note = (sentence: string) => pending.push(sentence)
  const { grants, restrictions } = effectsOf({ ...shared, note }, policy)
  const restricts = restrictions.length > 0
  const isMoreThanDescribe = grants.some(({ allow }) => allow.join() !== 'describe')
  const kind = restricts ? (KINDS[policy.policyType] ?? 'deny') : 'allow'
  const hasAllows = policy.policyType === 0 && policy.policyItems.length > 0
  const areas: Area[] = []
  const draft: PolicyDraft = {
    ...emptyDraft(policy),
    notes,
    guard: { kind, grants: hasAllows, mentions: mentionsOf(policy), areas },
  }
  let isRelevant = false

  for (const resources of resourcesOf(policy)) {
    const coverageFor = (purpose: Purpose, isNoted: boolean) =>
      coverageInZone(isNoted ? context : withoutNotes(shared), policy.zoneName, resources, purpose)
    const restricted = coverageFor('restrict', restricts)
    const allowed = coverageFor('allow', isMoreThanDescribe)
    isRelevant ||= restricted.areas.length > 0
    if (restricts || hasAllows) areas.push(...(restricts ? restricted : allowed).areas)
    for (const grant of grants) {
      const scoped = allowed.scopes.flatMap((where) => scopeGrant(context, resources, grant, where))
      draft.grants.push(...scoped.map((each) => ({ ...each, hasExclusions: allowed.exclusions.length > 0 })))
      const allow = scoped[0]?.allow
      if (allow) draft.exclusions.push(...allowed.exclusions.map((where) => ({ ...grant, allow, ...where })))
    }
    for (const restriction of restrictions) {
      draft.restrictions.push(
        ...restricted.scopes.flatMap((where) => scopeRestriction(context, resources, restriction, where)),
      )
    }
  }
  if (isRelevant) for (const sentence of pending) notes.add(sentence)
  return draft
}

/** Engines ask Ranger about columns for a read, and about the table for everything else. */
const lacksColumns = ({ service }: PolicyContext, resources: RangerResources) =>
  service.keys.includes('column') && !resources.column

function scopeGrant(
  context: PolicyContext,
  resources: RangerResources,
  grant: Grant,
  where: RuleScope,
): ScopedGrant[] {
  const whyNot = (action: Action) => {
    if (action === 'select')
      return lacksColumns(context, resources) && 'It names no column, so its select gives nothing.'
    if (where.columns) return action === 'describe' || 'It names columns, so it gives nothing but select.'
    const isOnDatabase = action === 'create' && context.service.type === 'starrocks'
    return isOnDatabase && 'StarRocks grants create on a database, which is not carried.'
  }
  const allow = grant.allow.filter((action) => {
    const why = whyNot(action)
    if (typeof why === 'string') context.note(why)
    return !why
  })
  const isDdl = allow.some((action) => ['create', 'alter', 'drop'].includes(action))
  if (isDdl && 'table' in where && where.table.endsWith('.*'))
    context.note('It gives nothing on schemas themselves.')
  return allow.length > 0 ? [{ ...grant, allow, ...where }] : []
}

function scopeRestriction(
  context: PolicyContext,
  resources: RangerResources,
  restriction: Restriction,
  { columns, ...scope }: RuleScope,
): ScopedRestriction[] {
  if ('mask' in restriction) return [{ ...restriction, ...scope, columns: columns ?? ['*'] }]
  if ('filter' in restriction) return [{ ...restriction, ...scope }]
  const denied: readonly Action[] = restriction.deny
  if (!columns) {
    const isAccessPolicyOnTable =
      lacksColumns(context, resources) && resources.table && denied.includes('select')
    if (isAccessPolicyOnTable) context.note('It names no column, so select is denied on all of them.')
    return [{ ...restriction, ...scope }]
  }
  const others = denied.filter((action) => action !== 'select' && action !== 'describe')
  if (others.length > 0)
    context.note(`Only select can be denied on columns, so ${others.join(', ')} is denied on the table.`)
  return [
    ...(denied.includes('select') ? [{ ...restriction, deny: ['select' as const], ...scope, columns }] : []),
    ...(others.length > 0 ? [{ ...restriction, deny: others, ...scope }] : []),
  ]
}
