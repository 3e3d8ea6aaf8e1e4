import { expect, test } from 'vitest'
import { ok } from '../../support/client.ts'
import {
  ADDRESS_COLUMNS,
  ADDRESS_RULES,
  TYPED_COLUMNS,
  TYPED_MASKS,
  TYPED_RULES,
} from '../../support/nested-cases.ts'
import { addRules, DENIED, newNamespace } from './orders.ts'

const TYPES = {
  string: 'varchar',
  long: 'bigint',
  binary: 'varbinary',
  float: 'real',
  timestamptz: 'timestamp with time zone',
}

const ADDRESSES = `
  (1, 'us', ROW('top', 0), ROW('1 High St', 'uk', 'odd', ROW(53, 1)), ARRAY[ROW('A1', 2), NULL], MAP(ARRAY['a', 'b'], ARRAY[ARRAY['B2'], NULL]), ARRAY['n']),
  (2, 'uk', NULL, ROW(NULL, 'us', NULL, NULL), ARRAY[], MAP(), ARRAY[]),
  (3, 'uk', NULL, NULL, NULL, NULL, NULL)`

export function fieldTests(lab, trino) {
  /** A table with these rows, and these rules for `ada`. The result runs her queries of it. */
  async function tableWith(table, columns, rows, rules) {
    const name = `${await newNamespace(lab)}.${table}`
    await ok(lab.etl.create(name, { columns }))
    await trino.query('etl', `INSERT INTO iceberg.${name} VALUES ${rows}`)
    const all = [...rules, { allow: 'select' }]
    await addRules(lab, ...all.map((rule) => ({ ...rule, table: `lake.${name}`, to: 'user:ada' })))
    return (what, rest = '') => trino.query('ada', `SELECT ${what} FROM iceberg.${name} ${rest}`)
  }
  const addresses = (...rules) => tableWith('address', ADDRESS_COLUMNS, ADDRESSES, rules)

  test('masks reach through structs, lists and maps, and leave the rest as it is', async () => {
    const select = await addresses(...ADDRESS_RULES)
    expect(await select('*', 'ORDER BY id')).toEqual([
      [
        1,
        'us',
        ['top', 0],
        ['nxxxxxxxx', 'uk', 'odd', [null, 1]],
        [['xn', 2], null],
        { a: ['xn'], b: null },
        [null],
      ],
      [2, 'uk', null, [null, 'us', null, null], [], {}, []],
      [3, 'uk', null, null, null, null, null],
    ])
    expect(await select('t.address.street, items[1].sku', 't WHERE id = 1')).toEqual([['nxxxxxxxx', 'xn']])
    expect(await select('id', "t WHERE t.address.street = '1 High St'")).toEqual([])
  })

  test('every mask gives a field the value that it gives a column', async () => {
    const values = TYPED_MASKS.map(({ type, text }) => `CAST('${text}' AS ${TYPES[type] ?? type})`)
    const select = await tableWith('typed', TYPED_COLUMNS, `(ROW(${values}), ${values})`, TYPED_RULES)
    const [[fields, ...columns]] = await select('*')
    expect(fields).toEqual(columns)
    expect(fields.filter((value) => value === null)).toHaveLength(1)
  })

  test("a filter on a path tests the field, and not the table's column of that name", async () => {
    const select = await addresses({ filter: "address.country = 'uk' AND address.geo.lon < 2" })
    expect(await select('id')).toEqual([[1]])
  })

  test('a filter on a masked field tests its raw value', async () => {
    const select = await addresses({ filter: "address.street LIKE '1 High%'" }, ...ADDRESS_RULES)
    expect(await select('id, t.address.street', 't')).toEqual([[1, 'nxxxxxxxx']])
  })

  test('a deny on a path denies its column, and no other', async () => {
    const select = await addresses({ deny: 'select', columns: ['address.geo.lat', 'items.sku'] })
    for (const what of ['*', 't.address.geo.lat', 't.address.country', 'items[1].sku'])
      await expect(select(what, 't')).rejects.toThrow(DENIED)
    expect(await select('country, v.sku', 'WHERE id = 1')).toEqual([['us', 'top']])
  })
}
