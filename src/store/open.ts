import { randomBytes } from 'node:crypto'
import { sql } from 'drizzle-orm'
import { readMigrationFiles } from 'drizzle-orm/migrator'
import type { Config } from '../config/config.ts'
import { unavailable } from '../errors.ts'
import type { Log } from '../log.ts'
import { secrets } from './schema/cluster.ts'
import { head } from './schema/policy.ts'
import { type Database, MIGRATIONS, type Store } from './store.ts'

/** Opens and migrates the store. Each driver is imported only if it is used: PGlite alone is large. */
export async function openStore(
  { database, dataDir, replicas }: Pick<Config, 'database' | 'dataDir'> & Partial<Pick<Config, 'replicas'>>,
  log?: Log,
): Promise<Store> {
  const store = database
    ? await (await import('./postgres.ts')).openPostgres(database, replicas?.lease, log)
    : await (await import('./embedded.ts')).openEmbedded(dataDir)
  await refuseNewerFormat(store)
  await store.db.insert(head).values({ id: 1, revision: 0, version: 0 }).onConflictDoNothing()
  return store
}

/** A later release may store restrictions that this one would overlook. */
async function refuseNewerFormat(store: Store): Promise<void> {
  const applied = await store.db.$count(sql`drizzle.__drizzle_migrations`)
  const known = readMigrationFiles(MIGRATIONS).length
  if (applied <= known) return
  await store.close()
  throw unavailable(
    `The store has format ${applied}, and this Holdfast knows only up to ${known}. Run the newer release, or restore a backup.`,
  )
}

const knownSecrets = new WeakMap<Database, Map<string, Buffer>>()

/** A random key that is the same on every replica and after a restart. The store is asked once. */
export async function sharedSecret(db: Database, name: string): Promise<Buffer> {
  const known = knownSecrets.get(db) ?? new Map<string, Buffer>()
  knownSecrets.set(db, known)
  const secret = known.get(name) ?? (await storedSecret(db, name))
  known.set(name, secret)
  return secret
}

async function storedSecret(db: Database, name: string): Promise<Buffer> {
  const [row] = await db
    .insert(secrets)
    .values({ name, value: randomBytes(32).toString('hex') })
    .onConflictDoUpdate({ target: secrets.name, set: { name: sql`excluded.name` } })
    .returning()
  if (!row) throw new Error(`the secret ${name} was not stored`)
  return Buffer.from(row.value, 'hex')
}
