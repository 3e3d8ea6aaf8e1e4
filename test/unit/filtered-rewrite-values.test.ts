import { expect, test } from 'vitest'
import { bindMask } from '../../src/policy/bind-mask.ts'
import { typeOf } from '../../src/sql/duckdb.ts'
import { ALL_COLUMNS, randomReaders, randomRows, tidy } from '../support/random-reads.ts'
import { column, list, map, rewriteFixture, struct } from '../support/rewrite-fixture.ts'

const { parquet, read, rewrite, query, readable } = await rewriteFixture()

const fields = (masks) => ({
  type: 'fields',
  masks: new Map(Object.entries(masks).map(([id, mask]) => [Number(id), mask])),
})

function written(column, value) {
  if (value === null) return `NULL::${typeOf(column)}`
  return column.type === 'binary'
    ? `unhex('${value}')`
    : `'${value.replaceAll("'", "''")}'::${typeOf(column)}`
}

function spelled({ name, type }) {
  if (type === 'binary') return `lower(hex(${name})) AS ${name}`
  if (type === 'time') return `strftime(DATE '2000-01-01' + ${name}, '%H:%M:%S.%f') AS ${name}`
  if (type.startsWith('timestamp'))
    return `strftime(${name}, '%Y-%m-%dT%H:%M:%S.%f${type === 'timestamptz' ? 'Z' : ''}') AS ${name}`
  return `${name}::VARCHAR AS ${name}`
}

test('random filters and masks give the rows and values of the model that Trino is held to', async () => {
  const rows = randomRows(476, 60, ALL_COLUMNS)
  const tuples = rows.map((row) => `(${ALL_COLUMNS.map((column) => written(column, row[column.name]))})`)
  const file = await parquet(
    `FROM (VALUES ${tuples}) t(${ALL_COLUMNS.map(({ name }) => name)})`,
    `{${ALL_COLUMNS.map(({ name, id }) => `${name}: ${id}`)}}`,
  )
  let shown = 0
  for (const reader of randomReaders(476, 40, { columns: ALL_COLUMNS })) {
    const seen = await read(file, ALL_COLUMNS, {
      user: reader.user,
      where: reader.filters.map(({ text }) => text),
      masks: Object.fromEntries(
        reader.masks.map(({ column, spec }) => [column.name, bindMask(spec, column, ALL_COLUMNS)]),
      ),
      select: ALL_COLUMNS.map(spelled).join(),
    })
    expect.soft(tidy(seen, ALL_COLUMNS), reader.about).toEqual(tidy(reader.sees(rows), ALL_COLUMNS))
    shown += seen.length
  }
  expect(shown).toBeGreaterThan(60)
}, 120_000)

test('quotes, NULs and parameters in a rule stay text', async () => {
  const text = "x' OR $deleted = '\0\\é😀\n"
  const file = await parquet(
    `SELECT unnest([decode(unhex('${Buffer.from(text).toString('hex')}')), 'x']) a, '' b`,
    '{a: 1, b: 2}',
  )
  const rows = await read(file, [column(1, 'a', 'string'), column(2, 'b', 'string')], {
    where: [`a = '${text.replaceAll("'", "''")}'`],
    masks: { b: { type: 'constant', value: text } },
  })
  expect(rows).toEqual([{ a: text, b: text }])
})

test('zero keeps its sign, and equals negative zero', async () => {
  const columns = [column(1, 'x', 'double')]
  const mixed = await parquet(
    "SELECT unnest(['0', '-0.0', 'NaN'])::DOUBLE x FROM range(500)",
    '{x: 1}',
    ', DICTIONARY_SIZE_LIMIT 0',
  )
  const select = 'count(*) FILTER (signbit(x))::INT negative, count(*)::INT total'
  expect(await read(mixed, columns, { where: ['x = 0'], select })).toEqual([{ negative: 500, total: 1000 }])
  const negative = await parquet("SELECT unnest(['-0.0', '-1', '1'])::DOUBLE x FROM range(500)", '{x: 1}')
  expect(await read(negative, columns, { where: ['x = 0'], select })).toEqual([{ negative: 500, total: 500 }])
})

test('nanosecond timestamps keep every digit, and are cut to their own month', async () => {
  const file = await parquet(
    "SELECT a::TIMESTAMP_NS a, a::TIMESTAMPTZ_NS b FROM unnest(['1969-12-31 23:59:59.999999999', '2024-12-31 23:59:59.999999999']) t(a)",
    '{a: 1, b: 2}',
  )
  const columns = [column(1, 'a', 'timestamp_ns'), column(2, 'b', 'timestamptz_ns')]
  const select = 'a::VARCHAR a, b::VARCHAR b'
  expect(await read(file, columns, { select, masks: { a: { type: 'month' }, b: { type: 'year' } } })).toEqual(
    [
      { a: '1969-12-01 00:00:00', b: '1969-01-01 00:00:00+00' },
      { a: '2024-12-01 00:00:00', b: '2024-01-01 00:00:00+00' },
    ],
  )
  expect(await read(file, columns, { select, where: ["b > '2024-12-31T23:59:59.999999998Z'"] })).toEqual([
    { a: '2024-12-31 23:59:59.999999999', b: '2024-12-31 23:59:59.999999999+00' },
  ])
})

test('masks reach fields in structs, lists and maps, and what was NULL stays NULL', async () => {
  const person = (id) => struct(column(id, 'ssn', 'string'), column(id + 1, 'v', 'int'))
  const columns = [
    column(1, 's', person(2)),
    column(4, 'l', list(5, person(6))),
    column(8, 'm', map(9, 'string', 10, list(11, 'string'))),
  ]
  const file = await parquet(
    `FROM (VALUES ({ssn: 'a1', v: 1}, [{ssn: 'b2', v: 2}, NULL], MAP {'k': ['c3', NULL], 'n': NULL}),
      (NULL, NULL, NULL), ({ssn: NULL, v: NULL}, [], MAP {})) t(s, l, m)`,
    "'auto'",
  )
  const shifted = await parquet(
    `FROM read_parquet('${file.path}')`,
    `{s: {__duckdb_field_id: 1, ssn: 2, v: 3}, l: {__duckdb_field_id: 4, element: {__duckdb_field_id: 5, ssn: 6, v: 7}},
      m: {__duckdb_field_id: 8, key: 9, value: {__duckdb_field_id: 10, element: 11}}}`,
  )
  const masks = {
    s: fields({ 2: { type: 'constant', value: '?' } }),
    l: fields({ 5: fields({ 6: { type: 'redact' } }) }),
    m: fields({ 10: fields({ 11: { type: 'redact' } }) }),
  }
  expect(await read(shifted, columns, { masks })).toEqual([
    {
      s: { ssn: '?', v: 1 },
      l: [{ ssn: 'xn', v: 2 }, null],
      m: [
        { key: 'k', value: ['xn', null] },
        { key: 'n', value: null },
      ],
    },
    { s: null, l: null, m: null },
    { s: { ssn: '?', v: null }, l: [], m: [] },
  ])
  expect(await read(shifted, columns, { masks, where: ["s.ssn = 'a1'"], select: 's' })).toEqual([
    { s: { ssn: '?', v: 1 } },
  ])

  const { file: output } = await rewrite(shifted, columns, { masks: { ...masks, l: { type: 'nullify' } } })
  const schema = (await readable(output)).replace('read_parquet', 'parquet_schema')
  const ids = await query(`SELECT list(field_id::INT) ids FROM ${schema} WHERE field_id IS NOT NULL`)
  expect(ids).toEqual([{ ids: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11] }])
})

test('bounds and NULL counts are exactly those of the rows shown', async () => {
  const cases = [
    ['boolean', 'false', 'true', '00', '01'],
    ['int', '-2', '7', 'feffffff', '07000000'],
    ['long', '-9223372036854775808', '9007199254740993', '0000000000000080', '0100000000002000'],
    ['date', '0000-12-31', '10000-01-01', 'c506f5ff', 'a1c02c00'],
    ['date', '-infinity', 'infinity', '01000080', 'ffffff7f'],
    ['timestamp', '-infinity', 'infinity', '0100000000000080', 'ffffffffffffff7f'],
    ['time', '00:00:00', '00:00:00.000258', '0000000000000000', '0201000000000000'],
    [
      'timestamp',
      '1969-12-31 23:59:59.999999',
      '1970-01-01 00:00:01',
      'ffffffffffffffff',
      '40420f0000000000',
    ],
    [
      'timestamptz',
      '1970-01-01 01:00:00+01',
      '1970-01-01 00:00:00.000001Z',
      '0000000000000000',
      '0100000000000000',
    ],
    [
      'timestamp_ns',
      '1969-12-31 23:59:59.999999999',
      '1970-01-01 00:00:00.000000001',
      'ffffffffffffffff',
      '0100000000000000',
    ],
    [
      'timestamptz_ns',
      '1969-12-31 23:59:59.999999999Z',
      '1970-01-01 00:00:00.000000001Z',
      'ffffffffffffffff',
      '0100000000000000',
    ],
    ['decimal(2, 2)', '-0.01', '0.50', 'ff', '32'],
    ['decimal(12, 1)', '-12.9', '12.8', 'ff7f', '0080'],
    ['decimal(38, 0)', '-1', '18446744073709551616', 'ff', '010000000000000000'],
    ['string', '', 'é😀', '', 'c3a9f09f9880'],
    ['string', 'NULL', 'a\\x00"', '4e554c4c', '615c78303022'],
    ['string', 'b', '\ufeffa', '62', 'efbbbf61'],
    ['double', '1', '2'],
    ['uuid', '00000000-0000-0000-0000-000000000001', 'f79c3e09-677c-4bbd-a479-3f349cb785e7'],
  ]
  const columns = cases.map(([type], index) => column(index + 1, `c${index}`, type))
  const values = columns.map(
    (each, index) => `unnest([${[2, 1].map((end) => written(each, cases[index][end]))}, NULL]) ${each.name}`,
  )
  const file = await parquet(`SELECT ${values}`, `{${columns.map(({ name, id }) => `${name}: ${id}`)}}`)
  expect((await rewrite(file, columns)).stats).toEqual({
    rows: 3,
    columns: cases.map(([, , , lower, upper], index) => ({ id: index + 1, nulls: 1, lower, upper })),
  })
  const { stats } = await rewrite(file, columns, { where: ['c1 < 0'], masks: { c0: { type: 'nullify' } } })
  expect(stats.columns.slice(0, 2)).toEqual([
    { id: 1, nulls: 1 },
    { id: 2, nulls: 0, lower: 'feffffff', upper: 'feffffff' },
  ])
})

test("a field's NULLs include its struct's, across row groups, and what is in a list has no statistics", async () => {
  const file = await parquet(
    'SELECT IF(i % 3 = 0, NULL, {x: IF(i % 3 = 1, NULL, i::INT)}) s, [1] l FROM range(1200000) t(i)',
    '{s: {__duckdb_field_id: 1, x: 2}, l: {__duckdb_field_id: 3, element: 4}}',
  )
  const columns = [column(1, 's', struct(column(2, 'x', 'int'))), column(3, 'l', list(4, 'int'))]
  expect((await rewrite(file, columns)).stats.columns).toEqual([
    { id: 2, nulls: 800000, lower: '02000000', upper: '7f4f1200' },
  ])
  expect((await rewrite(file, columns, { hide: ['s'] })).stats.columns).toEqual([])
})

test.each(['a', 'é', '😀', '\u{10ffff}', '\x7f'])(
  'bounds of long strings of %j are valid text and hold',
  async (letter) => {
    const value = `x${letter.repeat(5000)}`
    const file = await parquet(`SELECT '${value}' a UNION ALL SELECT 'b'`, '{a: 1}')
    const [{ lower, upper }] = (await rewrite(file, [column(1, 'a', 'string')])).stats.columns
    expect(lower).toBe('62')
    expect(Buffer.compare(Buffer.from(upper, 'hex'), Buffer.from(value))).not.toBe(-1)
    expect(upper.slice(0, 200)).toBe(Buffer.from(value).toString('hex', 0, 100))
    expect(Buffer.from(upper, 'hex').toString()).not.toContain('\ufffd')
    if (letter !== '\u{10ffff}') expect(upper.length).toBeLessThan(1000)
  },
)

test('bounds are tight when only some row groups have a long value, or any value', async () => {
  const long = `'b' || repeat('漢', 200)`
  const file = await parquet(
    `SELECT {a: IF(i = 0, ${long}, 'a'), b: IF(i = 600000, ${long}, 'a')} s, IF(i = 600000, 7, NULL) n,
       IF(i = 0, TIMESTAMPTZ '1970-01-01 00:00:00.000001Z', NULL) t FROM range(600001) t(i)`,
    '{s: {__duckdb_field_id: 1, a: 2, b: 3}, n: 4, t: 5}',
  )
  const fields = struct(column(2, 'a', 'string'), column(3, 'b', 'string'))
  const columns = [column(1, 's', fields), column(4, 'n', 'int'), column(5, 't', 'timestamptz')]
  const upper = Buffer.from(`b${'漢'.repeat(99)}漣`).toString('hex')
  expect((await rewrite(file, columns)).stats.columns).toMatchObject([
    { id: 4, lower: '07000000', upper: '07000000' },
    { id: 5, lower: '0100000000000000', upper: '0100000000000000' },
    { id: 2, lower: '61', upper },
    { id: 3, lower: '61', upper },
  ])
})

test('the output depends only on the rows shown, and has nothing else of its source', async () => {
  const columns = [column(1, 'id', 'long'), column(2, 'note', 'string')]
  const [one, other] = [
    await parquet(
      "SELECT i id, 'n' note FROM range(10) t(i)",
      '{id: 1, note: 2}',
      ", KV_METADATA {secret: 'MARKER'}",
    ),
    await parquet("SELECT i id, IF(i < 5, 'n', NULL) renamed FROM range(20) t(i)", '{id: 1, renamed: 2}'),
  ]
  const digest = async (file) => (await rewrite(file, columns, { where: ['id < 5'] })).file.digest
  expect(await digest(one)).toBe(await digest(other))
})
