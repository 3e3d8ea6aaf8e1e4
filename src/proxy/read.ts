// What every read of a table shares: waiting out a hold, and checking again once the upstream has answered.
import { passFence } from '../cluster/fence.ts'
import { deadlineIn } from '../cluster/wait.ts'
import { HoldfastError } from '../errors.ts'
import { Busy, whenFree } from '../holds/busy.ts'
import { noSuch } from '../iceberg/names.ts'
import type { NamedTable } from '../policy/hold.ts'
import { sameName, tableTarget } from '../policy/names.ts'
import type { Table } from '../policy/table/tables.ts'
import { observeTable } from '../tables/bind.ts'
import type { Call } from './call.ts'
import { refuseUncheckedName } from './unchecked-names.ts'

/** Repeats `attempt` until the name is not changing hands. Clients read a 409 as "exists", so this gives 503. */
export async function whenNotMoving<Result>(
  call: Call,
  { name }: NamedTable,
  attempt: () => Promise<Result>,
): Promise<Result> {
  const { ledger, config } = call.context
  try {
    return await whenFree(ledger, deadlineIn(config.holds.queue, call.requester.signal), () => {
      // The table may be at its new name already, while its readers' allows are not.
      const hold = ledger.snapshot.holdOn(tableTarget(name))
      const isArriving =
        hold?.intent.op === 'move' && hold.state === 'forwarded' && !sameName(hold.intent.from, name)
      if (isArriving && maySee(call, hold.intent.from, name)) throw Busy.behind(hold)
      return attempt()
    })
  } catch (error) {
    throw error instanceof Busy
      ? new HoldfastError('unavailable', error.message, { rows: error.rows })
      : error
  }
}

export function boundTable({ context }: Call, { kind, name }: NamedTable): Table | undefined {
  const table = context.replica.current().tables.at(name)
  return table?.kind === kind ? table : undefined
}

/** The table that the upstream has at the name now. */
export async function freshTable(call: Call, named: NamedTable): Promise<Table> {
  const table = await observeTable(call.context, named)
  if (!table) throw noSuch(named.kind, named.name)
  return table
}

/** Waits until an engine may have the table. Call `requireUnmoved` after it, with no `await` between. */
export async function admitEngine({ context, requester }: Call, { name }: NamedTable): Promise<void> {
  const { engine } = requester.caller
  if (!engine) return
  try {
    await passFence(
      context,
      engine,
      name,
      deadlineIn(requester.enforcement.imposes(context.config.holds.queue, 0), requester.signal),
    )
  } catch (error) {
    if (!(error instanceof HoldfastError)) throw error
    requester.refuse(error)
  }
}

/** The rules on the name are this table's rules only while it is still bound there. */
export function requireUnmoved({ context }: Call, { name }: NamedTable, seen: Table): Table {
  const table = context.replica
    .current()
    .tables.named(name)
    .find(({ id }) => id === seen.id)
  if (!table) throw Busy.overtaken(name)
  return table
}

/** The last check before bytes of `seen` go out. */
export function requireReadable(call: Call, named: NamedTable, seen: Table): Table {
  const table = requireUnmoved(call, named, seen)
  call.requester.requireRead(named, table)
  refuseUncheckedName(call, named)
  call.requester.requireUnquarantined(table)
  return table
}

function maySee({ requester }: Call, ...names: NamedTable['name'][]): boolean {
  return names.some((name) => requester.decide('describe', tableTarget(name)).allowed)
}
