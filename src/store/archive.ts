// Tombstones that are in the store alone: finding them, and moving them out of memory and back.

import { and, eq, inArray, isNotNull, notInArray, sql } from 'drizzle-orm'
import { archiveKeysOf } from '../policy/table/archive-keys.ts'
import type { Table, Tables } from '../policy/table/tables.ts'
import { batchesOf, deleteAll, inBatches, insertAll, PAGE_ROWS, pagesOf } from './bulk.ts'
import type { Delta } from './delta.ts'
import { archivedFolders, archiveKeys } from './schema/archive.ts'
import { recordColumns, tables } from './schema/tables.ts'
import type { Database } from './store.ts'

const NO_MOVES = { archived: [], recalled: [], folders: [] }
const UUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/

/**
 * The id of one tombstone for each key that has one of these prefixes. Those with `exceptUuids` are passed over:
 * a table's own tombstone is not in its way, so it cannot stand for others that are.
 */
export async function findArchivedIds(
  db: Database,
  prefixes: Iterable<string>,
  exceptUuids: readonly string[] = [],
): Promise<string[]> {
  const distinct = [...new Set(prefixes)]
  if (distinct.length === 0) return []
  const { key, tableId } = archiveKeys
  const nextKey = (after: string, before: string) =>
    sql`(select min(${key}) from ${archiveKeys} where ${key} > ${sql.raw(after)} and ${key} < ${sql.raw(before)})`
  // From one key to the next, skipping the rows that repeat it. `~` sorts after every character of a key.
  const found = sql`(
    with recursive keys as (
      select ${nextKey('prefix', `prefix || '~'`)} as next, prefix || '~' as bound
        from unnest(string_to_array(${distinct.join(' ')}, ' ')) as prefix
      union all
      select ${nextKey('keys.next', 'keys.bound')}, bound from keys where next is not null
    )
    select (
      select ${tableId} from ${archiveKeys}
        where ${key} = keys.next
          and (select ${notInArray(tables.uuid, [...exceptUuids])} from ${tables} where ${eq(tables.id, tableId)})
        order by ${tableId} limit 1
    ) as id from keys where next is not null
  ) as found`
  const rows = await db.selectDistinct({ id: sql<string | null>`id` }).from(found)
  return rows.flatMap(({ id }) => id ?? [])
}

/** The tombstones among these ids, a batch at a time. */
export async function* readTombstones(db: Database, ids: readonly string[]): AsyncGenerator<Table[]> {
  for (const batch of batchesOf(ids.filter((id) => UUID.test(id)))) {
    const isWanted = and(inArray(tables.id, batch), isNotNull(tables.tombstone))
    yield await db.select(recordColumns).from(tables).where(isWanted)
  }
}

export async function* findArchived(
  db: Database,
  prefixes: Iterable<string>,
  exceptUuids?: readonly string[],
): AsyncGenerator<Table[]> {
  yield* readTombstones(db, await findArchivedIds(db, prefixes, exceptUuids))
}

/** The id and name of every tombstone, archived or not, a page at a time. */
export function listTombstones(db: Database): AsyncGenerator<Pick<Table, 'id' | 'name'>[]> {
  const { id, name, tombstone } = tables
  return pagesOf(id, (after) =>
    db
      .select({ id, name })
      .from(tables)
      .where(and(isNotNull(tombstone), after))
      .orderBy(id)
      .limit(PAGE_ROWS),
  )
}

/** Stores what a revision moves. A record's own `revision` stays, since nothing about its table has changed. */
export async function writeArchive(tx: Database, delta: Delta, before: Tables) {
  const { revision, archive = NO_MOVES } = delta
  const archived = archive.archived.flatMap((id) => before.get(id) ?? [])
  const rewritten = delta.tables.map(({ id }) => id).filter((id) => before.get(id)?.tombstone)
  const mark = (ids: readonly string[], set: Partial<typeof tables.$inferInsert>) =>
    inBatches(ids, (batch) => tx.update(tables).set(set).where(inArray(tables.id, batch)))
  await mark(archive.archived, { archivedIn: revision })
  await mark(
    archive.recalled.map(({ id }) => id),
    { archivedIn: null, recalledIn: revision },
  )
  await forgetKeys(tx, [...archive.archived, ...rewritten])
  const keys = archived.flatMap((table) => archiveKeysOf(table).map((key) => ({ key, tableId: table.id })))
  await insertAll(tx, archiveKeys, keys)
  const folders = archive.folders.map((folder) => ({ folder, revision }))
  await inBatches(folders, (batch) => tx.insert(archivedFolders).values(batch).onConflictDoNothing())
}

export const forgetKeys = (tx: Database, ids: readonly string[]) => deleteAll(tx, archiveKeys.tableId, ids)

export const addKeys = (tx: Database, keys: readonly (typeof archiveKeys.$inferInsert)[]) =>
  inBatches(keys, (batch) => tx.insert(archiveKeys).values(batch).onConflictDoNothing())
