// Ends a hold whose request is gone.

import type { Context } from '../cluster/context.ts'
import type { Hold, Intent } from '../policy/hold.ts'
import { close, markInDoubt, undoing } from './finalize.ts'
import type { Procedure } from './procedure.ts'

export type Resolution = 'settled' | 'undone' | 'released' | 'in_doubt'

/** The open holds that no request is driving: their replica died, or their request gave up. */
export async function orphanedHolds({ ledger, replica, drivenHolds }: Context): Promise<Hold[]> {
  const candidates = ledger.snapshot.holds.filter(({ id }) => !drivenHolds.has(id))
  if (candidates.length === 0) return []
  const live = await replica.liveIds()
  return candidates.filter(({ owner }) => owner === replica.id || !live.has(owner))
}

/** When to release a hold whose change is not found. A failure to ask does not show that it is absent. */
type Release = 'never' | 'if_absent' | 'always'

export async function recover(
  context: Context,
  hold: Hold,
  procedure: Procedure<Intent>,
  release: Release,
): Promise<Resolution> {
  if (hold.state === 'prepared') {
    // Its owner may be paused, not dead. Whichever of the two changes the state first wins.
    const why = 'it was interrupted before the catalog was asked'
    return (await close(context, hold, undoing(hold, procedure, why), 'prepared')) ? 'undone' : 'in_doubt'
  }
  const found = await procedure.findOutcome(context, hold).catch((err) => {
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
