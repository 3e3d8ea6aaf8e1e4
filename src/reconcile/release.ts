import type { Context } from '../cluster/context.ts'
import { conflict } from '../errors.ts'
import { formatName } from '../policy/names.ts'
import { withSameUuid } from '../policy/table/lineage.ts'
import { describeReason } from '../policy/table/quarantine.ts'
import type { Table } from '../policy/table/tables.ts'
import { hasLeftItsName, requireUntouched } from '../tables/bind.ts'
import { entomb, retire } from '../tables/carry.ts'
import { requireRecord, retryWhileHeld } from '../tables/records.ts'

/** Ends a quarantine, or dismisses a suggested match. The table stays as it is, and no rule comes to it. */
export function releaseTable(context: Context, actor: string, id: string): Promise<Table> {
  const { ledger } = context
  const cause = { actor, trigger: 'release' }
  return retryWhileHeld(context, async () => {
    const table = await requireRecord(context, id)
    if (table.tombstone || (table.state !== 'quarantined' && table.predecessors.length === 0))
      throw conflict(`${formatName(table.name)} is ${table.state}, not quarantined.`)
    const departed: Table[] = []
    for (const other of withSameUuid(ledger.snapshot, table))
      if (other.tombstone || (await hasLeftItsName(context, other))) departed.push(other)

    return ledger.write(cause, (draft) => {
      for (const each of [table, ...departed]) requireUntouched(draft.snapshot, each)
      const state = table.missingSince === null ? 'active' : 'missing'
      const released = draft.putTable({ ...table, state, reason: null, ruledColumns: null, predecessors: [] })
      // Otherwise their restrictions would quarantine the table again after its next move.
      for (const other of departed) {
        const sentence = `${formatName(other.name)} became ${formatName(table.name)}, without its rules.`
        const dead = other.tombstone
          ? other
          : retire(draft, other.name, other, { kind: 'table:drop', sentence })
        if (dead?.tombstone) entomb(draft, dead, { ...dead.tombstone, ending: 'dropped', successor: id })
      }
      draft.record({
        kind: 'table:release',
        sentence: `Released ${formatName(table.name)}${table.reason ? `, although ${describeReason(table.reason)}` : ' as a table of its own'}.`,
        table: table.name,
        details: { tableId: id },
      })
      return released
    })
  })
}
