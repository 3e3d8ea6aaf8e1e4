// The hold on a change of schema: lock, plan, copy, confirm, forward, settle.

import type { Requester } from '../access/requester.ts'
import { type Context, upstreamOf } from '../cluster/context.ts'
import type { Draft } from '../cluster/draft.ts'
import { HoldfastError, messageOf } from '../errors.ts'
import { Busy } from '../holds/busy.ts'
import { letEnginesCatchUp, requireConfirmed } from '../holds/confirm.ts'
import { forward, markForwarded, type Procedure, undo } from '../holds/finalize.ts'
import type { Turn } from '../holds/turns.ts'
import type { Answer } from '../iceberg/answer.ts'
import type { Commit } from '../iceberg/commit.ts'
import { metadataOf } from '../iceberg/load-result.ts'
import { noSuch } from '../iceberg/names.ts'
import { applySchemaUpdates } from '../iceberg/schema-updates.ts'
import type { ColumnsIntent, Hold } from '../policy/hold.ts'
import { formatName, keyOf, tableTarget } from '../policy/names.ts'
import { type ColumnMovePlan, planColumnMove } from '../policy/plan/column-move.ts'
import { type ColumnHistory, hasNames, renamesBetween } from '../policy/table/column-history.ts'
import type { Table } from '../policy/table/tables.ts'
import { bind, identify } from '../tables/bind.ts'
import { recordColumnCopies } from '../tables/carry-columns.ts'
import { disinherited } from '../tables/disinherit.ts'
import { fetchFacts, inspect } from '../upstream/fetch.ts'
import {
  recordRefusal,
  refusalChange,
  refusalError,
  refuseInheritance,
  refuseWidening,
} from './refuse-columns.ts'

/** A commit that changes the schema of a table with rules on its columns. */
export interface SchemaCommit {
  readonly table: Table
  readonly commit: Commit
}

/** The requirements to add to each commit, so that it does what was planned or nothing. */
export type Pins = ReadonlyMap<Commit, readonly object[]>

interface Prepared {
  readonly commit: Commit
  readonly pins: readonly object[]
  /** Absent when no column is renamed, which leaves nothing to carry. */
  readonly hold?: Hold<ColumnsIntent>
}

/**
 * Sends one request that changes these tables' schemas. Each table has a hold of its own and is settled by
 * itself, because some catalogs apply a transaction one table at a time.
 */
export function renameColumns(
  context: Context,
  requester: Requester,
  commits: readonly SchemaCommit[],
  send: (pins: Pins) => Promise<Answer<Buffer>>,
): Promise<Answer<Buffer>> {
  const ordered = commits.toSorted((a, b) => (keyOf(a.table.name) < keyOf(b.table.name) ? -1 : 1))
  let isSent = false
  const proceed = async (prepared: readonly Prepared[]): Promise<Answer<Buffer>> => {
    const next = ordered[prepared.length]
    if (!next) {
      const holds = prepared.flatMap(({ hold }) => hold ?? [])
      await confirm(context, requester, holds)
      isSent = true
      return conclude(context, holds, send(new Map(prepared.map(({ commit, pins }) => [commit, pins]))))
    }
    return context.turns.take([tableTarget(next.table.name)], requester.signal, async (turn) => {
      const own = await turn
        .whenFree(() => prepare(context, requester, turn, next))
        .catch((error) => recordRefusal(context, requester, next.table.name, error))
      return proceed([...prepared, own]).catch(async (error) => {
        if (own.hold && !isSent) await undo(context, own.hold, columnsProcedure, messageOf(error))
        throw error
      })
    })
  }
  return proceed([])
}

export const columnsProcedure: Procedure<ColumnsIntent> = {
  async look(context, hold) {
    const { name, uuid, after } = hold.intent
    const facts = await fetchFacts(upstreamOf(context, name), hold.intent)
    return facts?.uuid === uuid && hasNames(facts, after) ? (draft) => settle(draft, hold, facts) : undefined
  },
  undo(draft, hold, why) {
    for (const id of hold.copies) draft.deleteRule(id)
    draft.record(refusalChange(hold.intent.name, why))
  },
  release: recordCopies,
}

async function prepare(
  context: Context,
  requester: Requester,
  turn: Turn,
  { table: { id, kind, name }, commit }: SchemaCommit,
): Promise<Prepared> {
  const since = context.ledger.snapshot.revision
  const seen = await inspect(upstreamOf(context, name), { kind, name })
  if (!seen) throw noSuch(kind, name)
  const table = await bind(context, { kind, name, facts: seen.facts, since })
  if (table.id !== id)
    throw new HoldfastError('conflict', `${formatName(name)} was replaced. Reload it and try again.`)
  requester.requireUnquarantined(table)
  const { after, pins } = applySchemaUpdates(metadataOf(seen), commit)

  const check = (plan: ColumnMovePlan) => {
    const refusal = plan.refusal ?? refuseWidening(requester, plan)
    if (refusal) requester.refuse(refusalError(name, refusal))
    return plan
  }
  if (renamesBetween(table, after).length === 0) {
    check(planColumnMove(context.replica.current().policy, name, table, after))
    return { commit, pins }
  }
  const { actor } = requester.caller
  const hold = await context.ledger.write({ actor, trigger: 'rename' }, (draft) => {
    if (draft.snapshot.tables.get(id)?.revision !== table.revision) throw Busy.overtaken(name)
    const { copies } = check(planColumnMove(draft.snapshot.policy, name, table, after))
    const inherited = refuseInheritance(disinherited(draft.snapshot, table, { ...table, ...after }))
    if (inherited) requester.refuse(refusalError(name, inherited))
    for (const copy of copies) draft.putRule(copy)
    const intent = { op: 'columns', kind, name, uuid: table.uuid, after } as const
    return turn.open(draft, { intent, state: 'prepared', actor, copies: copies.map((copy) => copy.id) })
  })
  return { commit, pins, hold }
}

async function confirm(context: Context, requester: Requester, holds: readonly Hold<ColumnsIntent>[]) {
  for (const { name } of holds.map(({ intent }) => intent)) {
    await requireConfirmed(context, requester, { from: name, to: name }, (silence) =>
      refusalError(name, silence),
    )
  }
  for (const hold of holds) await markForwarded(context, hold)
}

/** Closes every hold by what became of its table. The client still gets the catalog's own answer, or 500. */
async function conclude(
  context: Context,
  holds: readonly Hold<ColumnsIntent>[],
  sent: Promise<Answer<Buffer>>,
): Promise<Answer<Buffer>> {
  const outcomes = await Promise.allSettled(
    holds.map(async (hold) => {
      const settlement = (draft: Draft) => settle(draft, hold, hold.intent.after)
      await forward(context, hold, columnsProcedure, () => sent, settlement)
      await letEnginesCatchUp(context, hold.intent.name).catch((err) =>
        context.log.warn({ err }, 'could not wait for engines'),
      )
    }),
  )
  for (const outcome of outcomes) if (outcome.status === 'rejected') throw outcome.reason
  return sent
}

/** Binding the new columns carries the rules, as it does for a rename made behind the proxy. */
function settle(draft: Draft, hold: Hold<ColumnsIntent>, { columns, formerColumns }: ColumnHistory): void {
  const { kind, name, uuid } = hold.intent
  recordCopies(draft, hold)
  const table = draft.snapshot.tables.named(name).find((bound) => bound.uuid === uuid)
  if (table)
    identify(draft, { kind, name, facts: { uuid, location: table.location, columns, formerColumns } })
}

function recordCopies(draft: Draft, { intent, copies }: Hold<ColumnsIntent>): void {
  const rules = copies.flatMap((id) => draft.snapshot.policy.rules.get(id) ?? [])
  recordColumnCopies(draft, intent.name, rules)
}
