import { expect, test } from 'vitest'
import { planMove } from '../../src/policy/plan/move.ts'
import { policyOf } from '../support/policy.ts'

const FROM = ['lake', 'sales', 'orders']
const TO = ['lake', 'open', 'orders']
const leaving = (rule) => ({ namespace: 'lake.sales', ...rule })
const waiting = (rule) => ({ table: 'lake.open.*', ...rule })
const DENY = { deny: ['select'], to: ['group:g'] }
const MASK = { mask: 'hash', columns: ['email'], to: ['group:g'], except: ['user:a'] }

test.each([
  ['an equal deny', DENY, [DENY]],
  ['a deny of everything to everyone', DENY, [{ deny: 'all' }]],
  ['two denies together', { ...DENY, deny: ['select', 'write'] }, [DENY, { ...DENY, deny: 'write' }]],
  ['a deny of the table, for one of a column', { ...DENY, columns: 'email' }, [DENY]],
  ['a wider column pattern', { ...DENY, columns: 'e*l' }, [{ ...DENY, columns: 'E*' }]],
  ['a mask that exempts fewer', MASK, [{ ...MASK, except: [] }]],
  [
    'the same filter, spelled differently',
    { filter: "region = 'eu'" },
    [{ filter: `NOT ("REGION" != 'eu')` }],
  ],
  ["the move's own copy", DENY, [{ ...DENY, table: 'lake.sales.orders' }]],
])('a pattern may be left behind if the new name has %s', (_, rule, covers) => {
  expect(
    planMove({ policy: policyOf([leaving(rule), ...covers.map(waiting)]) }, FROM, TO).refusal,
  ).toBeUndefined()
})

test.each([
  ['nothing', DENY, [], 'deny select to group:g'],
  ["a deny to the group's only member", DENY, [{ ...DENY, to: 'user:a' }], 'deny select to group:g'],
  ['a deny with an exemption', DENY, [{ ...DENY, except: 'user:a' }], 'deny select to group:g'],
  ['a deny of every column', DENY, [{ ...DENY, columns: '*' }], 'deny select to group:g'],
  ['a deny that the next move would shed', DENY, [{ ...DENY, follow: 'name' }], 'deny select to group:g'],
  [
    'a deny to everyone, which spares engines',
    { ...DENY, to: 'engine:e' },
    [{ deny: 'all' }],
    'deny select to engine:e',
  ],
  ['another mask', MASK, [{ ...MASK, mask: 'redact' }], 'mask hash of email to group:g except user:a'],
  [
    'a mask of fewer columns',
    { ...MASK, columns: ['email', 'ssn'] },
    [MASK],
    'mask hash of ssn to group:g except user:a',
  ],
  ['another filter', { filter: "region = 'eu'" }, [{ filter: "region = 'EU'" }], 'filter to everyone'],
])('a pattern refuses the move if the new name has only %s', (_, rule, covers, missing) => {
  const { refusal } = planMove({ policy: policyOf([leaving(rule), ...covers.map(waiting)]) }, FROM, TO)
  expect(refusal).toMatchObject({ reason: 'restriction_would_escape', rows: [{ id: 'r0', missing }] })
})

test('a rule that follows its name stays where it is and never refuses', () => {
  const rules = [
    leaving(DENY),
    { ...DENY, table: 'lake.sales.orders' },
    { allow: 'select', to: 'everyone', table: 'lake.sales.orders' },
  ]
  const plan = planMove({ policy: policyOf(rules.map((rule) => ({ ...rule, follow: 'name' }))) }, FROM, TO)
  expect(plan).toMatchObject({ refusal: undefined, copies: [], moves: [] })
})

test('a copy names exactly the new table, whatever characters are in its name', () => {
  const [copy] = planMove({ policy: policyOf([{ ...DENY, table: 'lake.sales.orders' }]) }, FROM, [
    'lake',
    'a b',
    'x.*"',
  ]).copies
  expect(copy.stored).toMatchObject({ table: 'lake."a b"."x.*"""', origin: 'copy', copiedFrom: 'r0' })
})
