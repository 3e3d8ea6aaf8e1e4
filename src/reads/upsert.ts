// Adds rows to those that the record already has.
import { type SQL, sql } from 'drizzle-orm'
import type { PgTable } from 'drizzle-orm/pg-core'
import { batchesOf } from '../store/bulk.ts'
import type { Database } from '../store/store.ts'

export const widen = sql`first = least(old.first, excluded.first), last = greatest(old.last, excluded.last)`
export const addUp = sql`count = old.count + excluded.count, ${widen}`

/** `rows` have the names of the table's columns. They go as one parameter, which costs far less than Drizzle's own. */
export async function upsert(
  tx: Database,
  table: PgTable,
  rows: Iterable<object>,
  onConflict: SQL,
): Promise<void> {
  for (const some of batchesOf(rows))
    await tx.execute(
      sql`insert into ${table} as old select * from jsonb_populate_recordset(null::${table}, ${JSON.stringify(some)}::text::jsonb) on conflict ${onConflict}`,
    )
}
