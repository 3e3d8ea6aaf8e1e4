// Which tables can be served filtered. Reports ask too, so this loads none of the libraries of filtered reads.
import { type Context, findUpstream } from '../cluster/context.ts'
import { isSameRecord } from '../locations/overlaps.ts'
import { sharingFor } from '../locations/shared.ts'
import { type Decision, mayReadColumn } from '../policy/decide.ts'
import { homesOf, isInside, normalize } from '../policy/table/locations.ts'
import type { Table } from '../policy/table/tables.ts'
import { placesOf } from './places.ts'
import { whyUnsupported } from './rewrite/types.ts'
import { isWithinStorage } from './source/reach.ts'

/** Restricted readers are shown this, so it names no location and no other table. */
export function whyNotFiltered(context: Context, table: Table, select: Decision): string | undefined {
  const readable = table.columns.filter(({ name }) => mayReadColumn(select, name))
  if (readable.length === 0) return 'every column is hidden'
  return whyOutOfReach(context, table) ?? readable.map(whyUnsupported).find(Boolean)
}

function whyOutOfReach(context: Context, table: Table): string | undefined {
  const { filteredReads, dataDir } = context.config
  if (!filteredReads) return 'filteredReads is off'
  if (table.kind === 'view') return 'it is a view'
  const storage = findUpstream(context, table.name)?.config.storage
  if (!storage) return 'its catalog has no storage setting'
  if (!isWithinStorage(storage, table.location))
    return "its location is outside its catalog's storage setting"

  // A manifest may name any file in the table's folders, so those must hold no other table's.
  const { isShared, isRoot } = sharingFor(context, table.name)
  const homes = homesOf(table).map(normalize)
  if (homes.some((home) => isShared(home) || isRoot(home))) return 'it keeps files in a shared location'
  const caches = Object.values(placesOf(dataDir, filteredReads)).map(normalize)
  for (const home of homes) {
    if (caches.some((cache) => isInside(home, cache) || isInside(cache, home)))
      return 'its location overlaps filteredReads.cache'
    for (const other of context.ledger.snapshot.tables.locations.overlapping(home, (place) => !isRoot(place)))
      if (isRival(table, other)) return "its location overlaps another table's"
  }
  return undefined
}

/** An intruder has no claim, or it could shut the rightful table's readers out. */
const isRival = (table: Table, other: Table): boolean =>
  other.state !== 'deleted' && other.reason?.code !== 'overlapping' && !isSameRecord(table, other)
