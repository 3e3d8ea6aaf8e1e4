// The last steps of every read, once the upstream has answered.

import { passFence } from '../cluster/fence.ts'
import { deadlineIn } from '../cluster/wait.ts'
import { HoldfastError } from '../errors.ts'
import type { NamedTable } from '../policy/hold.ts'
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

/** The last check before bytes of `seen` go out. */
export function requireReadable(call: Call, named: NamedTable, seen: Table): Table {
  const table = requireUnmoved(call, named, seen)
  call.requester.requireRead(named, table)
  refuseUncheckedName(call, named)
  call.requester.requireUnquarantined(table)
  return table
}
