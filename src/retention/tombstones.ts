// Removes the old tombstones that guard nothing. The others are kept for good, though only in the store.

import { and, gt, inArray, isNull, lte, not, sql } from 'drizzle-orm'
import type { Context } from '../cluster/context.ts'
import type { Snapshot } from '../cluster/snapshot.ts'
import { guardMove } from '../policy/plan/guard-move.ts'
import { resolve } from '../policy/resolve.ts'
import type { Table } from '../policy/table/tables.ts'
import { forgetKeys } from '../store/archive.ts'
import { isInMemory, recordColumns, tables } from '../store/schema/tables.ts'
import type { Watermark } from '../store/watermark.ts'
import type { Run } from './run.ts'

const BATCH = 500
/** A name in no catalog, so a move there leaves every mirrored policy behind. */
const NOWHERE = ['', '', '']

/** Every replica has the revision `common`, and so has let go of the tombstones that were archived by then. */
export async function pruneTombstones(context: Context, run: Run, start: Watermark, common: number) {
  const { db, ledger } = context
  const isOld = and(
    not(isInMemory),
    lte(tables.archivedIn, common),
    lte(tables.revision, start.revision),
    isNull(tables.reason),
    // Spares reading the many that remember a restriction.
    not(sql`jsonb_path_exists(${tables.tombstone}, '$.rules[*] ? (!exists(@.allow))')`),
  )
  for (let last: string | undefined; ; await run.betweenBatches()) {
    const isNext = and(isOld, last ? gt(tables.id, last) : undefined)
    const page = await db.select(recordColumns).from(tables).where(isNext).orderBy(tables.id).limit(BATCH)
    if (page.length === 0) return
    last = page.at(-1)?.id
    const spareIn = (snapshot: Snapshot) =>
      page.filter((table) => !guards(snapshot, table)).map(({ id }) => id)
    let spare = spareIn(ledger.snapshot)
    if (!run.isDry && spare.length > 0) {
      // Under the writers' lock, so that none is recalled, or comes under a new restriction, meanwhile.
      spare = await ledger.write({ actor: run.actor, trigger: 'prune' }, async ({ snapshot }, tx) => {
        const isSpare = and(isOld, inArray(tables.id, spareIn(snapshot)))
        const ids = (await tx.delete(tables).where(isSpare).returning({ id: tables.id })).map(({ id }) => id)
        await forgetKeys(tx, ids)
        return ids
      })
    }
    run.count('tombstones', spare.length)
  }
}

/** Whether a table with its uuid, or among its files, could shed something. */
const guards = (snapshot: Snapshot, table: Table): boolean =>
  resolve(snapshot, table).restrictions.length > 0 ||
  guardMove(snapshot.policy, { table: table.name }, { table: NOWHERE }).refusal !== undefined
