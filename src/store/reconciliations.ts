// The lease that lets one replica at a time reconcile a catalog, and what each run reports.
import { randomUUID } from 'node:crypto'
import { and, eq, getTableColumns, notBetween, sql } from 'drizzle-orm'
import { updateIf } from './bulk.ts'
import { type ReconciliationResult, reconciliations } from './schema/identity.ts'
import { type Database, fromNow } from './store.ts'

type Progress = Pick<typeof reconciliations.$inferSelect, 'listed' | 'checked'>

const NOW = fromNow(0)

/** Only catalogs that have been reconciled at least once. */
export async function readReconciliations(db: Database) {
  const isRunning = sql<boolean>`${reconciliations.leaseUntil} > ${NOW}`
  const rows = await db.select({ ...getTableColumns(reconciliations), isRunning }).from(reconciliations)
  return rows.map(({ catalog, isRunning, startedAt, listed, checked, finishedAt, result }) => ({
    catalog,
    running: isRunning ? { startedAt, listed, checked } : null,
    last: result && finishedAt && { ...result, finishedAt },
  }))
}

/** The new run's id, unless a run is under way or the last began less than `restMs` ago. */
export async function beginRun(db: Database, catalog: string, leaseMs: number, restMs: number) {
  const begun = { run: randomUUID(), leaseUntil: fromNow(leaseMs), startedAt: NOW, listed: 0, checked: 0 }
  // A time further ahead than this run would store was written before the clock stepped back.
  const isFree = and(
    notBetween(reconciliations.leaseUntil, NOW, begun.leaseUntil),
    notBetween(reconciliations.startedAt, fromNow(-restMs), NOW),
  )
  const [row] = await db
    .insert(reconciliations)
    .values({ catalog, ...begun })
    .onConflictDoUpdate({ target: reconciliations.catalog, set: begun, setWhere: isFree })
    .returning({ run: reconciliations.run })
  return row?.run
}

/** False if the lease ran out and another run has begun. */
export function renewRun(db: Database, run: string, leaseMs: number, { listed, checked }: Progress) {
  const renewed = { leaseUntil: fromNow(leaseMs), listed, checked }
  return updateIf(db, reconciliations, eq(reconciliations.run, run), renewed)
}

/** A run that was interrupted has no result, and leaves the last one standing. */
export async function endRun(db: Database, run: string, result: ReconciliationResult | undefined) {
  const ended = { leaseUntil: NOW, ...(result && { result, finishedAt: NOW }) }
  await db.update(reconciliations).set(ended).where(eq(reconciliations.run, run))
}
