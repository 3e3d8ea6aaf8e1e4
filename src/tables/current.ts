// The table that a request is about: waiting out a hold, and checking again once the upstream has answered.

import type { CatalogCall } from '../access/requester.ts'
import { deadlineIn } from '../cluster/wait.ts'
import { unavailable } from '../errors.ts'
import { Busy, whenFree } from '../holds/busy.ts'
import { noSuch } from '../iceberg/names.ts'
import type { NamedTable } from '../policy/hold.ts'
import { sameName, tableTarget } from '../policy/names.ts'
import type { Table } from '../policy/table/tables.ts'
import { observeTable } from './bind.ts'

/** Repeats `attempt` until the name is not changing hands. Clients read a 409 as "exists", so this gives 503. */
export async function whenNotMoving<Result>(
  call: CatalogCall,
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
    throw error instanceof Busy ? unavailable(error.message, { rows: error.rows }) : error
  }
}

export function boundTable({ context }: CatalogCall, { kind, name }: NamedTable): Table | undefined {
  const table = context.replica.current().tables.at(name)
  return table?.kind === kind ? table : undefined
}

/** The table that the upstream has at the name now. */
export async function freshTable(call: CatalogCall, named: NamedTable): Promise<Table> {
  const table = await observeTable(call.context, named)
  if (!table) throw noSuch(named.kind, named.name)
  return table
}

/** The rules on the name are this table's rules only while it is still bound there. */
export function requireUnmoved({ context }: CatalogCall, { name }: NamedTable, seen: Table): Table {
  const { tables } = context.replica.current()
  const table = tables.named(name).find(({ id }) => id === seen.id)
  if (!table) throw Busy.overtaken(name)
  return table
}

function maySee({ requester }: CatalogCall, ...names: NamedTable['name'][]): boolean {
  return names.some((name) => requester.decide('describe', tableTarget(name)).allowed)
}
