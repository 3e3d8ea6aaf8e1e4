// Adds one tally to the store, in one transaction.
import { lt, sql } from 'drizzle-orm'
import { rowsOf } from '../store/bulk.ts'
import { allowUses, readGaps, recorders, refusals } from '../store/schema/reads.ts'
import type { Database } from '../store/store.ts'
import { digestOf } from './storable.ts'
import { type Counted, hourOf, isStranger, type Tally } from './tally.ts'
import { addUp, upsert } from './upsert.ts'
import { addReads } from './write-reads.ts'

/** Anyone can be refused any name, so there is a limit to the refusals that are kept. */
export const MOST_REFUSALS = { all: 100_000, strangers: 1000 }

/** Replicas take turns, since their batches would lock the same rows in different orders. Only they take it. */
const TURN = 0x72656164

export interface Batch {
  readonly replica: string
  /** One more than that of the replica's last batch. */
  readonly number: number
  readonly tally: Tally
  /** When the replica began to record, and when this tally was closed. */
  readonly first: number
  readonly last: number
  readonly isClosed: boolean
}

const iso = (time: number): string => new Date(time).toISOString()
const spanOf = ({ first, last }: Omit<Counted, 'count'>) => ({ first: iso(first), last: iso(last) })
const countOf = (counted: Counted) => ({ ...spanOf(counted), count: counted.count })
const digestIn = (uuid: string): string => uuid.replaceAll('-', '')

/** Gives the number of refusals for which the store had no room. A batch that is already there changes nothing. */
export function writeBatch(db: Database, batch: Batch): Promise<number> {
  const { tally } = batch
  return db.transaction(async (tx) => {
    await tx.execute(sql`select pg_advisory_xact_lock(${TURN})`)
    if (!(await claim(tx, batch))) return 0
    await addReads(tx, tally.reads())
    const uses = rowsOf(tally.allowUses, ([ruleId, last]) => ({ rule_id: ruleId, last: iso(last) }))
    await upsert(tx, allowUses, uses, sql`(rule_id) do update set last = greatest(old.last, excluded.last)`)
    const unkept = await addRefusals(tx, tally)
    for (const gap of [...tally.gaps.values(), ...unkept]) {
      const row = { hour: iso(hourOf(gap.first)), kind: gap.kind, ...countOf(gap) }
      await upsert(tx, readGaps, [row], sql`(hour, kind) do update set ${addUp}`)
    }
    return unkept[0]?.count ?? 0
  })
}

/** False if an earlier try, whose answer was lost, has written it. */
async function claim(tx: Database, { replica, number, first, last, isClosed }: Batch): Promise<boolean> {
  const set = { batch: number, last: new Date(last), isClosed }
  const claimed = await tx
    .insert(recorders)
    .values({ replica, first: new Date(first), ...set })
    .onConflictDoUpdate({ target: recorders.replica, set, setWhere: lt(recorders.batch, number) })
    .returning({ one: sql`1` })
  return claimed.length > 0
}

/** Gives a gap for those that did not fit, if any. */
async function addRefusals(tx: Database, tally: Tally) {
  if (tally.refusals.size === 0) return []
  const given = new Map(Array.from(tally.refusals, ([key, refusal]) => [digestOf(key), refusal]))
  const stored = await tx
    .select({ id: refusals.id })
    .from(refusals)
    .where(sql`${refusals.id} = any(${sql.param([...given.keys()])})`)
  const known = new Set(stored.map(({ id }) => digestIn(id)))
  const room = known.size < given.size ? await roomForRefusals(tx) : { all: 0, strangers: 0 }
  const unkept = { kind: 'refusals' as const, count: 0, first: Number.POSITIVE_INFINITY, last: 0 }
  for (const [id, refusal] of given) {
    if (known.has(id) || ((!isStranger(refusal) || room.strangers-- > 0) && room.all-- > 0)) continue
    given.delete(id)
    unkept.count += refusal.count
    unkept.first = Math.min(unkept.first, refusal.first)
    unkept.last = Math.max(unkept.last, refusal.last)
  }
  const rows = rowsOf(given, ([id, { user, columns, ...refusal }]) => ({
    ...refusal,
    ...spanOf(refusal),
    id,
    actor: user,
    columns: [...columns].sort(),
  }))
  const columns = sql`select coalesce(jsonb_agg(distinct name), '[]') from jsonb_array_elements(old.columns || excluded.columns) as asked (name)`
  const merge = sql`${addUp}, groups = excluded.groups, rules = excluded.rules, columns = (${columns})`
  await upsert(tx, refusals, rows, sql`(id) do update set ${merge}`)
  return unkept.count > 0 ? [unkept] : []
}

async function roomForRefusals(tx: Database): Promise<typeof MOST_REFUSALS> {
  return {
    all: MOST_REFUSALS.all - (await tx.$count(refusals)),
    strangers: MOST_REFUSALS.strangers - (await tx.$count(refusals, sql`${refusals.user} = 'anonymous'`)),
  }
}
