// A Ranger plugin checks a table by its name. Where it would get that wrong, the engine does not get the table.

import { whyUnenforceable } from '../engines/ranger/compile/names.ts'
import type { NamedTable } from '../policy/hold.ts'
import { formatName, leafOf } from '../policy/names.ts'
import { NAMING } from '../sql/names.ts'
import type { Call } from './call.ts'

/** Spark reads `t.branch_x` and the like under the name `t`, so its plugin does check these. */
const SNAPSHOT_SELECTOR = /^(branch|tag|snapshot_id|at_timestamp)_/

/** For a table that exists. */
export function refuseUncheckedName({ context, requester }: Call, named: NamedTable): void {
  const { engine } = requester.caller
  if (engine?.kind !== 'ranger') return
  const { policy, tables } = context.replica.current()
  const why = whyUnenforceable(engine, policy, named, tables.at(named.name))
  if (!why) return
  requester.refuse('forbidden', `Engine ${engine.name} may not load ${formatName(named.name)}: ${why}.`)
}

/**
 * Spark asks for `t.files` as a table in namespace `t`, and after a 404 reads the metadata table, which its
 * plugin does not check. So the question is refused whether or not there is such a table.
 */
export function refuseMetadataProbe(call: Call, named: NamedTable): void {
  const { engine } = call.requester.caller
  if (engine?.kind !== 'ranger' || !NAMING[engine.dialect].skipsLongNames) return
  if (named.kind === 'table' && named.name.length > 3 && !SNAPSHOT_SELECTOR.test(leafOf(named.name)))
    refuseUncheckedName(call, named)
}
