// What comes before a Postgres store is used: a look at the connection, and the migrations.
import { setTimeout as sleep } from 'node:timers/promises'
import { drizzle } from 'drizzle-orm/postgres-js'
import { migrate } from 'drizzle-orm/postgres-js/migrator'
import postgres, { type Sql } from 'postgres'
import { HoldfastError, messageOf, unavailable } from '../errors.ts'
import { CONNECTION_OPTIONS } from './pool.ts'
import { MIGRATIONS } from './store.ts'

const MIGRATION_LOCK = 0x486f6c64
// A lock that was not granted in time, and a deadlock.
const LOCK_FAILURES = ['55P03', '40P01']
const LONGEST_WAIT_MINUTES = 5
const RETRY_MS = 1000
const ONE_SESSION = { ...CONNECTION_OPTIONS, max: 1, prepare: false }

/** Behind a pooler in transaction mode, replicas would hear of no write, and the lock below would never be released. */
export async function requireSessions(url: string): Promise<void> {
  const connect = () => postgres(url, { ...ONE_SESSION, query_timeout: 5, cancel_timeout: 1 })
  const [first, second] = [connect(), connect()]
  const clientOfBackend = new Map<number, Sql>()
  try {
    // In this order, however a pooler picks its backends, one client gets two or two share one.
    for (const client of [first, second, second, first, first]) {
      const [row] = await client`select pg_backend_pid() as pid`.catch((cause) => {
        throw unavailable(`Cannot connect to the database: ${messageOf(cause)}`, { cause })
      })
      if ((clientOfBackend.get(row?.pid) ?? client) !== client) throw pooled()
      if (clientOfBackend.set(row?.pid, client).size > 2) throw pooled()
    }
  } finally {
    await Promise.all([first, second].map((client) => client.end({ timeout: 0 })))
  }
}

const pooled = () =>
  new HoldfastError(
    'invalid_config',
    'The database is behind a pooler in transaction mode, such as PgBouncer. Holdfast needs sessions: connect it to Postgres directly, or to a pool with pool_mode = session.',
  )

/** Replicas that start together migrate one at a time. */
export async function migrateAlone(url: string): Promise<void> {
  const client = postgres(url, { ...ONE_SESSION, query_timeout: LONGEST_WAIT_MINUTES * 60 })
  const deadline = performance.now() + LONGEST_WAIT_MINUTES * 60_000
  try {
    // While a migration waits for a table, so does every running replica. It steps back before their leases end.
    await client`set lock_timeout = '1s'`
    await client`set idle_in_transaction_session_timeout = '10s'`
    while (!(await tryMigrating(client))) {
      if (performance.now() > deadline)
        throw unavailable(
          `The store could not be migrated in ${LONGEST_WAIT_MINUTES} minutes: another session has its tables, or advisory lock ${MIGRATION_LOCK}. Look in pg_locks.`,
        )
      await sleep(RETRY_MS)
    }
  } finally {
    await client.end({ timeout: 2 })
  }
}

async function tryMigrating(client: Sql): Promise<boolean> {
  try {
    await client`select pg_advisory_lock(${MIGRATION_LOCK})`
    await migrate(drizzle(client), MIGRATIONS)
    return true
  } catch (error) {
    const cause = (error as Error).cause ?? error
    if (cause instanceof postgres.PostgresError && LOCK_FAILURES.includes(cause.code)) return false
    throw error
  }
}
