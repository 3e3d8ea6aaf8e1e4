import { HoldfastError } from '../errors.ts'
import { namesakesOf } from '../policy/lineage.ts'
import { formatName } from '../policy/names.ts'
import type { Table } from '../policy/tables.ts'
import { hasLeftItsName, requireUntouched } from './bind.ts'
import { entomb, retire } from './carry.ts'
import type { Context } from './context.ts'
import { tableById, untilSettled } from './records.ts'

/** Ends a quarantine, or dismisses a suggested match. The table stays as it is, and no rule comes to it. */
export function releaseTable(context: Context, actor: string, id: string): Promise<Table> {
  const { ledger } = context
  const cause = { actor, trigger: 'release' }
  return untilSettled(context, async () => {
    const table = tableById(ledger.snapshot, id)
    if (table.tombstone || (table.state !== 'quarantined' && table.predecessors.length === 0))
      throw new HoldfastError('conflict', `${formatName(table.name)} is ${table.state}, not quarantined.`)
    const departed: Table[] = []
    for (const other of namesakesOf(ledger.snapshot, table)) {
      if (other.tombstone || (await hasLeftItsName(context, other))) departed.push(other)
    }

    return ledger.write(cause, (draft) => {
      for (const each of [table, ...departed]) requireUntouched(draft.snapshot, each)
      const state = table.missingSince === null ? 'active' : 'missing'
      const released = draft.putTable({ ...table, state, note: null, ruledColumns: null, predecessors: [] })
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
        sentence: `Released ${formatName(table.name)}${table.note ? `, although ${table.note}` : ' as a table of its own'}.`,
        table: table.name,
        details: { tableId: id },
      })
      return released
    })
  })
}
