import { and, eq, gt, gte, max, not, or, type SQL, sql } from 'drizzle-orm'
import { PAGE_ROWS, pagesOf } from './bulk.ts'
import {
  type Contents,
  type Delta,
  EVERY_NAME,
  type Head,
  tighteningKey,
  type VersionedEdit,
} from './delta.ts'
import { archivedFolders } from './schema/archive.ts'
import { holds, suspendedEngines } from './schema/cluster.ts'
import { guards } from './schema/mirrors.ts'
import { attributes, head, policyEdits, revisions, roles, rules, tightensEveryName } from './schema/policy.ts'
import { isInMemory, recordColumns, tables } from './schema/tables.ts'
import { type Database, storeClock } from './store.ts'

const ofItsRevision = eq(revisions.revision, policyEdits.version)
// Versions can run ahead of the clock, so they are no times. Nor is an age negative once the clock has stepped back.
const ageMs = sql`greatest(0, extract(epoch from clock_timestamp() - ${revisions.at}) * 1000)`.mapWith(Number)

export interface StoredHead extends Head {
  /** See `cluster/formats.ts`. */
  readonly format: number
  /** Milliseconds on the store's clock. */
  readonly now: number
}

export async function readHead(db: Database, lock?: 'update'): Promise<StoredHead> {
  const { revision, version, format } = head
  const query = db.select({ revision, version, format, now: storeClock }).from(head)
  const [row] = await (lock ? query.for(lock) : query)
  if (!row) throw new Error('the store has no head row')
  return row
}

/** False after a restore from a backup that was taken before this revision, and once it has been pruned. */
export async function hasRevision(db: Database, revision: number): Promise<boolean> {
  return (await db.$count(revisions, eq(revisions.revision, revision))) > 0
}

/** `db` must not see writes land meanwhile: it is a repeatable read, or it has locked the head. */
export async function readSince(db: Database, from: Head, to: Head): Promise<Delta> {
  const { version, position, kind, key, after } = policyEdits
  const edits =
    from.version === to.version
      ? []
      : await db
          .select({ version, kind, key, after, ageMs })
          .from(policyEdits)
          .leftJoin(revisions, ofItsRevision)
          .where(gt(version, from.version))
          .orderBy(version, position)
  const { revision, archivedIn, recalledIn } = tables
  const isNew = or(gt(revision, from.revision), gt(recalledIn, from.revision))
  const records = await db.select(recordColumns).from(tables).where(and(isNew, isInMemory))
  const recalled = records.filter((table) => table.tombstone)
  const archived = await db
    .select({ id: tables.id, archivedIn })
    .from(tables)
    .where(and(gt(archivedIn, from.revision), not(isInMemory)))
  return {
    revision: to.revision,
    version: to.version,
    edits: edits as VersionedEdit[],
    tables: records,
    holds: await db.select().from(holds),
    archive: {
      archived: archived.map(({ id }) => id),
      recalled,
      // One may have been archived and recalled meanwhile, and have left a folder that the next one shares.
      folders: archived.length > 0 || recalled.length > 0 ? await foldersSince(db, from.revision) : [],
      last: archived.reduce((last, row) => Math.max(last, row.archivedIn ?? 0), 0),
    },
  }
}

/**
 * All that a replica keeps, a page at a time, so that memory never holds it twice. The same rule holds for `db`.
 * No statement here reads more as history grows. Names that were vacated over `vacanciesMs` ago are left out.
 */
export async function* readEverything(
  db: Database,
  { version }: Head,
  vacanciesMs: number,
): AsyncGenerator<Partial<Contents>> {
  const present = (kind: VersionedEdit['kind'], key: string, after: unknown) =>
    ({ version, kind, key, after }) as VersionedEdit
  const ruleRows = (after?: SQL) => db.select().from(rules).where(after).orderBy(rules.id).limit(PAGE_ROWS)
  for await (const page of pagesOf(rules.id, ruleRows))
    yield { edits: page.map((row) => present('rule', row.id, row.rule)) }
  const records = (after?: SQL) =>
    db.select(recordColumns).from(tables).where(and(isInMemory, after)).orderBy(tables.id).limit(PAGE_ROWS)
  for await (const page of pagesOf(tables.id, records)) yield { tables: page }
  const edits = [
    ...(await db.select().from(roles)).map((row) => present('role', row.name, row.members)),
    ...(await db.select().from(attributes)).map((row) => present('attributes', row.subject, row.values)),
    ...(await db.select().from(guards)).map((row) => present('guard', row.id, row.guard)),
    ...(await db.select().from(suspendedEngines)).map((row) => present('suspension', row.name, true)),
    ...(await readTightenings(db)),
    ...(await readVacancies(db, vacanciesMs)),
  ]
  const [{ last } = { last: 0 }] = await db.select({ last: max(tables.archivedIn) }).from(tables)
  yield {
    edits: edits as VersionedEdit[],
    holds: await db.select().from(holds),
    archive: { archived: [], recalled: [], folders: await foldersSince(db, 0), last: last ?? 0 },
  }
}

/** The last version that tightened every name, or 0. Earlier `tighten` edits add nothing to it. */
export async function readFloor(db: Database): Promise<number> {
  const [row] = await db
    .select({ version: max(policyEdits.version) })
    .from(policyEdits)
    .where(tightensEveryName(policyEdits))
  return row?.version ?? 0
}

async function readTightenings(db: Database) {
  const { version, kind, key, after } = policyEdits
  const floor = await readFloor(db)
  const later = await db
    .select({ version: max(version), kind, key, after })
    .from(policyEdits)
    .where(and(eq(kind, 'tighten'), gt(version, floor)))
    .groupBy(kind, key, after)
  return [{ version: floor, kind: 'tighten', key: tighteningKey(EVERY_NAME), after: EVERY_NAME }, ...later]
}

async function readVacancies(db: Database, keptMs: number) {
  const { version, kind, key, after } = policyEdits
  // Unlike the running clock, `now()` lets the index be used.
  const isRecent = gt(revisions.at, sql`now() - ${`${keptMs} milliseconds`}::interval`)
  // Apart, since as a join they are planned as two scans of all history whenever the statistics are stale.
  const recent = await db.select({ revision: revisions.revision, ageMs }).from(revisions).where(isRecent)
  if (recent.length === 0) return []
  const ages = new Map(recent.map((row) => [row.revision, row.ageMs]))
  const first = recent.reduce((least, { revision }) => Math.min(least, revision), Number.MAX_SAFE_INTEGER)
  const edits = await db
    .select({ version, kind, key, after })
    .from(policyEdits)
    .where(and(eq(kind, 'vacate'), gte(version, first)))
    .orderBy(version)
  return edits.flatMap((edit) => (ages.has(edit.version) ? { ...edit, ageMs: ages.get(edit.version) } : []))
}

async function foldersSince(db: Database, revision: number): Promise<string[]> {
  const rows = await db.select().from(archivedFolders).where(gt(archivedFolders.revision, revision))
  return rows.map(({ folder }) => folder)
}
