// The rows that say which replicas may be deciding, and by which revision.
import { and, eq, getTableColumns, gt, gte, isNotNull, lt, or, sql } from 'drizzle-orm'
import { updateIf } from './bulk.ts'
import { replicas, type Ticket } from './schema/cluster.ts'
import { head } from './schema/policy.ts'
import { type Database, fromNow } from './store.ts'

/** Until then, a replica whose lease has run out may only be paused or cut off. */
export const FORGET_AFTER_MS = 3_600_000
const NOW = fromNow(0)
const isLive = gt(replicas.leaseUntil, NOW)

export type ReplicaRow = Awaited<ReturnType<typeof readReplicas>>[number]

export interface Lease {
  readonly id: string
  readonly renewal: number
  readonly revision: number
  readonly format: number
  readonly leaseMs: number
  readonly outage?: { readonly ticket: Ticket; readonly outageMs: number }
}

/** Those that may be deciding, and `own` even if it may not. One without `hasLease` has at most its ticket. */
export function readReplicas(db: Database, own?: string) {
  return db
    .select({
      ...getTableColumns(replicas),
      hasLease: sql<boolean>`coalesce(${replicas.ticketFrom}, ${replicas.leaseUntil}) > ${NOW}`,
    })
    .from(replicas)
    .where(or(isLive, own ? eq(replicas.id, own) : undefined))
}

const columnsOf = ({ leaseMs, outage, ...rest }: Lease) => ({
  ...rest,
  leaseUntil: fromNow(outage?.outageMs ?? leaseMs),
  ticket: outage?.ticket ?? null,
  ticketFrom: outage ? fromNow(leaseMs) : null,
})

// A renewal that was given up for lost may still arrive, after a later one.
const isBefore = ({ renewal }: Lease) => lt(replicas.renewal, renewal)

/** False if the row is gone, or is older than the renewal that was last `confirmed`. */
export function renewLease(db: Database, lease: Lease, confirmed: number): Promise<boolean> {
  const isIntact = and(eq(replicas.id, lease.id), gte(replicas.renewal, confirmed), isBefore(lease))
  return updateIf(db, replicas, isIntact, columnsOf(lease))
}

export async function putLease(db: Database, lease: Lease): Promise<void> {
  const set = columnsOf(lease)
  await db
    .insert(replicas)
    .values(set)
    .onConflictDoUpdate({ target: replicas.id, set, setWhere: isBefore(lease) })
}

/** Whether a replica that no longer renews its row had a ticket. All rows of a restored backup look so. */
export async function hasLapsedTicket(db: Database): Promise<boolean> {
  return (await db.$count(replicas, and(isNotNull(replicas.ticket), lt(replicas.ticketFrom, NOW)))) > 0
}

/**
 * From this transaction on, replicas of an earlier format get no lease. Returns those that still have one, in which
 * case it must be rolled back. Their rows are locked, so that none is renewed unseen.
 */
export async function shutOutBefore(tx: Database, format: number): Promise<string[]> {
  if (!(await updateIf(tx, head, lt(head.format, format), { format }))) return []
  const older = await tx
    .select({ id: replicas.id, isLive: sql<boolean>`${isLive}` })
    .from(replicas)
    .where(lt(replicas.format, format))
    .for('update')
  return older.filter((row) => row.isLive).map(({ id }) => id)
}

export async function acknowledge(db: Database, id: string, revision: number): Promise<void> {
  await db.update(replicas).set({ revision }).where(eq(replicas.id, id))
}

/** Ends a row with its revoked ticket's last extension, unless its replica has renewed it since it was read. */
export async function recordRevocation(db: Database, { id, renewal }: ReplicaRow, remainingMs: number) {
  await db
    .update(replicas)
    .set({ ticket: null, leaseUntil: sql`least(${replicas.leaseUntil}, ${fromNow(remainingMs)})` })
    .where(and(eq(replicas.id, id), eq(replicas.renewal, renewal)))
}

export async function deleteLease(db: Database, id: string): Promise<void> {
  await db.delete(replicas).where(eq(replicas.id, id))
}

export async function forgetOldLeases(db: Database): Promise<void> {
  await db.delete(replicas).where(lt(replicas.leaseUntil, fromNow(-FORGET_AFTER_MS)))
}
