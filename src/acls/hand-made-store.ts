// Stores each folder's hand-made entries, and finds the ids whose entries Holdfast may have written under another job.
import { and, eq, ne, or, sql } from 'drizzle-orm'
import type { AclTarget } from '../config/acls.ts'
import { parseLocation, pathBelow } from '../policy/table/exact-location.ts'
import { aclHandMade, aclJobs, aclTargets } from '../store/schema/acls.ts'
import type { Database } from '../store/store.ts'
import { type HandMade, without } from './hand-made.ts'
import type { AclJob } from './plan.ts'
import { rootOf } from './storage.ts'

/** A target's row, which says how far its queue has read the version log. */
export type Cursor = typeof aclTargets.$inferSelect

const rowOf = ({ target, path }: AclJob) => and(eq(aclHandMade.target, target), eq(aclHandMade.path, path))

export async function readHandMade(db: Database, job: AclJob): Promise<HandMade> {
  const [row] = await db.select().from(aclHandMade).where(rowOf(job))
  return row?.entries ?? {}
}

export async function saveHandMade(tx: Database, job: AclJob, entries: HandMade) {
  await tx.delete(aclHandMade).where(rowOf(job))
  if (Object.keys(entries).length > 0)
    await tx.insert(aclHandMade).values({ target: job.target, path: job.path, entries })
}

/** From now on, every entry of these ids in the folder counts as Holdfast's. */
export async function forgetHandMade(tx: Database, job: AclJob, keys: readonly string[]) {
  await saveHandMade(tx, job, without(await readHandMade(tx, job), keys))
}

export async function addUntracked(tx: Database, cursor: Cursor, keys: readonly string[]) {
  const untracked = [...new Set([...cursor.untracked, ...keys])]
  await tx.update(aclTargets).set({ untracked }).where(eq(aclTargets.name, cursor.name))
}

/** Entries move with their folder, and stay when a target is renamed or its root changes. */
export async function keysWrittenElsewhere(db: Database, target: AclTarget, job: AclJob) {
  const ours = rootOf(target)
  const overlapping = (await db.select().from(aclTargets)).filter(({ root }) => {
    const theirs = parseLocation(root)
    return theirs && (pathBelow(ours, theirs) ?? pathBelow(theirs, ours)) !== undefined
  })
  const others = overlapping.filter(({ name }) => name !== target.name)
  const isAnother = or(ne(aclJobs.target, target.name), ne(aclJobs.path, job.path))
  const isRelated = or(
    sql`false`,
    ...others.map(({ name }) => eq(aclJobs.target, name)),
    ...job.tables.map((name) => sql`jsonb_exists(${aclJobs.tables}, ${name})`),
  )
  const written = await db
    .selectDistinct({ key: sql<string>`jsonb_array_elements_text(${aclJobs.written})` })
    .from(aclJobs)
    .where(and(isAnother, isRelated))
  return new Set([...overlapping.flatMap(({ untracked }) => untracked), ...written.map(({ key }) => key)])
}
