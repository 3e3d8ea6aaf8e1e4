// The files of archived tombstones, which only the store knows of.

import type { Context } from '../cluster/context.ts'
import { byEnding, overlapping } from '../policy/table/archive-keys.ts'
import { Locations } from '../policy/table/location-index.ts'
import { insideHomesOf, normalize } from '../policy/table/locations.ts'
import type { Table } from '../policy/table/tables.ts'
import { findArchived } from '../store/archive.ts'

/**
 * The archived tombstones that may overlap these locations, a batch at a time. The store is not asked about the homes
 * of a live table, `own`: the tombstones there are in memory.
 */
export async function* archivedAt(
  context: Context,
  locations: readonly string[],
  own?: Table,
  exceptUuid = own?.uuid,
): AsyncGenerator<Locations<Table>> {
  const { archivedFolders, lastArchived } = context.ledger.snapshot
  if (lastArchived === 0) return
  const isAtHome = insideHomesOf(own)
  const prefixes = locations.flatMap((location) => {
    const place = normalize(location)
    return !isAtHome(place) && archivedFolders.mayOverlap(place) ? overlapping(place) : []
  })
  for await (const batch of lookUp(context, prefixes, exceptUuid)) {
    const index = new Locations<Table>()
    for (const table of batch) index.add(table)
    yield index
  }
}

/** The archived tombstones that may have a location with this `endingOf`. */
export async function archivedWithEnding(context: Context, ending: string): Promise<Table[]> {
  const found: Table[] = []
  for await (const batch of lookUp(context, [byEnding(ending)])) found.push(...batch)
  return found
}

const lookUp = ({ db }: Context, prefixes: readonly string[], exceptUuid?: string) =>
  findArchived(db, prefixes, exceptUuid === undefined ? [] : [exceptUuid])
