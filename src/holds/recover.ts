// Finishes the holds that no request is driving any more.

import type { Context } from '../cluster/context.ts'
import { HoldfastError } from '../errors.ts'
import type { Hold, Intent } from '../policy/hold.ts'
import { columnsProcedure } from '../renames/rename-columns.ts'
import { moveProcedure } from '../renames/rename-table.ts'
import { readHead } from '../store/read.ts'
import { dropProcedure } from '../tables/drop.ts'
import { dropNamespaceProcedure } from '../tables/drop-namespace.ts'
import { createProcedure } from '../tables/finalize-create.ts'
import { close, markInDoubt, type Procedure } from './finalize.ts'

export type Resolution = 'settled' | 'undone' | 'released' | 'in_doubt'

const PROCEDURES: { [Op in Intent['op']]: Procedure<Extract<Intent, { op: Op }>> } = {
  move: moveProcedure,
  columns: columnsProcedure,
  create: createProcedure,
  drop: dropProcedure,
  'drop-namespace': dropNamespaceProcedure,
}

export async function recoverHolds(context: Context): Promise<void> {
  const recoverOne = async (hold: Hold) => {
    const hasExpired =
      hold.state === 'in_doubt' && (await readHead(context.db)).now - hold.since >= context.config.holds.doubt
    const resolution = await recover(context, hold, hasExpired ? 'if_absent' : 'never')
    if (resolution !== 'in_doubt')
      context.log.info({ hold: hold.id, intent: hold.intent, resolution }, 'recovered a hold')
  }
  const orphans = await context.turns.orphans()
  await Promise.all(
    orphans.map((hold) =>
      recoverOne(hold).catch((err) => context.log.warn({ err, hold: hold.id }, 'could not recover a hold')),
    ),
  )
}

/** An admin's last word: looks once more, then settles or releases. */
export async function resolveHold(context: Context, id: string): Promise<Resolution> {
  await context.ledger.catchUp()
  const hold = context.ledger.snapshot.holds.find((open) => open.id === id)
  if (!hold) throw new HoldfastError('not_found', `There is no open hold ${id}.`)
  const resolution = await recover(context, hold, 'always')
  await context.replica.publish()
  return resolution
}

/** When to release a hold whose change is not found. A look that fails does not show that it is absent. */
type Release = 'never' | 'if_absent' | 'always'

async function recover(context: Context, hold: Hold, release: Release): Promise<Resolution> {
  const procedure = PROCEDURES[hold.intent.op] as Procedure<Intent>
  if (hold.state === 'prepared') {
    // Its owner may be paused, not dead. Whichever of the two changes the state first wins.
    const why = 'it was interrupted before the catalog was asked'
    return (await close(context, hold, (draft) => procedure.undo?.(draft, hold, why), 'prepared'))
      ? 'undone'
      : 'in_doubt'
  }
  const found = await procedure.look(context, hold).catch((err) => {
    context.log.warn({ err, hold: hold.id }, 'could not look for the outcome of a hold')
    return 'failed' as const
  })
  if (found && found !== 'failed') {
    await close(context, hold, found)
    return 'settled'
  }
  if (release === 'always' || (release === 'if_absent' && found !== 'failed')) {
    await close(context, hold, (draft) => procedure.release?.(draft, hold))
    return 'released'
  }
  if (hold.state === 'forwarded') await markInDoubt(context, hold)
  return 'in_doubt'
}
