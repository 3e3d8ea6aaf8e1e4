// The OPA door under tags, paths, attributes and expired allows. test/engines/trino runs the SQL that it gives.
import { describe, expect, test } from 'vitest'
import { namespacePath, ok } from '../support/client.ts'
import { unique, useLab } from '../support/lab.ts'
import { columnsOf, struct } from '../support/nested-types.ts'
import { opaClient, schemaAt, tableAt } from '../support/opa.ts'
import { trinoEngine } from '../support/trino.ts'

const lab = useLab({ engines: [trinoEngine('opa')] })
const opa = opaClient(lab)
const COLUMNS = columnsOf({
  id: 'long',
  email: 'string',
  address: struct({ street: 'string', country: 'string' }),
})
const NAMES = COLUMNS.map(({ name }) => name)
const WRITES = ['InsertIntoTable', 'DeleteFromTable', 'AddColumn', 'RenameColumn', 'CreateTable']

/** `customers` and `other`, on which `eve` may do everything but for these rules on their namespace. */
async function scene(...rules) {
  const ns = await lab.namespace()
  const [customers, other] = [`${ns}.customers`, `${ns}.other`]
  await ok(lab.etl.create(customers, { columns: COLUMNS }))
  await ok(lab.etl.create(other, { columns: COLUMNS.slice(0, 1) }))
  for (const rule of [{ allow: 'all' }, ...rules])
    await lab.rule({ namespace: `lake.${ns}`, ...(!rule.tag && { to: 'user:eve' }), ...rule })
  return { ns, customers, other }
}

async function label(name, labels) {
  const { id } = lab.context.ledger.snapshot.tables.at(['lake', ...name.split('.')])
  await ok(lab.admin.api('PATCH', `/tables/${id}`, labels))
}

const maySelect = (name, ...columns) => opa.may('eve', 'SelectFromColumns', tableAt(name, { columns }))
const filtered = (operation, filterResources) => opa.result('batch', 'eve', { operation, filterResources })

/** Whether `eve` may do each thing that needs raw access. */
async function rawAnswers(name) {
  const answers = [await maySelect(`${name}$files`), await maySelect(name, '$path')]
  for (const operation of WRITES) answers.push(await opa.may('eve', operation, tableAt(name)))
  return [...new Set(answers)]
}

describe('a mask by tag', () => {
  test('masks the tagged columns and fields, and takes raw access only from a table that has some', async () => {
    const { customers, other } = await scene(
      { tag: 'pii.contact', columns: ['*email', '*.street'] },
      { mask: 'nullify', columnTags: 'pii.*' },
    )
    expect(await opa.masks('eve', customers, NAMES)).toEqual({
      email: 'NULL',
      address: 'IF("address" IS NULL, NULL, ROW(NULL, coalesce("address", NULL)."country"))',
    })
    expect(await opa.masks('etl', customers, NAMES)).toEqual({})
    expect([await rawAnswers(customers), await rawAnswers(other)]).toEqual([[false], [true]])
  })

  test("follows a record's tags as they are set and removed", async () => {
    const { customers } = await scene({ mask: 'nullify', columnTags: 'pii' })
    const masked = async () => Object.keys(await opa.masks('eve', customers, NAMES))
    expect(await masked()).toEqual([])
    await label(customers, { columnTags: { email: ['pii'], 'address.street': ['pii'] } })
    expect(await masked()).toEqual(['email', 'address'])
    await label(customers, { columnTags: { email: [] } })
    expect(await masked()).toEqual(['address'])
  })

  test('gives NULL for whatever it could reach in a table that Holdfast has not seen', async () => {
    const { ns } = await scene(
      { tag: 'pii', columns: ['*email', 'address.street'] },
      { mask: 'hash', columnTags: 'pii' },
    )
    expect(await opa.masks('eve', `${ns}.unseen`, NAMES)).toEqual({ email: 'NULL', address: 'NULL' })
  })

  test('closes table_changes, which does not say its table', async () => {
    const changes = { function: { ...schemaAt('system').schema, functionName: 'table_changes' } }
    await lab.rule({ allow: 'select', table: `lake.${unique('ns')}.t`, to: 'user:steward' })
    expect(await opa.may('steward', 'ExecuteFunction', changes)).toBe(true)
    await lab.rule({ mask: 'hash', namespace: 'lake', columnTags: 'pii', to: 'user:steward' })
    expect(await opa.may('steward', 'ExecuteFunction', changes)).toBe(false)
  })
})

describe('a deny', () => {
  test.each([
    [
      'by tag',
      [
        { tag: 'pii', columns: '*.street' },
        { deny: 'select', columnTags: 'pii' },
      ],
    ],
    ['by path', [{ deny: 'select', columns: 'address.street' }]],
  ])("of a field %s denies the field's column, and no other", async (_by, rules) => {
    const { customers, other } = await scene(...rules)
    expect([await maySelect(customers, 'id', 'email'), await maySelect(customers, 'address')]).toEqual([
      true,
      false,
    ])
    expect(await filtered('FilterColumns', [tableAt(customers, { columns: NAMES })])).toEqual([0, 1])
    expect(await opa.may('eve', 'ShowCreateTable', tableAt(customers))).toBe(false)
    expect([await rawAnswers(customers), await rawAnswers(other)]).toEqual([[false], [true]])
  })

  test('by table tag hides the tagged tables, and leaves their schema and its other tables', async () => {
    const { ns, customers, other } = await scene({ deny: 'all', tableTags: 'secret' })
    await label(customers, { tags: ['secret'] })
    await lab.rule({ tag: 'secret', table: `lake.${ns}.pay*` })
    const tables = [customers, other, `${ns}.payroll`].map((name) => tableAt(name))
    expect(await filtered('FilterTables', tables)).toEqual([1])
    for (const operation of ['SelectFromColumns', 'CreateTable', 'DropTable', 'SetTableComment'])
      expect(await filtered(operation, tables), operation).toEqual([1])
    expect(await opa.filters('eve', customers)).toEqual(['FALSE'])
    expect(await opa.may('eve', 'ShowTables', schemaAt(ns))).toBe(true)
    const mayRenameOther = (to) => opa.may('eve', 'RenameTable', tableAt(other), tableAt(`${ns}.${to}`))
    expect([await mayRenameOther('another'), await mayRenameOther('payday')]).toEqual([true, false])
  })
})

describe('a filter', () => {
  test("on an attribute has the values of all of the reader's subjects, and without any shows no rows", async () => {
    const to = ['user:carl', 'user:eve']
    const { customers } = await scene(
      { allow: 'select', to },
      { filter: 'address.country IN user.countries', to },
    )
    const rules = { version: 1, rules: [] }
    const attributes = { 'user:carl': { countries: ["o'm"] }, 'group:contractors': { countries: ['uk'] } }
    await ok(lab.admin.api('POST', '/policy/apply?source=attributes', { ...rules, attributes }))
    expect(await opa.filters('carl', customers)).toEqual([
      `coalesce("address", NULL)."country" IN (U&'o\\+000027m', 'uk')`,
    ])
    expect(await opa.filters('eve', customers)).toEqual(['FALSE'])
    expect(await rawAnswers(customers)).toEqual([false])
  })

  test('by table tag is only on the tagged tables', async () => {
    const { customers, other } = await scene({ filter: 'id > 1', tableTags: 'regional' })
    await label(customers, { tags: ['regional'] })
    expect([await opa.filters('eve', customers), await opa.filters('eve', other)]).toEqual([
      [`"id" > BIGINT '1'`],
      [],
    ])
  })
})

test('an expired allow opens nothing, and does not show its schema', async () => {
  const ns = await lab.namespace('orders')
  const orders = tableAt(`${ns}.orders`)
  const answers = async (user, expires) => {
    await lab.rule({ allow: 'all', table: `lake.${ns}.orders`, to: `user:${user}`, expires })
    const all = [await opa.may(user, 'FilterSchemas', schemaAt(ns))]
    for (const operation of ['FilterTables', 'SelectFromColumns', 'InsertIntoTable', 'DropTable'])
      all.push(await opa.may(user, operation, orders))
    return [...new Set(all), await opa.filters(user, `${ns}.orders`)]
  }
  expect(await answers('ada', '2999-01-01T00:00:00Z')).toEqual([true, []])
  expect(await answers('carl', '2001-01-01T00:00:00Z')).toEqual([false, ['FALSE']])
})

describe('under a lake-wide deny of drop by table tag, a schema', () => {
  /** Whether `eve` may drop it through Trino, and with `force`, which takes what no list shows. */
  async function mayDrop(ns) {
    const { status } = await lab.eve.request('DELETE', `${namespacePath(ns)}?force=true`)
    return [await opa.may('eve', 'DropSchema', schemaAt(ns)), status !== 403]
  }
  async function guarded() {
    const tag = unique('keep')
    await lab.rule({ deny: 'drop', namespace: 'lake', tableTags: tag, to: 'user:eve' })
    return { tag, ...(await scene()) }
  }

  test('can be dropped if nothing in it could have the tag', async () => {
    const { ns, tag } = await guarded()
    await lab.rule({ tag, namespace: `lake.${unique('elsewhere')}` })
    await lab.rule({ tag, namespace: `lake.${ns}`, columns: 'email' })
    await lab.rule({ tag: 'another', namespace: `lake.${ns}` })
    expect(await mayDrop(ns)).toEqual([true, true])
  })

  test.each([
    [
      'a pattern would tag a table that Holdfast has not seen',
      ({ ns, tag }) => lab.rule({ tag, table: `lake.${ns}.audit_*` }),
    ],
    ['a rule tags a namespace inside it', ({ ns, tag }) => lab.rule({ tag, namespace: `lake.${ns}.inner` })],
    ['a rule tags all of it', ({ ns, tag }) => lab.rule({ tag, namespace: `lake.${ns}` })],
    ['a rule tags one table', ({ other, tag }) => lab.rule({ tag, table: `lake.${other}` })],
    ["a table's record has the tag", ({ other, tag }) => label(other, { tags: [tag] })],
  ])('cannot be dropped if %s', async (_when, addTag) => {
    const guard = await guarded()
    await addTag(guard)
    expect(await mayDrop(guard.ns)).toEqual([false, false])
  })

  test('can be dropped in Trino once its tagged table is gone, though the tag stays on the name', async () => {
    const { ns, other, tag } = await guarded()
    await label(other, { tags: [tag] })
    await ok(lab.etl.drop(other))
    expect((await lab.policy()).rules).toContainEqual(
      expect.objectContaining({ tag: [tag], table: `lake.${other}` }),
    )
    expect(await opa.may('eve', 'DropSchema', schemaAt(ns))).toBe(true)
  })
})
