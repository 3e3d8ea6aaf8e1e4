import { describe, expect, test } from 'vitest'
import { ok, tablePath } from '../support/client.ts'
import { unique, useLab } from '../support/lab.ts'
import { NESTED_COLUMNS } from '../support/random-fields.ts'

const lab = useLab({ engines: [{ name: 'reports', kind: 'plan', identity: { client: 'reports' } }] })

const NULL = '{"name":"NULL"}'
const NO_ROWS = '{"kind":"LEAF","transform":{"name":"NULL"},"function":"FALSE","literals":[]}'
const NEWEST = { holdfast: { version: 2 } }

/** A table that analysts may select, under these rules. */
async function tableWith(rules, allow = {}) {
  const name = `${await lab.namespace()}.t`
  const { body } = await ok(lab.direct.create(name, { columns: NESTED_COLUMNS }))
  await ok(lab.etl.load(name))
  for (const rule of [{ allow: 'select', to: 'group:analysts', ...allow }, ...rules])
    await lab.rule({ table: `lake.${name}`, ...rule })
  const columns = body.metadata.schemas[0].fields
  const at = (path) =>
    path.split('.').reduce(({ type }, step) => type.fields.find((field) => field.name === step), {
      type: { fields: columns },
    })
  return {
    name,
    columns,
    at,
    auth: async (request = {}) => (await lab.reports.post(`${tablePath(name)}/auth`, request)).body,
    restrictions: async () => (await ok(lab.reports.load(name))).body['read-restrictions'],
  }
}

describe('/auth', () => {
  test('gives rules on fields only to a reader that asks for them, and stricter ones to any other', async () => {
    const { auth, at } = await tableWith([
      { mask: 'hash', columns: 'customer.address.street' },
      { filter: "customer.name = 'ada'" },
    ])
    const first = await auth()
    expect(first).toMatchObject({ filter: [NO_ROWS], columnMasking: { customer: NULL } })
    expect(first.holdfast).toEqual({
      version: 1,
      tableUuid: expect.any(String),
      restricted: true,
      fields: expect.any(Array),
      columnMasking: {},
    })

    const { holdfast, ...outer } = await auth({ holdfast: { version: 9 } })
    expect(outer).toEqual({ filter: first.filter, columnMasking: first.columnMasking })
    expect(holdfast.version).toBe(2)
    const { id } = at('customer.address.street')
    expect(JSON.parse(holdfast.columnMasking.customer)).toEqual({
      name: 'FIELDS',
      fields: [{ index: id, transform: { name: 'HASH' } }],
    })
    expect(JSON.parse(holdfast.filter[0]).transform.fieldRef).toMatchObject({ index: at('customer.name').id })
    expect(holdfast.nestedFields).toHaveLength(6)
    expect(holdfast.nestedFields).toContainEqual({
      id,
      name: 'customer.address.street',
      type: 'string',
      parent: at('customer.address').id,
    })
    expect((await auth({ holdfast: { version: 'new' } })).code).toBe(400)
  })

  test('keeps for an older reader the conditions that it knows', async () => {
    const { auth } = await tableWith([{ filter: "customer.name = 'ada' OR region NOT LIKE '%u'" }])
    const { filter, holdfast } = await auth()
    expect(filter).toEqual([NO_ROWS])
    expect(JSON.parse(holdfast.filter[0]).children).toMatchObject([{ function: 'NOT_LIKE' }])
  })

  test('refuses the column of a denied field', async () => {
    const { auth } = await tableWith([{ deny: 'select', columns: 'items.sku' }])
    expect(await auth({ select: ['items'], ...NEWEST })).toMatchObject({ code: 403 })
    expect((await auth({ select: ['id'], ...NEWEST })).columnMasking).toEqual({ items: NULL })
  })
})

describe('/auth and a load', () => {
  test('hide a dropped field under the new name of its column', async () => {
    const { name, columns, at, auth, restrictions } = await tableWith([])
    const customer = at('customer')
    const dropped = customer.type.fields.shift()
    customer.name = 'client'
    await ok(
      lab.etl.commit(name, [
        { action: 'add-schema', schema: { type: 'struct', fields: columns } },
        { action: 'set-current-schema', 'schema-id': -1 },
      ]),
    )
    await lab.rule({ mask: 'hash', table: `lake.${name}`, columns: 'customer.name' })
    expect((await auth()).columnMasking).toEqual({ client: NULL })
    const { holdfast } = await auth(NEWEST)
    expect(holdfast.columnMasking).toEqual({ client: '{"name":"FIELDS","fields":[]}' })
    expect(holdfast.nestedFields.map(({ id }) => id)).not.toContain(dropped.id)
    expect(await restrictions()).toEqual({
      'required-column-projections': [{ 'field-id': dropped.id, action: 'replace-with-null' }],
    })
  })

  test('follow a label', async () => {
    const { name, at, auth, restrictions } = await tableWith([{ mask: 'last4', columnTags: 'pii.*' }])
    expect([(await auth()).holdfast.restricted, await restrictions()]).toEqual([false, undefined])
    const { id } = lab.context.replica.current().tables.at(['lake', ...name.split('.')])
    await ok(lab.admin.api('PATCH', `/tables/${id}`, { columnTags: { 'customer.name': ['pii.name'] } }))
    expect((await auth()).columnMasking).toEqual({ customer: NULL })
    expect(await restrictions()).toEqual({
      'required-column-projections': [{ 'field-id': at('customer.name').id, action: 'show-last-4' }],
    })
  })

  test("fill in the reader's attributes, and show no rows without any", async () => {
    const { auth, restrictions } = await tableWith([{ filter: 'region IN user.regions' }])
    expect([(await auth()).filter, await restrictions()]).toEqual([
      [NO_ROWS],
      { 'required-row-filter': false },
    ])
    const attributes = { 'user:reports': { regions: ['eu'] }, 'group:analysts': { regions: ["u'k"] } }
    await ok(lab.admin.api('POST', `/policy/apply?source=${unique('source')}`, { rules: [], attributes }))
    expect(JSON.parse((await auth()).filter[0])).toMatchObject({ function: 'IN', literals: ['eu', "u'k"] })
    expect((await restrictions())['required-row-filter']).toMatchObject({ type: 'in', values: ['eu', "u'k"] })
  })

  test('ignore an expired allow', async () => {
    const { name, auth } = await tableWith([], { expires: '2020-01-01T00:00:00Z' })
    expect([(await auth()).code, (await lab.reports.load(name)).status]).toEqual([404, 404])
  })
})

describe('the finding for a plan engine', () => {
  const findings = async (rules) =>
    (await lab.findings('rules_made_stricter', (await tableWith(rules)).name)).filter(
      ({ subject }) => subject === 'reports',
    )

  test.each([
    [{ mask: 'hash', columns: 'items.sku' }, 'info', "Paimon's readers get NULL for all of column items."],
    [{ mask: 'nullify', columns: 'items.qty' }, 'info', 'gives a fixed value for items.element.qty.'],
    [
      { mask: { constant: 'x' }, columns: 'customer.name' },
      'info',
      'read-restrictions gives NULL for customer.name.',
    ],
    [{ filter: 'customer.tier = 1' }, 'info', "a condition on customer.tier shows Paimon's readers no rows."],
    [{ mask: 'hash', columns: 'props.key' }, 'warning', 'all of props is NULL.'],
    [{ deny: 'select', columns: 'customer.name' }, 'warning', 'it denies all of column customer.'],
  ])('says what becomes of %j', async (rule, severity, ending) => {
    expect(await findings([rule])).toMatchObject([{ severity, sentence: expect.stringContaining(ending) }])
  })

  test('counts a field that is selected by tag, and no rule on a whole column', async () => {
    const byTag = (columns) => [
      { tag: 'pii', columns },
      { mask: 'nullify', columnTags: 'pii' },
    ]
    expect(await findings(byTag('customer.name'))).toHaveLength(1)
    expect(await findings([...byTag('customer'), { filter: "region = 'eu'" }])).toEqual([])
  })
})
