// Takes the tombstones that no live table's requests need out of every replica's memory. `cluster/recall.ts` is the way back.

import type { Context } from '../cluster/context.ts'
import type { Snapshot } from '../cluster/snapshot.ts'
import { noticed } from '../policy/change.ts'
import { catalogOf } from '../policy/names.ts'
import { placeKeyOf } from '../policy/table/archive-keys.ts'
import { archivedFolderOf } from '../policy/table/archived-folders.ts'
import { locationsOf, normalize } from '../policy/table/locations.ts'
import type { Table } from '../policy/table/tables.ts'
import { batchesOf } from '../store/bulk.ts'
import { hasEarlierReplicas } from './replicas.ts'

const CAUSE = noticed('archive')
const BATCH = 200

/** For each `placeKeyOf`, the one tombstone that stays in memory while a live table is there. */
type Kept = Map<string, Table>

/** `candidates` that have changed since they were picked are left alone. */
export async function archiveTombstones(
  context: Context,
  candidates: readonly Table[] = [...context.ledger.snapshot.tables.tombstones],
): Promise<void> {
  const { ledger, closing } = context
  if (candidates.length === 0 || (await hasEarlierReplicas(context.db))) return
  const kept: Kept = new Map()
  // The first by id is the one that the store's look-ups give, so it is not recalled again and again.
  for (const batch of batchesOf(
    candidates.toSorted((a, b) => (a.id < b.id ? -1 : 1)),
    BATCH,
  )) {
    if (closing.aborted) return
    const leaving = batch.filter((table) => foldersLeftBy(ledger.snapshot, table, kept))
    if (leaving.length === 0) continue
    await ledger.write(CAUSE, (draft) => {
      for (const table of leaving) {
        const folders = foldersLeftBy(draft.snapshot, table, kept)
        if (folders) draft.archive(table, folders)
      }
    })
  }
}

/** Where only the store will know of its files. Undefined if it has to stay. */
function foldersLeftBy(snapshot: Snapshot, table: Table, kept: Kept): string[] | undefined {
  if (!isFree(snapshot, table)) return undefined
  const folders: string[] = []
  let isNeeded = false
  for (const place of locationsOf(table).map(normalize)) {
    if (!snapshot.tables.locations.overlapsHome(place)) {
      folders.push(archivedFolderOf(place))
      continue
    }
    const key = placeKeyOf(table, place)
    const other = kept.get(key)
    if (other && other !== table && isFree(snapshot, other)) continue
    kept.set(key, table)
    isNeeded = true
  }
  return isNeeded ? undefined : folders
}

/** Whether it is still in memory as it was, and no live table or hold is about its uuid. */
function isFree({ tables, holds }: Snapshot, table: Table): boolean {
  return (
    tables.get(table.id) === table &&
    tables.withUuid(catalogOf(table.name), table.uuid).every(({ tombstone }) => tombstone) &&
    !holds.some(({ intent }) => 'uuid' in intent && intent.uuid === table.uuid)
  )
}
