import type { OffendingRow } from '../errors.ts'
import { parseFilter } from './filter/parse.ts'
import { type Filter, filterKey } from './filter/tree.ts'
import { fold, formatName, type Name } from './names.ts'
import { ACTIONS, type Action, type MaskSpec, type RuleSpec } from './rule-spec.ts'
import { type Glob, globKey, matchesGlob } from './scope/glob.ts'
import { isLiteral, parseColumn, parseScope, type Scope } from './scope/scope.ts'

/** A rule as it is stored and as the API returns it. */
export type StoredRule = RuleSpec & {
  origin: 'api' | 'file' | 'copy' | 'ranger'
  /** Which `policy apply` source, or which mirror, owns it. */
  source?: string
  /** The rule that the first copy was made from, however many moves ago. */
  copiedFrom?: string
}

interface Common {
  readonly id: string
  readonly stored: StoredRule
  readonly scope: Scope
  /** Absent when the rule is about the whole table. */
  readonly columns: readonly Glob[] | undefined
  readonly to: readonly string[]
  readonly except: readonly string[]
  readonly follow: 'table' | 'name'
}

export interface Allow extends Common {
  readonly kind: 'allow'
  readonly actions: readonly Action[]
  readonly via: 'any' | 'catalog' | 'engine'
}
export interface Deny extends Common {
  readonly kind: 'deny'
  readonly actions: readonly Action[]
}
export interface Mask extends Common {
  readonly kind: 'mask'
  readonly mask: MaskSpec
}
export interface RowFilter extends Common {
  readonly kind: 'filter'
  readonly filter: Filter
}

export type Restriction = Deny | Mask | RowFilter
export type Rule = Allow | Restriction

const NOBODY: readonly string[] = []
// `register` can reach any file that the upstream can, so it is only ever granted by name.
const ALLOWED_BY_ALL = ACTIONS.filter((action) => action !== 'register')

export function parseRule(stored: StoredRule): Rule {
  const { id, to, except = NOBODY, follow, allow, deny, mask, filter = '', via = 'any' } = stored
  const scope = stored.table
    ? parseScope('table', stored.table)
    : parseScope('namespace', stored.namespace ?? '')
  const columns = stored.columns?.map(parseColumn)
  // Spelled out, since V8 keeps spread members in a second object, which every decision would have to fetch.
  if (allow) {
    const actions = expand(allow, ALLOWED_BY_ALL)
    return { kind: 'allow', actions, via, to, except, columns, id, stored, scope, follow }
  }
  if (deny)
    return { kind: 'deny', actions: expand(deny, ACTIONS), to, except, columns, id, stored, scope, follow }
  if (mask) return { kind: 'mask', mask, to, except, columns, id, stored, scope, follow }
  return { kind: 'filter', filter: parseFilter(filter), to, except, columns, id, stored, scope, follow }
}

function expand(actions: readonly (Action | 'all')[], all: readonly Action[]): readonly Action[] {
  const [only, second] = actions
  if (only && !second) return only === 'all' ? all : (actions as readonly Action[])
  return ACTIONS.filter(
    (action) => actions.includes(action) || (actions.includes('all') && all.includes(action)),
  )
}

/**
 * Whether the rule is about the action, by name or by implication. Any allow lets a name be seen. A name that is
 * hidden cannot be used either, so a deny of `describe` stops every action.
 */
export function coversAction(rule: Rule, action: Action): boolean {
  if (rule.kind === 'allow') return action === 'describe' || rule.actions.includes(action)
  if (rule.kind === 'deny') return rule.actions.includes(action) || rule.actions.includes('describe')
  return action === 'select'
}

export const isAllow = (rule: Rule): rule is Allow => rule.kind === 'allow'
export const isRestriction = (rule: Rule): rule is Restriction => rule.kind !== 'allow'

export const coversColumn = (rule: Rule, column: string): boolean =>
  rule.columns?.some((glob) => matchesGlob(glob, column)) ?? true

/** The id that a rule shares with all its copies. */
export const lineageOf = (rule: Rule): string => rule.stored.copiedFrom ?? rule.id

export function specOf(rule: StoredRule): RuleSpec {
  const { origin: _origin, source: _source, copiedFrom: _copiedFrom, ...spec } = rule
  return spec
}

export function rescoped({ namespace: _namespace, ...rule }: StoredRule, table: Name): StoredRule {
  return { ...rule, table: formatName(table) }
}

/** Equal for masks that give the same values. */
export function maskKey(mask: MaskSpec): string {
  if (typeof mask === 'string') return mask
  const ordered = 'concat' in mask ? { concat: mask.concat, separator: mask.separator } : mask
  return JSON.stringify(ordered, (key, value) => (key === 'column' ? fold(value) : value))
}

/** Equal for rules that do the same to the same subjects, whatever their ids and scopes. */
export function effectKey(rule: Rule): string {
  const sorted = (items: readonly string[] | undefined) => items && [...new Set(items)].sort()
  const via = rule.kind === 'allow' ? rule.via : ''
  const columns = sorted(rule.columns?.map(globKey))
  return JSON.stringify([verbOf(rule), via, columns, sorted(rule.to), sorted(rule.except), rule.follow])
}

/** What a rule does, in canonical words: `deny select`, `mask hash`, `filter region = 'eu'`. */
export function verbOf(rule: Rule): string {
  if (rule.kind === 'mask') return `mask ${maskKey(rule.mask)}`
  if (rule.kind === 'filter') return `filter ${filterKey(rule.filter)}`
  return `${rule.kind} ${rule.actions.join(', ')}`
}

/** For messages. Filter text is left out, since those whom a filter restricts read these too. */
export function describeRule(rule: Rule): string {
  const actions = rule.stored.allow ?? rule.stored.deny
  const verb = actions ? `${rule.kind} ${actions.join(', ')}` : rule.kind
  const columns = rule.stored.columns ? ` of ${rule.stored.columns.join(', ')}` : ''
  return `${rule.id} (${verb}${columns} on ${rule.scope.text})`
}

export const describeRules = (rules: readonly Rule[]): string =>
  rules.map((rule) => `rule ${describeRule(rule)}`).join(' and ')

export const rowOf = ({ id, kind, scope }: Rule): OffendingRow => ({ id, kind, scope: scope.text })

/** Whether the rule belongs to the table at its name: it goes where the table goes. */
export const isCarried = (rule: Rule): boolean =>
  rule.follow === 'table' && isLiteral(rule.scope) && !isMirrored(rule)

export const isMirrored = (rule: Rule): boolean => rule.stored.origin === 'ranger'

/** A rule that the next move could shed, or that someone else can withdraw, is no cover for one that is left behind. */
export const isLastingCover = (rule: Rule): rule is Restriction =>
  isRestriction(rule) && rule.follow === 'table' && !isMirrored(rule)

/** Whether the rule's meaning depends on what a table's columns are called. */
export const dependsOnColumns = (rule: Rule): boolean => rule.kind === 'filter' || rule.columns !== undefined

export const hasSameEffect = (a: Rule, b: Rule): boolean =>
  a.scope.type === b.scope.type && a.scope.text === b.scope.text && effectKey(a) === effectKey(b)
