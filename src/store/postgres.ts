import { drizzle } from 'drizzle-orm/postgres-js'
import { migrate } from 'drizzle-orm/postgres-js/migrator'
import postgres from 'postgres'
import { messageOf, unavailable } from '../errors.ts'
import { MIGRATIONS, type Store, WRITES_CHANNEL } from './store.ts'

const MIGRATION_LOCK = 0x486f6c64
// A server that has gone silent would otherwise keep its connections until TCP gave up, many minutes later.
const SILENCE = { query_timeout: 60, keep_alive: 10 }
const OPTIONS = {
  connect_timeout: 5,
  onnotice: () => {},
  // A replica that is paused inside a transaction must not keep the head row from the others.
  connection: { application_name: 'holdfast', idle_in_transaction_session_timeout: 10_000 },
}

export async function openPostgres(url: string): Promise<Store> {
  await migrateAlone(url)
  const client = postgres(url, { ...OPTIONS, ...SILENCE })
  return {
    db: drizzle(client),
    isShared: true,
    listen: async (onWrite) => void (await client.listen(WRITES_CHANNEL, onWrite, onWrite)),
    close: () => client.end({ timeout: 2 }),
  }
}

/** Replicas that start together migrate one at a time. The lock belongs to a session, hence the single connection. */
async function migrateAlone(url: string): Promise<void> {
  const client = postgres(url, { ...OPTIONS, max: 1 })
  try {
    await client`select pg_advisory_lock(${MIGRATION_LOCK})`.catch((cause) => {
      throw unavailable(`Cannot connect to the database: ${messageOf(cause)}`, { cause })
    })
    await migrate(drizzle(client), MIGRATIONS)
  } finally {
    await client.end({ timeout: 2 })
  }
}
