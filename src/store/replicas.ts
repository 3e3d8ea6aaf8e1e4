// The rows that say which replicas may be deciding, and by which revision.
import { and, eq, getTableColumns, gt, lt, or, sql } from 'drizzle-orm'
import { replicas, type Ticket } from './schema/cluster.ts'
import { type Database, fromNow } from './store.ts'

const FORGET_AFTER_MS = 3_600_000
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

export async function writeLease(db: Database, { id, leaseMs, outage, ...rest }: Lease): Promise<void> {
  const set = {
    ...rest,
    leaseUntil: fromNow(outage?.outageMs ?? leaseMs),
    ticket: outage?.ticket ?? null,
    ticketFrom: outage ? fromNow(leaseMs) : null,
  }
  // A renewal that was given up for lost may still arrive, after a later one.
  const setWhere = lt(replicas.renewal, rest.renewal)
  await db
    .insert(replicas)
    .values({ id, ...set })
    .onConflictDoUpdate({ target: replicas.id, set, setWhere })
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
