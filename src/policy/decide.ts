// The one evaluator. The proxy, the feeds and the reports all get their answers here.
import type { Target } from './names.ts'
import type { Policy, Principal } from './policy.ts'
import { type Allow, coversColumn, type Deny, type Mask, type RowFilter, type Rule } from './rule.ts'
import type { Action } from './rule-spec.ts'
import { isLiteral } from './scope/scope.ts'

export interface Decision {
  /** Whether the principal may know that the name exists. */
  readonly visible: boolean
  /** For `select` this means at least some columns: see `mayReadColumn` and `decideRawAccess`. */
  readonly allowed: boolean
  readonly allows: readonly Allow[]
  readonly denies: readonly Deny[]
  readonly masks: readonly Mask[]
  readonly filters: readonly RowFilter[]
}

export function decide(policy: Policy, principal: Principal, action: Action, target: Target): Decision {
  const subjects = policy.subjectsOf(principal)
  const applies = (rule: Rule) =>
    (rule.kind !== 'allow' || rule.via === 'any' || rule.via === principal.via) && appliesTo(rule, subjects)
  const allows: Allow[] = []
  const denies: Deny[] = []
  const masks: Mask[] = []
  const filters: RowFilter[] = []
  let hasAnyAllow = false
  for (const rule of policy.covering(target)) {
    if (!applies(rule)) continue
    if (rule.kind === 'allow') {
      hasAnyAllow = true
      if (action === 'describe' || rule.actions.includes(action)) allows.push(rule)
    } else if (rule.kind === 'deny') {
      // A name that is hidden cannot be used either, so a deny of `describe` stops every action.
      if (rule.actions.includes(action) || rule.actions.includes('describe')) denies.push(rule)
    } else if (action === 'select') {
      if (rule.kind === 'mask') masks.push(rule)
      else filters.push(rule)
    }
  }
  if (!hasAnyAllow && target.type === 'namespace') {
    const below = policy.findBelow(target.name, (rule) => rule.kind === 'allow' && applies(rule))
    hasAnyAllow = below !== undefined
    if (below?.kind === 'allow' && action === 'describe') allows.push(below)
  }
  return {
    visible: hasAnyAllow && !denies.some((rule) => rule.actions.includes('describe')),
    allowed: allows.length > 0 && denies.every((rule) => rule.columns),
    allows,
    denies,
    masks,
    filters,
  }
}

export function appliesTo(rule: Rule, subjects: ReadonlySet<string>): boolean {
  return (
    rule.to.some((subject) => subjects.has(subject)) && !rule.except.some((subject) => subjects.has(subject))
  )
}

export function mayReadColumn(select: Decision, column: string): boolean {
  const covers = (rule: Rule) => coversColumn(rule, column)
  return select.allowed && select.allows.some(covers) && !select.denies.some(covers)
}

export interface RawAccess {
  readonly allowed: boolean
  readonly blockers: readonly Rule[]
}

/**
 * Whether the principal may be handed the table's files, where nothing can be masked or filtered.
 * `columns` are all the names that its columns have or had; if they are unknown, every column rule counts.
 */
export function decideRawAccess(select: Decision, columns: readonly string[] | undefined): RawAccess {
  // A rule that names the table counts even if its column is missing: it may have been renamed unseen.
  const bites = (rule: Rule) =>
    !columns || !rule.columns || isLiteral(rule.scope) || columns.some((column) => coversColumn(rule, column))
  const hasEveryColumn =
    select.allows.some((rule) => !rule.columns) ||
    columns?.every((column) => select.allows.some((rule) => coversColumn(rule, column)))
  const blockers = [
    ...[...select.denies, ...select.masks, ...select.filters].filter(bites),
    ...(hasEveryColumn ? [] : select.allows),
  ]
  return { allowed: select.allowed && blockers.length === 0, blockers }
}

/** The rules that made the decision what it is. */
export function decidingRules(decision: Decision): Rule[] {
  const { allowed, allows, denies, masks, filters } = decision
  return allowed ? [...allows, ...denies, ...masks, ...filters] : denies.filter((rule) => !rule.columns)
}
