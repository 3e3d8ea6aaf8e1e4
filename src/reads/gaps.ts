// What the record lacks.
import { and, eq, exists, gt, gte, lt, max, min, ne, sql, sum } from 'drizzle-orm'
import type { Config } from '../config/config.ts'
import { replicas } from '../store/schema/cluster.ts'
import { readGaps, recorders } from '../store/schema/reads.ts'
import { type Database, fromNow } from '../store/store.ts'
import type { Recorder } from './recorder.ts'
import type { GapKind } from './tally.ts'

export interface Period {
  readonly since?: Date | undefined
  readonly until?: Date | undefined
}

export interface Gaps {
  /** How many found no room. */
  readonly reads: number
  readonly refusals: number
  /** Replicas that were killed, or whose batches do not arrive. Nobody knows how many reads they had yet to write. */
  readonly replicas: number
  /** Whether a replica served without recording. */
  readonly unrecorded: boolean
  /** The last time at which a read may have gone unrecorded. */
  readonly last: Date | undefined
}

interface Asking {
  readonly config: Config
  readonly db: Database
  readonly replica: { readonly id: string }
  readonly reads: Pick<Recorder, 'behindSince'>
}

export async function gapsIn(asking: Asking, { since, until }: Period): Promise<Gaps> {
  const gaps = await asking.db
    .select({ kind: readGaps.kind, count: sum(readGaps.count).mapWith(Number), last: max(readGaps.last) })
    .from(readGaps)
    .where(and(since && gte(readGaps.last, since), until && lt(readGaps.first, until)))
    .groupBy(readGaps.kind)
  const missing = (await missingBatches(asking)).filter(
    ({ from, to }) => (!since || !to || to >= since) && (!until || from < until),
  )

  const of = (kind: GapKind) => gaps.find((gap) => gap.kind === kind)
  const times = [of('reads')?.last, of('unrecorded')?.last, ...missing.map(({ last }) => last)].flatMap(
    (time) => time?.getTime() ?? [],
  )
  return {
    reads: of('reads')?.count ?? 0,
    refusals: of('refusals')?.count ?? 0,
    replicas: missing.length,
    unrecorded: of('unrecorded') !== undefined,
    last: times.length > 0 ? new Date(Math.max(...times)) : undefined,
  }
}

/** When recording began or, once it has been pruned, where what is left begins. */
export async function recordStart(db: Database): Promise<Date | undefined> {
  const [row] = await db.select({ first: min(recorders.first) }).from(recorders)
  return row?.first ?? undefined
}

/** For each replica that has stopped writing, the period whose reads it may have kept to itself. */
async function missingBatches({ config, db, replica, reads }: Asking) {
  const lease = db
    .select()
    .from(replicas)
    .where(and(eq(sql`${replicas.id}::text`, recorders.replica), gt(replicas.leaseUntil, fromNow(0))))
  const others = await db
    .select({ last: recorders.last, isLive: sql<boolean>`${exists(lease)}` })
    .from(recorders)
    .where(and(eq(recorders.isClosed, false), ne(recorders.replica, replica.id)))
  // It may have gone on serving until its next batch was due, or through an outage.
  const doubt = config.reads.every + Math.max(config.replicas.lease, config.replicas.outage)
  const now = new Date()
  const stopped = others
    .filter(({ isLive }) => !isLive)
    .map(({ last }) => ({ from: last, to: new Date(last.getTime() + doubt), last }))
  // These still serve, though their batches do not arrive.
  const overdue = now.getTime() - config.reads.every - config.replicas.lease
  const behind = others.flatMap(({ isLive, last }) => (isLive && last.getTime() < overdue ? last : []))
  if (reads.behindSince) behind.push(reads.behindSince)
  return [...stopped, ...behind.map((from) => ({ from, to: undefined, last: now }))]
}
