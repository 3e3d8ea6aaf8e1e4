import { type EngineConfig, isRangerEngine } from '../config/engines.ts'
import { unavailable } from '../errors.ts'
import { formatName, type Name } from '../policy/names.ts'
import { type ColumnHistory, NO_COLUMNS, newlySharedNames } from '../policy/table/column-history.ts'
import { fieldHistory } from '../policy/table/schema-history.ts'
import type { Context, Job } from './context.ts'
import type { Replica } from './replica.ts'
import { type Deadline, pollUntil } from './wait.ts'

const CONFIRMATIONS_INTERVAL_MS = 500

/**
 * An engine loads a table before it checks its user. Holding the load back until the engine has the name's
 * newest restrictions means that the check cannot use older ones.
 */
export async function passFence(
  { replica, confirmations }: Context,
  engine: EngineConfig,
  name: Name,
  limit: Deadline,
): Promise<void> {
  const isCurrent = async () => {
    if (replica.current().suspended.has(engine.name)) {
      throw unavailable(`Engine ${engine.name} is suspended, and gets no tables until an admin resumes it.`)
    }
    if (engine.kind === 'opa') return isKnownToEveryReplica(replica, name)
    if (engine.kind !== 'ranger') return true
    const needed = replica.current().tightenedAt(name)
    return (
      (await confirmations.hasConfirmed(engine, needed)) && needed === replica.current().tightenedAt(name)
    )
  }
  if (await pollUntil(isCurrent, limit)) return
  if (engine.kind === 'opa')
    throw unavailable(`Not every replica has the newest columns of ${formatName(name)}. Try again.`)
  throw unavailable(
    `Engine ${engine.name} has not confirmed the newest rules on ${formatName(name)}. Check that its Ranger plugin is polling Holdfast.`,
  )
}

/**
 * An `opa` engine may ask a replica that is cut off from the store. That one refuses a column name that it does not
 * know, but cannot tell that a name has passed from one column or field to another.
 */
async function isKnownToEveryReplica(replica: Replica, name: Name): Promise<boolean> {
  const table = replica.current().tables.at(name)
  const isShared = (history: ColumnHistory) =>
    history.formerColumns.length > 0 && newlySharedNames(NO_COLUMNS, history).length > 0
  const hasSharedName =
    table && (isShared(table) || (table.formerFields?.length && isShared(fieldHistory(table))))
  return hasSharedName ? replica.isEverywhere(table.revision) : true
}

/** Reads confirmations before a load needs them, so that the fence stays open while the store is away. */
export function fenceJobs({ config }: Context): Job[] {
  const engines = config.engines.filter(isRangerEngine)
  const run = async ({ confirmations, ledger }: Context) => {
    for (const engine of engines) await confirmations.hasConfirmed(engine, ledger.snapshot.version)
  }
  return config.database && engines.length > 0
    ? [{ name: 'fence', everyMs: CONFIRMATIONS_INTERVAL_MS, run }]
    : []
}
