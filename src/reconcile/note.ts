import type { Table } from '../policy/table/tables.ts'
import { whyUnreconciled } from '../policy/table/unreconciled.ts'

// An id may hold any text, so everything from the first one on goes.
const NAMED_RULES = / rule .*?( cannot follow)?$/s

/** Why a table waits for an admin. Only those who may read rules are told which ones quarantined it. */
export function noteFor(table: Table, seesRules: boolean): string {
  if (seesRules || !table.note) return whyUnreconciled(table)
  return whyUnreconciled({ ...table, note: table.note.replace(NAMED_RULES, ' a rule$1') })
}
