// Tags, types and expiry in the equality of rules, and in what one rule covers of another.
import { describe, expect, test } from 'vitest'
import { uncoveredPart } from '../../src/policy/plan/cover.ts'
import { planMove } from '../../src/policy/plan/move.ts'
import { hasSameEffect } from '../../src/policy/rule.ts'
import { policyOf } from '../support/policy.ts'
import { knownOf } from '../support/time-travel.ts'

const [FROM, TO] = [
  ['lake', 'raw', 'orders'],
  ['lake', 'sales', 'orders'],
]
const [ON_FROM, ON_TO] = [FROM, TO].map((name) => ({ table: name.join('.') }))
const [SOON, LATER] = ['2998-01-01T00:00:00Z', '2999-01-01T00:00:00Z']
const MASK = { mask: 'hash' }
const DENY = { deny: 'select' }
const TAG = { tag: 'pii', columns: 'email' }
const ALLOW = { allow: 'select', to: 'user:ada' }

function pairOf(...specs) {
  const policy = policyOf(specs.map((spec) => ({ ...ON_FROM, ...spec })))
  return [policy, ...policy.rules.values()]
}

describe.each([
  ['column tags', { ...MASK, columnTags: 'pii.*' }, { ...MASK, columnTags: 'pii.email' }],
  ['table tags', { ...DENY, tableTags: ['secret', 'hr'] }, { ...DENY, tableTags: 'secret' }],
  ['having table tags', DENY, { ...DENY, tableTags: '*' }],
  ['having column tags', DENY, { ...DENY, columnTags: '*' }],
  ['types', { ...TAG, types: ['string', 'int'] }, { ...TAG, types: 'string' }],
  ['having types', TAG, { ...TAG, types: 'string' }],
  ['tags', { ...TAG, tag: ['pii', 'key'] }, TAG],
  ['expiry', { ...ALLOW, expires: LATER }, { ...ALLOW, expires: SOON }],
  ['having an expiry', ALLOW, { ...ALLOW, expires: LATER }],
])('two rules that differ in %s', (_, ...specs) => {
  const [policy, wide, narrow] = pairOf(...specs)

  test('are not equal', () => {
    expect(hasSameEffect(wide, narrow)).toBe(false)
  })

  test('cover one way only: the one that selects more covers the other', () => {
    expect(uncoveredPart(policy, narrow, [wide])).toBeUndefined()
    expect(uncoveredPart(policy, wide, [narrow])).toBeDefined()
  })
})

test.each([
  ["a table's tag and its columns'", { tag: 'pii' }, { tag: 'pii', columns: '*' }],
  ['a mask by tag and one by name', { ...MASK, columnTags: 'email' }, { ...MASK, columns: 'email' }],
])('%s do not cover each other', (_, ...specs) => {
  const [policy, a, b] = pairOf(...specs)
  expect([uncoveredPart(policy, a, [b]), uncoveredPart(policy, b, [a])]).not.toContain(undefined)
})

test('rules are equal whatever the order and case of their tags, and the zone of their expiry', () => {
  const isSame = (...specs) => hasSameEffect(...pairOf(...specs).slice(1))
  expect(isSame({ ...DENY, tableTags: ['a', 'B'] }, { ...DENY, tableTags: ['b', 'A'] })).toBe(true)
  expect(isSame({ ...ALLOW, expires: LATER }, { ...ALLOW, expires: '2999-01-01T01:00:00+01:00' })).toBe(true)
})

test('an expiring allow does not swallow a lasting one on the new name', () => {
  const mergedBy = (moved) => {
    const policy = policyOf([
      { ...ALLOW, ...ON_FROM, ...moved },
      { ...ALLOW, ...ON_TO },
    ])
    return planMove({ policy }, FROM, TO).merged.map(({ id }) => id)
  }
  expect([mergedBy({ expires: LATER }), mergedBy({})]).toEqual([[], ['r1']])
})

test("a pattern's restriction by tag refuses a rename only if it selects something in the table", () => {
  const mask = { ...MASK, namespace: 'lake.raw', columnTags: 'pii' }
  const reasonWith = (rules, labels = {}) =>
    planMove(knownOf([mask, ...rules], { name: FROM, ...labels }), FROM, TO).refusal?.reason
  expect(reasonWith([{ ...TAG, namespace: 'lake', columns: 'ssn' }])).toBeUndefined()
  expect(reasonWith([{ ...TAG, namespace: 'lake' }])).toBe('restriction_would_escape')
  expect(reasonWith([], { columnTags: { 2: ['PII'] } })).toBe('restriction_would_escape')
  expect(reasonWith([{ ...mask, namespace: 'lake.sales' }], { columnTags: { 2: ['pii'] } })).toBeUndefined()
})
