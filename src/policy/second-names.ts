// A table may answer to a spelling that Holdfast does not know of, or be registered twice. Its uuid gives that away:
// while the uuid is live under one name, a second name needs access under both, until an admin releases it.
import { decide, decideRawAccess } from './decide.ts'
import { sameName, tableTarget } from './names.ts'
import type { Policy, Principal } from './policy.ts'
import type { Action } from './rule-spec.ts'
import { allColumnNames } from './table/column-history.ts'
import { isGone } from './table/lineage.ts'
import type { Table, Tables } from './table/tables.ts'

const NONE: readonly Table[] = []

/** The records whose rules this table must meet besides its own. */
export function firstNamesOf(tables: Tables, table: Table | undefined): readonly Table[] {
  if (!table || table.predecessors.length === 0) return NONE
  return table.predecessors
    .flatMap((id) => tables.get(id) ?? [])
    .filter((first) => !isGone(first) && first.uuid === table.uuid && !sameName(first.name, table.name))
}

/** The first of `firstNames` under which the principal may not do this to `table`. */
export function refusingName(
  policy: Policy,
  principal: Principal,
  action: Action,
  table: Table,
  firstNames: readonly Table[],
): Table | undefined {
  if (action === 'create' || action === 'register') return undefined
  // An engine checks its user against one name, so it cannot be left to ask both.
  const isEngine = principal.via === 'engine' || principal.subjects.some((each) => each.startsWith('engine:'))
  if (isEngine && action !== 'describe') return firstNames[0]
  return firstNames.find((first) => {
    const decision = decide(policy, principal, action, tableTarget(first.name))
    if (action !== 'select') return !decision.allowed
    // Nothing applies one name's masks and filters to a read of the other.
    return !decideRawAccess(decision, [...allColumnNames(first), ...allColumnNames(table)]).allowed
  })
}

/** Why, without the other name, which the caller may not be allowed to know. */
export const SECOND_NAME =
  'it has the uuid of a table under another name, so it needs access under both, and no engine gets it. Use the other name, or have an admin release this one'
