import { readFile, writeFile } from 'node:fs/promises'
import { crc32 } from 'node:zlib'
import roaring from 'roaring-wasm'
import { describe, expect, test } from 'vitest'
import { whyUnsupported } from '../../src/filtered/rewrite/types.ts'
import { fieldsOf } from '../../src/policy/table/fields.ts'
import { column, list, map, rewriteFixture, struct } from '../support/rewrite-fixture.ts'

const { parquet, read, newPath } = await rewriteFixture()
const unreadable = (text) => ({ reason: 'unreadable_table', message: expect.stringContaining(text) })
const ID = column(1, 'id', 'long')

/** Puts in a name or a bound that DuckDB would not write. The footer holds each after its length. */
async function replaceInFooter({ path }, from, to) {
  const bytes = await readFile(path)
  const start = bytes.length - 8 - bytes.readUInt32LE(bytes.length - 8)
  const stored = (name) => String.fromCharCode(name.length) + name
  const footer = bytes.toString('latin1', start, bytes.length - 8).replaceAll(stored(from), stored(to))
  const end = Buffer.from('....PAR1')
  end.writeUInt32LE(footer.length)
  await writeFile(path, Buffer.concat([bytes.subarray(0, start), Buffer.from(footer, 'latin1'), end]))
}

describe('columns', () => {
  const nested = () =>
    parquet(
      `FROM (VALUES (1, 'old', {a: 1, b: 'old', c: 1.5::FLOAT}, [{a: 1, b: 'old'}, NULL], MAP {7: {a: 1.5::DECIMAL(4, 1), b: 'old'}}),
        (2, 'old', NULL, NULL, NULL)) t(id, b, s, l, m)`,
      `{id: 1, b: 2, s: {__duckdb_field_id: 3, a: 4, b: 5, c: 6}, l: {__duckdb_field_id: 7, element: {__duckdb_field_id: 8, a: 9, b: 10}},
        m: {__duckdb_field_id: 11, key: 12, value: {__duckdb_field_id: 13, a: 14, b: 15}}}`,
    )
  const evolved = [
    column(20, 'b', 'string'),
    column(1, 'key', 'long'),
    column(3, 's', struct(column(6, 'a', 'double'), column(21, 'b', 'string'), column(4, 'c', 'long'))),
    column(7, 'l', list(8, struct(column(22, 'b', 'string'), column(9, 'z', 'long')))),
    column(
      11,
      'm',
      map(12, 'long', 13, struct(column(14, 'a', 'decimal(20, 1)'), column(23, 'b', 'string'))),
    ),
  ]

  test('renamed, moved and promoted fields keep their values, and a name used again shows no old data', async () => {
    expect(await read(await nested(), evolved)).toEqual([
      {
        b: null,
        key: '1',
        s: { a: 1.5, b: null, c: '1' },
        l: [{ b: null, z: '1' }, null],
        m: [{ key: '7', value: { a: '1.5', b: null } }],
      },
      { b: null, key: '2', s: null, l: null, m: null },
    ])
  })

  test('added fields take their defaults, except in a NULL struct, for filters too', async () => {
    const [file, defaults] = [await nested(), { 20: '"w"', 21: '"x"', 22: '"y"', 23: '"z"', 1: '99' }]
    expect(await read(file, evolved, { defaults, where: ["s.b = 'x'"] })).toMatchObject([
      { b: 'w', key: '1', s: { b: 'x' }, l: [{ b: 'y' }, null], m: [{ value: { b: 'z' } }] },
    ])
    expect(await read(file, evolved, { defaults, where: ['s.b IS NULL'] })).toMatchObject([
      { key: '2', s: null },
    ])
  })

  test('an added struct, list or map takes its default', async () => {
    const columns = [
      column(30, 's', struct(column(31, 'a', 'long'), column(32, 'b', 'int'))),
      column(33, 'l', list(34, 'int')),
      column(35, 'm', map(36, 'string', 37, list(38, 'int'))),
      column(39, 'none', struct(column(40, 'a', 'int'))),
    ]
    const defaults = {
      30: '{"31":9007199254740993}',
      32: '5',
      33: '[1,null]',
      35: '{"keys":["k"],"values":[[]]}',
      40: '1',
    }
    const where = ['s.b = 5', 'none.a IS NULL']
    expect(await read(await parquet('SELECT 1 id', '{id: 1}'), columns, { defaults, where })).toEqual([
      { s: { a: '9007199254740993', b: 5 }, l: [1, null], m: [{ key: 'k', value: [] }], none: null },
    ])
  })

  test('partition values of each type fill columns that the file lacks', async () => {
    const cases = [
      ['boolean', 'true', 'true'],
      ['long', '-9223372036854775808', '-9223372036854775808'],
      ['double', '-0.0', '-0.0'],
      ['float', '"NaN"', 'nan'],
      ['double', '"-Infinity"', '-inf'],
      ['decimal(38, 10)', '"1.0E-9"', '0.0000000010'],
      ['date', '"+10000-01-01"', '10000-01-01'],
      ['date', '"-0001-01-01"', '0002-01-01 (BC)'],
      ['time', '"22:31:08.123456"', '22:31:08.123456'],
      ['timestamptz', '"2017-11-16T22:31:08.123456+00:00"', '2017-11-16 22:31:08.123456+00'],
      ['timestamp_ns', '"2017-11-16T22:31:08.123456789"', '2017-11-16 22:31:08.123456789'],
      ['string', '"+1.5\'"', "+1.5'"],
      ['string', 'null', null],
      ['uuid', '"f79c3e09-677c-4bbd-a479-3f349cb785e7"', 'f79c3e09-677c-4bbd-a479-3f349cb785e7'],
      ['fixed[2]', '"00FF"', '\\x00\\xFF'],
      ['binary', '"1e10"', '\\x1E\\x10'],
    ]
    const [row] = await read(
      await parquet('SELECT 1 id', '{id: 99}'),
      cases.map(([type], id) => column(id, `c${id}`, type)),
      {
        constants: { ...cases.map(([, json]) => json) },
        defaults: { 12: '"no"' },
        select: 'COLUMNS(*)::VARCHAR',
      },
    )
    expect(Object.values(row)).toEqual(cases.map(([, , text]) => text))
  })

  test('a file without ids is read by the name mapping, and refused without one', async () => {
    const file = await parquet(
      "SELECT 1 old, {x: [{y: 'v', z: 'unmapped'}]} s, MAP {'k': {y: 2}} m, 'file' part",
    )
    const columns = [
      ID,
      column(
        2,
        's',
        struct(column(3, 'l', list(4, struct(column(5, 'a', 'string'), column(6, 'z', 'string'))))),
      ),
      column(7, 'm', map(8, 'string', 9, struct(column(10, 'a', 'int')))),
      column(11, 'part', 'string'),
    ]
    const named = (id, name, ...fields) => ({ 'field-id': id, names: ['other', name], fields })
    const nameMapping = [
      named(1, 'old'),
      named(2, 's', named(3, 'x', named(4, 'element', named(5, 'y')))),
      named(7, 'm', named(8, 'key'), named(9, 'value', named(10, 'y'))),
      named(11, 'part'),
    ]
    expect(await read(file, columns, { nameMapping, constants: { 11: '"p"' } })).toEqual([
      { id: '1', s: { l: [{ a: 'v', z: null }] }, m: [{ key: 'k', value: { a: 2 } }], part: 'p' },
    ])
    await expect(read(file, columns)).rejects.toMatchObject(unreadable('no name mapping'))
    await expect(read(file, columns, { nameMapping: {} })).rejects.toMatchObject(
      unreadable('mapping is not valid'),
    )
  })

  test.each([
    ["'7'", 'int', 'another type'],
    ['1.5::DOUBLE', 'float', 'another type'],
    ['1.25::DECIMAL(4, 2)', 'decimal(9, 1)', 'another type'],
    ['[1]', 'int', 'another type'],
    ['3000000000', 'int', 'does not fit'],
    ['123.5::DECIMAL(4, 1)', 'decimal(3, 1)', 'does not fit'],
    ["'\\xFF'::BLOB", 'string', 'does not fit'],
    ["'\\xFF'::BLOB", 'uuid', 'does not fit'],
    ["'2020-01-01 00:00:00.000000001'::TIMESTAMP_NS", 'timestamp', 'does not fit'],
    ["DATE '9999-01-01'", 'timestamp_ns', 'does not fit'],
    ["'infinity'::TIMESTAMP", 'timestamp_ns', 'does not fit'],
    ["'infinity'::DATE", 'timestamp', 'does not fit'],
    ['NULL::INT', 'int', 'does not fit'],
  ])('%s is not coerced to a required %s', async (value, type, problem) => {
    const file = await parquet(`SELECT ${value} a`, '{a: 1}')
    await expect(read(file, [column(1, 'a', type, true)])).rejects.toMatchObject(unreadable(problem))
  })

  test.each([
    ["'infinity'::TIMESTAMP", 'timestamptz'],
    ["'-infinity'::TIMESTAMPTZ", 'timestamp'],
    ["'infinity'::TIMESTAMPTZ_NS", 'timestamp'],
  ])('%s, the largest number of its type, does not become a NULL %s', async (value, type) => {
    const file = await parquet(`SELECT ${value} a`, '{a: 1}')
    await expect(read(file, [column(1, 'a', type)])).rejects.toMatchObject(unreadable('does not fit'))
  })

  test('NULL in a required field fails the read, but only in a row and a value that are shown', async () => {
    const file = await parquet(
      `FROM (VALUES (0, {x: 1}, [{x: 1}, NULL], MAP {1: 1}, [1]), (1, NULL, NULL, NULL, []),
        (2, {x: NULL}, [], MAP {}, []), (3, NULL, [{x: NULL}], MAP {}, []), (4, NULL, [], MAP {1: NULL}, []),
        (5, NULL, [], MAP {}, NULL)) t(id, s, l, m, r)`,
      `{id: 1, s: {__duckdb_field_id: 2, x: 3}, l: {__duckdb_field_id: 4, element: {__duckdb_field_id: 5, x: 6}},
        m: {__duckdb_field_id: 7, key: 8, value: 9}, r: {__duckdb_field_id: 10, element: 11}}`,
    )
    const columns = [
      ID,
      column(2, 's', struct(column(3, 'x', 'int', true))),
      column(4, 'l', list(5, struct(column(6, 'x', 'int', true)))),
      column(7, 'm', { ...map(8, 'int', 9, 'int'), 'value-required': true }),
      column(10, 'r', list(11, 'int'), true),
    ]
    expect(await read(file, columns, { where: ['id < 2'] })).toHaveLength(2)
    for (const id of [2, 3, 4, 5])
      await expect(read(file, columns, { where: [`id = ${id}`] })).rejects.toMatchObject(
        unreadable('does not fit'),
      )
    const nullify = { type: 'nullify' }
    const masks = { s: { type: 'fields', masks: new Map([[3, nullify]]) }, l: nullify, r: nullify }
    expect(await read(file, columns, { masks, hide: ['m'] })).toHaveLength(6)
  })

  test('a name that starts with a byte order mark, as in a CSV header, is found in the name mapping', async () => {
    const nameMapping = [{ 'field-id': 1, names: ['\ufeffid'] }]
    expect(await read(await parquet('SELECT 1 "\ufeffid"'), [ID], { nameMapping })).toEqual([{ id: '1' }])
  })

  test.each([
    ["DATE '2020-01-02'", 'timestamp'],
    ["DATE '2020-01-02'", 'timestamp_ns'],
    ["TIMESTAMP '2020-01-02'", 'timestamptz'],
    ["TIMESTAMP '2020-01-02'", 'timestamptz_ns'],
    ["TIMESTAMPTZ '2020-01-02'", 'timestamp'],
    ["TIMESTAMPTZ '2020-01-02'", 'timestamp_ns'],
    ["TIMESTAMP_NS '2020-01-02'", 'timestamptz'],
    ["TIMESTAMPTZ_NS '2020-01-02'", 'timestamp_ns'],
  ])('%s is read as the same %s', async (value, type) => {
    const file = await parquet(`SELECT ${value} a`, '{a: 1}')
    expect(await read(file, [column(1, 'a', type)], { select: 'a::VARCHAR a' })).toEqual([
      { a: `2020-01-02 00:00:00${type.includes('tz') ? '+00' : ''}` },
    ])
  })

  test('names that differ only by case, or look like SQL, each keep their own values', async () => {
    const file = await parquet(
      "SELECT 'low' ab, 'up' other, {ab: 'low', other: 'up'} s",
      '{ab: 1, other: 2, s: {__duckdb_field_id: 3, ab: 4, other: 5}}',
    )
    await replaceInFooter(file, 'other', 'AB')
    const columns = [
      column(2, 'AB', 'string'),
      column(1, 'ab', 'string'),
      column(3, `"it's".{}`, struct(column(5, 'AB', 'string'), column(4, 'ab', 'string'))),
    ]
    const masks = {
      ab: { type: 'redact' },
      [columns[2].name]: { type: 'fields', masks: new Map([[5, { type: 'redact' }]]) },
    }
    expect(await read(file, columns, { masks, where: ["AB = 'up'", "ab = 'low'"] })).toEqual([
      { _2_AB: 'up', ab: 'xxx', _3__it_s____: { _5_AB: 'xx', ab: 'low' } },
    ])
  })

  test("an old writer's INT96 timestamps and two-level lists of structs are read", async () => {
    const file = await parquet(
      "SELECT TIMESTAMP '1969-01-02 03:04:05.000006' t, [1, NULL] l",
      undefined,
      ', WRITE_TIMESTAMP_AS_INT96 true',
    )
    await replaceInFooter(file, 'list', 'array')
    const columns = [column(1, 't', 'timestamptz'), column(2, 'l', list(3, struct(column(4, 'x', 'int'))))]
    const element = (id, fields) => [{ 'field-id': id, names: ['element'], fields }]
    const nameMapping = [
      { 'field-id': 1, names: ['t'] },
      { 'field-id': 2, names: ['l'], fields: element(3, element(4)) },
    ]
    expect(await read(file, columns, { nameMapping, select: 't::VARCHAR t, l' })).toEqual([
      { t: '1969-01-02 03:04:05.000006+00', l: [{ x: 1 }, { x: null }] },
    ])
  })

  test("a file whose bounds are wrong, like an old writer's of text, shows exactly the rows that pass", async () => {
    const file = await parquet("SELECT unnest(['eu', 'us']) a FROM range(3000)", '{a: 1}')
    await replaceInFooter(file, 'us', 'eu')
    for (const filter of ["a = 'eu'", "a <= 'eu'", "a <> 'us'"])
      expect(await read(file, [column(1, 'a', 'string')], { where: [filter], select: 'DISTINCT a' })).toEqual(
        [{ a: 'eu' }],
      )
    const where = ["a = 'us'"]
    expect(await read(file, [column(1, 'a', 'string')], { where })).toHaveLength(3000)
  })

  test('a default with too many decimals is not rounded', async () => {
    const reading = read(await parquet('SELECT 1 id', '{id: 1}'), [column(2, 'a', 'decimal(4, 1)')], {
      defaults: { 2: '"1.25"' },
    })
    await expect(reading).rejects.toMatchObject(unreadable('does not fit'))
  })

  test('a type that cannot be rewritten is refused by name, and does not matter while it is not read', async () => {
    const columns = [ID, column(2, 's', struct(column(3, 'a', 'int'), column(4, 'secret', 'variant')))]
    expect(columns.map(whyUnsupported)).toEqual([
      undefined,
      expect.stringContaining('s.secret is of type variant'),
    ])
    for (const type of [
      'geometry(srid:4326)',
      'geography',
      'unknown',
      'decimal(39, 0)',
      'constructor',
      struct(),
    ])
      expect(whyUnsupported(column(1, 'a', type))).toBeDefined()
    const file = await parquet(
      "SELECT 1 id, {a: 1, secret: {metadata: 'x'}} s, 1::VARIANT v",
      '{id: 1, v: 9, s: {__duckdb_field_id: 2, a: 3, secret: {__duckdb_field_id: 4, metadata: 8}}}',
    )
    expect(await read(file, columns, { hide: ['s'], where: ['s.a = 1'] })).toEqual([{ id: '1' }])
    await expect(read(file, columns, { hide: ['s'], where: ['s.secret IS NULL'] })).rejects.toMatchObject({
      reason: 'unsupported_operation',
      message: expect.not.stringContaining('secret'),
    })
  })
})

describe('deletes', () => {
  const positions = (path, sql) =>
    parquet(
      `SELECT '${path}' file_path, pos FROM ${sql} t(pos) UNION ALL SELECT 'other', 0`,
      '{file_path: 2147483546, pos: 2147483545}',
    ).then((file) => ({ ...file, kind: 'position' }))
  const equality = async (columns, ...made) => ({ ...(await parquet(...made)), kind: 'equality', columns })
  const ids = async (...args) => (await read(...args)).map(({ id }) => Number(id))

  async function vector(deleted, change = (blob) => blob) {
    const bitmap = new roaring.RoaringBitmap32(deleted)
    bitmap.runOptimize()
    const body = Buffer.concat([
      Buffer.from('d1d33964010000000000000000000000', 'hex'),
      bitmap.serialize('portable'),
    ])
    const blob = Buffer.concat([Buffer.alloc(4), body, Buffer.alloc(4)])
    blob.writeUInt32BE(body.length)
    blob.writeUInt32BE(crc32(body), blob.length - 4)
    const path = newPath()
    await writeFile(path, change(blob))
    return { kind: 'vector', path, size: blob.length, offset: 0, length: blob.length }
  }

  test("positions count the file's rows, whatever its columns are called and the filter skips", async () => {
    const file = await parquet(
      "SELECT i id, 7 file_row_number, 'f' filename FROM range(10000) t(i)",
      '{id: 1, file_row_number: 2, filename: 3}',
      ', ROW_GROUP_SIZE 2048',
    )
    const columns = [ID, column(2, 'file_row_number', 'int'), column(3, 'filename', 'string')]
    const deletes = [
      await positions('another', 'range(10000)'),
      await positions(file.path, 'unnest([9994, 9999, 10000])'),
      await vector([9995, 9997, 70000]),
    ]
    expect(await read(file, columns, { deletes, where: ['id > 9993 OR id = 0'] })).toEqual(
      ['0', '9996', '9998'].map((id) => ({ id, file_row_number: 7, filename: 'f' })),
    )
  })

  test('a damaged deletion vector fails the read', async () => {
    const file = await parquet('SELECT 1 id', '{id: 1}')
    for (const change of [(blob) => blob.fill(9, 30, 31), (blob) => blob.subarray(0, 3)])
      await expect(read(file, [ID], { deletes: [await vector([0], change)] })).rejects.toMatchObject(
        unreadable('deletion vectors'),
      )
  })

  test('equality deletes match NULL with NULL, and go by nested, dropped and promoted columns', async () => {
    const file = await parquet(
      "FROM (VALUES (1, 'a', {x: 1}), (2, NULL, {x: 1}), (3, NULL, {x: 2}), (4, 'b', NULL), (5, 'c', {x: 3}), (6, 'a', {x: 3})) t(id, gone, s)",
      '{id: 1, gone: 2, s: {__duckdb_field_id: 3, x: 4}}',
    )
    const s = column(3, 's', struct(column(4, 'x', 'long')))
    const [keys, keyIds] = [
      [column(2, 'gone', 'string'), ...fieldsOf([s])],
      '{gone: 2, s: {__duckdb_field_id: 3, x: 4}}',
    ]
    const deletes = [
      await equality(keys, 'SELECT NULL::VARCHAR gone, {x: 1} s', keyIds),
      await equality(keys.toReversed(), "SELECT {x: NULL::BIGINT} s, 'b' gone", keyIds),
      await equality([ID], 'SELECT 5::BIGINT id', '{id: 1}'),
    ]
    const columns = [ID, s, column(9, 'gone', 'string')]
    expect(await ids(file, columns, { deletes, hide: ['s'] })).toEqual([1, 3, 6])
    const lacking = await equality(keys, 'SELECT 1 id', '{id: 1}')
    await expect(read(file, columns, { deletes: [lacking] })).rejects.toMatchObject(
      unreadable('delete files lacks'),
    )
  })

  test('an equality delete on a column that the file lacks goes by its partition value, or NULL', async () => {
    const [file, part] = [await parquet('SELECT 1 id', '{id: 1}'), column(2, 'part', 'string')]
    const deleting = async (value) => [await equality([part], `SELECT ${value}::VARCHAR part`, '{part: 2}')]
    expect(await ids(file, [ID, part], { deletes: await deleting('NULL') })).toEqual([])
    expect(await ids(file, [ID, part], { deletes: await deleting('NULL'), constants: { 2: '"p"' } })).toEqual(
      [1],
    )
    expect(await ids(file, [ID, part], { deletes: await deleting("'p'"), constants: { 2: '"p"' } })).toEqual(
      [],
    )
  })

  test('rows keep their order through deletes that outnumber them', async () => {
    const file = await parquet('SELECT i id FROM range(400000) t(i)', '{id: 1}', ', ROW_GROUP_SIZE 10000')
    const deletes = [
      await positions(file.path, 'range(1, 400000, 4)'),
      await equality([ID], 'SELECT 2 * i id FROM range(600000) t(i)', '{id: 1}'),
    ]
    const select = 'count(*)::INT total, bool_and(id = 4 * file_row_number + 3) ordered'
    expect(await read(file, [ID], { deletes, select })).toEqual([{ total: 100000, ordered: true }])
  })
})
