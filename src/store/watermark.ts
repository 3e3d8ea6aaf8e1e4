import { watermark } from './schema/archive.ts'
import type { Database } from './store.ts'

/** Where history starts. All that was written from this revision on is kept. */
export interface Watermark {
  readonly revision: number
  /** The last version up to that revision that edited the policy. */
  readonly version: number
  readonly at: Date
}

/** Undefined while nothing has been pruned. Read it after the history that it is to vouch for: it moves first. */
export async function readWatermark(db: Database): Promise<Watermark | undefined> {
  const [row] = await db.select().from(watermark)
  return row
}

/** Whether the log may lack something that was written after this revision. */
export const isPruned = async (db: Database, revision: number): Promise<boolean> =>
  revision < ((await readWatermark(db))?.revision ?? 0)

/** The same for a version, which can be far older than the revisions that have it. */
export const mayLackEdits = async (db: Database, version: number): Promise<boolean> =>
  version < ((await readWatermark(db))?.version ?? 0)
