// How tags and paths follow a change of schema. PROPERTY_RUNS and PROPERTY_SEED run more, or others.
import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { bindDecision } from '../../src/policy/bind.ts'
import { planColumnMove } from '../../src/policy/plan/column-move.ts'
import { parseRule } from '../../src/policy/rule.ts'
import { COLUMNS } from '../support/client.ts'
import {
  edited,
  edits,
  FIRST_SCHEMA,
  labels,
  namedBy,
  nestedRules,
  nodesOf,
  valuesIn,
} from '../support/nested-schemas.ts'
import { policyOf } from '../support/policy.ts'
import { propertyRuns } from '../support/random.ts'
import { RuledTable } from '../support/ruled-table.ts'
import { column, NESTED, renamed, renamedById, struct } from '../support/schema.ts'
import { hasRawAccess, historyOfSchemas, ORDERS, shownOf } from '../support/time-travel.ts'

const OWN = { table: ORDERS.join('.') }
const LAKE = { namespace: 'lake' }

function refusalOf(rules, before, after) {
  const policy = policyOf(rules)
  return planColumnMove(policy, ORDERS, historyOfSchemas([before]), historyOfSchemas([before, after])).refusal
}

test('after any run of accepted changes, no path in any snapshot shows a value that a rule hid', () => {
  let carried = 0
  const property = fc.property(nestedRules, labels, edits, (rules, set, changes) => {
    const table = new RuledTable(rules, FIRST_SCHEMA, set)
    const named = new Set()
    const note = () => {
      const { columns } = table.record
      for (const { ids } of namedBy(rules, set, table.schemas, columns)) for (const id of ids) named.add(id)
    }
    note()
    for (const change of changes) {
      if (table.change(edited(table.record.columns, table.schemas, change), change.isSelected)) continue
      note()
      const { select, schemas } = table
      const hidden = valuesIn([...named], schemas)
      expect(
        schemas.flatMap((schema) => shownOf(select, schema)).filter((id) => hidden.includes(id)),
      ).toEqual([])
      if (hidden.length > 0) expect(hasRawAccess(select)).toBe(false)
    }
    carried += table.rules.length - rules.length
  })
  fc.assert(property, propertyRuns(200))
  expect(carried).toBeGreaterThan(20)
})

test('after any run of accepted changes, a filter on a field tests that field in every snapshot, or fails', () => {
  let rewritten = 0
  const property = fc.property(fc.constantFrom(OWN, LAKE), edits, (scope, changes) => {
    const table = new RuledTable([{ ...scope, filter: "b.c.a = 'eu'" }], FIRST_SCHEMA)
    for (const change of changes)
      table.change(edited(table.record.columns, table.schemas, change), change.isSelected)
    const [filter] = bindDecision(table.select).filters
    const { name } = (filter.operands ?? [filter]).find((each) => each.column.id === 7).column
    const tested = nodesOf(table.schemas.flat()).filter(
      ({ paths, parents }) => paths[0] === name && parents.length > 0,
    )
    expect([...new Set(tested.map(({ id }) => id))]).toEqual([7])
    if (name !== 'b.c.a') rewritten++
  })
  fc.assert(property, propertyRuns(200))
  expect(rewritten).toBeGreaterThan(5)
})

describe('a change inside a column is refused for', () => {
  const STREET = { ...OWN, mask: 'hash', columns: 'customer.address.street' }
  const COUNTRY = { ...OWN, filter: "customer.address.country = 'de'" }
  const moved = [...renamedById({ 7: null }), column(16, 'other', struct(column(7, 'street')))]
  test.each([
    [
      'a path pattern that would stop covering',
      { ...STREET, columns: 'customer.*' },
      renamedById({ 2: 'client' }),
      'restriction_would_escape',
    ],
    [
      'a path that covers many tables',
      { ...STREET, table: 'lake.sales.*' },
      renamedById({ 6: 'home' }),
      'restriction_would_escape',
    ],
    ['fields that would share a path', STREET, renamedById({ 7: 'country', 8: 'street' }), 'mask_conflict'],
    [
      "a filter's field that would share a path",
      COUNTRY,
      renamedById({ 7: 'country', 8: 'land' }),
      'filter_column',
    ],
    ["dropping the parent of a filter's field", COUNTRY, renamedById({ 6: null }), 'filter_column'],
    [
      'a filter on a field that covers many tables',
      { ...COUNTRY, table: 'lake.sales.*' },
      renamedById({ 2: 'client' }),
      'filter_column',
    ],
    ['a field that would move to another parent', STREET, moved, 'restriction_would_escape'],
  ])('%s', (_, rule, after, reason) => {
    const refusal = refusalOf([rule], NESTED, after)
    expect(refusal.reason).toBe(reason)
    expect(refusal.explanation.match(/rule r0/g)).toHaveLength(1)
  })

  test('a tag by type on every column, which is no cover for a field inside one', () => {
    const tag = { ...LAKE, tag: 'pii', types: 'string' }
    const rules = [
      { ...tag, columns: '*.street' },
      { ...tag, columns: '*' },
    ]
    expect(refusalOf(rules, NESTED, renamedById({ 7: 'road' }))?.rows).toMatchObject([{ id: 'r0' }])
  })
})

test('a pattern that takes in the whole column covers a field inside it', () => {
  const mask = { ...LAKE, mask: 'nullify' }
  const refusalWith = (columns) =>
    refusalOf(
      [
        { ...mask, columns: '*.street' },
        { ...mask, columns },
      ],
      NESTED,
      renamedById({ 7: 'road' }),
    )
  expect(['*', 'cust*', '*road'].map((columns) => refusalWith(columns)?.reason)).toEqual([
    undefined,
    undefined,
    'restriction_would_escape',
  ])
})

test('a restriction on tagged tables refuses a change of schema only in a table with the tag', () => {
  const secret = { ...LAKE, tableTags: 'secret' }
  const rules = [
    { ...secret, mask: 'hash', columns: 'email' },
    { ...secret, filter: "region = 'eu'" },
  ]
  for (const [names, id] of [
    [{ email: 'contact' }, 'r0'],
    [{ region: null }, 'r1'],
  ]) {
    const refusedBy = (more, set) => new RuledTable([...rules, ...more], COLUMNS, set).change(renamed(names))
    expect(refusedBy([])).toBeUndefined()
    expect(refusedBy([{ ...OWN, tag: 'secret' }])).toEqual([id])
    expect(refusedBy([], { tags: ['secret'] })).toEqual([id])
  }
})

test('a copy that lists a column too is not outdated by a rename of its field', () => {
  const copy = { ...OWN, mask: 'nullify', origin: 'copy', copiedFrom: 'first' }
  const table = new RuledTable([], NESTED)
  for (const rule of policyOf([{ ...copy, columns: ['id', 'customer.name'] }]).rules.values())
    table.known.policy.putRule(rule)
  table.change(renamedById({ 5: 'alias' }))
  table.known.policy.putRule(parseRule({ ...table.rules.at(-1), to: ['user:eve'] }))
  expect(table.change(NESTED)).toBeUndefined()
  expect(shownOf(table.select, NESTED)).not.toContain(1)
})

test("a schema that is not selected may not give a filter's path to another field", () => {
  const table = new RuledTable([{ ...OWN, filter: "customer.name = 'x'" }], NESTED)
  const other = NESTED.with(1, column(2, 'customer', struct(column(16, 'name'))))
  expect(table.change(other, false)).toEqual(['r0'])
})

describe('columns whose tags select', () => {
  const swap = (second) => {
    const masks = [
      { ...LAKE, mask: 'hash', columnTags: 'a' },
      { ...LAKE, mask: second, columnTags: 'b' },
    ]
    const tags = [
      { ...OWN, tag: 'a', columns: 'email' },
      { ...OWN, tag: 'b', columns: 'region' },
    ]
    return refusalOf([...masks, ...tags], COLUMNS, renamed({ email: 'region', region: 'email' }))
  }

  test('different masks may not swap names', () => {
    expect(swap('redact')).toMatchObject({ reason: 'mask_conflict', rows: [{ id: 'r3', kind: 'tag' }] })
  })

  test('equal masks may', () => {
    expect(swap('hash')).toBeUndefined()
  })
})
