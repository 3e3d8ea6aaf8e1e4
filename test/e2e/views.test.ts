import { describe, expect, test } from 'vitest'
import { Client, ok, tablePath } from '../support/client.ts'
import { useLab } from '../support/lab.ts'
import { failure } from '../support/relay.ts'

const lab = useLab({
  catalogs: [{ name: 'lake' }, { name: 'pond' }, { name: 'watched', mode: 'observe' }],
  engines: [
    {
      name: 'trino',
      kind: 'opa',
      identity: { client: 'trino' },
      secret: 's',
      catalogs: { iceberg: 'lake', watched: 'watched' },
    },
    {
      name: 'spark',
      kind: 'ranger',
      dialect: 'spark',
      identity: { client: 'steward' },
      secret: 's',
      catalogs: { iceberg: 'pond' },
      ephemeral: true,
    },
    { name: 'reports', kind: 'plan', identity: { client: 'reports' } },
  ],
})

async function sharedNamespace() {
  const ns = await lab.namespace()
  const to = ['user:eve', 'engine:trino', 'engine:spark', 'user:reports']
  await lab.rule({ allow: ['all', 'register'], namespace: `lake.${ns}`, to })
  return ns
}

const setProperties = (updates) => ({ action: 'set-properties', updates })

describe('a view', () => {
  const OWNER = { 'trino.run-as-owner': 'etl' }
  const commitView = (client, name, updates) =>
    client.post(tablePath(name, 'view'), { requirements: [], updates })
  const propertiesOf = async (name) => (await lab.direct.load(name, 'view')).body.metadata.properties ?? {}
  const newQuery = (sql = 'select * from orders') => [
    {
      action: 'add-view-version',
      'view-version': {
        'version-id': 2,
        'timestamp-ms': Date.now(),
        'schema-id': 0,
        summary: {},
        'default-namespace': [],
        representations: [{ type: 'sql', sql, dialect: 'trino' }],
      },
    },
    { action: 'set-current-view-version', 'view-version-id': -1 },
  ]

  test('is guarded, renamed and dropped as a table is', async () => {
    const ns = await lab.namespace()
    await ok(lab.etl.createView(`${ns}.v`))
    await lab.rule({ allow: 'select', table: `lake.${ns}.v`, to: 'group:analysts' })
    await lab.rule({ deny: 'select', table: `lake.${ns}.v`, to: 'group:contractors' })
    await lab.rule({ deny: 'drop', table: `lake.${ns}.v*`, to: 'user:eve' })
    expect((await lab.etl.rename(`${ns}.v`, `${ns}.w`, { kind: 'view' })).error.reason).toBe(
      'restriction_would_escape',
    )

    await ok(lab.etl.rename(`${ns}.v`, `${ns}.v2`, { kind: 'view' }))
    const loads = [lab.ada, lab.carl, lab.eve].map(
      async (client) => (await client.load(`${ns}.v2`, 'view')).status,
    )
    expect(await Promise.all(loads)).toEqual([200, 403, 404])
    await ok(lab.etl.drop(`${ns}.v2`, 'view'))
    expect(await lab.rulesOn(`${ns}.v2`)).toMatchObject([{ deny: ['select'] }])
  })

  test('gets a run-as owner only from Trino', async () => {
    const own = await sharedNamespace()
    await ok(lab.eve.createView(`${own}.plain`))
    for (const [client, name, status] of [
      [lab.eve, 'a', 403],
      [lab.reports, 'a', 403],
      [lab.steward, 'a', 403],
      [lab.trino, 'a', 200],
      [lab.direct, 'b', 200],
    ]) {
      expect((await client.createView(`${own}.${name}`, { properties: OWNER })).status).toBe(status)
      expect((await commitView(client, `${own}.plain`, [setProperties(OWNER)])).status).toBe(status)
    }
  })

  test('loses its run-as owner before anyone else changes its query', async () => {
    const name = `${await sharedNamespace()}.v`
    await ok(lab.trino.createView(name, { properties: OWNER }))
    expect((await commitView(lab.eve, name, newQuery())).status).toBe(403)
    await ok(commitView(lab.direct, name, newQuery()))
    expect(await propertiesOf(name)).toMatchObject(OWNER)
    await ok(
      commitView(lab.eve, name, [
        { action: 'remove-properties', removals: Object.keys(OWNER) },
        ...newQuery('select 2'),
      ]),
    )
  })

  test('keeps its owner through Trino only with the query that the owner wrote', async () => {
    const name = `${await sharedNamespace()}.v`
    await ok(lab.trino.createView(name, { properties: OWNER }))
    const ownerAfter = async (updates) => {
      await ok(commitView(lab.trino, name, updates))
      return (await propertiesOf(name))['trino.run-as-owner']
    }
    expect(await ownerAfter([...newQuery(), setProperties(OWNER)])).toBe('etl')
    const [{ 'view-version': same }, select] = newQuery()
    const commented = { action: 'add-view-version', 'view-version': { ...same, summary: { comment: 'new' } } }
    expect(await ownerAfter([commented, select])).toBe('etl')
    expect(await ownerAfter(newQuery('select * from salaries'))).toBeUndefined()
    expect(await ownerAfter([setProperties(OWNER)])).toBe('etl')
    expect(await ownerAfter([{ action: 'set-current-view-version', 'view-version-id': 1 }])).toBeUndefined()
  })

  test('in an observed catalog is changed by Trino as Trino asked, without a look at its owner', async () => {
    const name = `${await lab.namespace()}.v`
    const trino = new Client(lab.url, { prefix: 'watched', token: lab.trino.token })
    await ok(trino.createView(name, { properties: OWNER }))
    const requirements = [
      { type: 'assert-view-uuid', uuid: (await ok(trino.load(name, 'view'))).body.metadata['view-uuid'] },
    ]
    const loads = lab.relay.seen(/^GET .*\/views\/v$/).length
    await ok(trino.post(tablePath(name, 'view'), { requirements, updates: newQuery() }))
    expect(lab.relay.seen(/^GET .*\/views\/v$/)).toHaveLength(loads)
    expect(await propertiesOf(name)).toMatchObject(OWNER)
  })

  test('does not keep an owner that an engine sets while its query is being changed', async () => {
    const name = `${await sharedNamespace()}.v`
    await ok(lab.eve.createView(name))
    const pause = lab.relay.pause(/^POST .*\/views\/v$/)
    const change = commitView(lab.eve, name, newQuery())
    await pause.reached
    await ok(commitView(lab.trino, name, [setProperties(OWNER)]))
    pause.release()
    await ok(change)
    expect(await propertiesOf(name)).not.toMatchObject(OWNER)
  })

  test('that is registered with a run-as owner is quarantined', async () => {
    const own = await sharedNamespace()
    // This catalog has no route to register a view, so the relay creates one in its place.
    lab.relay.once(/register-view$/, () => lab.direct.createView(`${own}.again`, { properties: OWNER }))
    expect(
      (
        await lab.eve.post(`namespaces/${own}/register-view`, {
          name: 'again',
          'metadata-location': '/any.json',
        })
      ).error.reason,
    ).toBe('quarantined')
    expect((await lab.trino.load(`${own}.again`, 'view')).error.reason).toBe('quarantined')

    await ok(lab.direct.rename(`${own}.again`, `${own}.moved`, { kind: 'view' }))
    expect((await lab.trino.load(`${own}.moved`, 'view')).error.reason).toBe('quarantined')
  })

  test('is quarantined for that even if the answer to its register is lost', async () => {
    const own = await sharedNamespace()
    lab.relay.once(/register-view$/, () =>
      lab.direct.createView(`${own}.again`, { properties: OWNER }).then(() => failure(504)),
    )
    await lab.eve.post(`namespaces/${own}/register-view`, { name: 'again', 'metadata-location': '/any.json' })
    expect((await lab.trino.load(`${own}.again`, 'view')).error.reason).toBe('quarantined')
  })
})
