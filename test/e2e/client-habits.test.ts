// Requests that stock clients make, and that the spec leaves room for.
import { describe, expect, test } from 'vitest'
import { Client, ok, tablePath } from '../support/client.ts'
import { useLab } from '../support/lab.ts'

const lab = useLab({
  catalogs: [
    { name: 'lake' },
    { name: 'through', auth: { type: 'passthrough' }, serviceAuth: { type: 'bearer', token: 'service' } },
  ],
})

describe.each([
  ['namespace', (client, name) => client.createNamespace(name)],
  ['table', (client, name) => client.create(name)],
  ['view', (client, name) => client.createView(name)],
])('creating a %s if it does not exist, without the right to create', (_, create) => {
  async function scene() {
    const ns = await lab.namespace()
    await ok(create(lab.direct, `${ns}.sink`))
    await lab.rule({ allow: 'select', namespace: `lake.${ns}`, to: 'user:ada' })
    return ns
  }

  test('gets 409 where it exists and 403 where it does not, and sends no create', async () => {
    const ns = await scene()
    expect((await create(lab.ada, `${ns}.sink`)).error).toMatchObject({
      code: 409,
      type: 'AlreadyExistsException',
    })
    expect((await create(lab.ada, `${ns}.absent`)).status).toBe(403)
    expect(lab.relay.seen(/^POST/)).toEqual([])
  })

  test('does not tell someone who cannot see it that it exists', async () => {
    const ns = await scene()
    const [present, absent] = [await create(lab.eve, `${ns}.sink`), await create(lab.eve, `${ns}.absent`)]
    expect(present.status).toBeOneOf([403, 404])
    expect(present.text).toBe(absent.text.replaceAll('absent', 'sink'))
  })
})

describe('a commit whose body names its table', () => {
  const updates = [{ action: 'set-properties', updates: { team: 'sales' } }]
  const teamOf = async (name) => (await ok(lab.direct.load(name))).body.metadata.properties.team

  test("with the client's catalog in front is applied to the table in its path", async () => {
    const ns = await lab.namespace('orders')
    const identifier = { namespace: ['my_catalog', ns], name: 'orders' }

    await ok(lab.etl.post(tablePath(`${ns}.orders`), { identifier, requirements: [], updates }))

    expect(await teamOf(`${ns}.orders`)).toBe('sales')
    expect(String(lab.relay.seen(/^POST/)[0].body)).not.toContain('my_catalog')
  })

  test('as a denied one never brings that name to the catalog', async () => {
    const ns = await lab.namespace('orders', 'secret')
    await lab.rule({ deny: 'all', table: `lake.${ns}.secret`, to: 'user:etl' })
    const identifier = { namespace: [ns], name: 'secret' }

    await lab.etl.post(tablePath(`${ns}.orders`), { identifier, requirements: [], updates })

    expect(await teamOf(`${ns}.secret`)).toBeUndefined()
    expect(lab.relay.seen(/^POST/).filter(({ body }) => body.includes('secret'))).toEqual([])
  })
})

describe.each(['table', 'view'])('referenced-by, on the load of a %s,', (kind) => {
  const CHAIN = 'reports\x1fdaily,reports\x1fweekly'

  async function claimsThatArrive(catalog) {
    const name = `${await lab.namespace()}.orders`
    await ok(kind === 'view' ? lab.direct.createView(name) : lab.direct.create(name))
    await lab.rule({ allow: 'select', table: `${catalog}.${name}`, to: 'user:ada' })
    const ada = new Client(lab.url, { prefix: catalog, token: lab.ada.token })
    await ok(ada.get(`${tablePath(name, kind)}?referenced-by=${CHAIN.replaceAll('\x1f', '%1F')}`))
    return lab.relay
      .seen(/referenced-by/)
      .map(({ url, headers }) => [
        new URL(url, lab.relay.url).searchParams.get('referenced-by'),
        headers.authorization,
      ])
  }

  test("is relayed with the caller's own token", async () => {
    expect(await claimsThatArrive('through')).toEqual([[CHAIN, `Bearer ${lab.ada.token}`]])
  })

  test("is left out under Holdfast's identity, which the catalog would believe", async () => {
    expect(await claimsThatArrive('lake')).toEqual([])
  })
})
