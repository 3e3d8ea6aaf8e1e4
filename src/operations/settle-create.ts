// Where the catalog chose a new table's location, or two creates raced for one, an overlap shows only once the table
// exists. It is then dropped again or, where that is not safe, quarantined.
import { HoldfastError } from '../errors.ts'
import { isSuccess } from '../iceberg/answer.ts'
import type { LoadResult } from '../iceberg/load-result.ts'
import type { NamedTable } from '../policy/hold.ts'
import { OVERLAPPING } from '../policy/lineage.ts'
import { locationsOf } from '../policy/locations.ts'
import { formatName, type Name, sameName } from '../policy/names.ts'
import { allColumnNames, type TableFacts } from '../policy/tables.ts'
import { identify, retireDepartedTwins } from './bind.ts'
import { quarantine } from './carry.ts'
import type { Send, Settlement } from './conclude.ts'
import { type Context, upstreamOf } from './context.ts'
import { findVanished, type Overlap, overlapRefusal, overlapsOf } from './place.ts'
import type { Requester } from './requester.ts'
import { releaseStaged, rivalClaims, stagedRefusal } from './staging.ts'

export interface Creation extends NamedTable {
  /** Throws unless the caller may do this. It is asked again once the name is free. */
  authorize(): void
  readonly isRegistered?: boolean
  /** A reason to quarantine what the catalog made, where that cannot be known beforehand. */
  suspect?(made: LoadResult): string | undefined
  /** Drops what was made, and leaves every file. Absent where the table brings files of its own. */
  readonly takeBack?: Send
}

/** The catalog put a table at `location`, among another's files. The table is not there any more. */
export class Misplaced extends HoldfastError {
  constructor(
    requester: Requester,
    name: Name,
    readonly location: string,
    overlap?: Overlap,
  ) {
    const { reason, message, rows } = overlap ? overlapRefusal(requester, name, overlap) : stagedRefusal(name)
    super(reason, message, { rows })
  }
}

/** Binds what a create `made`. `isNew` if that is certainly this request's work. `write` ends the create. */
export async function settleCreate(
  context: Context,
  requester: Requester,
  creation: Creation,
  { made, isNew }: { made?: LoadResult; isNew?: boolean },
  write: (edit: Settlement) => Promise<unknown>,
): Promise<void> {
  const finish = async (edit: Settlement) => {
    await write(edit)
    await context.replica.publish()
  }
  if (!made) return finish(() => {})
  const { name, takeBack } = creation
  const { facts } = made
  const rivals = await rivalClaims(context, requester, name, locationsOf(facts))
  const isStagedThere = rivals.some((claim) => !sameName(claim.name, name))
  const suspicion = isStagedThere ? OVERLAPPING : creation.suspect?.(made)
  const { dropKeepsFiles } = await upstreamOf(context, name).dialect()
  const refuse = (overlap?: Overlap) => {
    if (takeBack && isNew && dropKeepsFiles && requester.isEnforced)
      throw new Misplaced(requester, name, facts.location, overlap)
  }
  try {
    if (isStagedThere) refuse()
    await finish(await settlementOf(context, creation, facts, suspicion, refuse))
  } catch (error) {
    if (!(error instanceof Misplaced)) throw error
    const dropped = await takeBack?.().catch(() => undefined)
    if (dropped && isSuccess(dropped)) {
      // If this fails, recovery finds no table and ends the hold.
      await finish(() => {}).catch((err) => context.log.warn({ err }, 'left a create to recovery'))
      throw error
    }
    context.log.warn({ table: formatName(name), status: dropped?.status }, 'could not drop a misplaced table')
    await finish(await settlementOf(context, creation, facts, suspicion))
  }
  await releaseStaged(context, name, facts)
}

/** `onOverlap` may throw, and so keep the table from being bound. */
export async function settlementOf(
  context: Context,
  { kind, name, isRegistered }: NamedTable & { isRegistered?: boolean },
  facts: TableFacts,
  suspicion?: string,
  onOverlap?: (overlap: Overlap) => void,
): Promise<Settlement> {
  await retireDepartedTwins(context, name)
  const claimant = { name, isRegistered, isCreated: true, columns: allColumnNames(facts) }
  const vanished = await findVanished(context, claimant, locationsOf(facts))
  return (draft) => {
    const others = [...overlapsOf(context, claimant, locationsOf(facts), vanished)]
    // Another catalog over the same upstream may have bound this very table already.
    const overlap = others.find((other) => isRegistered || other.table.uuid !== facts.uuid)
    if (overlap) onOverlap?.(overlap)
    const table = identify(draft, { kind, name, facts })
    const note = suspicion ?? (overlap && OVERLAPPING)
    if (note && table.state !== 'quarantined') quarantine(draft, table, note)
  }
}
