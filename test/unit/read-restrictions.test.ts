import { parse, stringify } from 'lossless-json'
import { expect, test } from 'vitest'
import { toReadRestrictions } from '../../src/engines/plan/read-restrictions.ts'
import { decide } from '../../src/policy/decide.ts'
import { Policy, userPrincipal } from '../../src/policy/policy.ts'
import { resolve } from '../../src/policy/resolve.ts'
import { parseRule } from '../../src/policy/rule.ts'
import { ruleSchema } from '../../src/policy/rule-spec.ts'
import { newTable } from '../../src/policy/table/tables.ts'
import { ALL_COLUMNS, order, randomReaders, randomRows } from '../support/random-reads.ts'

const rows = randomRows('restricted rows', 60, ALL_COLUMNS)

function restrictions(rules, { user = 'ada', columns = ALL_COLUMNS, upstream = undefined } = {}) {
  const policy = new Policy()
  for (const [index, rule] of [{ allow: 'select', to: 'everyone' }, ...rules].entries()) {
    policy.putRule(
      parseRule({ ...ruleSchema.parse({ id: `r${index}`, table: 'c.n.t', ...rule }), origin: 'api' }),
    )
  }
  const table = newTable({
    kind: 'table',
    name: ['c', 'n', 't'],
    uuid: '',
    location: '',
    columns,
    formerColumns: [],
  })
  const select = decide(resolve({ policy }, table), userPrincipal(user, [], 'engine'), 'select')
  return toReadRestrictions(select, user, upstream)
}

/** Iceberg's expression spec: two truth values, and NULL and NaN unequal to every constant. */
function holds(predicate, row) {
  if (typeof predicate === 'boolean') return predicate
  const { type, left, right, child, values } = predicate
  if (type === 'and') return holds(left, row) && holds(right, row)
  if (type === 'or') return holds(left, row) || holds(right, row)
  const column = ALL_COLUMNS.find(({ id }) => id === Number((child ?? left).id))
  const cell = row[column.name]
  const sign = (value) =>
    cell === null ? Number.NaN : order(column.type, cell, padded(column, String(value)))
  const positive = {
    null: () => cell === null,
    eq: () => sign(right.value) === 0,
    lt: () => sign(right.value) < 0,
    gt: () => sign(right.value) > 0,
    'lt-eq': () => sign(right.value) <= 0,
    'gt-eq': () => sign(right.value) >= 0,
    in: () => values.some((value) => sign(value) === 0),
    'starts-with': () => cell?.startsWith(right.value) ?? false,
  }[type.replace(/^(is|not)-/, '')]
  return positive() !== type.startsWith('not-')
}

function padded({ type }, text) {
  if (!type.startsWith('time')) return text
  const [, seconds, fraction = '.', zone] = /^(.*?\d\d:\d\d:\d\d)(\.\d+)?(\+00:00)?$/.exec(text)
  return seconds + fraction.padEnd(7, '0') + (zone ? 'Z' : '')
}

function shown({ filters, user }) {
  const rules = filters.map(({ text }) => ({ filter: text }))
  const { 'required-row-filter': filter } = parse(stringify(restrictions(rules, { user })))
  return rows.filter((row) => holds(filter, row))
}

test('a row filter shows what a naive model shows, nulls included', () => {
  for (const reader of randomReaders('exact', 400, { columns: ALL_COLUMNS, prefixesOnly: () => true })) {
    expect(shown(reader), reader.about).toEqual(rows.filter(reader.shows))
  }
})

test('a LIKE pattern that Iceberg cannot say only hides more', () => {
  for (const reader of randomReaders('stricter', 400, { columns: ALL_COLUMNS })) {
    expect(shown(reader).every(reader.shows), reader.about).toBe(true)
  }
  expect(restrictions([{ filter: "name LIKE '%c'" }])).toEqual({ 'required-row-filter': false })
})

test.each([
  ['hash', 'name', 'sha-256-global'],
  ['redact', 'name', 'mask-alphanum'],
  ['first4', 'name', 'show-first-4'],
  ['last4', 'code', 'show-last-4'],
  ['year', 'born', 'truncate-to-year'],
  ['month', 'seen', 'truncate-to-month'],
  ['nullify', 'name', 'replace-with-null'],
  ['hash', 'score', 'replace-with-null'],
  [{ substring: [1, 2] }, 'name', 'replace-with-null'],
  ['nullify', 'code', 'mask-to-fixed-value'],
])('the mask %j on %s is the action %s', (mask, name, action) => {
  const { id } = ALL_COLUMNS.find((column) => column.name === name)
  expect(restrictions([{ mask, columns: name }])).toEqual({
    'required-column-projections': [{ 'field-id': id, action }],
  })
})

test('a required column that no action can hide leaves no rows', () => {
  const columns = [{ id: 1, name: 'place', type: 'geometry(srid:4326)', required: true }]
  expect(restrictions([{ mask: 'nullify', columns: 'place' }], { columns })).toEqual({
    'required-row-filter': false,
  })
})

test("the upstream's own restrictions still hold", () => {
  const theirs = { type: 'is-null', child: { type: 'reference', id: 5 } }
  const upstream = {
    'required-row-filter': theirs,
    'required-column-projections': [
      { 'field-id': 2, action: 'show-last-4' },
      { 'field-id': 3, action: 'mask-alphanum' },
    ],
  }
  expect(restrictions([{ filter: 'big IS NULL' }, { mask: 'hash', columns: 'name' }], { upstream })).toEqual({
    'required-row-filter': {
      type: 'and',
      left: theirs,
      right: { ...theirs, child: { type: 'reference', id: 6 } },
    },
    'required-column-projections': [
      { 'field-id': 2, action: 'replace-with-null' },
      { 'field-id': 3, action: 'mask-alphanum' },
    ],
  })
})
