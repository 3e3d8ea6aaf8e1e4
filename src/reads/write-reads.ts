// Adds a tally's reads to the store. A busy replica has a row for nearly every load, so each must cost it little.
import { type SQL, sql } from 'drizzle-orm'
import { batchesOf } from '../store/bulk.ts'
import { readHours, reads } from '../store/schema/reads.ts'
import type { Database } from '../store/store.ts'
import { digestOf } from './storable.ts'
import { type Counted, HOUR_MS, hourOf, type Read, type Reading } from './tally.ts'
import { addUp, widen } from './upsert.ts'

/** The replica answers no request while it prepares a statement. */
const ROWS_PER_STATEMENT = 1000

interface Row {
  readonly id: string
  readonly read: Read & Counted
}

/** It sends least if those of one reading are next to each other. */
export async function addReads(tx: Database, counted: Iterable<Read & Counted>): Promise<void> {
  for (const some of batchesOf(counted, ROWS_PER_STATEMENT)) {
    const rows = some.map((read) => ({ read, id: digestOf(read.user, read.engine, read.reading.digest) }))
    const opened = await addCounts(tx, rows)
    // What was read, and in which hours, changes only with an hour's first count.
    if (opened.size > 0)
      await describe(
        tx,
        rows.filter(({ id }) => opened.has(id)),
      )
  }
}

const timeOf = (milliseconds: SQL): SQL => sql`to_timestamp(${milliseconds} / 1000)`

/** Gives the ids for which an hour was new. */
async function addCounts(tx: Database, rows: readonly Row[]): Promise<Set<string>> {
  // Hex digits and numbers need no quotes, which the driver would look for in each.
  const arrayOf = (pick: (row: Row) => string | number) => sql`${`{${rows.map(pick).join()}}`}::text`
  const given = sql`unnest(
    ${arrayOf(({ id }) => id)}::uuid[],
    ${arrayOf(({ read }) => read.count)}::bigint[],
    ${arrayOf(({ read }) => read.first)}::float8[],
    ${arrayOf(({ read }) => read.last)}::float8[]
  ) as given (id, count, first, last)`
  const hour = sql`floor(first / ${HOUR_MS}::float8) * ${HOUR_MS}::float8`
  // Postgres leaves `xmax` at 0 in a row that the statement inserted.
  const written = tx.$with('written', { id: sql`read_id`.as('read_id') }).as(sql`
    insert into ${readHours} as old (read_id, hour, count, first, last)
    select id, ${timeOf(hour)}, count, ${timeOf(sql`first`)}, ${timeOf(sql`last`)} from ${given}
    on conflict (read_id, hour) do update set ${addUp}
    returning read_id, xmax = 0 as is_new`)
  const [opened] = await tx
    .with(written)
    .select({ ids: sql<string | null>`string_agg(encode(uuid_send(read_id), 'hex'), ',')` })
    .from(written)
    .where(sql`is_new`)
  return new Set(opened?.ids?.split(','))
}

/** Sends each reading once, however many users it has. */
async function describe(tx: Database, rows: readonly Row[]): Promise<void> {
  const readers = new Map<Reading, Map<string, Reader>>()
  for (const { id, read } of rows) {
    const theirs = readers.get(read.reading) ?? new Map<string, Reader>()
    const hour = hourOf(read.first)
    const { first = hour, last = hour } = theirs.get(id) ?? {}
    theirs.set(id, {
      id,
      actor: read.user,
      engine: read.engine,
      first: Math.min(first, hour),
      last: Math.max(last, hour + HOUR_MS),
    })
    readers.set(read.reading, theirs)
  }
  const readings = Array.from(readers, ([reading, theirs]) => ({
    table_id: reading.tableId,
    name: reading.name,
    name_key: reading.nameKey,
    columns: reading.columns,
    uncertain_columns: reading.uncertainColumns,
    as_view_owner: reading.asViewOwner,
    readers: [...theirs.values()],
  }))
  await tx.execute(sql`
    insert into ${reads} as old
      (id, actor, engine, table_id, name, name_key, columns, uncertain_columns, as_view_owner, first, last)
    select id, actor, engine, table_id, name, name_key, columns, uncertain_columns, as_view_owner,
      ${timeOf(sql`first`)}, ${timeOf(sql`last`)}
    from jsonb_to_recordset(${JSON.stringify(readings)}::text::jsonb) as reading (
        table_id uuid, name jsonb, name_key text, columns jsonb, uncertain_columns jsonb, as_view_owner boolean,
        readers jsonb),
      jsonb_to_recordset(readers) as reader (id uuid, actor text, engine text, first float8, last float8)
    on conflict (id) do update set ${widen}`)
}

interface Reader {
  readonly id: string
  readonly actor: string
  readonly engine: string | null
  readonly first: number
  readonly last: number
}
