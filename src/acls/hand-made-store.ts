// Keeps each folder's hand-made entries, and says which ids' entries may be Holdfast's though no job lists them.
import { and, eq, ne, or, sql } from 'drizzle-orm'
import type { AclTarget } from '../config/acls.ts'
import { parseLocation, pathBelow } from '../policy/table/exact-location.ts'
import { aclHandMade, aclJobs, aclTargets } from '../store/schema/acls.ts'
import type { Database } from '../store/store.ts'
import { type HandMade, without } from './hand-made.ts'
import type { AclJob } from './plan.ts'
import { rootOf } from './storage.ts'

const rowOf = (target: AclTarget, path: string) =>
  and(eq(aclHandMade.target, target.name), eq(aclHandMade.path, path))

export async function readHandMade(db: Database, target: AclTarget, path: string): Promise<HandMade> {
  const [row] = await db.select().from(aclHandMade).where(rowOf(target, path))
  return row?.entries ?? {}
}

export async function saveHandMade(tx: Database, target: AclTarget, path: string, entries: HandMade) {
  await tx.delete(aclHandMade).where(rowOf(target, path))
  if (Object.keys(entries).length > 0)
    await tx.insert(aclHandMade).values({ target: target.name, path, entries })
}

/** From now on, every entry of these ids in the folder counts as Holdfast's. */
export async function forgetHandMade(tx: Database, target: AclTarget, path: string, keys: readonly string[]) {
  await saveHandMade(tx, target, path, without(await readHandMade(tx, target, path), keys))
}

export async function addStrayed(
  tx: Database,
  cursor: typeof aclTargets.$inferSelect,
  keys: readonly string[],
) {
  const strayed = [...new Set([...cursor.strayed, ...keys])]
  await tx.update(aclTargets).set({ strayed }).where(eq(aclTargets.name, cursor.name))
}

/** Entries move with their folder, and outlive a target's name and its root. */
export async function doubtedKeys(db: Database, target: AclTarget, job: AclJob): Promise<Set<string>> {
  const ours = rootOf(target)
  const overlapping = (await db.select().from(aclTargets)).filter(({ root }) => {
    const theirs = parseLocation(root)
    return theirs && (pathBelow(ours, theirs) ?? pathBelow(theirs, ours)) !== undefined
  })
  const others = overlapping.filter(({ name }) => name !== target.name)
  const written = await db
    .selectDistinct({ key: sql<string>`jsonb_array_elements_text(${aclJobs.written})` })
    .from(aclJobs)
    .where(
      and(
        or(ne(aclJobs.target, target.name), ne(aclJobs.path, job.path)),
        or(
          sql`false`,
          ...others.map(({ name }) => eq(aclJobs.target, name)),
          ...job.tables.map((name) => sql`jsonb_exists(${aclJobs.tables}, ${name})`),
        ),
      ),
    )
  return new Set([...overlapping.flatMap(({ strayed }) => strayed), ...written.map(({ key }) => key)])
}
