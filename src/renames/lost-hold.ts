// A rename can outlive its hold: an admin released it, or the store was restored from a backup that lacks it.

import { and, eq, gte, sql } from 'drizzle-orm'
import type { Context } from '../cluster/context.ts'
import type { Draft } from '../cluster/draft.ts'
import { outcomeUnknown } from '../errors.ts'
import { causeOf, publishEnding } from '../holds/finalize.ts'
import type { Hold, MoveIntent } from '../policy/hold.ts'
import { formatName, sameName, sameSpelling } from '../policy/names.ts'
import { withSameUuid } from '../policy/table/lineage.ts'
import type { Table } from '../policy/table/tables.ts'
import { changes } from '../store/schema/changes.ts'
import { retire } from '../tables/carry.ts'
import { findRecord } from '../tables/records.ts'

/** The catalog has renamed `table`. Throws unless the store shows that its rules went with it. */
export async function requireRulesMoved(
  context: Context,
  hold: Hold<MoveIntent>,
  table: Table,
): Promise<void> {
  const { from, to } = hold.intent
  const record = await findRecord(context, table.id)
  if (record && (sameSpelling(record.name, to) || (await wasRecorded(context, hold)))) return
  if (!record) {
    await context.ledger.write(causeOf(hold), (draft) => remember(draft, hold.intent, table))
    await publishEnding(context)
  }
  throw outcomeUnknown(
    `${formatName(from)} was renamed, but its hold had been released or lost in a restore, so its allows did not move. An admin must adopt ${formatName(to)}.`,
  )
}

/** While this replica was paused, another may have finalized the move, and the table gone on to a third name. */
async function wasRecorded({ db }: Context, { intent, since }: Hold<MoveIntent>): Promise<boolean> {
  const isThisMove = and(
    eq(changes.kind, 'table:rename'),
    gte(changes.at, new Date(since)),
    eq(changes.renamedTo, formatName(intent.to)),
    sql`${changes.details} ->> 'tableId' = ${intent.tableId}`,
  )
  return (await db.$count(changes, isThisMove)) > 0
}

/** With no record of its uuid, the table would pass for a new one, and shed its old name's restrictions. */
function remember(draft: Draft, { from, to }: MoveIntent, table: Table): void {
  if (withSameUuid(draft.snapshot, table).some(({ name }) => !sameName(name, to))) return
  const sentence = `${formatName(from)} became ${formatName(to)} while the store was being restored.`
  retire(draft, from, table, { kind: 'table:missing', sentence })
}
