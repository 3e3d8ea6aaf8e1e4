import type { RangerEngine } from '../../../config/engines.ts'
import { fold } from '../../../policy/names.ts'
import { membersOf, type Roles } from '../../../policy/policy.ts'
import type { Rule } from '../../../policy/rule.ts'
import { matchesGlob } from '../../../policy/scope/glob.ts'
import { DIALECTS } from '../dialects/index.ts'
import type { RangerDialect } from './dialect.ts'
import { type Item, POLICY_TYPE, type RangerPolicy, type Resources } from './model.ts'
import { Sharing } from './sharing.ts'
import { type Audience, isReserved, itemFor, nameable, reachesNobody } from './subjects.ts'
import type { Place } from './values.ts'

export interface CatalogMode {
  readonly name: string
  readonly mode: 'enforce' | 'observe'
}

/** A rule as one engine meets it. */
export interface Entry<Of extends Rule = Rule> extends Audience {
  readonly rule: Of
  /** The engine's names for the catalogs that the rule is about. */
  readonly catalogs: readonly string[]
}

export interface Access extends Audience {
  readonly name: string
  readonly effect: 'allow' | 'deny'
  readonly priority: number
  readonly accesses: readonly string[]
}

/** One engine's policies in the making, with a note of each rule that they make stricter. */
export class Feed {
  readonly dialect: RangerDialect
  readonly policies: RangerPolicy[] = []
  readonly sharing = new Sharing()
  readonly stricter = new Map<Rule, Set<string>>()
  /** The engine's names for catalogs that are only observed. */
  readonly observed: readonly string[]
  /** Whether the plugin asks about tables of several enforced catalogs under the same names. */
  readonly mixesCatalogs: boolean
  private readonly enforced: readonly (readonly [theirs: string, ours: string])[]
  private readonly itemsByPlace = new Map<string, Item[]>()

  constructor(
    readonly engine: RangerEngine,
    readonly roles: Roles,
    modes: readonly CatalogMode[],
  ) {
    this.dialect = DIALECTS[engine.dialect]
    const isObserved = (ours: string) =>
      modes.some(({ name, mode }) => mode === 'observe' && fold(name) === fold(ours))
    const catalogs = Object.entries(engine.catalogs)
    this.enforced = catalogs.filter(([, ours]) => !isObserved(ours))
    const canTellApart = this.dialect.catalog !== undefined || this.enforced.length === 0
    this.observed = catalogs.filter(([, ours]) => canTellApart && isObserved(ours)).map(([theirs]) => theirs)
    this.mixesCatalogs = !canTellApart && new Set(this.enforced.map(([, ours]) => fold(ours))).size > 1
  }

  /** The engine's names for one of Holdfast's catalogs, if it is enforced. */
  namesFor(catalog: string): string[] {
    return this.enforced.filter(([, ours]) => fold(ours) === fold(catalog)).map(([theirs]) => theirs)
  }

  /** Undefined if the rule does nothing in this engine. */
  entryFor(rule: Rule): Entry | undefined {
    const isAllow = rule.kind === 'allow'
    if (isAllow && rule.via === 'catalog') return undefined
    const [level] = rule.scope.levels
    const catalogs = this.enforced
      .filter(([, ours]) => level && matchesGlob(level, ours))
      .map(([theirs]) => theirs)
    if (catalogs.length === 0) return undefined

    const [to, except] = [membersOf(this.roles, rule.to), membersOf(this.roles, rule.except)]
    const reserved = to.find(isReserved) ?? except.find(isReserved)
    if (reserved)
      this.note(rule, `Ranger gives ${reserved} a meaning of its own, so it cannot be singled out`)
    const entry = { rule, catalogs, to: nameable(to, !isAllow), except: nameable(except, isAllow) }
    if (reachesNobody(entry)) return undefined
    if (this.dialect.catalog || catalogs.length === this.enforced.length) return entry
    const outcome = isAllow ? 'it allows nothing' : 'it applies in every catalog'
    this.note(rule, `the plugin cannot tell catalogs apart, so ${outcome}`)
    return isAllow ? undefined : entry
  }

  note(rule: Rule, why: string): void {
    this.stricter.set(rule, (this.stricter.get(rule) ?? new Set()).add(why))
  }

  /** Accesses with the same place and exceptions share a policy, since an exception covers all of its policy. */
  addAccess(place: Place, access: Access): void {
    const { name, effect, priority, to, except, accesses } = access
    if (accesses.length === 0) return
    const { catalogs, schemas, tables, columns } = place
    const exempt = except.length > 0 ? [except, accesses] : 0
    const key = JSON.stringify([effect, priority, catalogs, schemas, tables, columns, exempt])
    const item = itemFor(to, accesses)
    if (!place.isShared && this.itemsByPlace.get(key)?.push(item)) return
    const items = [item]
    if (!place.isShared) this.itemsByPlace.set(key, items)
    const exceptions = except.length > 0 ? [itemFor(except, accesses)] : undefined
    const resources = this.resourcesOf(place)
    this.policies.push(
      effect === 'allow'
        ? { name, policyPriority: priority, resources, policyItems: items, allowExceptions: exceptions }
        : { name, policyPriority: priority, resources, denyPolicyItems: items, denyExceptions: exceptions },
    )
  }

  /** A mask if the place has columns, otherwise a filter. */
  addRewrite(name: string, place: Place, policyPriority: number, items: readonly Item[]): void {
    const resources = this.resourcesOf(place)
    this.policies.push(
      place.columns
        ? { name, policyPriority, resources, policyType: POLICY_TYPE.mask, dataMaskPolicyItems: items }
        : { name, policyPriority, resources, policyType: POLICY_TYPE.filter, rowFilterPolicyItems: items },
    )
  }

  private resourcesOf({ catalogs, schemas, tables, columns }: Place): Resources {
    const resources: Record<string, Resources[string]> = {}
    if (this.dialect.catalog) resources[this.dialect.catalog] = { values: catalogs }
    if (schemas) resources[this.dialect.schema] = { values: schemas }
    if (tables) resources.table = { values: tables }
    if (columns) resources.column = { values: columns }
    return resources
  }
}
