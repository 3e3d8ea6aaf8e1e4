// What becomes of a second name of a table, beyond the requests that it is refused.
import { expect, test } from 'vitest'
import { namespacePath, ok, tablePath } from '../support/client.ts'
import { TRINO } from '../support/engine.ts'
import { loads, outside, recordAt } from '../support/identity.ts'
import { useLab } from '../support/lab.ts'
import { opaClient, tableAt } from '../support/opa.ts'

const lab = useLab({ engines: [{ ...TRINO, kind: 'opa' }] })

/** `orders` is not bound yet, and ada may do everything. The catalog reads `alias` as `orders`. */
async function withAlias(alias) {
  const ns = await lab.namespace('orders')
  await lab.rule({ allow: ['all', 'register'], namespace: `lake.${ns}`, to: 'user:ada' })
  const spelled = encodeURIComponent(alias)
  lab.relay.on(new RegExp(spelled), ({ request, forward }) =>
    forward({ url: request.url.replace(spelled, 'orders') }),
  )
  return { ns, orders: `${ns}.orders`, second: [ns, alias] }
}

const mask = (table) => lab.rule({ mask: 'hash', table: `lake.${table}`, columns: ['email'], to: 'user:ada' })

test('a spelling that is seen before the real name is still the second one', async () => {
  const { orders, second } = await withAlias('ordres')
  await ok(lab.ada.load(second))

  await mask(orders)
  await lab.rule({ allow: 'select', table: `lake.${orders}`, to: 'user:eve' })

  expect(await loads(second, lab.ada, lab.etl)).toEqual(['forbidden', 200])
  expect(await loads(orders, lab.ada, lab.eve)).toEqual(['restricted_table', 200])
})

test('an unusual spelling of a table that Holdfast has never seen is refused, since it is not listed', async () => {
  const { ns, second } = await withAlias('o=rders')
  await lab.rule({ deny: ['select', 'drop'], table: `lake.${ns}.ord*`, to: 'user:ada' })

  expect(await loads(second, lab.ada)).toEqual(['unsupported_name'])
  expect((await lab.ada.drop(second)).status).toBe(400)
  expect(await lab.direct.namesIn(ns)).toEqual(['orders'])
})

test('an unusual spelling of a namespace makes no table in it', async () => {
  const ns = await lab.namespace('orders')
  await lab.rule({ allow: 'all', namespace: `lake.${ns}*`, to: 'user:ada' })
  await lab.rule({ deny: 'create', namespace: `lake.${ns}`, to: 'user:ada' })
  lab.relay.on(/%3D/, ({ request, forward }) => forward({ url: request.url.replace('%3D', '') }))

  expect((await lab.ada.create([`${ns}=`, 'mine'])).error.reason).toBe('unsupported_name')
  expect(await lab.direct.namesIn(ns)).toEqual(['orders'])
})

test.each(['recursive', 'force'])(
  'no spelling of a namespace drops its tables by %s, against a deny',
  async (flag) => {
    const ns = await lab.namespace('orders')
    await lab.rule({ allow: 'all', namespace: `lake.${ns}*`, to: 'user:ada' })
    await lab.rule({ deny: 'drop', table: `lake.${ns}.orders`, to: 'user:ada' })
    lab.relay.on(/_alias/, ({ request, forward }) => forward({ url: request.url.replace('_alias', '') }))

    const { error } = await lab.ada.request('DELETE', `${namespacePath(`${ns}_alias`)}?${flag}=true`)

    expect([error.reason, lab.relay.seen(/^DELETE/), await lab.holds()]).toEqual(['unsupported_name', [], []])
  },
)

test('a table that is hidden under its first name is neither shown nor served under its second', async () => {
  const { orders, second } = await withAlias('o=rders')
  await lab.rule({ deny: 'describe', table: `lake.${orders}`, to: 'user:ada' })
  expect((await lab.ada.request('HEAD', tablePath(second))).status).toBe(404)
  expect(await loads(second, lab.ada)).toEqual(['quarantined'])
})

test('a register does not overwrite a table under a second name, against a deny of drop', async () => {
  const { ns, orders } = await withAlias('ordres')
  await lab.rule({ deny: 'drop', table: `lake.${orders}`, to: 'user:ada' })
  const request = {
    name: 'ordres',
    'metadata-location': await outside(lab).metadataOf(orders),
    overwrite: true,
  }

  expect((await lab.ada.post(`${namespacePath(ns)}/register`, request)).status).toBe(403)
  expect(lab.relay.seen(/^POST/)).toEqual([])
})

async function copied() {
  const { ns, orders } = await withAlias('unused')
  await ok(lab.ada.load(orders))
  await outside(lab).register(`${ns}.copy`, await outside(lab).metadataOf(orders))
  await ok(lab.ada.load(`${ns}.copy`))
  return { orders, copy: `${ns}.copy` }
}

test('dropping the first name does not free a copy from its mask', async () => {
  const { orders, copy } = await copied()
  await mask(orders)

  await ok(lab.ada.drop(orders))

  expect(await loads(copy, lab.ada)).toEqual(['quarantined'])
})

test('a copy of an unrestricted table is simply a table once the first is dropped', async () => {
  const { orders, copy } = await copied()
  await ok(lab.ada.drop(orders))
  expect([await loads(copy, lab.ada), (await recordAt(lab, copy)).state]).toEqual([[200], 'active'])
})

test('explain says of a second name what the proxy does', async () => {
  const { orders, copy } = await copied()
  await mask(orders)
  const explain = async (user) =>
    (await ok(lab.admin.api('POST', '/explain', { user, table: `lake.${copy}` }))).body

  expect(await explain('ada')).toMatchObject({
    allowed: false,
    rawAccess: false,
    sentence: expect.stringContaining('another name'),
  })
  expect(await explain('etl')).toMatchObject({ allowed: true, rawAccess: true })
})

test('a plan counts the loss of a second name that a deny on the first brings', async () => {
  const { orders, copy } = await copied()
  const rules = [{ id: 'planned', deny: 'select', table: `lake.${orders}`, to: 'user:ada' }]

  const { losesRawAccess } = (await ok(lab.admin.api('POST', '/policy/plan', { rules }))).body

  expect(losesRawAccess).toMatchObject([{ subject: 'user:ada', tables: [`lake.${orders}`, `lake.${copy}`] }])
})

test('OPA and lists treat a second name as loads do', async () => {
  const { orders, copy } = await copied()
  const [ns] = orders.split('.')
  const opa = opaClient(lab)
  const selects = (name) => opa.may('ada', 'SelectFromColumns', tableAt(name, { columns: ['id'] }))
  expect([await selects(orders), await selects(copy)]).toEqual([true, false])

  await lab.rule({ deny: 'describe', table: `lake.${orders}`, to: 'user:ada' })
  expect((await ok(lab.ada.get(`${namespacePath(ns)}/tables`))).body.identifiers).toEqual([])
})
