// A bad table, a lost worker or a limit fails one read with its cause. Nothing partial is served, and others go on.
import { once } from 'node:events'
import {
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  symlinkSync,
  truncateSync,
  writeFileSync,
} from 'node:fs'
import { createServer } from 'node:http'
import { dirname, join } from 'node:path'
import { afterAll, beforeAll, describe, expect, inject, onTestFinished, test } from 'vitest'
import { type Minio, REGION, startMinio } from '../../peers/minio.ts'
import { COLUMNS, ok } from '../support/client.ts'
import { bulkyRows, idsOf, localPath, ORDERS, rewritesOf, useFilteredLab } from '../support/filtered-lab.ts'
import { openTable, readTable } from '../support/filtered-reader.ts'
import { unique } from '../support/lab.ts'

const FOREIGN = /outside its own locations/
const { warehouse } = inject('services')
const SHARED = `${warehouse}/${unique('shared')}`

let store: Minio
let healthy: Awaited<ReturnType<typeof lab.orders>>
let lastId = 100
afterAll(() => store?.stop())
const lab = useFilteredLab(async () => {
  store = await startMinio(['lake'])
  const { accessKeyId, secretAccessKey } = store.credentials
  return {
    catalog: {
      storage: { root: warehouse, s3: { endpoint: store.url, ...store.credentials } },
      sharedLocations: [SHARED],
    },
    writer: {
      's3.endpoint': store.url,
      's3.path-style-access': 'true',
      's3.access-key-id': accessKeyId,
      's3.secret-access-key': secretAccessKey,
      'client.region': REGION,
    },
  }
})
beforeAll(async () => {
  healthy = await lab.orders()
})

/** Another table's new file is rewritten and read. */
async function expectOthersToGoOn(replica = lab) {
  const id = ++lastId
  await lab.writer.append(healthy.name, [{ id, region: 'eu' }])
  const reader = await openTable(replica.ada, healthy.name)
  expect(idsOf(await reader.plannedRows({ filter: { type: 'eq', term: 'id', value: id } }))).toEqual([id])
}

/** Both ways to learn the table's files fail, with a message that names the cause and no path. */
async function expectFailure(name, reason, cause, replica = lab) {
  const reader = await openTable(replica.ada, name)
  const list = await reader.send(reader.manifestList())
  expect(list.status).toBeGreaterThanOrEqual(400)
  const plan = await reader.settledPlan()
  expect(plan.error?.reason).toBe(reason)
  for (const message of [list.message, plan.error.message]) {
    expect(message).toMatch(cause)
    expect(message).not.toMatch(/\/|\.parquet|\.avro/)
  }
  await expectOthersToGoOn(replica)
}

const filesIn = (folder) =>
  readdirSync(localPath(folder), { recursive: true }).map((file) => join(localPath(folder), file))
const inBucket = () => ({ properties: { 'write.data.path': `s3://lake/${unique('data')}` } })
const sizeOf = (path) => statSync(localPath(path)).size
const garble = (path) => writeFileSync(path, Buffer.alloc(sizeOf(path), 'garbage'))

/** A server on loopback that counts its connections. */
async function bystander() {
  const server = createServer((_request, response) => response.writeHead(404).end())
  const seen = { connections: 0 }
  server.on('connection', () => seen.connections++)
  await once(server.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => void server.close().closeAllConnections())
  return Object.assign(seen, { url: `http://127.0.0.1:${server.address().port}` })
}

describe('a damaged table', () => {
  const byPosition = (name, path) => lab.writer.deletePositions(name, { [path]: [0] })
  const byVector = (name, path) => lab.writer.deleteByVector(name, { [path]: [0] })
  const byEquality = (name) => lab.writer.deleteEqual(name, ['id'], [{ id: 1 }])
  const append = (name) => lab.writer.append(name, [{ id: 5, region: 'eu' }])

  test.each([
    ['a corrupt data file', { write: append, file: /\.parquet$/, ids: [1, 3, 5] }],
    [
      'a truncated data file',
      { write: append, file: /\.parquet$/, ids: [1, 3, 5], damage: (path) => truncateSync(path, 100) },
    ],
    ['a corrupt position delete file', { write: byPosition, file: /\.parquet$/ }],
    [
      'a missing position delete file',
      { write: byPosition, file: /\.parquet$/, damage: rmSync, cause: /missing/ },
    ],
    ['a corrupt equality delete file', { write: byEquality, file: /\.parquet$/ }],
    ['a corrupt deletion vector', { write: byVector, file: /\.puffin$/, format: 3 }],
    ['a corrupt manifest', { write: byPosition, file: /-m0\.avro$/ }],
    ['a corrupt manifest list', { write: byPosition, file: /snap-.*\.avro$/ }],
  ])(
    'with %s fails until it is mended',
    async (_, { write, file, format, damage = garble, cause = /corrupt/, ids = [3] }) => {
      const { name, location, files } = await lab.orders(undefined, { format })
      const before = filesIn(location)
      await write(name, files[0].path)
      const path = filesIn(location).find((each) => file.test(each) && !before.includes(each))
      const whole = readFileSync(path)
      damage(path)
      await expectFailure(name, 'unreadable_table', cause)

      writeFileSync(path, whole)
      expect(idsOf(await readTable(lab.ada, name))).toEqual(ids)
    },
  )

  test('leaves no copy of a raw file behind', async () => {
    const { name } = await lab.orders()
    garble(localPath((await append(name)).files[0].path))
    await expectFailure(name, 'unreadable_table', /corrupt/)
    await expect.poll(() => filesIn(join(lab.folder, 'data/filtered/scratch'))).toHaveLength(1)
  })
})

test.each([
  ['ORC data', (name) => lab.writer.append(name, ORDERS, { fileFormat: 'orc' }), /ORC/],
  ['Avro data', (name) => lab.writer.append(name, ORDERS, { fileFormat: 'avro' }), /Avro/i],
  [
    'Avro deletes',
    (name) => lab.writer.deleteEqual(name, ['id'], [{ id: 1 }], { fileFormat: 'avro' }),
    /Avro/i,
  ],
])('a table with %s is refused by name', async (_, write, cause) => {
  const { name } = await lab.orders()
  await write(name)
  await expectFailure(name, 'unsupported_operation', cause)
})

describe("a file that is not the table's own is not opened", () => {
  /** A table, and a good file of another one beside it, whose folder's name starts with its own. */
  async function neighbours() {
    const table = await lab.orders()
    await lab.writer.create(`${table.name}_secret`, { fields: COLUMNS })
    const [{ path }] = (await lab.writer.append(`${table.name}_secret`, [{ id: 99, region: 'eu' }])).files
    return { ...table, path, size: sizeOf(path) }
  }

  test.each([
    ["another table's data file", ({ path }) => ({ path })],
    ["another table's file as a delete file", ({ path }) => ({ path, isDelete: true })],
    [
      'a path that climbs out',
      ({ path }) => ({ path: path.replace('/orders_secret/', '/orders/../orders_secret/') }),
    ],
    [
      'a link to a file',
      ({ path, location }) => {
        symlinkSync(localPath(path), `${localPath(location)}/data/link.parquet`)
        return { path: `${location}/data/link.parquet` }
      },
    ],
    [
      'a link to a folder',
      ({ path, location }) => {
        symlinkSync(dirname(localPath(path)), `${localPath(location)}/linked`)
        return { path: path.replace('/orders_secret/data/', '/orders/linked/') }
      },
    ],
    [
      'a link out of the warehouse',
      ({ path, location }) => {
        const outside = join(lab.folder, unique('outside'))
        renameSync(localPath(path), outside)
        symlinkSync(outside, `${localPath(location)}/data/link.parquet`)
        return { path: `${location}/data/link.parquet` }
      },
    ],
  ])('when a manifest names %s', async (_, entryFor) => {
    const table = await neighbours()
    await lab.writer.addEntry(table.name, { size: table.size, ...entryFor(table) })
    await expectFailure(table.name, 'unreadable_table', FOREIGN)
  })

  test('when a manifest names a URL', async () => {
    const [{ name }, server] = [await lab.orders(), await bystander()]
    await lab.writer.addEntry(name, { path: `${server.url}/orders.parquet`, size: 1000 })
    await expectFailure(name, 'unreadable_table', FOREIGN)
    expect(server.connections).toBe(0)
  })

  test("when a manifest names another table's object in the same bucket", async () => {
    const [{ name }, other] = [
      await lab.orders(undefined, inBucket()),
      await lab.orders(undefined, inBucket()),
    ]
    expect(idsOf(await readTable(lab.ada, name))).toEqual([1, 3])
    await lab.writer.addEntry(name, {
      path: other.files[0].path,
      size: sizeOf(healthy.files[0].path),
      rows: 4,
    })
    await expectFailure(name, 'unreadable_table', FOREIGN)
  })

  test('at an endpoint that the table or its catalog names', async () => {
    const [{ name, files }, server] = [await lab.orders(undefined, inBucket()), await bystander()]
    await lab.writer.addEntry(name, { path: `${dirname(files[0].path)}/elsewhere.parquet`, size: 1000 })
    const config = { 's3.endpoint': server.url, 's3.path-style-access': 'true' }
    await ok(lab.direct.commit(name, [{ action: 'set-properties', updates: config }]))
    const { accessKeyId, secretAccessKey } = store.credentials
    const vended = { ...config, 's3.access-key-id': accessKeyId, 's3.secret-access-key': secretAccessKey }
    const members = JSON.stringify({
      config: vended,
      'storage-credentials': [{ prefix: 's3://lake', config: vended }],
    })
    lab.relay.on(new RegExp(`^GET .*/${name.replace('.', '/tables/')}`), async ({ forward }) => {
      const { status, body } = await forward()
      return { status, body: body.replace(/(,"config":\{[^{}]*\})?\}$/, `,${members.slice(1)}`) }
    })

    await expectFailure(name, 'unreadable_table', /missing/)
    const reader = await openTable(lab.ada, name)
    expect(idsOf(await reader.rows(reader.metadata['snapshot-log'][0]['snapshot-id']))).toEqual([1, 3])
    expect(server.connections).toBe(0)
  })
})

test('a plan gets new keys if the store refuses those that were kept from an earlier scan', async () => {
  const { name } = await lab.orders(undefined, inBucket())
  let secret = store.credentials.secretAccessKey
  lab.relay.on(new RegExp(`^GET .*/${name.replace('.', '/tables/')}`), async ({ forward }) => {
    const { status, body } = await forward()
    const config = { 's3.access-key-id': store.credentials.accessKeyId, 's3.secret-access-key': secret }
    return {
      status,
      body: body.replace(/(,"config":\{[^{}]*\})?\}$/, `,"config":${JSON.stringify(config)}}`),
    }
  })
  await readTable(lab.ada, name)
  // This scan finds everything cached, so it keeps these keys without trying them.
  secret = 'revoked'
  await readTable(lab.carl, name)

  secret = store.credentials.secretAccessKey
  await lab.writer.append(name, [{ id: 5, region: 'eu' }])
  expect(idsOf(await (await openTable(lab.reports, name)).plannedRows({}))).toEqual([1, 3, 5])
})

describe('a table is refused at its load', () => {
  async function expectRefusal(name, cause) {
    const { status, error } = await lab.ada.load(name)
    expect([status, error?.reason]).toEqual([403, 'restricted_table'])
    expect(error.message).toMatch(cause)
    expect(error.message).not.toContain(localPath(warehouse))
    await expectOthersToGoOn()
  }

  test('if it writes to a shared folder', async () => {
    const { name } = await lab.orders(undefined, { properties: { 'write.data.path': SHARED } })
    await expectRefusal(name, /shared location/)
  })

  test('if another table lies inside it, which also stops a read under way', async () => {
    const { ns, name, location } = await lab.orders()
    const reader = await openTable(lab.ada, name)
    const [path] = await reader.paths()
    await lab.writer.create(`${ns}.inner`, { fields: COLUMNS, location: `${location}/inner` })
    await ok(lab.etl.load(`${ns}.inner`))
    await expectRefusal(name, /overlaps/)
    expect((await reader.send(path)).status).toBe(403)
  })

  test("if it holds the cache, where other tables' files are", async () => {
    const { name, location } = await lab.orders()
    const replica = await lab.addReplica({ filteredReads: { cache: `${localPath(location)}/cache` } })
    expect((await replica.ada.load(name)).error.message).toContain('overlaps filteredReads.cache')
    await ok(replica.ada.load(healthy.name))
    await replica.close()
  })

  test("if it lies outside its catalog's storage", async () => {
    const { name } = await lab.orders(undefined, { location: `file://${lab.folder}/elsewhere` })
    await expectRefusal(name, /outside its catalog's storage/)
  })
})

test.each([
  ['read restrictions', (body) => body.replace('{', '{"read-restrictions":{"required-row-filter":false},')],
  [
    'scan planning',
    (body) => body.replace(/(,"config":\{[^{}]*\})?\}$/, ',"config":{"scan-planning-mode":"server"}}'),
  ],
])("a table with the catalog's own %s is not served, even to a reader who has loaded it", async (_, edit) => {
  const { ns, name } = await lab.orders()
  const reader = await openTable(lab.ada, name)
  lab.relay.on(new RegExp(`^GET .*/${ns}/tables/orders`), async ({ forward }) => {
    const answer = await forward()
    return { ...answer, body: edit(answer.body) }
  })
  const why = expect.stringContaining('of its own')
  expect(await lab.ada.load(name)).toMatchObject({ status: 406, error: { message: why } })
  expect(await reader.send(reader.manifestList())).toMatchObject({ status: 400, message: why })
})

describe('limits', () => {
  let small: Awaited<ReturnType<typeof lab.addReplica>>
  beforeAll(async () => {
    const cache = join(lab.folder, 'small-cache')
    small = await lab.addReplica({ filteredReads: { cache, cacheSize: '300KB', maxScan: '1MB' } })
  })

  test('a scan past maxScan is refused, and a narrower one is served', async () => {
    const { name } = await lab.orders()
    await lab.writer.append(
      name,
      bulkyRows(1.2e6).map((row) => ({ ...row, amount: 0 })),
    )
    await expectFailure(name, 'scan_too_large', /maxScan/, small)
    const reader = await openTable(small.ada, name)
    expect(idsOf(await reader.plannedRows({ filter: { type: 'gt', term: 'amount', value: 0 } }))).toEqual([
      1, 3,
    ])
  })

  test('a full cache fails the read that does not fit, and keeps what a reader has listed', async () => {
    const [first, second] = [await lab.orders(), await lab.orders()]
    for (const { name } of [first, second]) await lab.writer.append(name, bulkyRows(160e3))
    const reader = await openTable(small.ada, first.name)
    const paths = await reader.paths()
    await expectFailure(second.name, 'cache_full', /cache/, small)
    expect(await reader.rowsOf(paths)).toHaveLength(12)
  })
})

describe('a worker', () => {
  let replica: Awaited<ReturnType<typeof lab.spawnReplica>>
  let scratch: string
  beforeAll(async () => {
    const cache = join(lab.folder, 'own-cache')
    scratch = join(cache, 'scratch')
    replica = await lab.spawnReplica({ filteredReads: { cache, workers: 1 } })
  })

  /** Pauses the replica's one worker, so that the next rewrite cannot end. Gives a way to signal it. */
  async function pauseWorker() {
    await expectOthersToGoOn(replica)
    const { pid } = replica.child.process
    const children = readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').trim().split(' ')
    const [worker, ...others] = children.filter((child) =>
      readFileSync(`/proc/${child}/cmdline`, 'utf8').includes('rewrite/worker'),
    )
    expect(others).toEqual([])
    let isPaused = process.kill(Number(worker), 'SIGSTOP')
    const signal = (name) => {
      if (isPaused) process.kill(Number(worker), name)
      isPaused = false
    }
    onTestFinished(() => signal('SIGKILL'))
    return signal
  }

  /** Waits until the worker has the table's one file. The replica still answers loads. */
  async function untilRewriting({ name, files }) {
    await expect.poll(() => filesIn(scratch).map(sizeOf)).toContain(sizeOf(files[0].path))
    await ok(replica.etl.load(name))
  }

  test('that crashes fails its read, and a retry gets a new one', async () => {
    const [table, signal] = [await lab.orders(), await pauseWorker()]
    const reader = await openTable(replica.ada, table.name)
    const answer = reader.send(reader.manifestList())
    await untilRewriting(table)
    signal('SIGKILL')
    expect(await answer).toMatchObject({ status: 503, message: expect.stringContaining('crashed') })
    expect(idsOf(await reader.rows())).toEqual([1, 3])
  })

  test('goes on when its client gives up, so a retry finds the rewrite done', async () => {
    const [table, signal] = [await lab.orders(), await pauseWorker()]
    const [reader, before] = [await openTable(replica.ada, table.name), await rewritesOf(replica)]
    const timeout = new AbortController()
    const answer = reader.get(reader.manifestList(), { signal: timeout.signal })
    await untilRewriting(table)
    timeout.abort()
    await expect(answer).rejects.toThrow(/abort/i)
    signal('SIGCONT')

    await expect.poll(() => rewritesOf(replica)).toBe(before + 1)
    expect(idsOf(await reader.rows())).toEqual([1, 3])
    expect(await rewritesOf(replica)).toBe(before + 1)
  })

  test('that is slow makes a plan wait to be polled', async () => {
    const [table, signal] = [await lab.orders(), await pauseWorker()]
    const reader = await openTable(replica.ada, table.name)
    const { body } = await ok(reader.rest('POST', 'plan', {}))
    expect(body.status).toBe('submitted')
    signal('SIGCONT')
    const polled = await ok(reader.rest('GET', `plan/${body['plan-id']}`))
    expect(polled.body).toMatchObject({
      status: 'completed',
      'file-scan-tasks': [{ 'data-file': { 'record-count': 2 } }],
    })
  })
})
