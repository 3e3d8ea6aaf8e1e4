import { fileURLToPath } from 'node:url'
import { sql } from 'drizzle-orm'
import type { PgDatabase, PgQueryResultHKT } from 'drizzle-orm/pg-core'

/** A connection pool or a transaction, on either driver. */
export type Database = PgDatabase<PgQueryResultHKT>

/** Postgres, or PGlite inside the process. Both have the same schema and migrations. */
export interface Store {
  readonly db: Database
  /** Whether other replicas may be using it. */
  readonly isShared: boolean
  /** False while it is known to be away. Statements then fail at once. */
  readonly isReachable: boolean
  /** Calls back when another process may have written. A call can be lost, so readers also poll. */
  listen(onWrite: () => void): Promise<void>
  close(): Promise<void>
}

export const MIGRATIONS = { migrationsFolder: fileURLToPath(new URL('../../drizzle', import.meta.url)) }
export const WRITES_CHANNEL = 'holdfast_writes'

/** Replicas' clocks may differ, so every time that two of them compare comes from the store. */
export const storeClock = sql`floor(extract(epoch from clock_timestamp()) * 1000)`.mapWith(Number)

export const fromNow = (milliseconds: number) =>
  sql`clock_timestamp() + ${`${milliseconds} milliseconds`}::interval`
