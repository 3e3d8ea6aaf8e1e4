// By the time an event arrives its table may have moved again. Joined up, the events say where it went.
import { and, eq, inArray, lt } from 'drizzle-orm'
import { upstreamSpelling } from '../iceberg/names.ts'
import { catalogOf, fold, type Name } from '../policy/names.ts'
import { upsertAll } from '../store/bulk.ts'
import { reportedRenames as renames } from '../store/schema/identity.ts'
import { type Database, fromNow } from '../store/store.ts'

const KEPT_MS = 24 * 3_600_000
const LONGEST_TRAIL = 32

/** Leaves out where a namespace's levels part, which some events do not say. */
export const trailKey = (name: Name): string => fold(upstreamSpelling(name))

export async function rememberRename(db: Database, uuid: string | undefined, from: Name, to: Name) {
  await db.delete(renames).where(lt(renames.at, fromNow(-KEPT_MS)))
  const key = { catalog: catalogOf(to), uuid: uuid ?? '', fromKey: trailKey(from), toKey: trailKey(to) }
  const target = [renames.catalog, renames.fromKey, renames.toKey, renames.uuid]
  await upsertAll(db, renames, target, [{ ...key, to, at: fromNow(0) }])
}

/** The keys of `name` and of the names that were renamed to it, the nearest first. */
export async function keysBefore(db: Database, uuid: string | undefined, name: Name): Promise<string[]> {
  return [...(await follow(db, uuid, name, 'toKey', 'fromKey')).keys()]
}

/** `name` and the names that it was renamed to, the nearest first. */
export async function namesAfter(db: Database, uuid: string | undefined, name: Name): Promise<Name[]> {
  return [...(await follow(db, uuid, name, 'fromKey', 'toKey')).values()]
}

type End = 'fromKey' | 'toKey'

async function follow(db: Database, uuid: string | undefined, start: Name, near: End, far: End) {
  const reached = new Map([[trailKey(start), start]])
  const isOfTable = and(eq(renames.catalog, catalogOf(start)), inArray(renames.uuid, ['', uuid ?? '']))
  for (const key of reached.keys()) {
    const isNext = and(isOfTable, eq(renames[near], key))
    for (const rename of await db.select().from(renames).where(isNext).limit(LONGEST_TRAIL))
      if (reached.size < LONGEST_TRAIL && !reached.has(rename[far])) reached.set(rename[far], rename.to)
  }
  return reached
}
