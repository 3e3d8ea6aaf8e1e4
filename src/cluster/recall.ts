// Most tombstones are archived: they are in the store, and in no replica's memory. Those that have a live table's uuid
// or overlap its homes are not, so that its requests need no look-up. Every write is checked here to keep that true.

import { HoldfastError } from '../errors.ts'
import { byUuid, overlapping } from '../policy/table/archive-keys.ts'
import { homesOf, locationsOf, normalize } from '../policy/table/locations.ts'
import type { Table } from '../policy/table/tables.ts'
import { findArchivedIds, readTombstones } from '../store/archive.ts'
import type { Database } from '../store/store.ts'
import type { Draft } from './draft.ts'

/** The write was made without tombstones that bear on it. The ledger recalls them, and makes it again. */
export class NeedsTombstones extends HoldfastError {
  constructor(readonly ids: readonly string[]) {
    super('unavailable', 'Holdfast has yet to read the records of some deleted tables. Try again.')
  }
}

export async function requireTombstones(tx: Database, draft: Draft): Promise<void> {
  const { tables, lastArchived } = draft.snapshot
  if (lastArchived === 0) return
  const changed = draft.putTables.flatMap((table) => {
    const before = tables.get(table.id)
    const locations = newlyGuarded(before, table)
    return locations.length > 0 || before?.uuid !== table.uuid ? { uuid: table.uuid, locations } : []
  })
  const uuids = changed.map(({ uuid }) => uuid)
  const places = changed.flatMap(({ locations }) => locations.map(normalize))
  const found = [
    ...(await findArchivedIds(tx, uuids.map(byUuid))),
    ...(await findArchivedIds(tx, places.flatMap(overlapping), uuids)),
  ]
  const missing = found.filter((id) => !tables.get(id))
  if (missing.length > 0) throw new NeedsTombstones(missing)
}

/** The locations at which this change calls for tombstones that may not be in memory. */
function newlyGuarded(before: Table | undefined, table: Table): string[] {
  // It may have stood for others like it, which must now stand for themselves.
  if (before?.tombstone) return [...locationsOf(before), ...homesOf(table)]
  if (table.tombstone) return []
  const known = before?.uuid === table.uuid ? homesOf(before) : []
  return homesOf(table).filter((home) => !known.includes(home))
}

/** Brings these tombstones back into every replica's memory. */
export async function recall(tx: Database, draft: Draft, ids: readonly string[]): Promise<void> {
  for await (const batch of readTombstones(tx, ids))
    for (const table of batch) if (!draft.snapshot.tables.get(table.id)) draft.recall(table)
}
