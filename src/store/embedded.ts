import { join } from 'node:path'
import { PGlite } from '@electric-sql/pglite'
import { drizzle } from 'drizzle-orm/pglite'
import { migrate } from 'drizzle-orm/pglite/migrator'
import { lockFolder } from './lock-folder.ts'
import { MIGRATIONS, type Store } from './store.ts'

export async function openEmbedded(dataDir: string): Promise<Store> {
  const unlock = await lockFolder(dataDir)
  try {
    const client = await PGlite.create(join(dataDir, 'store'))
    const db = drizzle(client)
    await migrate(db, MIGRATIONS)
    return {
      db,
      isShared: false,
      isReachable: true,
      listen: async () => {},
      close: () => client.close().finally(unlock),
    }
  } catch (error) {
    await unlock()
    throw error
  }
}
