// A catalog that leaves the configuration takes its tables with it, but only after the grace period: a typo in its
// name looks the same. Until then, as for any missing table, only its own uuid brings a record back.
import { notInArray } from 'drizzle-orm'
import type { Context } from '../cluster/context.ts'
import type { Draft } from '../cluster/draft.ts'
import { noticed } from '../policy/change.ts'
import { catalogOf, fold, formatName } from '../policy/names.ts'
import type { Table } from '../policy/table/tables.ts'
import { inBatches } from '../store/bulk.ts'
import { readHead } from '../store/read.ts'
import { servedCatalogs } from '../store/schema/identity.ts'
import { isUntouched } from '../tables/bind.ts'
import { markMissing, retire } from '../tables/carry.ts'

export async function retireRemovedCatalogs(context: Context): Promise<void> {
  const { db, ledger, config, log } = context
  const unserved = await unservedTables(context)
  if (unserved.length === 0) return
  const { now } = await readHead(db)
  const isOverdue = ({ missingSince }: Table) => now - (missingSince ?? now) >= config.reconcile.grace

  const change = async (tables: Table[], edit: (draft: Draft, table: Table) => void, message: string) => {
    if (tables.length === 0) return
    await inBatches(tables, (batch) =>
      ledger.write(noticed('configuration'), (draft) => {
        for (const table of batch) if (isUntouched(draft.snapshot, table)) edit(draft, table)
      }),
    )
    const catalogs = [...new Set(tables.map(({ name }) => catalogOf(name)))]
    log.warn({ catalogs, tables: tables.length }, message)
  }
  const fresh = unserved.filter((table) => table.missingSince === null && !isOverdue(table))
  await change(fresh, markUnserved, 'the tables of removed catalogs will be retired after reconcile.grace')
  await change(unserved.filter(isOverdue), retireUnserved, 'retired the tables of removed catalogs')
}

/** During a rollout the replicas' configurations differ, and a catalog that any of them has is still there. */
async function unservedTables({ db, replica, ledger, config }: Context): Promise<Table[]> {
  const catalogs = config.catalogs.map(({ name }) => fold(name))
  await db.insert(servedCatalogs).values({ replica: replica.id, catalogs }).onConflictDoNothing()
  const known = [...ledger.snapshot.tables.all()].filter((table) => !table.tombstone)

  const live = [...new Set([replica.id, ...(await replica.liveIds())])]
  await db.delete(servedCatalogs).where(notInArray(servedCatalogs.replica, live))
  const rows = await db.select().from(servedCatalogs)
  if (!live.every((id) => rows.some((row) => row.replica === id))) return []
  const served = new Set(rows.flatMap((row) => row.catalogs))
  return known.filter(({ name }) => !served.has(fold(catalogOf(name))))
}

function markUnserved(draft: Draft, table: Table): void {
  markMissing(draft, table, `${formatName(table.name)} is in a catalog that is no longer configured.`)
}

function retireUnserved(draft: Draft, table: Table): void {
  const sentence = `${formatName(table.name)} went with its catalog, which is no longer configured.`
  retire(draft, table.name, table, { kind: 'table:drop', sentence })
}
