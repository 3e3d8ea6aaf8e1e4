import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { planColumnMove } from '../../src/policy/plan/column-move.ts'
import { columnsReadBy } from '../../src/policy/plan/rename-in-rule.ts'
import { Policy } from '../../src/policy/policy.ts'
import { coversColumn, parseRule } from '../../src/policy/rule.ts'
import { ruleSchema } from '../../src/policy/rule-spec.ts'
import { formerColumns } from '../../src/policy/table/column-history.ts'
import { COLUMNS } from '../support/client.ts'
import { column, renamed } from '../support/schema.ts'

const NAME = ['lake', 'sales', 'orders']
const MASK = { mask: 'hash', columns: 'email' }
const FILTER = { filter: "region = 'eu'" }
const ALLOW = { allow: 'select', columns: ['id', 'email'], to: 'user:ada' }
const EVERY_TABLE = { table: 'lake.sales.*' }

/** A table and its rules `r0`, `r1`…, which a plan that is not refused is applied to. */
function tableWith(specs, columns = COLUMNS) {
  const policy = new Policy()
  for (const [index, { origin = 'api', ...spec }] of specs.entries()) {
    policy.putRule(
      parseRule({ ...ruleSchema.parse({ id: `r${index}`, table: NAME.join('.'), ...spec }), origin }),
    )
  }
  const table = {
    policy,
    history: { columns, formerColumns: [] },
    change(next, unselected = []) {
      const { columns, formerColumns: former } = table.history
      const after = {
        columns: next,
        formerColumns: formerColumns(next, [...former, ...columns, ...unselected]),
      }
      const plan = planColumnMove(policy, NAME, table.history, after)
      if (plan.refusal) return plan
      for (const rule of plan.outdated) policy.deleteRule(rule.id)
      for (const rule of [...plan.copies, ...plan.rewritten]) policy.putRule(rule)
      table.history = after
      return plan
    },
    rename: (names) => table.change(renamed(names, table.history.columns)),
    rules: () => [...policy.rules.values()].map(({ stored }) => stored),
  }
  return table
}

describe('a column rename carries', () => {
  test.each([
    [
      'a mask, by a copy',
      [MASK],
      { email: 'contact' },
      [{ columns: ['email'] }, { columns: ['contact'], copiedFrom: 'r0' }],
    ],
    [
      'one column of a deny',
      [{ deny: 'select', columns: ['email', 'amount'] }],
      { amount: 'total' },
      [{ columns: ['email', 'amount'] }, { columns: ['total'] }],
    ],
    ['an allow, under its id', [ALLOW], { email: 'contact' }, [{ id: 'r0', columns: ['id', 'contact'] }]],
    [
      'a filter, by rewriting it',
      [FILTER],
      { region: 'sales "zone"' },
      [{ id: 'r0', filter: `"sales ""zone""" = 'eu'` }],
    ],
    ['a name with a star as text', [MASK], { email: 'e*' }, [{}, { columns: ['"e*"'] }]],
    [
      'the input of a mask',
      [{ mask: { column: 'region' }, columns: 'email' }],
      { region: 'zone' },
      [{ mask: { column: 'zone' } }],
    ],
    [
      'a mask built from its own column',
      [{ mask: { concat: [{ column: 'email' }, '!'] }, columns: 'email' }],
      { email: 'to' },
      [{ mask: { concat: [{ column: 'email' }, '!'] } }, { mask: { concat: [{ column: 'to' }, '!'] } }],
    ],
    [
      'a mask to both sides of a swap',
      [MASK],
      { email: 'region', region: 'email' },
      [{ columns: ['email'] }, { columns: ['region'] }],
    ],
    [
      'nothing for a change of case',
      [MASK, FILTER],
      { email: 'EMAIL', region: 'Region' },
      [{ columns: ['email'] }, FILTER],
    ],
    [
      'nothing for a pattern that still covers',
      [{ ...MASK, columns: 'e*' }],
      { email: 'email2' },
      [{ columns: ['e*'] }],
    ],
    [
      'nothing that follows the name',
      [
        { ...MASK, follow: 'name' },
        { ...FILTER, follow: 'name' },
      ],
      { email: 'a', region: 'b' },
      [{ columns: ['email'] }, FILTER],
    ],
    [
      'nothing for a pattern whose new name is as restricted',
      [
        { ...MASK, ...EVERY_TABLE },
        { ...MASK, columns: 'to' },
      ],
      { email: 'to' },
      [{}, {}],
    ],
  ])('%s', (_, rules, names, expected) => {
    const table = tableWith(rules)
    expect(table.rename(names).refusal).toBeUndefined()
    expect(table.rules()).toMatchObject(expected)
  })

  test('nothing more when it is repeated back and forth', () => {
    const table = tableWith([MASK, FILTER, ALLOW])
    for (let round = 0; round < 3; round++) {
      expect(table.rename({ email: 'contact', region: 'zone' }).refusal).toBeUndefined()
      expect(table.rename({ contact: 'email', zone: 'region' }).refusal).toBeUndefined()
    }
    expect(table.rules()).toHaveLength(4)
  })

  test('an edited mask over its outdated copy', () => {
    const table = tableWith([MASK])
    table.rename({ email: 'contact' })
    table.rename({ contact: 'email' })
    table.policy.putRule(parseRule({ ...table.rules()[0], mask: 'nullify' }))
    expect(table.rename({ email: 'contact' }).outdated).toHaveLength(1)
    expect(table.rules().map(({ mask }) => mask)).toEqual(['nullify', 'nullify'])
  })

  test('a mask to a dropped column that comes back under another name', () => {
    const table = tableWith([MASK])
    table.rename({ email: null })
    expect(table.change(renamed({ email: 'note' })).copies[0].stored.columns).toEqual(['note'])
  })

  test('a mask, but no allow, to a name in a schema that is not selected', () => {
    const plan = tableWith([MASK, ALLOW]).change(COLUMNS, renamed({ email: 'note' }))
    expect(plan.copies[0].stored.columns).toEqual(['note'])
    expect(plan.rewritten).toEqual([])
  })

  test('a note of the allow patterns that it leaves and enters', () => {
    const table = tableWith([
      { ...ALLOW, columns: 'e*' },
      { ...ALLOW, columns: 'pub_*', to: 'user:eve' },
    ])
    expect(table.rename({ email: 'pub_email' })).toMatchObject({
      left: [{ id: 'r0' }],
      gained: [{ id: 'r1' }],
    })
  })
})

describe('a change of schema is refused for', () => {
  const nested = (fields) => column(5, 'extra', { type: 'struct', fields })
  test.each([
    [
      'a column pattern that would stop covering',
      [{ ...MASK, columns: 'e*' }],
      renamed({ email: 'to' }),
      'restriction_would_escape',
      'r0',
    ],
    [
      'a mask that covers many tables',
      [{ ...MASK, ...EVERY_TABLE }],
      renamed({ email: 'to' }),
      'restriction_would_escape',
      'r0',
    ],
    [
      'a cover that reaches fewer people',
      [
        { ...MASK, ...EVERY_TABLE },
        { ...MASK, columns: 'to', to: 'user:ada' },
      ],
      renamed({ email: 'to' }),
      'restriction_would_escape',
      'r0',
    ],
    ['a mirrored mask', [{ ...MASK, origin: 'ranger' }], renamed({ email: 'to' }), 'external_policy', 'r0'],
    [
      'a swap of different masks',
      [MASK, { mask: 'redact', columns: 'region' }],
      renamed({ email: 'region', region: 'email' }),
      'mask_conflict',
      'r1',
    ],
    ["dropping a filter's column", [FILTER], renamed({ region: null }), 'filter_column', 'r0'],
    [
      'a filter that covers many tables',
      [{ ...FILTER, ...EVERY_TABLE }],
      renamed({ region: 'zone' }),
      'filter_column',
      'r0',
    ],
    [
      "swapping a filter's column",
      [FILTER],
      renamed({ email: 'region', region: 'email' }),
      'filter_column',
      'r0',
    ],
    [
      "reusing a filter column's old name",
      [FILTER],
      [...renamed({ region: 'zone' }), column(5, 'region')],
      'filter_column',
      'r0',
    ],
    ["a twin of a filter's column", [FILTER], [...COLUMNS, column(5, 'REGION')], 'filter_column', 'r0'],
    [
      "giving an allowed column a hidden one's name",
      [ALLOW],
      renamed({ region: null, email: 'region' }),
      'filter_column',
      'r0',
    ],
    [
      'a mask that would come to read its own column',
      [{ mask: { column: 'region' }, columns: 'email' }],
      renamed({ region: null, email: 'region' }),
      'mask_conflict',
      'r0',
    ],
    [
      'moving a masked column into a struct',
      [MASK],
      [...renamed({ email: null }), nested([column(2, 'x')])],
      'restriction_would_escape',
      'r0',
    ],
  ])('%s', (_, rules, columns, reason, id) => {
    const { refusal } = tableWith(rules).change(columns)
    expect(refusal).toMatchObject({ reason, rows: [{ id }] })
    expect(refusal.explanation).toContain(id)
  })
})

test('a hidden column cannot take the allowed name of one that was dropped and came back', () => {
  const table = tableWith([ALLOW])
  const others = COLUMNS.filter(({ name }) => name !== 'id')
  table.change(others)
  table.change([column(1, 'back'), ...others])
  expect(table.rename({ amount: 'id' }).refusal).toBeDefined()
})

test('a filter follows its column when every column is renamed at once', () => {
  const table = tableWith([FILTER])
  table.rename(Object.fromEntries(COLUMNS.map(({ name }) => [name, `new_${name}`])))
  expect(table.rules()).toMatchObject([{ filter: "new_region = 'eu'" }])
})

test('no run of accepted changes lets any name of a column slip its rules', () => {
  const names = ['id', 'email', 'region', 'amount', 'a', 'b', 'c']
  const edit = fc.record({ id: fc.integer({ min: 1, max: 6 }), name: fc.constantFrom(...names, null) })
  const change = fc.record({
    edits: fc.array(edit, { minLength: 1, maxLength: 3 }),
    isSelected: fc.boolean(),
  })
  let accepted = 0
  const check = (changes) => {
    const table = tableWith([MASK, FILTER, { deny: 'select', columns: 'amount' }, ALLOW])
    for (const { edits, isSelected } of changes) {
      const byId = new Map(table.history.columns.map(({ id, name }) => [id, name]))
      for (const { id, name } of edits) byId.set(id, name)
      const next = [...byId].flatMap(([id, name]) => (name ? [column(id, name)] : []))
      if (new Set(next.map(({ name }) => name)).size < next.length) continue
      const plan = isSelected ? table.change(next) : table.change(table.history.columns, next)
      if (!plan.refusal) accepted += plan.renames.length

      const rules = [...table.policy.rules.values()]
      const [filtered] = columnsReadBy(table.policy.rules.get('r1'))
      const has = (kind, name) => rules.some((rule) => rule.kind === kind && coversColumn(rule, name))
      expect(table.history.columns.find(({ id }) => id === 3).name).toBe(filtered)
      for (const { id, name } of [...table.history.columns, ...table.history.formerColumns]) {
        if (id === 2) expect(has('mask', name)).toBe(true)
        if (id === 4) expect(has('deny', name)).toBe(true)
        if (id !== 3) expect(name).not.toBe(filtered)
        if (id === 3 || id === 4) expect(has('allow', name)).toBe(false)
      }
    }
  }
  fc.assert(fc.property(fc.array(change, { maxLength: 8 }), check), { numRuns: 500 })
  expect(accepted).toBeGreaterThan(50)
})
