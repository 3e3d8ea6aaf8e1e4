// What is served while Postgres is away, and how its connections are replaced.
import { sql as statement } from 'drizzle-orm'
import postgres from 'postgres'
import { describe, expect, onTestFinished, test } from 'vitest'
import { Pool } from '../../src/store/pool.ts'
import { COLUMNS, namespacePath, ok } from '../support/client.ts'
import { SteppedEngine, TRINO } from '../support/engine.ts'
import { opaClient, tableAt } from '../support/opa.ts'
import { startPartition } from '../support/partition.ts'
import { readInLoop, restrictedTable } from '../support/scenes.ts'

const OPA = { ...TRINO, kind: 'opa' }
const OUTAGE = { replicas: { lease: '2s', outage: '10m' } }
const NAMES = COLUMNS.map(({ name }) => name)

const schemaOf = (fields) => [
  { action: 'add-schema', schema: { type: 'struct', fields } },
  { action: 'set-current-schema', 'schema-id': -1 },
]
const renamed = (names) => schemaOf(COLUMNS.map((each) => ({ ...each, name: names[each.name] ?? each.name })))

/** `eve` has a mask and a filter on `table`, which both replicas know. */
async function masked(settings) {
  const partition = await startPartition({ engines: [OPA], ...settings })
  const { lab, remote } = partition
  const ns = await lab.namespace('orders', 'returns', 'unseen')
  const table = `${ns}.orders`
  await lab.rule({ allow: 'select', namespace: `lake.${ns}`, to: ['user:eve', 'engine:trino'] })
  await lab.rule({ mask: 'nullify', table: `lake.${table}`, columns: 'email', to: 'user:eve' })
  await lab.rule({ filter: "region = 'eu'", namespace: `lake.${ns}`, to: 'user:eve' })
  await ok(remote.etl.load(table))
  return Object.assign(partition, { ns, table, opa: opaClient(remote) })
}

describe.each(['refuse', 'silence'])('while connections to Postgres meet %s', (fault) => {
  test('known tables are loaded, written, listed and masked, the rest gets 503, and all of it comes back', async () => {
    const scene = await masked(OUTAGE)
    const { remote, remoteToPostgres, ns, table, opa } = scene
    const answers = async () => [await opa.masks('eve', table, NAMES), await opa.filters('eve', table)]
    const before = await answers()
    expect(Object.keys(before[0])).toEqual(['email'])
    await scene.untilTicketed()

    remoteToPostgres[fault]()
    expect(await answers()).toEqual(before)
    await scene.untilLeaseEnds()

    expect(await answers()).toEqual(before)
    expect(await opa.may('eve', 'SelectFromColumns', tableAt(table, { columns: NAMES }))).toBe(true)
    for (const client of [remote.etl, remote.trino]) await ok(client.load(table))
    expect((await remote.eve.load(table)).status).toBe(403)
    await ok(remote.etl.commit(table, [{ action: 'set-properties', updates: { a: 'b' } }]))
    const page = await ok(remote.etl.get(`${namespacePath(ns)}/tables?pageToken=&pageSize=1`))
    await ok(
      remote.etl.get(`${namespacePath(ns)}/tables?pageSize=1&pageToken=${page.body['next-page-token']}`),
    )
    await ok(remote.etl.get('/readyz'))

    const needStore = [
      () => remote.etl.load(`${ns}.unseen`),
      () => remote.etl.commit(table, renamed({ id: 'key' })),
      () => remote.etl.rename(`${ns}.returns`, `${ns}.refunds`),
      () => remote.admin.api('POST', '/rules', { deny: 'select', namespace: 'lake', to: 'user:carl' }),
      () => remote.admin.api('GET', '/changes'),
    ]
    for (const request of needStore) {
      const { status, headers } = await request()
      expect([status, headers['retry-after']], String(request)).toEqual([503, '1'])
    }

    remoteToPostgres.restore()
    await expect.poll(() => remote.context.replica.isInTouch).toBe(true)
    for (const request of needStore) await ok(request())
  })
})

test('a schema change that could not be recorded is not sent', async () => {
  const scene = await masked(OUTAGE)
  const { lab, remote } = scene
  const table = `${await lab.namespace('plain')}.plain`
  await ok(remote.etl.load(table))
  await scene.untilTicketed()
  scene.remoteToPostgres.refuse()
  await scene.untilLeaseEnds()

  expect((await remote.etl.commit(table, renamed({ id: 'key' }))).status).toBe(503)
  await ok(remote.etl.load(table))
})

test('a create that the catalog has made does not answer 503, though the lease has ended since', async () => {
  const { lab, remote } = await startPartition({ replicas: { lease: '2s' } })
  const ns = await lab.namespace()
  const { replica } = remote.context
  const publish = replica.publish.bind(replica)
  replica.publish = () => publish().then(() => Object.defineProperty(replica, 'hasLease', { value: false }))

  await ok(remote.etl.create(`${ns}.orders`))
})

describe('without the store, OPA', () => {
  test('fails for a table or a column that the replica does not remember', async () => {
    const scene = await masked(OUTAGE)
    const { lab, ns, table, opa } = scene
    await scene.untilTicketed()
    scene.remoteToPostgres.refuse()
    await scene.untilLeaseEnds()
    await ok(lab.direct.commit(table, renamed({ email: 'contact' })))

    const column = tableAt(table, { columnName: 'contact' }).table
    for (const [route, action, lacking] of [
      ['column-mask', { operation: 'GetColumnMask', resource: { column } }, 'contact'],
      ['column-masks', { operation: 'GetColumnMask', filterResources: [{ column }] }, 'contact'],
      [
        'allow',
        { operation: 'SelectFromColumns', resource: tableAt(table, { columns: ['contact'] }) },
        'contact',
      ],
      ['row-filters', { operation: 'GetRowFilters', resource: tableAt(`${ns}.unseen`) }, 'unseen'],
      ['allow', { operation: 'CreateTable', resource: tableAt(`${ns}.unseen`) }, 'unseen'],
    ]) {
      const { status, error } = await opa.post(route, 'eve', action)
      expect([status, error?.message], route).toEqual([503, expect.stringContaining(lacking)])
    }
  })

  test('does not open the metadata of a table that may have gained a column which the user cannot read', async () => {
    const scene = await masked(OUTAGE)
    const { lab, table, opa } = scene
    await lab.rule({ allow: 'select', table: `lake.${table}`, to: 'user:ada' })
    await lab.rule({ mask: 'nullify', namespace: 'lake', columns: '*ssn', to: 'user:ada' })
    const ask = (user, resource) => opa.post('allow', user, { operation: 'SelectFromColumns', resource })
    const raw = [tableAt(`${table}$files`, { columns: [] }), tableAt(table, { columns: ['$path'] })]
    for (const resource of raw) expect((await ask('ada', resource)).body.result).toBe(true)
    await scene.untilTicketed()

    scene.remoteToPostgres.refuse()

    for (const resource of raw) {
      expect((await ask('ada', resource)).status).toBe(503)
      expect([(await ask('etl', resource)).body, (await ask('eve', resource)).body]).toEqual([
        { result: true },
        { result: false },
      ])
    }
  })

  test('is never asked about a masked column under a name that it knows as unmasked', async () => {
    const scene = await masked({ ...OUTAGE, holds: { queue: '200ms', deadline: '1s' } })
    const { lab, table, opa } = scene
    await scene.untilTicketed()
    scene.remoteToPostgres.refuse()
    scene.writerToRedis.refuse()
    const fields = COLUMNS.filter(({ name }) => name !== 'id').map((each) =>
      each.name === 'email' ? { ...each, name: 'id' } : each,
    )
    await ok(lab.direct.commit(table, schemaOf(fields)))
    // Only the load that records the change waits for the other replicas.
    expect((await lab.etl.load(table)).status).toBe(500)

    expect(await opa.masks('eve', table, ['id'])).toEqual({})
    expect((await lab.trino.load(table)).error?.message).toContain('Not every replica has the newest columns')

    scene.remoteToPostgres.restore()
    await expect.poll(async () => (await lab.trino.load(table)).status).toBe(200)
    expect(await opa.masks('eve', table, ['id'])).toHaveProperty('id')
  })
})

test('a Ranger engine still gets a table whose rules it had confirmed through another replica', async () => {
  const scene = await startPartition({ ...OUTAGE, engines: [{ ...TRINO, pollHold: '50ms' }] })
  const { lab, remote } = scene
  const { ns, from } = await restrictedTable(lab)
  await lab.rule({ allow: 'select', namespace: `lake.${ns}`, to: 'engine:trino' })
  await ok(remote.etl.load(from))
  const engine = new SteppedEngine(lab.url)
  await engine.catchUp()
  await expect.poll(() => remote.context.confirmations.highest.get('trino')).toBe(engine.version)
  await scene.untilTicketed()

  scene.remoteToPostgres.refuse()
  await scene.untilLeaseEnds()

  await ok(remote.trino.load(from))
})

test.each([
  ['took its poll', ({ remote }) => new SteppedEngine(remote.url).catchUp()],
  [
    'reported it current',
    async ({ lab, remote }) => {
      await new SteppedEngine(lab.url).catchUp()
      expect((await remote.admin.api('GET', '/engines')).body.items[0].state).toBe('current')
    },
  ],
])(
  'a Ranger engine still gets a table from a replica that %s just before Postgres went',
  async (_, confirm) => {
    const scene = await startPartition({ ...OUTAGE, engines: [{ ...TRINO, pollHold: '50ms' }] })
    const { lab, remote } = scene
    await scene.untilTicketed()
    const { ns, from } = await restrictedTable(lab)
    await lab.rule({ allow: 'select', namespace: `lake.${ns}`, to: 'engine:trino' })
    await ok(remote.etl.load(from))
    await confirm(scene)

    scene.remoteToPostgres.refuse()

    await ok(remote.trino.load(from))
  },
)

describe('connections', () => {
  const replacements = ({ logs }) => logs.filter(({ msg }) => msg?.includes('went silent'))

  test('that go silent in a failover are replaced within the lease, the listening one too', async () => {
    const { lab, remote, remoteToPostgres, table, opa } = await masked({ replicas: { lease: '10s' } })
    const stop = readInLoop(() => [
      remote.etl.load(table),
      opa.post('row-filters', 'eve', { operation: 'GetRowFilters', resource: tableAt(table) }),
    ])

    remoteToPostgres.failOver()

    await expect.poll(() => replacements(lab)).toHaveLength(1)
    await ok(remote.admin.api('POST', '/rules', { deny: 'select', namespace: 'lake', to: 'user:carl' }))
    expect(await stop()).toEqual([200])
    const sql = postgres(lab.settings.database, { max: 1 })
    onTestFinished(() => sql.end())
    // The writer's, the silent one and its replacement.
    await expect
      .poll(
        () => sql`select 1 from pg_stat_activity where datname = current_database() and query like 'listen%'`,
      )
      .toHaveLength(3)
  })

  test.each([
    ['its own', ({ remote }) => remote, 'restore'],
    ["another replica's", ({ lab }) => lab, 'silence'],
  ])(
    'that went silent halfway through a write do not keep %s writes out',
    async (_, findWriter, afterwards) => {
      const scene = await startPartition({ replicas: { lease: '2s' } })
      const { lab, remote, remoteToPostgres } = scene
      const sql = postgres(lab.settings.database, { max: 1 })
      onTestFinished(() => sql.end())
      await sql`create table gate (id int)`
      // The driver first has the statement described. Held up there, its answer is then lost.
      const lost = await sql.begin(async (gate) => {
        await gate`lock table gate`
        const write = (_draft, tx) => tx.execute(statement`insert into gate values (${1})`)
        const writing = remote.context.ledger
          .write({ actor: 'holdfast', trigger: 'api' }, write)
          .catch(() => 'lost')
        await expect
          .poll(() => gate`select 1 from pg_locks where not granted and relation = 'gate'::regclass`)
          .toHaveLength(1)
        remoteToPostgres.silence()
        return { writing }
      })
      remoteToPostgres[afterwards]()

      expect(await lost.writing).toBe('lost')
      const rule = { deny: 'select', namespace: 'lake', to: 'user:eve' }
      await expect
        .poll(async () => (await findWriter(scene).admin.api('POST', '/rules', rule)).status)
        .toBe(201)
    },
  )

  test('are kept while Postgres refuses only new ones', async () => {
    const { lab } = await startPartition({ replicas: { lease: '2s' } })
    const { db, replica } = lab.context
    const sleep = (seconds) => db.execute(statement`select pg_sleep(${seconds})`)
    await Promise.all(Array.from({ length: 10 }, () => sleep(0.2)))
    const [, server, name] = /(.*)\/(\w+)$/.exec(lab.settings.database)
    const sql = postgres(`${server}/postgres`, { max: 1 })
    await sql`alter database ${sql(name)} allow_connections false`.finally(() => sql.end())

    await sleep(3)

    expect(replica.isInTouch).toBe(true)
  })

  test('give a statement with a long array the time to arrive', async () => {
    const pool = new Pool((await startPartition({})).lab.settings.database)
    onTestFinished(() => pool.end(0))
    const keys = Array(20).fill('k'.repeat(2 ** 20))
    pool.sql.unsafe('select pg_sleep(2), $1::text[]', [keys]).then(undefined, () => {})
    await pool.sql.unsafe('select pg_sleep(0.2)', [])

    expect(pool.markUnanswered()()).toBe(0)
  })

  test('are kept while Postgres is only slow, however many statements wait', async () => {
    const { lab } = await startPartition({ replicas: { lease: '2s' } })
    const slow = (db) => db.execute(statement`select pg_sleep(1.5)`)
    const { db } = lab.context

    await Promise.all(Array.from({ length: 15 }, (_, index) => (index % 2 ? slow(db) : db.transaction(slow))))

    expect(replacements(lab)).toEqual([])
  })
})

describe('a replica that is behind under a long lease', () => {
  const start = async () => {
    const scene = await startPartition({ replicas: { lease: '10m' }, holds: { deadline: '500ms' } })
    const table = await restrictedTable(scene.lab)
    await ok(scene.lab.etl.load(table.from))
    scene.remoteToPostgres.refuse()
    return { ...scene, ...table }
  }

  test('holds up neither a refused rename nor a rule write past their deadline', async () => {
    const { lab, from, to } = await start()

    expect((await lab.etl.rename(from, to)).error.reason).toBe('engine_silent')
    const written = await lab.admin.api('POST', '/rules', {
      deny: 'select',
      namespace: 'lake',
      to: 'user:eve',
    })
    expect(written.error.reason).toBe('outcome_unknown')
  })

  test('is no longer waited for once the client has left', async () => {
    const { lab } = await start()
    lab.context.config.holds.deadline = 600_000
    const hangUp = new AbortController()
    const rule = { id: 'left', deny: 'select', namespace: 'lake', to: 'user:eve' }
    const writing = lab.admin.post('/api/v1/rules', rule, { signal: hangUp.signal }).catch(() => {})
    await expect.poll(() => lab.context.ledger.snapshot.policy.rules.has('left')).toBe(true)

    hangUp.abort()
    await writing

    await expect.poll(() => JSON.stringify(lab.logs)).toContain('has not confirmed it')
  })
})

test('a start that waits for another migration says so, and goes on afterwards', async () => {
  const { lab } = await startPartition({})
  const sql = postgres(lab.settings.database, { max: 1 })
  await sql`select pg_advisory_lock(${0x486f6c64})`

  const starting = lab.addReplica()
  await expect.poll(() => lab.logs.map(({ step }) => step)).toContain('opening and migrating the store')
  await sql.end()

  await ok((await starting).ada.get('/readyz'))
})
