import { and, eq, gt, max, min, type SQL, sql } from 'drizzle-orm'
import type { PgTable } from 'drizzle-orm/pg-core'
import { type Contents, type Delta, type Head, VACANCIES_KEPT_MS, type VersionedEdit } from './delta.ts'
import { holds, suspendedEngines } from './schema/cluster.ts'
import { guards } from './schema/mirrors.ts'
import { head, policyEdits, revisions, roles, rules } from './schema/policy.ts'
import { tables } from './schema/tables.ts'
import { type Database, fromNow, storeClock } from './store.ts'

const PAGE_ROWS = 1000
const ofItsRevision = eq(revisions.revision, policyEdits.version)
// Versions can run ahead of the clock, so they are no times. Nor is an age negative once the clock has stepped back.
const ageMs = sql`greatest(0, extract(epoch from clock_timestamp() - ${revisions.at}) * 1000)`.mapWith(Number)

export async function readHead(db: Database, lock?: 'update'): Promise<Head & { now: number }> {
  const query = db.select({ revision: head.revision, version: head.version, now: storeClock }).from(head)
  const [row] = await (lock ? query.for(lock) : query)
  if (!row) throw new Error('the store has no head row')
  return row
}

/** False after a restore from a backup that was taken before this revision. */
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
  return {
    revision: to.revision,
    version: to.version,
    edits: edits as VersionedEdit[],
    tables: (await db.select().from(tables).where(gt(tables.revision, from.revision))).map(withoutNote),
    holds: await db.select().from(holds),
  }
}

/** The whole store, a page at a time, so that memory never holds it twice. The same rule holds for `db`. */
export async function* readEverything(db: Database, { version }: Head): AsyncGenerator<Partial<Contents>> {
  const present = (kind: VersionedEdit['kind'], key: string, after: unknown) =>
    ({ version, kind, key, after }) as VersionedEdit
  for await (const page of pagesOf(db, rules))
    yield { edits: page.map((row) => present('rule', row.id, row.rule)) }
  for await (const page of pagesOf(db, tables)) yield { tables: page.map(withoutNote) }
  const edits = [
    ...(await db.select().from(roles)).map((row) => present('role', row.name, row.members)),
    ...(await db.select().from(guards)).map((row) => present('guard', row.id, row.guard)),
    ...(await db.select().from(suspendedEngines)).map((row) => present('suspension', row.name, true)),
    ...(await latestEdits(db, 'tighten')),
    ...(await latestEdits(db, 'vacate', gt(revisions.at, fromNow(-VACANCIES_KEPT_MS)))),
  ]
  yield { edits: edits as VersionedEdit[], holds: await db.select().from(holds) }
}

const withoutNote = ({ note, reasonNote, ...table }: typeof tables.$inferSelect) => table

async function* pagesOf<From extends typeof rules | typeof tables>(db: Database, from: From) {
  for (let last: string | undefined; ; ) {
    const query = db
      .select()
      .from(from as PgTable)
      .where(last ? gt(from.id, last) : undefined)
    const page = (await query.orderBy(from.id).limit(PAGE_ROWS)) as From['$inferSelect'][]
    yield page
    if (page.length < PAGE_ROWS) return
    last = page.at(-1)?.id
  }
}

function latestEdits(db: Database, wanted: 'tighten' | 'vacate', isRecent?: SQL) {
  const { version, kind, key, after } = policyEdits
  return db
    .select({ version: max(version), kind, key, after, ageMs: min(ageMs).mapWith(Number) })
    .from(policyEdits)
    .leftJoin(revisions, ofItsRevision)
    .where(and(eq(kind, wanted), isRecent))
    .groupBy(kind, key, after)
    .orderBy(max(version))
}
