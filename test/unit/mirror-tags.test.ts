import { describe, expect, test } from 'vitest'
import { withTags } from '../../src/mirror/service-tags.ts'
import { guardMove } from '../../src/policy/plan/guard-move.ts'
import { coversColumn } from '../../src/policy/rule.ts'
import { knownTable, mirrored } from '../support/mirrored.ts'
import {
  allBut,
  CONTRACTORS,
  filtering,
  item,
  masking,
  onTag,
  PUBLIC,
  policy,
  serviceTags,
  trino,
} from '../support/ranger-policies.ts'

const [ADA, CARL] = [['ada'], ['carl', 'contractors']]
const OPEN = policy(99, trino('*', '*'), { policyItems: [item(PUBLIC, ['all'])] })
const READABLE = policy(99, trino('*', '*'), { policyItems: [item(PUBLIC, ['select', 'insert', 'delete'])] })
const tables = ['s.t', 's.u', 'hr.pay'].map((name) => knownTable(name))
const ON_COLUMN = ['PII', trino('s', 't', 'ssn')]
const ON_TABLE = ['PII', trino('s', 'u', null)]
const ON_SCHEMA = ['PII', { catalog: 'iceberg', schema: 'hr' }]
const DENY = onTag(1, 'PII', { denyPolicyItems: [item(CONTRACTORS, ['all'])] })
const MASK = onTag(1, 'PII', { dataMaskPolicyItems: [masking(CONTRACTORS, 'MASK_HASH')] })
const EXPIRES_ON = onTag(2, 'EXPIRES_ON', {
  denyPolicyItems: [
    item(PUBLIC, ['all'], { conditions: [{ type: 'accessed-after-expiry', values: ['yes'] }] }),
  ],
})
const tagged = (policies, ...assignments) =>
  mirrored([READABLE, ...policies], { tables, tags: serviceTags(...assignments) })

describe('with the tags', () => {
  test('a deny reaches a tagged column, and everything below a tagged table or schema', () => {
    const { reads, ask, notes } = tagged([DENY], ON_COLUMN, ON_TABLE, ON_SCHEMA)
    const places = [
      ['s.t', 'id'],
      ['s.t', 'ssn'],
      ['s.u', 'id'],
      ['hr.later', 'id'],
    ]
    expect(places.map((place) => reads(CARL, ...place))).toEqual([true, false, false, false])
    expect(places.map((place) => reads(ADA, ...place))).not.toContain(false)
    expect(['s.t', 's.u'].map((name) => ask(CARL, name, 'write').allowed)).toEqual([true, false])
    expect(notes).toEqual([])
  })

  test('a mask is on a tagged column, and on every column of a tagged table', () => {
    const { ask, rules, notes } = tagged([MASK], ON_COLUMN, ['PII', trino('s', 't', 'mail')], ON_TABLE)
    const masked = (name) =>
      ['id', 'ssn'].filter((column) => ask(CARL, name).masks.some((rule) => coversColumn(rule, column)))
    expect(['s.t', 's.u', 'hr.pay'].map(masked)).toEqual([['ssn'], ['id', 'ssn'], []])
    expect(rules.slice(1)).toMatchObject([
      { mask: 'hash', namespace: 'lake', columnTags: ['PII'], to: ['group:contractors'] },
      { mask: 'hash', namespace: 'lake', tableTags: ['PII'], columns: ['*'] },
      { tag: ['PII'], table: 'lake.s.t', columns: ['mail', 'ssn'] },
      { tag: ['PII'], table: 'lake.s.u' },
    ])
    expect(notes).toEqual([])
  })

  test("a filter is on a tagged table, and not on a tagged column's", () => {
    const filter = onTag(1, 'PII', { rowFilterPolicyItems: [filtering(CONTRACTORS, 'id = 1')] })
    const { ask, notes } = tagged([filter], ON_COLUMN, ON_TABLE)
    expect(['s.t', 's.u'].map((name) => ask(CARL, name).filters.length)).toEqual([0, 1])
    expect(notes).toEqual([])
  })

  test('an allow by tag gives nothing, and does not make the deny beside it inexact', () => {
    const both = { ...DENY, ...onTag(1, 'PII', { policyItems: [item(PUBLIC, ['drop'])] }) }
    const { ask, reads, notes } = tagged([both], ON_TABLE)
    expect([ask(ADA, 's.u', 'drop').allowed, reads(ADA, 's.u'), reads(CARL, 's.u')]).toEqual([
      false,
      true,
      false,
    ])
    expect(notes).toEqual([expect.stringMatching(/what it allows by tag gives nothing/)])
  })

  test('what is for another type of service, on an unused tag, or selected by nothing makes no rule', () => {
    const elsewhere = onTag(1, 'PII', { dataMaskPolicyItems: [masking(PUBLIC, 'MASK_NULL')] }, 'hive')
    const { rules, notes } = tagged([elsewhere, EXPIRES_ON], ON_TABLE, ['GOLD', trino('s', 't')])
    expect([rules.length, notes]).toEqual([1, []])
  })

  const later = { validityPeriods: [{ startTime: '2999/01/01 00:00:00' }] }
  test.each([
    ['a condition', [EXPIRES_ON], [['EXPIRES_ON', ON_TABLE[1]]], /Conditions/],
    ['a tag with a period', [DENY], [[...ON_TABLE, later]], /only for a period/],
    [
      'a tag in another case',
      [DENY, { ...onTag(3, 'pii', { isDenyAllElse: true }) }],
      [['pii', ON_TABLE[1]]],
      /no case/,
    ],
    [
      'a category of accesses',
      [onTag(1, 'PII', { denyPolicyItems: [item(CONTRACTORS, ['_READ'])] })],
      [ON_TABLE],
      /category/,
    ],
    [
      'a mask with no equal',
      [onTag(1, 'PII', { dataMaskPolicyItems: [masking(CONTRACTORS, 'CUSTOM', 'f({col})')] })],
      [ON_TABLE],
      /no equal/,
    ],
    [
      'another mask',
      [MASK, policy(3, trino('s', 'u', 'id'), { dataMaskPolicyItems: [masking(PUBLIC, 'MASK')] })],
      [ON_TABLE],
      /overlaps/,
    ],
  ])('%s closes the tagged tables, and leaves the others open', (_, policies, assignments, note) => {
    const { reads, notes } = tagged(policies, ...assignments)
    expect(['s.u', 's.t', 'hr.later'].map((name) => reads(ADA, name))).toEqual([false, true, true])
    expect(notes).toContainEqual(expect.stringMatching(note))
    expect(notes).toContainEqual(expect.stringMatching(/no allow is carried on the tables/))
  })

  test('an allow of one column gives no count to those whom a tag denies it', () => {
    const allow = policy(2, trino('s', 't', 'ssn'), { policyItems: [item(PUBLIC)] })
    const { ask } = mirrored([allow, DENY], { tables, tags: serviceTags(ON_COLUMN) })
    expect([ADA, CARL].map((who) => ask(who, 's.t').allowed)).toEqual([true, false])
  })

  test('an excluded table keeps its tag only while a wider allow reaches it', () => {
    const options = { tables, tags: serviceTags(ON_TABLE), exclude: { tables: ['lake.s.u'] } }
    const tagRules = (policies) => mirrored(policies, options).rules.filter(({ tag }) => tag)
    expect([[DENY], [DENY, OPEN]].map((policies) => tagRules(policies).length)).toEqual([0, 1])
  })
})

test.each([
  ['the tags are not given', DENY, undefined, /is not known.*protects nothing that is tagged only in Ranger/],
  ['it has a pattern of tags', { ...DENY, ...onTag(1, 'P*', {}) }, serviceTags(ON_TABLE), /pattern of tags/],
  ['it excludes tags', { ...DENY, ...onTag(1, allBut('OK'), {}) }, serviceTags(ON_TABLE), /pattern of tags/],
  [
    "its prefix could be this service's",
    onTag(1, 'PII', { denyPolicyItems: [item(PUBLIC)] }, 'presto'),
    serviceTags(ON_TABLE),
    /type presto/,
  ],
])('a restriction by tag stops every allow if %s', (_, restriction, tags, note) => {
  const { rules, notes } = mirrored([OPEN, restriction], { tables, tags })
  expect(rules.filter(({ allow }) => allow)).toEqual([])
  expect(notes).toContainEqual(expect.stringMatching(note))
})

describe('renames', () => {
  const place = (text) => ({ table: ['lake', ...text.split('#')[0].split('.')], column: text.split('#')[1] })
  const others = [
    ['PII', trino('s', 'same', ['ssn', 'mail'])],
    ['PII', trino('s', 'other', 'mail')],
  ]
  const { policy } = tagged([MASK], ON_COLUMN, ON_TABLE, ON_SCHEMA, ...others)

  test.each([
    ['s.t', 's.new', true],
    ['s.t', 's.other', true],
    ['s.u', 's.same', true],
    ['hr.pay', 's.pay', true],
    ['s.t#ssn', 's.t#id', true],
    ['s.t', 's.same', false],
    ['s.t', 's.u', false],
    ['hr.pay', 'hr.wages', false],
    ['s.plain', 's.new', false],
    ['s.t#id', 's.t#key', false],
    ['s.u#id', 's.u#key', false],
  ])('%s to %s sheds a tag: %s', (from, to, isRefused) => {
    const { refusal } = guardMove(policy, place(from), place(to))
    expect(refusal?.reason).toBe(isRefused ? 'external_policy' : undefined)
  })
})

test.each([
  [{ ...serviceTags(), isDelta: true }, /only the latest changes/],
  [{ ...serviceTags(), op: 'delete' }, /only the latest changes/],
  [{ ...serviceTags(), serviceName: 'hive' }, /tags of service hive, not of trino/],
  [{ ...serviceTags(ON_TABLE), tags: {} }, /does not list/],
  [{ serviceName: 'trino', policies: [] }, /must have op/],
])('tags that may not be all of them are refused (%#)', (json, message) => {
  expect(() => withTags({ policies: [], roles: [] }, json, 'tags.json', 'trino')).toThrow(message)
})

test("a restriction on a column with a dot keeps that column, and takes the field's column too", () => {
  const deny = policy(1, trino('s', 't', 'a.b'), { denyPolicyItems: [item(CONTRACTORS)] })
  const { reads, notes } = mirrored([READABLE, deny])
  expect(['a.b', 'a', 'b'].map((column) => reads(CARL, 's.t', column))).toEqual([false, false, true])
  expect(notes).toEqual([expect.stringMatching(/field at that path/)])

  const allow = policy(1, trino('s', 't', 'a.b'), { policyItems: [item(PUBLIC)] })
  const narrow = mirrored([allow], { tables: [knownTable('s.t', '', ['a', 'a.b'])] })
  expect(['a.b', 'a'].map((column) => narrow.reads(CARL, 's.t', column))).toEqual([true, false])
})

test("a filter's user.NAME is a field in Ranger, and is never read as an attribute", () => {
  const filtered = (sql) =>
    mirrored([
      READABLE,
      policy(1, trino('s', 't', null), { rowFilterPolicyItems: [filtering(CONTRACTORS, sql)] }),
    ])
  const { reads, notes } = filtered('id = 1 OR region = user.region')
  expect([reads(ADA, 's.t'), reads(CARL, 's.t')]).toEqual([true, false])
  expect(notes).toContainEqual(expect.stringMatching(/outside Holdfast's filter language/))
  expect(filtered("t.region = 'eu'").notes).toEqual([expect.stringMatching(/reads t\.region.*no rows/)])
})
