import { logDecision } from '../../access/decision-log.ts'
import type { Context } from '../../cluster/context.ts'
import type { Snapshot } from '../../cluster/snapshot.ts'
import type { CatalogConfig } from '../../config/catalogs.ts'
import type { OpaEngine } from '../../config/engines.ts'
import { isServable } from '../../iceberg/names.ts'
import { appliesTo, type Decision, decide, decideRawAccess, decidingRules } from '../../policy/decide.ts'
import { fold, formatName, type Name, type Target, tableTarget } from '../../policy/names.ts'
import { type Principal, userPrincipal } from '../../policy/policy.ts'
import type { Rule } from '../../policy/rule.ts'
import type { Action } from '../../policy/rule-spec.ts'
import { allColumnNames } from '../../policy/table/column-history.ts'
import { present, type TrinoName } from './input.ts'

export interface Verdict {
  readonly allowed: boolean
  readonly action: string
  readonly target: Target
  readonly columns?: readonly string[]
  readonly rules: readonly Rule[]
}

const NOTHING: Decision = { visible: false, allowed: false, allows: [], denies: [], masks: [], filters: [] }

/** The first refusal, or else the first verdict. */
export const allOf = (first: Verdict, ...others: Verdict[]): Verdict =>
  [first, ...others].find(({ allowed }) => !allowed) ?? first

/** A user of an engine, for one request. It must not outlive an `await`, since it holds the snapshot. */
export class OpaRequest {
  readonly snapshot: Snapshot
  private readonly principal: Principal

  constructor(
    private readonly context: Context,
    readonly engine: OpaEngine,
    readonly user: string,
    groups: readonly string[],
  ) {
    this.snapshot = context.replica.current()
    this.principal = userPrincipal(user, groups, 'engine')
  }

  private get subjects(): ReadonlySet<string> {
    return this.snapshot.policy.subjectsOf(this.principal)
  }

  isAmong(subjects: readonly string[]): boolean {
    return subjects.some((subject) => this.subjects.has(subject))
  }

  isReachedBy(rule: Rule): boolean {
    return appliesTo(rule, this.subjects)
  }

  /** Holdfast's catalog for one of the engine's, unless that is not governed here. */
  catalogAt(named: TrinoName): CatalogConfig | undefined {
    const ours = Object.entries(this.engine.catalogs).find(([theirs]) => fold(theirs) === fold(named.catalog))
    return this.context.config.catalogs.find(({ name }) => name === ours?.[1])
  }

  /** Trino spells a nested namespace as one schema, with dots. */
  namespaceAt(named: TrinoName): Name {
    return [
      present(this.catalogAt(named), 'catalog of this engine').name,
      ...(named.schema?.split('.') ?? []),
    ]
  }

  tableAt(named: TrinoName): Name {
    return [...this.namespaceAt(named), present(named.table, 'table')]
  }

  /** Trino asks about a schema as it was typed, but loads `sales.` or `sales ` as `sales`, whose rules differ. */
  decide(action: Action, target: Target): Decision {
    return isServable(target.name) ? decide(this.snapshot.policy, this.principal, action, target) : NOTHING
  }

  may(action: Action, target: Target): Verdict {
    const decision = this.decide(action, target)
    return { allowed: decision.allowed, action, target, rules: decidingRules(decision) }
  }

  /** Whether nothing of the table is hidden from the user. */
  mayReadRaw(name: Name): Verdict {
    const target = tableTarget(name)
    const table = this.snapshot.tables.at(name)
    const select = this.decide('select', target)
    const { allowed, blockers } = decideRawAccess(select, table && allColumnNames(table))
    return { allowed, action: 'select', target, rules: allowed ? select.allows : blockers }
  }

  log({ allowed, action, target, columns, rules }: Verdict): void {
    const { version } = this.snapshot
    const record = { action, target, columns, allowed, rules, version }
    logDecision(this.context, { actor: `user:${this.user}`, engine: this.engine.name, ...record })
  }

  /** In an observed catalog, this stands in for a refusal. */
  logObserved(operation: string, { target, rules }: Verdict): void {
    this.context.log.warn(
      {
        user: `user:${this.user}`,
        engine: this.engine.name,
        operation,
        [target.type]: formatName(target.name),
        rules: rules.map(({ id }) => id),
      },
      'would refuse',
    )
  }
}
