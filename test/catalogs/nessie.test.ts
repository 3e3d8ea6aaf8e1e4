import { describe, expect, test } from 'vitest'
import { startNessie } from '../../peers/nessie.ts'
import { Client, ok } from '../support/client.ts'
import { loads, reconcile, recordAt } from '../support/identity.ts'
import { startLab, unique } from '../support/lab.ts'
import { restrictedTable } from '../support/scenes.ts'
import { keepsItsPromises } from './promises.ts'
import { useRealCatalog } from './real-catalog.ts'

const { lab, server: nessie } = useRealCatalog(() => startNessie({ storage: 'signing' }), {
  directOptions: { prefix: 'main' },
})

keepsItsPromises(lab, { spellings: ['orders@main', "'orders'", '`orders`'] })

/** A namespace on `main` and on a new branch, with a client that goes straight to the branch. */
async function branched() {
  const [ns, branch] = [await lab.namespace(), unique('dev')]
  await nessie.createBranch(branch)
  return { ns, branch, onBranch: new Client(nessie.url, { prefix: branch }) }
}

describe('a reference in a table name', () => {
  test('does not reach a denied table that is only on another branch', async () => {
    const { ns, branch, onBranch } = await branched()
    await ok(onBranch.create(`${ns}.secret`))
    await lab.rule({ deny: 'select', table: `lake.${ns}.secret`, to: 'user:etl' })
    await ok(lab.direct.load([ns, `secret@${branch}`]))

    const { error } = await lab.etl.load([ns, `secret@${branch}`])

    expect(error).toMatchObject({ code: 400, reason: 'unsupported_name' })
    expect(lab.relay.seen(/secret(@|%40)/)).toEqual([])
  })

  test('does not reach a denied table as it was at a past commit', async () => {
    const ns = await lab.namespace('secret')
    const commit = (await ok(lab.direct.load(`${ns}.secret`))).body.metadata.properties['nessie.commit.id']
    await lab.rule({ deny: 'select', table: `lake.${ns}.secret`, to: 'user:etl' })
    await ok(lab.direct.load([ns, `secret#${commit}`]))

    expect(await loads([ns, `secret#${commit}`], lab.etl)).toEqual(['unsupported_name'])
  })

  test('makes no table and no view, by a create or a rename', async () => {
    const ns = await lab.namespace('orders')
    const name = [ns, 'secret@main']

    const answers = [
      await lab.etl.create(name),
      await lab.etl.createView(name),
      await lab.etl.rename(`${ns}.orders`, name),
    ]

    expect(answers.map(({ error }) => error?.reason)).toEqual(answers.map(() => 'unsupported_name'))
    expect([await lab.direct.namesIn(ns), await lab.direct.namesIn(ns, 'view')]).toEqual([['orders'], []])
  })
})

describe("a client's own prefix", () => {
  test('is not replaced, so a create on a branch that is not served lands nowhere', async () => {
    const { ns, branch, onBranch } = await branched()
    const client = await lab.etl.configured({ prefix: branch })

    const { error } = await client.create(`${ns}.orders`)

    expect(error).toMatchObject({ code: 400, message: expect.stringContaining(branch) })
    expect(error.message).toMatch(/prefix/)
    expect([await lab.direct.namesIn(ns), await onBranch.namesIn(ns)]).toEqual([[], []])
  })

  test.each([
    ['that names the served branch', { prefix: 'main' }],
    ['that is not set', {}],
  ])('%s works, under the rules', async (_, properties) => {
    const { from } = await restrictedTable(lab)
    const clients = [await lab.ada.configured(properties), await lab.carl.configured(properties)]
    expect(await loads(from, ...clients)).toEqual([200, 'forbidden'])
  })
})

test.each([
  ['prefix', (branch) => ({ prefix: branch })],
  ['url', (branch) => ({ url: `${nessie.url}/${branch}` })],
])('a catalog whose %s names a branch serves and reconciles that branch', async (_, settingsFor) => {
  const { ns, branch, onBranch } = await branched()
  await ok(onBranch.create(`${ns}.unseen`))
  const dev = await startLab({ upstream: nessie.url, catalog: settingsFor(branch) })
  await dev.rule({ allow: 'all', namespace: `lake.${ns}`, to: 'user:etl' })

  await ok(dev.etl.create(`${ns}.orders`))
  await reconcile(dev)

  expect([await lab.direct.namesIn(ns), await onBranch.namesIn(ns)]).toEqual([[], ['orders', 'unseen']])
  expect(await recordAt(dev, `${ns}.unseen`)).toMatchObject({ state: 'active' })
  expect((await (await dev.etl.configured({ prefix: 'main' })).create(`${ns}.astray`)).status).toBe(400)
})

test('tables with the object-storage layout keep no later table from being made', async () => {
  const ns = await lab.namespace()
  const properties = { 'write.object-storage.enabled': 'true' }

  await ok(lab.etl.create(`${ns}.spread`, { properties }))
  await ok(lab.etl.create(`${ns}.plain`))
  await ok(lab.etl.create(`${ns}.spread_too`, { properties }))

  for (const name of ['spread', 'plain', 'spread_too'])
    expect(await loads(`${ns}.${name}`, lab.etl)).toEqual([200])
})

test("a reader of a table with the object-storage layout gets signatures for its files, and for no other's", async () => {
  const ns = await lab.namespace()
  await ok(lab.etl.create(`${ns}.spread`, { properties: { 'write.object-storage.enabled': 'true' } }))
  await lab.rule({ allow: 'select', table: `lake.${ns}.spread`, to: 'user:ada' })
  // Made directly, so that Holdfast does not know the folder for another table's.
  const other = (await ok(lab.direct.create(`${ns}.secret`))).body.metadata
  const { config, metadata } = (await ok(lab.ada.load(`${ns}.spread`))).body
  const sign = async (folder) => {
    const uri = `${folder.replace('s3:/', nessie.minio.url)}/a.parquet`
    const request = { method: 'GET', uri, region: 'us-east-1', headers: {} }
    return (await lab.ada.post(`/${config['s3.signer.endpoint']}`, request)).status
  }
  // Iceberg puts a hash between the data path and the last two steps of the table's location. Newer clients
  // write it in binary, which this Nessie signs for nobody.
  const [short, binary] = ['Ab3_xQ', '0101/0110/1001/10110010']
  const hashed = ({ location }, hash) => location.replace(nessie.warehouse, `${nessie.warehouse}/${hash}`)

  for (const folder of [other.location, hashed(other, short), hashed(other, binary)])
    expect(await sign(folder)).toBe(403)
  expect(lab.relay.seen(/sign/)).toEqual([])
  expect([await sign(metadata.location), await sign(hashed(metadata, short))]).toEqual([200, 200])
})

describe('the warehouse, which Nessie shows as the data path of such tables,', () => {
  const SPREAD = 'write.object-storage.enabled'
  const set = (updates) => [{ action: 'set-properties', updates }]

  test('may be committed back by a staged create, and is not kept when the layout is turned off', async () => {
    const name = `${await lab.namespace('other')}.spread`
    const { metadata } = (await ok(lab.etl.stage(name, { properties: { [SPREAD]: 'true' } }))).body
    expect(metadata.properties['write.data.path']).toBe(nessie.warehouse)

    await ok(lab.etl.commitStaged(name, metadata, set(metadata.properties)))
    await ok(lab.etl.commit(name, set({ [SPREAD]: 'false', 'write.data.path': nessie.warehouse })))

    expect((await lab.direct.load(name)).body.metadata.properties).not.toHaveProperty(['write.data.path'])
  })

  test.each(['', '/', '/0101'])('cannot be chosen by a table, followed by "%s"', async (below) => {
    const ns = await lab.namespace('plain')
    const properties = { 'write.data.path': nessie.warehouse + below }
    const answers = [
      await lab.etl.create(`${ns}.wide`, { properties }),
      await lab.etl.commit(`${ns}.plain`, set(properties)),
    ]
    expect(answers.map(({ error }) => error?.reason)).toEqual(['location_taken', 'location_taken'])
  })
})

test("another catalog's table cannot take Nessie's warehouse", async () => {
  const both = await startLab({ catalogs: [{ name: 'lake', url: nessie.url }, { name: 'pond' }] })
  const ns = await both.namespace()
  await both.rule({ allow: 'all', namespace: `pond.${ns}`, to: 'user:eve' })
  await ok(both.etl.createNamespace(ns))
  await ok(both.etl.create(`${ns}.secret`))
  const eve = new Client(both.url, { prefix: 'pond', token: both.eve.token })

  expect((await eve.create(`${ns}.wide`, { location: nessie.warehouse })).error.reason).toBe('location_taken')
})

// Holdfast reads a hashed key by the folder that follows the hash, which is safe only while this holds.
test('a table cannot choose its folder', async () => {
  const name = `${await lab.namespace()}.mine`
  const location = `${nessie.warehouse}/${unique('chosen')}`
  await ok(lab.etl.create(name, { location }))
  await lab.etl.commit(name, [{ action: 'set-location', location }])
  expect((await ok(lab.direct.load(name))).body.metadata.location).not.toBe(location)
})
