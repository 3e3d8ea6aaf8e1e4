import type { Caller } from '../auth/authenticate.ts'
import type { Context } from '../cluster/context.ts'
import type { CatalogConfig } from '../config/catalogs.ts'
import { enginesOf } from '../config/engines.ts'
import { HoldfastError, type Reason } from '../errors.ts'
import { noSuch } from '../iceberg/names.ts'
import { type Decision, decide, decideRawAccess, decidingRules } from '../policy/decide.ts'
import type { NamedTable } from '../policy/hold.ts'
import { formatName, type Name, namespaceTarget, type Target, tableTarget } from '../policy/names.ts'
import { describeRule, type Rule, rowOf } from '../policy/rule.ts'
import type { Action } from '../policy/rule-spec.ts'
import { firstNamesOf, refusingName, SECOND_NAME } from '../policy/second-names.ts'
import { allColumnNames } from '../policy/table/column-history.ts'
import type { Table, TableFacts } from '../policy/table/tables.ts'
import { type DecisionRecord, logDecision } from './decision-log.ts'

export type Resource = NamedTable | { readonly kind: 'namespace'; readonly name: Name }

/** A 403 about something that is presumed to exist. If it does not, the caller is owed a 404 instead. */
export class Denied extends HoldfastError {
  constructor(
    reason: Reason,
    message: string,
    rules: readonly Rule[],
    readonly presumed: Resource | undefined,
  ) {
    super(reason, message, { rows: rules.map((rule) => rowOf(rule)) })
  }
}

export const targetOf = ({ kind, name }: Resource): Target =>
  kind === 'namespace' ? namespaceTarget(name) : tableTarget(name)

/** A caller in one catalog, for one request. Each check reads the rules as they are at that moment. */
export class Requester {
  private readonly decisions: DecisionRecord[] = []
  private readonly observed = new Set<string>()

  constructor(
    private readonly context: Context,
    readonly caller: Caller,
    readonly catalog: CatalogConfig,
    /** Aborts if the client hangs up. */
    readonly signal: AbortSignal,
  ) {}

  get isEnforced(): boolean {
    return this.catalog.mode === 'enforce'
  }

  decide(action: Action, target: Target): Decision {
    return decide(this.context.replica.current().policy, this.caller.principal, action, target)
  }

  /** Whether the action is allowed under every name that the table has. */
  may(action: Action, target: Target): boolean {
    return this.decide(action, target).allowed && !this.isRefusedElsewhere(action, target)
  }

  /** Throws, unless the catalog is only observed. */
  refuse(refusal: HoldfastError): void {
    if (this.isEnforced) throw refusal
    if (this.observed.has(refusal.message)) return
    this.observed.add(refusal.message)
    const { reason, status, message, rows } = refusal
    this.context.log.warn(
      { user: this.caller.actor, catalog: this.catalog.name, status, reason, refusal: message, rows },
      'would refuse',
    )
  }

  /** `columns` are only for the decision log. */
  require(action: Action, resource: Resource, columns?: readonly string[]): Decision {
    const decision = this.decide(action, targetOf(resource))
    const rules = decidingRules(decision)
    const isRefusedElsewhere = decision.allowed && this.isRefusedElsewhere(action, targetOf(resource))
    this.note(
      action,
      resource,
      decision.allowed && !isRefusedElsewhere,
      isRefusedElsewhere ? [] : rules,
      columns,
    )
    if (isRefusedElsewhere) this.refuseSecondName(action, resource)
    if (decision.allowed) return decision

    // Refusing to make a name is the same whether it exists or not, so that says nothing about it.
    const isNew = action === 'create' || action === 'register'
    const why = rules.length > 0 && decision.visible ? `${nameRules(rules)} denies it` : 'no rule allows it'
    const message = `${this.caller.actor} may not ${action} ${formatName(resource.name)}: ${why}.`
    this.refuse(
      decision.visible || isNew
        ? new Denied('forbidden', message, decision.visible ? rules : [], isNew ? undefined : resource)
        : noSuch(resource.kind, resource.name),
    )
    return decision
  }

  hasRawAccess(name: Name, facts: TableFacts | undefined): boolean {
    const target = tableTarget(name)
    const { allowed } = decideRawAccess(this.decide('select', target), facts && allColumnNames(facts))
    return allowed && !this.isRefusedElsewhere('select', target)
  }

  /** Without `facts`, only rules that do not depend on the columns count: ask again once they are known. */
  requireRawAccess(table: NamedTable, facts: TableFacts | undefined): void {
    const select = this.require('select', table)
    const { allowed, blockers } = decideRawAccess(select, facts ? allColumnNames(facts) : [])
    if (!select.allowed) return
    const columns = facts?.columns.map(({ name }) => name)
    this.note('select', table, allowed, allowed ? decidingRules(select) : blockers, columns)
    if (allowed) return
    const engines = enginesOf(this.context.config.engines, this.catalog.name).map(({ name }) => name)
    const wayOut =
      engines.length > 0
        ? `Read it through ${engines.join(' or ')}.`
        : 'No engine that applies such rules is configured.'
    const message = `${this.caller.actor} may not have the files of ${formatName(table.name)}, which would bypass ${nameRules(blockers)}. ${wayOut}`
    this.refuse(new Denied('restricted_table', message, blockers, table))
  }

  /** A `plan` engine is trusted to apply its user's restrictions itself. */
  requireRead(table: NamedTable, facts: TableFacts | undefined): void {
    if (this.caller.engine?.kind === 'plan') this.require('select', table)
    else this.requireRawAccess(table, facts)
  }

  requireUnquarantined(table: Table): void {
    const { name, state } = table
    const firstNames = firstNamesOf(this.context.ledger.snapshot.tables, table)
    if (state !== 'quarantined' && !firstNames.some((first) => first.state === 'quarantined')) return
    const note = table.note ?? 'it has the uuid of a quarantined table'
    this.refuse(
      new HoldfastError(
        'quarantined',
        `${formatName(name)} is quarantined: ${note}. An admin must adopt or release it.`,
      ),
    )
  }

  /** A question asked twice in one request is logged once, with its last answer. */
  logDecisions(): void {
    const { decisions } = this
    const distinct =
      decisions.length > 1 ? new Map(decisions.map((record) => [questionOf(record), record])) : decisions
    for (const record of distinct.values()) logDecision(this.context, record)
  }

  private isRefusedElsewhere(action: Action, { type, name }: Target): boolean {
    const { policy, tables } = this.context.ledger.snapshot
    const table = type === 'table' ? tables.at(name) : undefined
    const firstNames = firstNamesOf(tables, table)
    if (!table || firstNames.length === 0) return false
    return refusingName(policy, this.caller.principal, action, table, firstNames) !== undefined
  }

  private refuseSecondName(action: Action, resource: Resource): void {
    // A quarantine stops everyone, so it is the better thing to be told.
    const table = this.context.ledger.snapshot.tables.at(resource.name)
    if (table && action !== 'describe') this.requireUnquarantined(table)
    const message = `${this.caller.actor} may not ${action} ${formatName(resource.name)}: ${SECOND_NAME}.`
    this.refuse(
      action === 'describe'
        ? noSuch(resource.kind, resource.name)
        : new Denied('forbidden', message, [], resource),
    )
  }

  private note(
    action: Action,
    resource: Resource,
    allowed: boolean,
    rules: readonly Rule[],
    columns?: readonly string[],
  ): void {
    const { actor, engine } = this.caller
    const { version } = this.context.ledger.snapshot
    const record = {
      actor,
      engine: engine?.name,
      action,
      target: targetOf(resource),
      columns,
      allowed,
      rules,
      version,
    }
    // A load asks the same thing four times.
    const last = this.decisions.at(-1)
    if (last?.action === action && last.target.name === resource.name) this.decisions.pop()
    this.decisions.push(record)
  }
}

const questionOf = ({ action, target }: DecisionRecord): string => `${action} ${target.name.join('\x1f')}`

const nameRules = (rules: readonly Rule[]): string =>
  rules.map((rule) => `rule ${describeRule(rule)}`).join(' and ')
