import { and, getTableColumns, inArray, type SQL, sql } from 'drizzle-orm'
import type { PgColumn, PgInsertValue, PgTable, PgUpdateSetSource } from 'drizzle-orm/pg-core'
import type { Database } from './store.ts'

// Keeps a statement under Postgres's limit on parameters, and the event loop free between statements.
const ROWS_PER_STATEMENT = 500

export function* batchesOf<Item>(items: readonly Item[], size = ROWS_PER_STATEMENT): Generator<Item[]> {
  for (let start = 0; start < items.length; start += size) yield items.slice(start, start + size)
}

export async function inBatches<Row>(rows: readonly Row[], run: (batch: Row[]) => Promise<unknown>) {
  for (const batch of batchesOf(rows)) await run(batch)
}

/** Deletes the rows that have one of these values in `key`. */
export function deleteAll(db: Database, key: PgColumn, values: readonly string[], among?: SQL) {
  return inBatches(values, (batch) => db.delete(key.table).where(and(among, inArray(key, batch))))
}

/** Updates the rows that still meet a condition. False if none does, as when another replica was first. */
export async function updateIf<Table extends PgTable>(
  db: Database,
  table: Table,
  where: SQL | undefined,
  set: PgUpdateSetSource<Table>,
) {
  const rows = await db.update(table).set(set).where(where).returning({ one: sql`1` })
  return rows.length > 0
}

export function insertAll<Into extends PgTable>(
  db: Database,
  table: Into,
  rows: readonly PgInsertValue<Into>[],
) {
  return inBatches(rows, (batch) => db.insert(table).values(batch))
}

/** Inserts rows, replacing whole those that have the same key. */
export function upsertAll<Into extends PgTable>(
  db: Database,
  table: Into,
  target: PgColumn | PgColumn[],
  rows: readonly PgInsertValue<Into>[],
) {
  const replacements = Object.entries(getTableColumns<PgTable>(table)).map(([field, column]) => [
    field,
    sql`excluded.${sql.identifier(column.name)}`,
  ])
  const set = Object.fromEntries(replacements)
  return inBatches(rows, (batch) => db.insert(table).values(batch).onConflictDoUpdate({ target, set }))
}
