// The hold on a commit that changes the schema of a table with rules on its columns.

import type { CatalogCall, Requester } from '../access/requester.ts'
import { upstreamOf } from '../cluster/context.ts'
import type { Draft } from '../cluster/draft.ts'
import { conflict } from '../errors.ts'
import { Busy } from '../holds/busy.ts'
import { letEnginesCatchUp, requireConfirmed } from '../holds/confirm.ts'
import { copiesOf, type HeldChange, type Procedure, Refused, refusalSentence } from '../holds/procedure.ts'
import { actionsNeeded, type Commit } from '../iceberg/commit.ts'
import { metadataOf } from '../iceberg/load-result.ts'
import { noSuch } from '../iceberg/names.ts'
import { applySchemaUpdates } from '../iceberg/schema-updates.ts'
import type { Change } from '../policy/change.ts'
import type { ColumnsIntent, Hold } from '../policy/hold.ts'
import { formatName, type Name, tableTarget } from '../policy/names.ts'
import { type ColumnMovePlan, planColumnMove } from '../policy/plan/column-move.ts'
import { labelRules } from '../policy/plan/labels.ts'
import { type Refusal, refusalBy } from '../policy/plan/move.ts'
import { type Known, resolve } from '../policy/resolve.ts'
import { describeRules, type Rule } from '../policy/rule.ts'
import { type ColumnHistory, renamesBetween } from '../policy/table/column-history.ts'
import { hasAllNames, historyOf } from '../policy/table/schema-history.ts'
import type { Table } from '../policy/table/tables.ts'
import { bind, identify } from '../tables/bind.ts'
import { recordColumnCopies } from '../tables/carry-columns.ts'
import { disinherited } from '../tables/disinherit.ts'
import { dropStandIns } from '../tables/keep-tags.ts'
import { fetchFacts, inspect } from '../upstream/fetch.ts'

export interface SchemaChange extends HeldChange<ColumnsIntent> {
  /** Once it is prepared: the requirements to add to the commit, so that it does what was planned or nothing. */
  pins: readonly object[]
}

export function schemaChange(call: CatalogCall, { id, kind, name }: Table, commit: Commit): SchemaChange {
  const { context, requester } = call
  const check = (refusal: Refusal | undefined) =>
    refusal && requester.refuseWith(new Refused(describeChange(name), refusal))
  const change: SchemaChange = {
    pins: [],
    procedure: columnsProcedure,
    targets: [tableTarget(name)],
    authorize: () =>
      requester.requireCommit(actionsNeeded(commit), { kind, name }, context.ledger.snapshot.tables.get(id)),
    async prepare() {
      const since = context.ledger.snapshot.revision
      const seen = await inspect(call.upstream, { kind, name })
      if (!seen) throw noSuch(kind, name)
      const table = await bind(context, { kind, name, facts: seen.facts, since })
      if (table.id !== id) throw conflict(`${formatName(name)} was replaced. Reload it and try again.`)
      requester.requireUnquarantined(table)
      const { after, pins } = applySchemaUpdates(metadataOf(seen), commit)
      change.pins = pins

      const planIn = ({ policy }: Known) => {
        const labels = labelRules(table, resolve({ policy }, name).written)
        const plan = planColumnMove(policy, name, table, after, labels)
        check(plan.refusal ?? refuseWidening(requester, plan))
        return plan
      }
      // Without a rename there is nothing to carry.
      if (
        renamesBetween(table, after).length === 0 &&
        planIn(context.replica.current()).fieldRenames.length === 0
      )
        return undefined
      return ({ snapshot }) => {
        if (snapshot.tables.get(id)?.revision !== table.revision) throw Busy.overtaken(name)
        const { copies } = planIn(snapshot)
        const reused = disinherited(snapshot, table, { ...table, ...after })
        check(refuseInheritance(reused.map(({ rule }) => rule)))
        return { intent: { op: 'columns', kind, name, uuid: table.uuid, after }, copies }
      }
    },
    refusal: (why) => refusalChange(name, why),
    confirm: () => requireConfirmed(call, { from: name, to: name }, describeChange(name)),
    finish: () => letEnginesCatchUp(context, name),
  }
  return change
}

export const columnsProcedure: Procedure<ColumnsIntent> = {
  op: 'columns',
  apply: (draft, hold) => bindColumns(draft, hold, hold.intent.after),
  async findOutcome(context, hold) {
    const { name, uuid, after } = hold.intent
    const facts = await fetchFacts(upstreamOf(context, name), hold.intent)
    return facts?.uuid === uuid && hasAllNames(facts, after)
      ? (draft) => bindColumns(draft, hold, facts)
      : undefined
  },
  undo: (draft, hold, why) => draft.record(refusalChange(hold.intent.name, why)),
  release: (draft, hold) => recordColumnCopies(draft, hold.intent.name, copiesOf(draft, hold)),
}

/** Binding the new columns carries the rules, as it does for a rename made behind the proxy. */
function bindColumns(draft: Draft, hold: Hold<ColumnsIntent>, history: ColumnHistory): void {
  const { kind, name, uuid } = hold.intent
  const table = draft.snapshot.tables.named(name).find((bound) => bound.uuid === uuid)
  const copies = copiesOf(draft, hold)
  recordColumnCopies(
    draft,
    name,
    table ? dropStandIns(draft, copies, { ...table, ...historyOf(history) }) : copies,
  )
  if (table) identify(draft, { kind, name, facts: { uuid, location: table.location, ...historyOf(history) } })
}

/** A direct client that commits has the files anyway. An engine commits for a user whom Holdfast cannot see. */
function refuseWidening({ caller }: Requester, { gained }: ColumnMovePlan): Refusal | undefined {
  if (!caller.engine || caller.engine.kind === 'plan') return undefined
  const explanation = `${describeRules(gained)} would give more access to a renamed column. Rename it from a client that may read all of the table.`
  return refusalBy(gained, 'restricted_table', explanation)
}

/** An allow that loses a column must be gone from engines before the commit, and one that moves, after it. */
function refuseInheritance(allows: readonly Rule[]): Refusal | undefined {
  const explanation = `a new column would take the name of one that is allowed by ${describeRules(allows)}. Add it in a commit that renames nothing.`
  return refusalBy(allows, 'filter_column', explanation)
}

const describeChange = (table: Name): string => `change the columns of ${formatName(table)}`

const refusalChange = (table: Name, why: unknown): Change<'table:refuse'> => ({
  kind: 'table:refuse',
  details: null,
  sentence: refusalSentence(describeChange(table), why),
  table,
})
