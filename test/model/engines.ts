// P1 for a table that an engine has been given: what the engine is told must have each of its restrictions.
import { expect } from 'vitest'
import { bindDecision } from '../../src/policy/bind.ts'
import { tableAt } from '../support/opa.ts'
import { selectOf, shownOf } from '../support/time-travel.ts'

/** `masked` has the names of the columns that `eve` gets masks for, and `filters` the SQL of her filters. */
export function checkRewrites({ restrictions, fields }, name, masked, filters) {
  for (const { id, kind, field, root } of restrictions) {
    const column = fields.find((each) => each.id === (root ?? field))?.name
    const about = `P1: ${kind} ${id} is not on column ${column} of ${name}`
    if (kind === 'mask' && column) expect(masked, about).toContain(column)
    // A filter that names no column lets no row through.
    const applies = (text) =>
      text.includes(`"${column}"`) || !fields.some((each) => text.includes(`"${each.name}"`))
    if (kind === 'filter') expect(filters.some(applies), `${about}: ${filters}`).toBe(true)
  }
}

/** By field id, at any depth: no snapshot shows `eve` a masked value, and each filter still tests its own field. */
export function checkSnapshots(known, { restrictions, schemas }, name) {
  const select = selectOf(known, ['lake', ...name.split('.')])
  const shown = schemas.flatMap((schema) => shownOf(select, schema))
  const { filters } = bindDecision(select)
  for (const { id, kind, field } of restrictions) {
    const about = `P1: ${kind} ${id} is not on field ${field} of ${name}`
    if (kind === 'mask') expect(shown, about).not.toContain(field)
    if (kind === 'filter' && filters)
      expect(
        filters.map(({ column }) => column.id),
        about,
      ).toContain(field)
  }
}

/** A Ranger plugin checks its users against the last document that it downloaded, and ignores case. */
export function checkRangerFeed({ policies }, table, name) {
  const [schema, leaf] = name.toLowerCase().split('.')
  const covers = (resource, value) =>
    resource?.values.some((each) => ['*', value].includes(each.toLowerCase()))
  const covering = policies.filter(
    ({ resources }) => covers(resources.schema, schema) && covers(resources.table, leaf),
  )
  const has = (items, user) =>
    covering.some((policy) => policy[items]?.some(({ users }) => users?.includes(user)))
  for (const { id, kind, field, root } of table.restrictions) {
    if (kind === 'mask' && !table.fields.some((each) => each.id === (root ?? field))) continue
    const isKnown =
      kind === 'deny'
        ? has('denyPolicyItems', 'carl')
        : has(kind === 'mask' ? 'dataMaskPolicyItems' : 'rowFilterPolicyItems', 'eve') ||
          has('denyPolicyItems', 'eve')
    expect(isKnown, `P1: the engine loaded ${name} without ${kind} ${id}`).toBe(true)
  }
}

/** Trino's OPA plugin asks on each query, and fails the query on a 503. */
export async function checkOpaAnswers(opa, table, name) {
  const [asked, columns] = [name.toLowerCase(), table.fields.map((field) => field.name)]
  const ask = async (route, user, action) => {
    const { status, body, text } = await opa.post(route, user, action)
    expect([200, 503], text).toContain(status)
    return body.result
  }
  const select = { operation: 'SelectFromColumns', resource: tableAt(asked, { columns }) }
  const filterResources = columns.map((columnName) => ({ column: tableAt(asked, { columnName }).table }))
  const [mayCarl, mayEve, masks, filters] = await Promise.all([
    ask('allow', 'carl', select),
    ask('allow', 'eve', select),
    ask('column-masks', 'eve', { operation: 'GetColumnMask', filterResources }),
    ask('row-filters', 'eve', { operation: 'GetRowFilters', resource: tableAt(asked) }),
  ])
  const denies = table.restrictions.filter(({ kind }) => kind === 'deny')
  if (mayCarl) expect(denies, `P1: OPA let carl read ${name}`).toEqual([])
  if (!(mayEve && masks && filters)) return
  const masked = masks.map(({ index }) => columns[index])
  const expressions = filters.map(({ expression }) => expression)
  checkRewrites(table, name, masked, expressions)
}
