// What an engine would show of a snapshot, given Holdfast's decision. It knows names alone, and never field ids.
import { maskOn } from '../../src/policy/bind.ts'
import { decide, decideRawAccess, mayReadColumn } from '../../src/policy/decide.ts'
import { userPrincipal } from '../../src/policy/policy.ts'
import { resolve } from '../../src/policy/resolve.ts'
import { historyAfter, schemaOf } from '../../src/policy/table/schema-history.ts'
import { newTable, Tables } from '../../src/policy/table/tables.ts'
import { COLUMNS } from './client.ts'
import { childrenIn, leavesOf } from './nested-schemas.ts'
import { policyOf } from './policy.ts'

export const ORDERS = ['lake', 'sales', 'orders']
export const READ_ALL = { id: 'read', allow: 'select', namespace: 'lake', to: 'everyone' }

/** These rules, and the record of one table. */
export function knownOf(rules, record = {}) {
  const tables = new Tables()
  const facts = { uuid: 'orders', location: '', ...schemaOf(COLUMNS) }
  tables.put({ ...newTable({ kind: 'table', name: ORDERS, ...facts }), revision: 1, ...record })
  return { policy: policyOf(rules), tables, version: 1 }
}

export const historyOfSchemas = (schemas, current = schemas.at(-1)) =>
  historyAfter(current, schemas.map(schemaOf))

export const selectOf = (known, name = ORDERS) =>
  decide(resolve(known, name), userPrincipal('eve', [], 'engine'), 'select')

export const hasRawAccess = (select) => decideRawAccess(select, select.rules.columnNames).allowed

/** The ids of the values that a query of the snapshot with this schema gets as they are stored. */
export const shownOf = (select, schema) =>
  schema
    .filter(({ name }) => mayReadColumn(select, name))
    .flatMap((stored) => shown(stored, maskOn(select, stored.name), select.rules.columnCalled(stored.name)))

/** `built` is the column or field as the mask's expression spells it out. */
function shown(stored, mask, built) {
  if (!mask) return leavesOf([stored])
  if (mask.type !== 'fields') return []
  return childrenIn(built).flatMap((child) => {
    const read = childrenIn(stored).find(({ name }) => name === child.name)
    return read ? shown(read, mask.masks.get(child.id), child) : []
  })
}
