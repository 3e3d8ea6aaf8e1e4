// Takes the tombstones that no live table's requests need out of every replica's memory. `cluster/recall.ts` is the way back.

import type { Context } from '../cluster/context.ts'
import type { Snapshot } from '../cluster/snapshot.ts'
import { noticed } from '../policy/change.ts'
import { catalogOf } from '../policy/names.ts'
import { placeKeyOf } from '../policy/table/archive-keys.ts'
import { archivedFolderOf } from '../policy/table/archived-folders.ts'
import { locationsOf, normalize } from '../policy/table/locations.ts'
import type { Table } from '../policy/table/tables.ts'
import { addKeys } from '../store/archive.ts'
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
  // The first by id is the one that the store's look-ups give.
  const ordered = candidates.toSorted((a, b) => (a.id < b.id ? -1 : 1))
  for (const batch of batchesOf(ordered, BATCH)) {
    if (closing.aborted) return
    const leaving = batch.filter((table) => planLeaving(ledger.snapshot, table, kept))
    if (leaving.length === 0) continue
    await ledger.write(CAUSE, async (draft, tx) => {
      const standIns: Kept = new Map()
      for (const table of leaving) {
        const plan = planLeaving(draft.snapshot, table, kept)
        if (plan) draft.archive(table, plan.folders)
        for (const [key, other] of plan?.standIns ?? []) standIns.set(key, other)
      }
      // A look-up then finds the one that is in memory, and no write recalls another like it.
      await addKeys(
        tx,
        [...standIns].map(([key, { id }]) => ({ key, tableId: id })),
      )
    })
  }
}

/** Where only the store will know of its files, and what stands for it elsewhere. Undefined if it has to stay. */
function planLeaving(snapshot: Snapshot, table: Table, kept: Kept) {
  if (!isFree(snapshot, table)) return undefined
  const plan = { folders: [] as string[], standIns: [] as [string, Table][] }
  let isNeeded = false
  for (const place of locationsOf(table).map(normalize)) {
    if (!snapshot.tables.locations.overlapsHome(place)) {
      plan.folders.push(archivedFolderOf(place))
      continue
    }
    const key = placeKeyOf(table, place)
    const other = kept.get(key)
    if (other && other !== table && isFree(snapshot, other)) plan.standIns.push([key, other])
    else {
      kept.set(key, table)
      isNeeded = true
    }
  }
  return isNeeded ? undefined : plan
}

/** Whether it is still in memory as it was, and no live table or hold is about its uuid. */
function isFree({ tables, holds }: Snapshot, table: Table): boolean {
  return (
    tables.get(table.id) === table &&
    tables.withUuid(catalogOf(table.name), table.uuid).every(({ tombstone }) => tombstone) &&
    !holds.some(({ intent }) => 'uuid' in intent && intent.uuid === table.uuid)
  )
}
