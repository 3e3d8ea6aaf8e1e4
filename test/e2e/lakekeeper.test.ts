// What Lakekeeper does that the reference catalog does not, played by its profile.
import { randomUUID } from 'node:crypto'
import { afterEach, describe, expect, test } from 'vitest'
import { Client, namespacePath, ok } from '../support/client.ts'
import { adopt, loads, reconcile, recordAt, recordsAt } from '../support/identity.ts'
import { startLab, unique, useLab } from '../support/lab.ts'
import { BUCKET } from '../support/profiles/lakekeeper/storage.ts'
import { lakekeeper } from '../support/profiles/lakekeeper.ts'
import { restrictedTable } from '../support/scenes.ts'

const profile = lakekeeper()
const { management } = profile
const lab = useLab({ profile, access: { admin: 'group:platform', events: 'user:reports' } })
afterEach(() => {
  management.setActive(true)
  management.setSoftDeletion(false)
})

test('a view can take the name that a table has left, though the folder of that name is in use', async () => {
  const ns = await lab.namespace()
  await ok(lab.etl.create(`${ns}.sales`, { location: `${BUCKET}/${ns}/sales` }))
  await ok(lab.etl.rename(`${ns}.sales`, `${ns}.sales_old`))

  expect((await lab.etl.createView(`${ns}.sales`)).status).toBe(200)

  expect((await lab.etl.load(`${ns}.sales`, 'view')).status).toBe(200)
  expect(lab.relay.stagedCreates()).toEqual([])
})

test('a rename that gets 404, since a staged table has the new name, changes no rule', async () => {
  const { from, to } = await restrictedTable(lab)
  await ok(lab.direct.stage(to))

  expect((await lab.etl.rename(from, to)).status).toBe(404)

  expect(await loads(from, lab.ada, lab.carl)).toEqual([200, 'forbidden'])
  expect([await lab.rulesOn(to), await lab.holds()]).toEqual([[], []])
})

test('a list whose last page is full and has a token gives each visible table once, and ends', async () => {
  const ns = await lab.namespace('a', 'b', 'c', 'd')
  await lab.rule({ deny: 'describe', table: `lake.${ns}.b`, to: 'user:etl' })
  const page = async (token) => (await ok(lab.etl.get(`${namespacePath(ns)}/tables?pageToken=${token}`))).body

  const pages = [await page('')]
  while (pages.at(-1)['next-page-token'])
    pages.push(await page(encodeURIComponent(pages.at(-1)['next-page-token'])))

  expect(pages).toHaveLength(3)
  expect(pages.flatMap(({ identifiers }) => identifiers.map(({ name }) => name)).sort()).toEqual([
    'a',
    'c',
    'd',
  ])
})

test.each([
  ['a create at its name', 404, ({ from }) => lab.etl.create(from)],
  ['a load', 404, ({ from }) => lab.ada.load(from)],
  ['a drop', 404, ({ from }) => lab.etl.drop(from)],
  ['a rename', 404, ({ from, to }) => lab.etl.rename(from, to)],
  ['a reconciliation', 200, () => lab.admin.api('POST', '/catalogs/lake/reconcile')],
])('a table in a deactivated warehouse keeps its allows through %s', async (_, status, meanwhile) => {
  const scene = await restrictedTable(lab)
  const { id } = await recordAt(lab, scene.from)

  management.setActive(false)
  expect((await meanwhile(scene)).status).toBeOneOf([status, 409])
  management.setActive(true)

  expect(await loads(scene.from, lab.ada, lab.carl)).toEqual([200, 'forbidden'])
  expect(await lab.rulesOn(scene.from)).toContainEqual(scene.allow)
  expect(await recordAt(lab, scene.from)).toMatchObject({ id, state: 'active' })
})

test('a table that is undropped has no allows, and a finding leads back to them', async () => {
  const { from } = await restrictedTable(lab)
  management.setSoftDeletion(true)
  await ok(lab.etl.drop(from))

  await management.undrop(from)
  await reconcile(lab)

  expect(await loads(from, lab.ada, lab.carl)).toEqual(['no_such_table', 'forbidden'])
  const [finding] = await lab.findings('unreconciled_tables', from)
  expect(finding?.fix).toMatch(/adopt/i)

  const tombstone = (await recordsAt(lab, from)).find(({ state }) => state === 'deleted')
  await ok(adopt(lab, tombstone.id, from))

  expect(await loads(from, lab.ada, lab.carl)).toEqual([200, 'forbidden'])
  expect(await lab.findings('unreconciled_tables', from)).toEqual([])
})

describe.each([
  ['a generic table', 'recursive=true', management.addGenericTable],
  ['a soft-deleted table', 'recursive=true&force=true', softDelete],
  ['a soft-deleted table', 'force=true', softDelete],
])('%s, which no list shows, in a namespace that is dropped with %s', (_, query, addUnlisted) => {
  async function scene() {
    const ns = await lab.namespace()
    await addUnlisted(`${ns}.secret`)
    return { ns, drop: () => lab.etl.request('DELETE', `${namespacePath(ns)}?${query}`) }
  }

  test.each(['secret', 'sec*'])('survives someone who is denied drop on %s', async (scope) => {
    const { ns, drop } = await scene()
    await lab.rule({ deny: 'drop', table: `lake.${ns}.${scope}`, to: 'user:etl' })

    expect((await drop()).status).toBe(403)

    expect(management.keeps(`${ns}.secret`)).toBe(true)
    expect(lab.relay.seen(/^DELETE/)).toEqual([])
  })

  test('goes for someone who may drop all that the namespace could hold', async () => {
    const { ns, drop } = await scene()
    await lab.rule({ deny: 'drop', table: `lake.${ns}.secret`, to: 'user:ada' })

    expect((await drop()).status).toBe(204)

    expect(management.keeps(`${ns}.secret`)).toBe(false)
  })
})

async function softDelete(name) {
  management.setSoftDeletion(true)
  await ok(lab.direct.create(name))
  await ok(lab.direct.drop(name))
}

test('a rename event with no data is followed, and so is the rest of its batch', async () => {
  const [renamed, dropped] = [await restrictedTable(lab), await restrictedTable(lab)]
  const eventAbout = async (type, { ns, from }) => ({
    specversion: '1.0',
    id: randomUUID(),
    source: 'uri:iceberg-catalog-service:lakekeeper-0',
    type,
    data: null,
    'tabular-id': await lab.direct.uuidAt(from),
    namespace: ns,
    name: 'orders',
  })
  const events = [await eventAbout('renameTable', renamed), await eventAbout('dropTable', dropped)]
  await ok(lab.direct.rename(renamed.from, renamed.to))
  await ok(lab.direct.drop(dropped.from))

  const { body } = await ok(lab.reports.api('POST', '/catalogs/lake/events', events))

  expect(body.items.map(({ outcome }) => outcome)).toEqual(['applied', 'applied'])
  expect(await loads(renamed.to, lab.ada, lab.carl)).toEqual([200, 'forbidden'])
  expect(await lab.rulesOn(dropped.from)).toEqual([dropped.deny])
})

test('a warehouse that is made again is found under its new prefix, without a restart', async () => {
  const remade = lakekeeper()
  const own = await startLab({ profile: remade })
  await ok(own.etl.load(`${await own.namespace('orders')}.orders`))

  remade.management.makeAgain()
  const [ns, direct] = [unique('ns'), new Client(own.direct.url, remade.clientOptions)]
  await ok(direct.createNamespace(ns))
  await ok(direct.create(`${ns}.orders`))
  await own.rule({ allow: 'select', namespace: `lake.${ns}`, to: 'user:ada' })

  await expect.poll(() => loads(`${ns}.orders`, own.ada)).toEqual([200])
})

test('a namespace that goes while the collation is probed does not turn that guard off', async () => {
  const own = await startLab({ profile: lakekeeper() })
  const [passing, ns] = [await own.namespace(), await own.namespace()]
  await own.rule({ deny: 'create', table: `lake.${ns}.secret`, to: 'user:etl' })
  own.relay.once(/%E2%80%8B$/, ({ forward }) =>
    own.direct.request('DELETE', namespacePath(passing)).then(() => forward()),
  )

  expect((await own.etl.create([ns, 'secret\u200b'])).status).toBe(400)

  expect(await own.direct.namesIn(ns)).toEqual([])
})
