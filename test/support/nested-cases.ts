// Masks on fields, for Trino and Spark alike.
import { columnsOf, list, map, struct } from './nested-types.ts'

/** A type, a value as text that casts to it, and a mask. */
export const TYPED_MASKS = [
  ...['hash', 'redact', 'first4', 'last4', 'nullify', { substring: [2, 3] }, { constant: "it's {x}" }].map(
    (mask) => ['string', 'Ann-12345', mask],
  ),
  ['int', '7', 'hash'],
  ['long', '7', 'hash'],
  ['binary', 'ab', 'hash'],
  ['date', '2024-05-06', 'year'],
  ['timestamp', '2024-05-06 07:08:09', 'month'],
  ['timestamptz', '2024-01-01 01:00:00 UTC', 'year'],
  ['boolean', 'true', { constant: false }],
  ['long', '7', { constant: 1 }],
  ['float', '1.5', { constant: 2.5 }],
  ['decimal(9, 2)', '1.25', { constant: 3 }],
  ['date', '2024-05-06', { constant: '2000-01-01' }],
  ['timestamp', '2024-05-06 07:08:09', { constant: '2000-01-01T00:00:00' }],
  ['timestamptz', '2024-05-06 07:08:09 UTC', { constant: '2000-01-01T00:00:00Z' }],
  ['uuid', '00000000-0000-0000-0000-000000000001', { constant: '00000000-0000-0000-0000-000000000002' }],
].map(([type, text, mask], index) => ({ name: `c${index}`, type, text, mask }))

const TYPES = Object.fromEntries(TYPED_MASKS.map(({ name, type }) => [name, type]))

/** Each of `TYPED_MASKS` twice: as a field of `s`, and as a column. */
export const TYPED_COLUMNS = columnsOf({ s: struct(TYPES), ...TYPES })

export const TYPED_RULES = TYPED_MASKS.map(({ name, mask }) => ({ mask, columns: [name, `s.${name}`] }))

/** For a table called `address`. Its columns have the names of its fields, and of the lambdas' parameters. */
export const ADDRESS_COLUMNS = columnsOf({
  id: 'int',
  country: 'string',
  v: struct({ sku: 'string', count: 'int' }),
  address: struct({
    Street: 'string',
    country: 'string',
    'it\'s "a" `b`.c': 'string',
    geo: struct({ lat: 'int', lon: 'int' }),
  }),
  items: list(struct({ sku: 'string', count: 'int' })),
  k: map('string', list('string')),
  notes: list('string'),
})

export const ADDRESS_RULES = [
  { mask: 'redact', columns: ['address.street', 'items.sku', 'k.value.element'] },
  { mask: 'nullify', columns: ['address.geo.lat', 'notes.element'] },
]
