// The hold on a rename: check, lock, copy, confirm, forward, settle.

import { authorizeRename } from '../access/authorize.ts'
import type { Requester } from '../access/requester.ts'
import { type Context, upstreamOf } from '../cluster/context.ts'
import type { Draft } from '../cluster/draft.ts'
import { HoldfastError, messageOf } from '../errors.ts'
import { Busy } from '../holds/busy.ts'
import { letEnginesCatchUp, requireConfirmed } from '../holds/confirm.ts'
import { forward, markForwarded, type Procedure, type Send, undo } from '../holds/finalize.ts'
import type { Turn } from '../holds/turns.ts'
import { type Answer, isSuccess } from '../iceberg/answer.ts'
import { noSuch, titleOf, upstreamSpelling } from '../iceberg/names.ts'
import type { Change } from '../policy/change.ts'
import type { Hold, MoveIntent } from '../policy/hold.ts'
import { formatName, type Name, sameName, tableTarget } from '../policy/names.ts'
import { type MovePlan, planMove, type Refusal, refusalMessage } from '../policy/plan/move.ts'
import { describeRule, type Rule, rowOf } from '../policy/rule.ts'
import type { Table, TableKind } from '../policy/table/tables.ts'
import { observeTable, retireReplaced } from '../tables/bind.ts'
import { carryTo, recordCopies } from '../tables/carry.ts'
import { recordLeftPolicies } from '../tables/left-policies.ts'
import { formerOccupants, refuseCaseCollision, requireCooledDown } from '../tables/vacancy.ts'
import { fetchFacts, findTableOrView } from '../upstream/fetch.ts'
import { checkMove } from './check.ts'
import { requireRulesMoved } from './lost-hold.ts'

export interface Move {
  readonly kind: TableKind
  readonly from: Name
  readonly to: Name
}

export async function renameTable(
  context: Context,
  requester: Requester,
  move: Move,
  send: Send,
): Promise<Answer<Buffer>> {
  authorize(requester, move)
  return context.turns.take(
    [tableTarget(move.from), tableTarget(move.to)],
    requester.signal,
    async (turn) => {
      const { prepared, table } = await turn
        .whenFree(() => prepare(context, requester, turn, move))
        .catch((error) => recordRefusal(context, requester, move, error))
      const hold = await confirm(context, requester, prepared)
      const answer = await forward(context, hold, moveProcedure, send, (draft) => settle(draft, hold))
      if (isSuccess(answer)) await finish(context, hold, table)
      return answer
    },
  )
}

export const moveProcedure: Procedure<MoveIntent> = {
  async look(context, hold, rejection) {
    const { kind, from, to, uuid } = hold.intent
    const isAt = async (name: Name) =>
      (await fetchFacts(upstreamOf(context, name), { kind, name }))?.uuid === uuid
    // A catalog that ignores case shows the table under both names of a case-only rename, done or not.
    const hasMoved = (await isAt(to)) && !(rejection && (await isAt(from)))
    return hasMoved ? (draft) => settle(draft, hold) : undefined
  },
  undo(draft, hold, why) {
    for (const id of hold.copies) draft.deleteRule(id)
    draft.record(refusalChange(hold.intent, why))
  },
  release(draft, hold) {
    recordCopies(draft, hold.intent.from, hold.intent.to, copiesOf(draft, hold))
  },
}

function authorize(requester: Requester, { kind, from, to }: Move): void {
  requester.enforce(kind, authorizeRename(requester, from, to))
}

/** Looks at both names, then plans, opens the hold and inserts the copies in one transaction. */
async function prepare(
  context: Context,
  requester: Requester,
  turn: Turn,
  move: Move,
): Promise<{ prepared: Hold<MoveIntent>; table: Table }> {
  const { kind, from, to } = move
  const table = await observeTable(context, { kind, name: from })
  if (!table) throw noSuch(kind, from)
  await requireVacant(context, requester, move, table)
  const replaces = (await formerOccupants(context, to, table.name)).map(({ id }) => id)
  const { tables } = context.ledger.snapshot
  const occupants = tables.named(to).map(({ id }) => id)

  return context.ledger.write({ actor: requester.caller.actor, trigger: 'rename' }, (draft) => {
    const { tables, policy } = draft.snapshot
    // Without its locks, which Redis may have lost, a whole other change could have run since those looks.
    const isUnchanged =
      tables.at(from)?.id === table.id && tables.named(to).every(({ id }) => occupants.includes(id))
    if (!isUnchanged) throw Busy.overtaken(from)
    authorize(requester, move)
    requester.requireUnquarantined(table)

    const plan = checkMove(context.config, policy, from, to, replaces.length > 0)
    if (plan.refusal) requester.refuse(refusalError(move, plan.refusal))
    refuseWidening(requester, move, plan, table)
    const opensDestination = plan.outdated.length > 0 || plan.moves.some(({ via }) => via !== 'catalog')
    requireCooledDown(context, draft, (name) => opensDestination && sameName(name, to))

    for (const copy of plan.copies) draft.putRule(copy)
    const intent = { op: 'move', ...move, tableId: table.id, uuid: table.uuid, replaces } as const
    const prepared = turn.open(draft, {
      intent,
      state: 'prepared',
      actor: requester.caller.actor,
      copies: plan.copies.map(({ id }) => id),
    })
    return { prepared, table }
  })
}

async function requireVacant(
  context: Context,
  requester: Requester,
  { from, to }: Move,
  table: Table,
): Promise<void> {
  const occupant = await findTableOrView(upstreamOf(context, to), to)
  if (occupant && !(sameName(from, to) && occupant.facts.uuid === table.uuid)) {
    const message = `Cannot rename ${upstreamSpelling(from)} to ${upstreamSpelling(to)}. ${titleOf(occupant.kind)} already exists`
    throw new HoldfastError('already_exists', message)
  }
  await refuseCaseCollision(context, requester, to, table.name)
}

/** Otherwise someone who may only rename a table could read it, by moving it under an allow of their own. */
function refuseWidening(requester: Requester, move: Move, { gained }: MovePlan, table: Table): void {
  if (gained.length === 0 || requester.hasRawAccess(move.from, table)) return
  const named = gained.map((rule) => `rule ${describeRule(rule)}`).join(' and ')
  const explanation = `${named} would give more access to it, which only a caller who may read all of it unrestricted can do.`
  requester.refuse(
    refusalError(move, { reason: 'restricted_table', rows: gained.map((rule) => rowOf(rule)), explanation }),
  )
}

/** Returns the hold as `forwarded`, or undoes it. */
async function confirm(
  context: Context,
  requester: Requester,
  hold: Hold<MoveIntent>,
): Promise<Hold<MoveIntent>> {
  try {
    await requireConfirmed(context, requester, hold.intent, (silence) => refusalError(hold.intent, silence))
    return await markForwarded(context, hold)
  } catch (error) {
    await undo(context, hold, moveProcedure, messageOf(error))
    throw error
  }
}

function settle(draft: Draft, hold: Hold<MoveIntent>): void {
  const { from, to, tableId, replaces = [] } = hold.intent
  const table = draft.snapshot.tables.get(tableId)
  if (!table) throw new Error(`hold ${hold.id} names a table that is not in the store`)
  const replaced = draft.snapshot.tables.named(to).filter(({ id }) => replaces.includes(id))
  for (const other of replaced) retireReplaced(draft, other)
  const plan = planMove(draft.snapshot.policy, from, to, replaced.length > 0)
  recordLeftPolicies(draft, { table: from }, { table: to }, plan.left)
  carryTo(draft, table, to, plan, copiesOf(draft, hold))
}

async function finish(context: Context, hold: Hold<MoveIntent>, table: Table): Promise<void> {
  await requireRulesMoved(context, hold, table)
  await letEnginesCatchUp(context, hold.intent.to).catch((err) =>
    context.log.warn({ err }, 'could not wait for engines'),
  )
}

async function recordRefusal(
  context: Context,
  requester: Requester,
  move: Move,
  error: unknown,
): Promise<never> {
  if (error instanceof HoldfastError && error.rows.length > 0) {
    const { reason, rows, message } = error
    await context.ledger.write({ actor: requester.caller.actor, trigger: 'rename' }, (draft) =>
      draft.record({ ...refusalChange(move, message), details: { reason, rows } }),
    )
  }
  throw error
}

function refusalChange({ from, to }: Move, why: string): Change {
  const sentence = why.startsWith('Cannot rename')
    ? why
    : `Did not rename ${formatName(from)} to ${formatName(to)}: ${why}`
  return { kind: 'table:refuse', sentence: sentence.replace(/\.?$/, '.'), table: from, renamedTo: to }
}

function refusalError({ from, to }: Move, refusal: Refusal): HoldfastError {
  return new HoldfastError(refusal.reason, refusalMessage(from, to, refusal), { rows: refusal.rows })
}

function copiesOf(draft: Draft, hold: Hold): Rule[] {
  return hold.copies.flatMap((id) => draft.snapshot.policy.rules.get(id) ?? [])
}
