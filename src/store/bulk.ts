import { and, getTableColumns, gt, isSQLWrapper, type SQL, sql } from 'drizzle-orm'
import type { PgColumn, PgInsertValue, PgTable, PgUpdateSetSource } from 'drizzle-orm/pg-core'
import type { Database } from './store.ts'

// Keeps a statement under Postgres's limit on parameters, and the event loop free between statements.
const ROWS_PER_STATEMENT = 500
// Keys go as one array. Until a table's statistics have caught up with an import, each statement may scan it.
const KEYS_PER_STATEMENT = 20_000
export const PAGE_ROWS = 1000
const MANY_ROWS = 50
const LONE_SURROGATE = /\\ud[89a-f]/
const COMMA = sql`, `

export function* batchesOf<Item>(items: Iterable<Item>, size = ROWS_PER_STATEMENT): Generator<Item[]> {
  let batch: Item[] = []
  for (const item of items) {
    if (batch.push(item) < size) continue
    yield batch
    batch = []
  }
  if (batch.length > 0) yield batch
}

/** Makes each row only when its batch is due, so that a large write is not in memory once more. */
export function* rowsOf<Item, Row>(items: Iterable<Item>, rowOf: (item: Item, index: number) => Row) {
  let index = 0
  for (const item of items) yield rowOf(item, index++)
}

export async function inBatches<Row>(rows: Iterable<Row>, run: (batch: Row[]) => Promise<unknown>) {
  for (const batch of batchesOf(rows)) await run(batch)
}

/** `read` gives the first `PAGE_ROWS` rows by `id` that meet a condition. */
export async function* pagesOf<Row extends { id: string }>(
  id: PgColumn,
  read: (after?: SQL) => Promise<Row[]>,
) {
  for (let last: string | undefined; ; ) {
    const page = await read(last ? gt(id, last) : undefined)
    yield page
    if (page.length < PAGE_ROWS) return
    last = page.at(-1)?.id
  }
}

/** Deletes the rows that have one of these values in `key`. */
export async function deleteAll(db: Database, key: PgColumn, values: readonly string[], among?: SQL) {
  for (const batch of batchesOf(values, KEYS_PER_STATEMENT))
    await db.delete(key.table).where(and(among, sql`${key} = any(${sql.param(batch)})`))
}

/** Updates the rows that still meet a condition. False if none does, as when another replica was first. */
export async function updateIf<Table extends PgTable>(
  db: Database,
  table: Table,
  where: SQL | undefined,
  set: PgUpdateSetSource<Table>,
) {
  const rows = await db.update(table).set(set).where(where).returning({ one: sql`1` })
  return rows.length > 0
}

export function insertAll<Into extends PgTable>(
  db: Database,
  table: Into,
  rows: Iterable<PgInsertValue<Into>>,
) {
  return inBatches(rows, (batch) => {
    const insert = insertAsJson(table, batch)
    return insert ? db.execute(insert) : db.insert(table).values(batch)
  })
}

/** Inserts rows, replacing whole those that have the same key. */
export function upsertAll<Into extends PgTable>(
  db: Database,
  table: Into,
  target: PgColumn | PgColumn[],
  rows: Iterable<PgInsertValue<Into>>,
) {
  const columns = Object.entries(getTableColumns<PgTable>(table))
  const set = Object.fromEntries(columns.map(([field, column]) => [field, sql`excluded.${nameOf(column)}`]))
  return inBatches(rows, (batch) => {
    const insert = insertAsJson(table, batch)
    if (!insert)
      return db
        .insert(table)
        .values(batch)
        .onConflictDoUpdate({ target, set: set as PgUpdateSetSource<Into> })
    const replacements = columns.map(([field, column]) => sql`${nameOf(column)} = ${set[field]}`)
    return db.execute(
      sql`${insert} on conflict (${namesOf([target].flat())}) do update set ${sql.join(replacements, COMMA)}`,
    )
  })
}

/**
 * The insert of many rows as one parameter. Drizzle's own makes several objects for each value, which for a large
 * import is most of its time and garbage. Undefined for rows that JSON cannot say exactly.
 */
function insertAsJson(table: PgTable, rows: readonly Record<string, unknown>[]): SQL | undefined {
  if (rows.length < MANY_ROWS) return undefined
  const given = Object.entries(getTableColumns(table)).filter(([field]) =>
    rows.some((row) => row[field] !== undefined),
  )
  const isPlain = given.every(([field, { hasDefault }]) =>
    rows.every((row) => (row[field] === undefined ? !hasDefault : !isSQLWrapper(row[field]))),
  )
  if (!isPlain) return undefined
  const byColumn = (row: Record<string, unknown>) => {
    const values: Record<string, unknown> = {}
    for (const [field, { name }] of given) values[name] = row[field]
    return values
  }
  const json = JSON.stringify(rows.map(byColumn))
  if (LONE_SURROGATE.test(json)) return undefined
  const names = namesOf(given.map(([, column]) => column))
  return sql`insert into ${table} (${names}) select ${names} from jsonb_populate_recordset(null::${table}, ${json}::text::jsonb)`
}

const nameOf = ({ name }: PgColumn) => sql.identifier(name)
const namesOf = (columns: readonly PgColumn[]): SQL => sql.join(columns.map(nameOf), COMMA)
