// Each door is tried on the bare catalog, where it opens, and through Holdfast, where it does not.
import { randomUUID } from 'node:crypto'
import { writeFileSync } from 'node:fs'
import { describe, expect, test } from 'vitest'
import { Client, COLUMNS, ok } from '../support/client.ts'
import { useLab } from '../support/lab.ts'
import { failure } from '../support/relay.ts'
import { appendOf, renamed, toSchema } from '../support/schema.ts'

const lab = useLab({ catalogs: [{ name: 'lake' }, { name: 'pond' }] })

/** `secret` is masked and hidden from eve, who may do anything in a namespace of her own. */
async function scene() {
  const [ns, own] = [await lab.namespace('orders'), await lab.namespace('mine')]
  const secret = `${ns}.orders`
  await lab.rule({ mask: 'hash', table: `lake.${secret}`, columns: 'email', except: ['user:etl'] })
  for (const catalog of ['lake', 'pond']) {
    await lab.rule({
      allow: ['all', 'register'],
      namespace: `${catalog}.${own}`,
      to: 'user:eve',
    })
  }
  const { body } = await ok(lab.etl.load(secret))
  const { location, 'table-uuid': uuid } = body.metadata
  return { ns, own, secret, location, uuid, metadataFile: body['metadata-location'], mine: `${own}.mine` }
}

const setLocation = (location) => ({ action: 'set-location', location })
const setProperties = (updates) => ({ action: 'set-properties', updates })
const locationOf = async (name, kind) => (await ok(lab.direct.load(name, kind))).body.metadata.location
const register = (client, ns, file, route = 'register') =>
  client.post(`namespaces/${ns}/${route}`, { name: 'again', 'metadata-location': file })

const commitStaged = (client, name, location, uuid = randomUUID()) =>
  client.commit(
    name,
    [
      { action: 'assign-uuid', uuid },
      ...toSchema(COLUMNS),
      { action: 'add-spec', spec: { 'spec-id': 0, fields: [] } },
      { action: 'set-default-spec', 'spec-id': -1 },
      { action: 'add-sort-order', 'sort-order': { 'order-id': 0, fields: [] } },
      { action: 'set-default-sort-order', 'sort-order-id': -1 },
      setLocation(location),
    ],
    [{ type: 'assert-create' }],
  )

describe("another table's files cannot be reached by", () => {
  const createAt =
    (spell) =>
    (client, { own, location }) =>
      client.create(`${own}.copy`, { location: spell(location) })
  const commitTo =
    (update) =>
    (client, { mine, location }) =>
      client.commit(mine, [update(location)])
  test.each([
    ['a create at its location', createAt((location) => location)],
    ['a create below it', createAt((location) => `${location}/data`)],
    ['a create above it', createAt((location) => location.replace(/\/orders$/, ''))],
    ['another spelling of the scheme', createAt((location) => location.replace('file://', 'file:'))],
    ['a bare path with dot steps', createAt((location) => `${location.replace('file://', '')}//x/../.`)],
    [
      'a staged create',
      (client, { own, location }) => client.create(`${own}.copy`, { location, 'stage-create': true }),
    ],
    [
      'the commit of a staged create',
      (client, { own, location }) => commitStaged(client, `${own}.copy`, location),
    ],
    [
      'a write path at creation',
      (client, { own, location }) =>
        client.create(`${own}.copy`, { properties: { 'write.data.path': location } }),
    ],
    ['a view', (client, { own, location }) => client.createView(`${own}.copy`, { location })],
    ['set-location', commitTo(setLocation)],
    ['write.data.path', commitTo((location) => setProperties({ 'write.data.path': `${location}/data` }))],
    ['write.metadata.path', commitTo((location) => setProperties({ 'write.metadata.path': location }))],
    [
      "Java's older spelling of set-properties",
      commitTo((location) => ({
        action: 'set-properties',
        updated: { 'write.object-storage.path': location },
      })),
    ],
    ['a snapshot of its own', commitTo((location) => appendOf(`${location}/metadata/snap-1.avro`))],
    [
      'statistics, which a purge deletes',
      commitTo((location) => ({
        action: 'set-partition-statistics',
        'partition-statistics': {
          'snapshot-id': 1,
          'statistics-path': `${location}/data/a.parquet`,
          'file-size-in-bytes': 1,
        },
      })),
    ],
  ])('%s', async (_, attempt) => {
    const stage = await scene()
    lab.relay.reset()
    const { error } = await attempt(lab.eve, stage)
    expect(error).toMatchObject({ code: 403, reason: 'location_taken', rows: [] })
    expect(error.message).not.toContain(stage.secret)
    expect(lab.relay.seen(/^POST/)).toEqual([])
    expect((await attempt(lab.direct, stage)).status).toBe(200)
  })

  test('a create in another catalog', async () => {
    const { own, location } = await scene()
    const pond = new Client(lab.url, { prefix: 'pond', token: lab.eve.token })
    expect((await pond.create(`${own}.copy`, { location })).error.reason).toBe('location_taken')
  })

  test('a place that it has moved from, or writes to', async () => {
    const { own, secret, location } = await scene()
    await ok(
      lab.etl.commit(secret, [
        setLocation(`${location}-2`),
        setProperties({ 'write.data.path': `${location}-3` }),
      ]),
    )
    await ok(lab.etl.commit(secret, [setProperties({ 'write.data.path': `${location}-2/data` })]))
    for (const taken of [location, `${location}-2`, `${location}-3`]) {
      expect((await lab.eve.create(`${own}.copy`, { location: taken })).status).toBe(403)
    }
  })

  test('waiting until it is dropped, though its own name may have the place again', async () => {
    const { own, secret, location } = await scene()
    await ok(lab.etl.drop(secret))
    expect((await lab.eve.create(`${own}.copy`, { location })).status).toBe(403)
    await ok(lab.etl.create(secret, { location }))
  })

  test('a default location that leads into it', async () => {
    const { own, location } = await scene()
    const misplace = ({ request, forward }) =>
      forward({ body: JSON.stringify({ ...JSON.parse(request.body), location }) })
    lab.relay.on(/^POST .*\/tables$/, misplace)
    expect((await lab.eve.create(`${own}.copy`, { 'stage-create': true })).error.reason).toBe(
      'location_taken',
    )
    const allow = await lab.rule({ allow: 'select', table: `lake.${own}.copy`, to: 'user:ada' })
    expect((await lab.eve.create(`${own}.copy`)).error.reason).toBe('location_taken')
    expect((await lab.direct.load(`${own}.copy`)).status).toBe(404)
    expect(lab.relay.seen(/^DELETE/).map(({ url }) => url.split('?')[1])).toEqual(['purgeRequested=false'])
    expect([await lab.rulesOn(`${own}.copy`), await lab.holds()]).toEqual([[allow], []])
  })

  test('a table quarantined for its location, which keeps nobody else out', async () => {
    const { ns, own, location } = await scene()
    const above = location.replace(/\/orders$/, '')
    lab.relay.once(/^POST .*\/tables$/, () => lab.direct.create(`${own}.wide`, { location: above }))
    lab.relay.once(/^DELETE/, () => failure(403))
    expect((await lab.eve.create(`${own}.wide`)).error.reason).toBe('quarantined')
    expect((await lab.eve.load(`${own}.wide`)).error.reason).toBe('quarantined')
    await ok(lab.etl.create(`${ns}.next`))
  })

  test('racing it to a free place', async () => {
    const { secret, mine, location } = await scene()
    const pause = lab.relay.pause(/^POST .*\/orders$/)
    const first = lab.etl.commit(secret, [setLocation(`${location}-new`)])
    await pause.reached
    expect((await lab.eve.commit(mine, [setLocation(`${location}-new`)])).status).toBe(403)
    pause.release(failure(409))
    expect((await first).status).toBe(409)
    await ok(lab.eve.commit(mine, [setLocation(`${location}-new`)]))
  })

  test.each(['lake', 'pond'])('registering its metadata in %s', async (prefix) => {
    const { own, metadataFile, uuid } = await scene()
    const eve = new Client(lab.url, { prefix, token: lab.eve.token })
    expect((await register(eve, own, metadataFile)).error.reason).toBe('quarantined')
    expect((await eve.load(`${own}.again`)).error.reason).toBe('quarantined')
    expect(await lab.direct.uuidAt(`${own}.again`)).toBe(uuid)
  })

  test('overwriting a table by a register that keeps its uuid', async () => {
    const { own, mine, location } = await scene()
    const { metadata, 'metadata-location': current } = (await ok(lab.eve.load(mine))).body
    const file = current.replace(/[^/]+$/, '00009-own.metadata.json')
    writeFileSync(new URL(file), JSON.stringify({ ...metadata, location }))
    const request = { name: 'mine', 'metadata-location': file }
    // The reference catalog has no overwrite, so the relay plays one.
    lab.relay.once(/register$/, ({ forward }) =>
      lab.direct.drop(mine).then(() => forward({ body: JSON.stringify(request) })),
    )

    const { error } = await lab.eve.post(`namespaces/${own}/register`, { ...request, overwrite: true })

    expect([error.reason, (await lab.eve.load(mine)).error.reason]).toEqual(['quarantined', 'quarantined'])
  })

  test('taking its uuid in another catalog, and then moving onto them', async () => {
    const { own, mine, uuid, location } = await scene()
    const eve = new Client(lab.url, { prefix: 'pond', token: lab.eve.token })
    const elsewhere = `${await locationOf(mine)}-2`
    expect((await commitStaged(eve, `${own}.copy`, elsewhere, uuid)).status).toBe(403)

    await ok(commitStaged(lab.direct, `${own}.copy`, elsewhere, uuid))
    expect((await eve.commit(`${own}.copy`, [setLocation(location)])).status).toBe(403)
    expect(await locationOf(`${own}.copy`)).toBe(elsewhere)
  })

  test('dropping it, and committing its snapshot to a new table of its name with other columns', async () => {
    const ns = await lab.namespace('t')
    const table = `${ns}.t`
    await lab.rule({ allow: 'all', namespace: `lake.${ns}`, to: 'user:eve' })
    await lab.rule({ mask: 'hash', namespace: `lake.${ns}`, columns: 'email', to: 'user:eve' })
    const { location } = (await ok(lab.etl.load(table))).body.metadata
    const snapshot = {
      'snapshot-id': 1,
      'sequence-number': 1,
      'timestamp-ms': Date.now() + 60_000,
      'manifest-list': `${location}/metadata/old.avro`,
      summary: { operation: 'append' },
    }
    const updates = [{ action: 'add-snapshot', snapshot }]
    await ok(lab.eve.drop(table))

    expect((await lab.eve.commit(table, updates, [{ type: 'assert-create' }])).error.reason).toBe(
      'restricted_table',
    )
    await ok(
      lab.eve.create(table, { columns: COLUMNS.map((column) => ({ ...column, name: `c${column.id}` })) }),
    )
    expect((await lab.eve.commit(table, updates)).error.reason).toBe('restricted_table')
    expect((await lab.etl.commit(table, updates)).error.reason).toBe('location_taken')
  })

  test('taking its uuid', async () => {
    const { own, mine, uuid } = await scene()
    const elsewhere = `${await locationOf(mine)}-2`
    expect((await lab.eve.commit(mine, [{ action: 'assign-uuid', uuid }])).status).toBe(403)
    expect((await commitStaged(lab.eve, `${own}.copy`, elsewhere, uuid)).status).toBe(403)
    await ok(commitStaged(lab.direct, `${own}.copy`, elsewhere, uuid))
    // The catalog stores a changed uuid, and then fails on its own check that a table keeps it.
    await lab.direct.commit(mine, [{ action: 'assign-uuid', uuid }])
    expect([await lab.direct.uuidAt(mine), await lab.direct.uuidAt(`${own}.copy`)]).toEqual([uuid, uuid])
  })
})

describe('ordinary use', () => {
  test.each([
    ['table', (name) => lab.etl.create(name)],
    [
      'staged table',
      async (name) =>
        commitStaged(
          lab.etl,
          name,
          (await ok(lab.etl.create(name, { 'stage-create': true }))).body.metadata.location,
        ),
    ],
    ['view', (name) => lab.etl.createView(name)],
  ])('puts a new %s at a vacated name beside the files of the renamed one', async (kind, create) => {
    const { ns, secret, location } = await scene()
    await ok(lab.etl.rename(secret, `${ns}.archive`))
    expect((await lab.direct.create(secret, { 'stage-create': true })).body.metadata.location).toBe(location)

    await ok(create(secret))
    const placed = await locationOf(secret, kind.split(' ').at(-1))
    expect(placed.replace(/\/\w+-orders$/, '/orders')).toBe(location)
    expect(placed).not.toBe(location)
  })

  test('reuses the place of an unrestricted table, however it was dropped', async () => {
    const ns = await lab.namespace()
    const { location } = (await ok(lab.etl.create(`${ns}.a`))).body.metadata
    expect((await lab.etl.create(`${ns}.a`, { location })).status).toBe(409)
    expect((await lab.etl.create(`${ns}.b`, { location })).error.message).toContain(`lake.${ns}.a`)
    await ok(lab.etl.drop(`${ns}.a`))
    await ok(lab.etl.create(`${ns}.b`, { location }))
    await ok(lab.direct.drop(`${ns}.b`))
    await ok(lab.etl.create(`${ns}.c`, { location }))
    await ok(lab.etl.commit(`${ns}.c`, [setProperties({ 'write.data.path': `${location}/files` })]))
  })

  test('registers only with the action of that name', async () => {
    const { ns, own, mine } = await scene()
    const file = (await ok(lab.eve.load(mine))).body['metadata-location']
    await ok(lab.eve.drop(mine))
    expect((await register(lab.etl, ns, file)).status).toBe(403)
    await ok(register(lab.eve, own, file))
  })

  test('keeps the restrictions of a name through a replace, and through a drop and a staged create', async () => {
    const { ns, secret, location } = await scene()
    await lab.rule({ allow: 'all', namespace: `lake.${ns}`, to: 'user:ada' })
    const replacement = [...renamed({ email: null }), { ...COLUMNS[1], id: 5 }]
    expect((await lab.ada.commit(secret, toSchema(replacement))).error.reason).toBe('restricted_table')
    await ok(lab.etl.commit(secret, toSchema(replacement)))
    expect((await lab.ada.load(secret)).error.reason).toBe('restricted_table')
    await ok(lab.etl.drop(secret))
    await ok(commitStaged(lab.ada, secret, location))
    expect((await lab.ada.load(secret)).error.reason).toBe('restricted_table')
  })
})
