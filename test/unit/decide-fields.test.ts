// Tags, types, paths and attributes on one table. PROPERTY_RUNS and PROPERTY_SEED run more, or others.
import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { bindDecision } from '../../src/policy/bind.ts'
import { decide } from '../../src/policy/decide.ts'
import { userPrincipal } from '../../src/policy/policy.ts'
import { resolve } from '../../src/policy/resolve.ts'
import {
  edits,
  FIRST_SCHEMA,
  labels,
  leavesOf,
  namedBy,
  nestedRules,
  nodesOf,
  schemasAfter,
  valuesIn,
} from '../support/nested-schemas.ts'
import { policyOf } from '../support/policy.ts'
import { propertyRuns } from '../support/random.ts'
import { column } from '../support/schema.ts'
import {
  hasRawAccess,
  historyOfSchemas,
  knownOf,
  ORDERS,
  READ_ALL,
  selectOf,
  shownOf,
} from '../support/time-travel.ts'

const known = (rules, schemas, set = {}) =>
  knownOf([READ_ALL, ...rules], { ...historyOfSchemas(schemas), ...set })

test('in a table with one schema, exactly the values that the naive model hides are hidden', () => {
  const property = fc.property(nestedRules, labels, (rules, set) => {
    const nodes = nodesOf(FIRST_SCHEMA)
    // A deny takes the whole column, and a masked key its map.
    const widened = namedBy(rules, set, [FIRST_SCHEMA]).flatMap(({ rule, ids }) =>
      nodes
        .filter(({ id }) => ids.includes(id))
        .map(({ id, name, parents }) => (rule.deny || name === 'key' ? (parents[0] ?? id) : id)),
    )
    const hidden = valuesIn(widened, [FIRST_SCHEMA])
    expect(shownOf(selectOf(known(rules, [FIRST_SCHEMA], set)), FIRST_SCHEMA)).toEqual(
      leavesOf(FIRST_SCHEMA).filter((id) => !hidden.includes(id)),
    )
  })
  fc.assert(property, propertyRuns(300))
})

test('under any history, no snapshot shows a value that a rule hides, and nobody under one has the files', () => {
  let guarded = 0
  const property = fc.property(nestedRules, labels, edits.map(schemasAfter), (rules, set, schemas) => {
    const hidden = valuesIn(
      namedBy(rules, set, schemas).flatMap(({ ids }) => ids),
      schemas,
    )
    const select = selectOf(known(rules, schemas, set))
    expect(schemas.flatMap((schema) => shownOf(select, schema)).filter((id) => hidden.includes(id))).toEqual(
      [],
    )
    if (hidden.length > 0) expect(hasRawAccess(select)).toBe(false)
    guarded += hidden.length
  })
  fc.assert(property, propertyRuns(300))
  expect(guarded).toBeGreaterThan(100)
})

describe('types', () => {
  const isMasked = (types, ...had) => {
    const rules = [
      { tag: 'pii', namespace: 'lake', columns: '*', types },
      { mask: 'nullify', namespace: 'lake', columnTags: 'pii' },
    ]
    return !hasRawAccess(
      selectOf(
        known(
          rules,
          had.map((type) => [column(1, 'x', type)]),
        ),
      ),
    )
  }

  test('match a column that once had one of them', () => {
    expect([isMasked('string', 'string', 'binary'), isMasked('string', 'binary')]).toEqual([true, false])
  })

  test.each([
    ['int', 'long'],
    ['float', 'double'],
    ['date', 'timestamp'],
    ['date', 'timestamp_ns'],
  ])('of %s match a %s, which may have been promoted in a schema that is gone', (narrow, wide) => {
    expect([isMasked(narrow, wide), isMasked(wide, narrow)]).toEqual([true, false])
  })

  test('leave out parameters', () => {
    expect([isMasked('decimal', 'decimal(9, 2)'), isMasked('fixed', 'fixed[4]')]).toEqual([true, true])
  })
})

test('a column does not have the tag of a name that it has given up, though that name is masked', () => {
  const rules = [
    { tag: 'pii', namespace: 'lake', columns: 'email' },
    { mask: 'hash', namespace: 'lake', columnTags: 'pii' },
  ]
  const schemas = [[column(1, 'email')], [column(1, 'note')]]
  const select = selectOf(known(rules, schemas))
  expect(schemas.map((schema) => shownOf(select, schema))).toEqual([[], [1]])
  expect([...select.rules.tags.byField]).toEqual([])
})

test('a field is hidden inside a column that it had left before its table was first seen', () => {
  const inside = (id, name, ...fields) => column(id, name, { type: 'struct', fields })
  const schemas = [
    [inside(1, 'old', column(3, 'ssn'), column(4, 'x')), inside(2, 'new', column(5, 'y'))],
    [inside(1, 'old', column(4, 'x')), inside(2, 'new', column(3, 'ssn'), column(5, 'y'))],
  ]
  const select = selectOf(known([{ mask: 'hash', namespace: 'lake', columns: 'new.ssn' }], schemas))
  expect(schemas.map((schema) => shownOf(select, schema))).toEqual([
    [4, 5],
    [4, 5],
  ])
})

describe('a filter on an attribute', () => {
  const SUBJECTS = ['user:ada', 'user:bob', 'group:g1', 'group:g2', 'role:staff', 'everyone']
  const ADA = ['user:ada', 'group:g1', 'role:staff', 'everyone']
  const filtersOf = (filter, attributes) => {
    const policy = policyOf([READ_ALL, { filter, namespace: 'lake' }], { staff: ['group:g1'] }, attributes)
    const rules = resolve({ ...known([], [FIRST_SCHEMA]), policy }, ORDERS)
    return bindDecision(decide(rules, userPrincipal('ada', ['g1'], 'engine'), 'select')).filters
  }

  test("has the values of all the reader's subjects and of no other, and shows no rows without one", () => {
    const given = fc.dictionary(
      fc.constantFrom('zones', 'Zones', 'other'),
      fc.array(fc.constantFrom('eu', 'us', "o'x", '')),
    )
    const property = fc.property(fc.dictionary(fc.constantFrom(...SUBJECTS), given), (attributes) => {
      const own = ADA.flatMap((subject) =>
        [attributes[subject]?.zones ?? [], attributes[subject]?.Zones ?? []].flat(),
      )
      const filters = filtersOf('b.c.a IN user.ZONES', attributes)
      const values = [...new Set(own)].sort()
      expect(filters).toEqual(
        own.length > 0 && [{ op: 'in', column: expect.objectContaining({ id: 7 }), values }],
      )
    })
    fc.assert(property, propertyRuns(100))
  })

  test("leaves out values that are not of the column's type", () => {
    const of = (level) => filtersOf('e = user.level', { 'user:ada': { level } })
    expect(of([3, 'high', '1; drop', 2 ** 40])).toMatchObject([{ op: 'in', values: ['3'] }])
    expect(of('high')).toBe(false)
  })

  test('that the reader lacks leaves the other side of an OR, and nothing of an AND', () => {
    expect(filtersOf("a IN user.zones OR a = 'x'", {})).toMatchObject([{ op: '=', value: 'x' }])
    expect(filtersOf("a IN user.zones AND a = 'x'", {})).toBe(false)
  })
})
