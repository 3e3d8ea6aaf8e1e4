import { parse, stringify } from 'lossless-json'
import { describe, expect, test } from 'vitest'
import { toReadRestrictions } from '../../src/engines/plan/read-restrictions.ts'
import { decide } from '../../src/policy/decide.ts'
import { userPrincipal } from '../../src/policy/policy.ts'
import { resolve } from '../../src/policy/resolve.ts'
import { historyAfter, schemaOf } from '../../src/policy/table/schema-history.ts'
import { newTable } from '../../src/policy/table/tables.ts'
import { policyOf } from '../support/policy.ts'
import {
  NESTED_COLUMNS,
  NESTED_FIELDS,
  randomNestedReaders,
  randomNestedRows,
  replaced,
  valueAt,
} from '../support/random-fields.ts'
import { ALL_COLUMNS, order, randomReaders, randomRows } from '../support/random-reads.ts'

const rows = randomRows('restricted rows', 60, ALL_COLUMNS)

function restrictions(rules, options = {}) {
  const { user = 'ada', columns = ALL_COLUMNS, upstream, before, attributes, labels } = options
  const all = [{ allow: 'select', to: 'everyone' }, ...rules].map((rule) => ({ table: 'c.n.t', ...rule }))
  const policy = policyOf(all, {}, attributes)
  const table = newTable({
    kind: 'table',
    name: ['c', 'n', 't'],
    uuid: '',
    location: '',
    ...historyAfter(columns, before ? [schemaOf(before)] : []),
  })
  const select = decide(
    resolve({ policy }, { ...table, ...labels }),
    userPrincipal(user, [], 'engine'),
    'select',
  )
  return toReadRestrictions(select, user, upstream)
}

/** Iceberg's expression spec: two truth values, and NULL and NaN unequal to every constant. */
function holds(predicate, row, columns = ALL_COLUMNS) {
  if (typeof predicate === 'boolean') return predicate
  const { type, left, right, child, values } = predicate
  if (type === 'and') return holds(left, row, columns) && holds(right, row, columns)
  if (type === 'or') return holds(left, row, columns) || holds(right, row, columns)
  const column = columns.find(({ id }) => id === Number((child ?? left).id))
  const cell = valueAt(row, column.path ?? [column.name])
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

describe('nested fields', () => {
  const [NULL, FIXED] = ['replace-with-null', 'mask-to-fixed-value']
  const ACTIONS = {
    hash: 'sha-256-global',
    redact: 'mask-alphanum',
    first4: 'show-first-4',
    last4: 'show-last-4',
  }
  const idOf = (path) => NESTED_FIELDS.find((field) => field.path.join('.') === path).id
  const pathOf = (wanted) => NESTED_FIELDS.find(({ id }) => id === wanted).path.join('.')

  /** The actions by the paths that their fields have in `NESTED_COLUMNS`. */
  function actions(rules, options = {}) {
    const given = restrictions(rules, { columns: NESTED_COLUMNS, ...options })
    return Object.fromEntries(
      (given['required-column-projections'] ?? []).map((each) => [pathOf(each['field-id']), each.action]),
    )
  }

  /** A table that had `NESTED_COLUMNS`, until these paths were renamed or, with null, dropped. */
  function evolved(changes) {
    const names = new Map(Object.entries(changes).map(([path, name]) => [idOf(path), name]))
    const change = (fields) =>
      fields
        .filter(({ id }) => names.get(id) !== null)
        .map((field) => ({ ...field, name: names.get(field.id) ?? field.name }))
    const columns = JSON.parse(JSON.stringify(NESTED_COLUMNS), (key, value) =>
      key === 'fields' ? change(value) : value,
    )
    return { before: NESTED_COLUMNS, columns: change(columns) }
  }

  test('rules by path, tag and attribute show what a naive model shows, in a form that the spec allows', () => {
    const nestedRows = randomNestedRows('nested rows', 30)
    for (const reader of randomNestedReaders('nested', 300)) {
      const { user, rules, attributes, about } = reader
      const options = { columns: NESTED_COLUMNS, user, attributes }
      const filter = parse(stringify(restrictions(rules, options)))['required-row-filter']
      const given = actions(rules, options)
      // An action's own name stands for its result.
      const applied = ({ id }) => {
        const action = id && given[pathOf(id)]
        return action && (() => (action === NULL ? null : action))
      }
      const told =
        ({ spec, field }) =>
        () =>
          ACTIONS[spec] ?? (field.required ? FIXED : null)
      const seen = nestedRows
        .filter((row) => holds(filter, row, NESTED_FIELDS))
        .map((row) => replaced(row, applied))
      expect(seen, about).toEqual(reader.sees(nestedRows, told))
      const paths = Object.keys(given)
      const isForbidden = (path) =>
        path.endsWith('.key') || paths.some((other) => path.startsWith(`${other}.`))
      expect(paths.filter(isForbidden), about).toEqual([])
    }
  })

  test('a deny on a field hides its column, and a label on one counts', () => {
    expect(
      actions([
        { deny: 'select', columns: 'customer.address.zip' },
        { mask: 'hash', columns: 'customer.name' },
      ]),
    ).toEqual({ customer: NULL })
    const labels = { columnTags: { [idOf('items.element.sku')]: ['pii'] } }
    expect(actions([{ mask: 'hash', columnTags: 'pii' }], { labels })).toEqual({
      'items.element.sku': ACTIONS.hash,
    })
  })

  test('a required field that no action can hide takes its nearest parent that one can', () => {
    const within = (id, name, required, inner) => ({
      id,
      name,
      required,
      type: { type: 'struct', fields: [inner] },
    })
    const place = { id: 3, name: 'c', type: 'geometry', required: true }
    const under = (required) =>
      restrictions([{ mask: 'nullify', columns: 'a.b.c' }], {
        columns: [within(1, 'a', required, within(2, 'b', true, place))],
      })
    expect(under(false)).toEqual({ 'required-column-projections': [{ 'field-id': 1, action: NULL }] })
    expect(under(true)).toEqual({ 'required-row-filter': false })
  })

  test('a test for NULL on a required field also tests the parent that may be NULL', () => {
    const test = (path) => ({ type: 'is-null', child: { type: 'reference', id: idOf(path) } })
    expect(restrictions([{ filter: 'customer.tier IS NULL' }], { columns: NESTED_COLUMNS })).toEqual({
      'required-row-filter': { type: 'or', left: test('customer.tier'), right: test('customer') },
    })
  })

  test.each([
    ['customer.address', NULL, 'customer.address.street', { 'customer.address': NULL }],
    ['customer.address', 'shuffle', 'customer.address.street', { 'customer.address': NULL }],
    ['customer.address.street', 'show-last-4', 'customer', { customer: NULL }],
    ['customer.name', 'show-last-4', 'customer.name', { 'customer.name': NULL }],
  ])("the upstream's action on %s (%s) does not overlap a mask on %s", (path, action, columns, expected) => {
    const upstream = { 'required-column-projections': [{ 'field-id': idOf(path), action }] }
    expect(actions([{ mask: 'hash', columns }], { upstream })).toEqual(expected)
  })

  test.each([
    ['is dropped', { 'customer.address.street': null }, 'customer.address.street'],
    [
      'is dropped, and its column renamed',
      { 'customer.address.street': null, customer: 'client' },
      'customer.address.street',
    ],
    ['is dropped with its parent', { 'customer.address': null }, 'customer.address'],
    ['is dropped with its column', { customer: null }, 'customer'],
  ])('time travel does not read a masked field that %s', (_, changes, hidden) => {
    const columns = 'customer.address.street'
    const byTag = [
      { tag: 'pii', columns },
      { mask: 'hash', columnTags: 'pii' },
    ]
    for (const rules of [[{ mask: 'hash', columns }], byTag])
      expect(actions(rules, evolved(changes))).toEqual({ [hidden]: NULL })
  })

  test('a dropped field gets no action inside a parent that has one', () => {
    const rules = [{ mask: 'nullify', columns: ['customer.address', 'customer.address.street'] }]
    expect(actions(rules, evolved({ 'customer.address.street': null }))).toEqual({ 'customer.address': NULL })
  })

  test('a renamed field keeps its action', () => {
    const table = evolved({ customer: 'client', 'customer.name': 'called' })
    const rules = [{ mask: 'hash', columns: ['customer.name', 'client.called'] }]
    expect(actions(rules, table)).toEqual({ 'customer.name': ACTIONS.hash })
  })
})
