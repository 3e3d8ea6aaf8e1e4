// The last steps of every read, once the upstream has answered.

import { isEnforced } from '../access/enforcement.ts'
import { passFence } from '../cluster/fence.ts'
import { deadlineIn } from '../cluster/wait.ts'
import { HoldfastError } from '../errors.ts'
import { whyNotFiltered } from '../filtered/eligibility.ts'
import type { NamedTable } from '../policy/hold.ts'
import { tableTarget } from '../policy/names.ts'
import type { Table } from '../policy/table/tables.ts'
import { requireUnmoved } from '../tables/current.ts'
import type { Call } from './call.ts'
import { refuseUncheckedName } from './unchecked-names.ts'

/** Waits until an engine may have the table. Call `requireUnmoved` after it, with no `await` between. */
export async function admitEngine({ context, requester }: Call, { name }: NamedTable): Promise<void> {
  const { engine } = requester.caller
  if (!engine) return
  const wait = requester.enforcement.imposes(context.config.holds.queue, 0)
  try {
    await passFence(context, engine, name, deadlineIn(wait, requester.signal))
  } catch (error) {
    if (!(error instanceof HoldfastError)) throw error
    requester.refuseWith(error)
  }
}

/** For the table's own files. While observing, a read that would be served filtered is logged so, not as a refusal. */
export function requireRead({ context, requester }: Call, named: NamedTable, table: Table | undefined): void {
  const wouldBeFiltered = () =>
    requester.needsFiltered(named, table) &&
    !(table && whyNotFiltered(context, table, requester.decide('select', tableTarget(named.name))))
  if (!isEnforced(requester.catalog) && wouldBeFiltered()) requester.requireFilteredRead(named)
  else requester.requireRead(named, table)
}

/** The last check before bytes of `seen` go out. */
export function requireReadable(call: Call, named: NamedTable, seen: Table): Table {
  const table = requireUnmoved(call, named, seen)
  requireRead(call, named, table)
  refuseUncheckedName(call, named)
  call.requester.requireUnquarantined(table)
  return table
}
