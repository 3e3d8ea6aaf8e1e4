// What a restricted reader could learn by chosen filters, and take from others by many requests.
import { once } from 'node:events'
import { readdirSync, readlinkSync } from 'node:fs'
import { connect } from 'node:net'
import { setTimeout as sleep } from 'node:timers/promises'
import { describe, expect, onTestFinished, test } from 'vitest'
import { ok, tablePath } from '../support/client.ts'
import { bulkyRows, idsOf, moveClockBy, useFilteredLab } from '../support/filtered-lab.ts'
import { openTable } from '../support/filtered-reader.ts'
import { column } from '../support/schema.ts'

const lab = useFilteredLab()
const is = (term, type, value) => ({ type, term, value })
const times = (length, make) => Array.from({ length }, (_, index) => make(index))

describe("a plan says nothing of a hidden row's salary", () => {
  /** One file, whose rows in `eu` have these values of `x`. The only salary over 100 is that of its hidden row. */
  async function expectNoHint(type, values, filterWith, definition = {}) {
    const name = `${await lab.namespace()}.staff`
    const fields = Object.entries({ region: 'string', salary: 'int', email: 'string', x: type })
    await lab.writer.create(name, {
      fields: fields.map(([field, type], index) => column(index + 1, field, type)),
      ...definition,
    })
    const shown = values.map((x) => ({ region: 'eu', salary: 100, email: 'ada', x }))
    const { files } = await lab.writer.append(name, [...shown, { ...shown[0], region: 'us', salary: 500 }])
    expect(files).toHaveLength(1)
    const rules = [
      { allow: 'select', to: 'group:analysts' },
      { filter: "region = 'eu'" },
      { mask: 'redact', columns: ['email'] },
    ]
    for (const rule of rules) await lab.rule({ table: `lake.${name}`, ...rule })
    const reader = await openTable(lab.ada, name)
    const pathsOver = async (salary) =>
      (await reader.plan({ filter: filterWith(is('salary', 'gt', salary)) })).paths
    expect(await pathsOver(99)).toHaveLength(1)
    expect(await pathsOver(499)).toEqual(await pathsOver(500))
  }
  const or = (left) => (right) => ({ type: 'or', left, right })

  test('behind more values of a masked column than are looked at', () => {
    const left = { type: 'in', term: 'email', values: times(1000, (index) => 'x'.repeat((index % 5) + 1)) }
    return expectNoHint('int', [1], (right) => ({ type: 'and', left, right }))
  })

  test('beside a value that is within the bounds, and of another bucket', () =>
    expectNoHint('int', [1, 4], or(is('x', 'eq', 3)), {
      partitionBy: [{ column: 'x', transform: 'bucket[2]' }],
    }))

  test.each([
    ['long text without ASCII', 'string', '漢'.repeat(200), is('x', 'eq', 'a')],
    ['long text that starts with ASCII', 'string', `abc${'漢'.repeat(200)}`, is('x', 'gt', 'abc힣')],
    ['text that is longer than its bounds', 'string', 'a'.repeat(300), is('x', 'gt', `${'a'.repeat(300)}z`)],
    ['the last date', 'date', '+5881580-07-11', is('x', 'lt', '2000-01-01')],
  ])('beside a condition on %s', (_, type, value, condition) =>
    expectNoHint(type, [value], or(condition), { properties: { 'write.metadata.metrics.default': 'full' } }),
  )
})

describe('one reader', () => {
  /** Keeps Holdfast's own loads of the table waiting, with which each scan starts. */
  function holdScans(ns) {
    const held = { count: 0, release: () => {} }
    const released = new Promise((resolve) => (held.release = () => resolve(undefined)))
    onTestFinished(held.release)
    lab.relay.on(new RegExp(`^GET .*/${ns}/tables/orders`), async ({ request, forward }) => {
      if (request.headers['x-iceberg-access-delegation']) {
        held.count++
        await released
      }
      return forward()
    })
    return held
  }

  test.each([
    ['plans', (reader, index) => reader.settledPlan({ filter: is('id', 'lt', index) }), 200],
    [
      'manifest lists',
      (reader, id) => reader.send(`${reader.metadata.location}/metadata/snap-${id}.avro`),
      404,
    ],
    ['metadata files', (reader, id) => reader.send(reader.metadataFile.replace(/_-?\d+\./, `_${id}.`)), 200],
  ])('has only a few %s made at a time, and others do not wait for them', async (_, ask, status) => {
    const [{ ns, name }, other] = [await lab.orders(), await lab.orders()]
    const [reader, held] = [await openTable(lab.ada, name), holdScans(ns)]
    const answers = Promise.all(times(20, (index) => ask(reader, index)))
    await expect.poll(() => held.count).toBeGreaterThanOrEqual(8)
    const others = await openTable(lab.carl, other.name)
    expect(idsOf(await others.plannedRows())).toEqual([1, 3])
    expect(idsOf(await others.rows())).toEqual([1, 3])
    expect(held.count).toBe(8)
    held.release()
    expect((await answers).map((answer) => answer.status)).toEqual(times(20, () => status))
  })

  test("who waits for a plan keeps no memory from other people's loads", async () => {
    const { ns, name } = await lab.orders()
    const replica = await lab.addReplica({ limits: { answerMegabytes: 16, memoryQueue: '300ms' } })
    onTestFinished(replica.close)
    const [reader, held] = [await openTable(replica.ada, name), holdScans(ns)]
    const first = reader.settledPlan()
    await expect.poll(() => held.count).toBe(1)
    lab.relay.on(/^GET .*\/tables\/orders/, async ({ forward }) => {
      const body = `{"padding":"${'x'.repeat(10e6)}",${(await forward()).body.slice(1)}`
      return { status: 200, body, headers: { 'content-length': body.length } }
    })
    const second = reader.settledPlan()
    await sleep(1000)
    expect((await replica.etl.load(name)).status).toBe(200)
    held.release()
    await Promise.all([ok(first), ok(second)])
  })

  test('leaves no file open by hanging up on pipelined requests', async () => {
    const { name } = await lab.orders()
    await lab.writer.append(name, bulkyRows(24e6))
    const reader = await openTable(lab.ada, name)
    const { file_path } = (await reader.listFiles()).find((file) => file.record_count === 10n)
    let text = ''
    const alter = (request) => {
      const headers = Object.entries(request.headers).map(([header, value]) => `${header}: ${value}\r\n`)
      text = `GET ${request.path} HTTP/1.1\r\n${headers.join('')}\r\n`
      return request
    }
    await reader.send(file_path, { alter })
    const openFiles = () =>
      readdirSync('/proc/self/fd').filter((fd) => {
        try {
          return readlinkSync(`/proc/self/fd/${fd}`).startsWith(`${lab.settings.dataDir}/filtered/`)
        } catch {
          return false
        }
      }).length
    const socket = connect(new URL(lab.url).port, '127.0.0.1').on('error', () => {})
    socket.write(text.repeat(3))
    await once(socket, 'readable')
    await expect.poll(openFiles).toBe(3)
    socket.destroy()
    await expect.poll(openFiles, { timeout: 2000 }).toBe(0)
  })
})

test('a plan of a raw table, in a catalog that has none, is refused with the way out', async () => {
  const { name } = await lab.orders()
  lab.relay.on(/^GET \/v1\/config/, async ({ forward }) => {
    const config = JSON.parse((await forward()).body)
    const endpoints = config.endpoints.filter((endpoint) => !/plan|tasks/.test(endpoint))
    return { status: 200, body: { ...config, endpoints } }
  })
  lab.relay.on(/^POST .*\/plan/, () => ({ status: 404, body: '' }))
  const replica = await lab.addReplica()
  onTestFinished(replica.close)
  const { status, error } = await replica.etl.request('POST', `${tablePath(name)}/plan`, '{}')
  expect([status, error?.message]).toEqual([406, expect.stringContaining('scan-planning-mode')])
  expect(idsOf(await (await openTable(replica.ada, name)).plannedRows())).toEqual([1, 3])
})

test("one reader's old plans do not keep the cache full", async () => {
  const { name } = await lab.orders([{ filter: 'amount > 0' }], { partitionBy: [{ column: 'id' }] })
  const replica = await lab.addReplica({ filteredReads: { cache: `${lab.folder}/small`, cacheSize: '4MB' } })
  onTestFinished(replica.close)
  const reader = await openTable(replica.ada, name)
  // With so long a filter a plan has several pages, and is kept.
  const statusOf = async (index) =>
    (await reader.settledPlan({ filter: is('region', 'not-eq', String(index).repeat(900_000)) })).status
  const statuses = []
  for (let index = 0; index < 6; index++) statuses.push(await statusOf(index))
  expect(statuses).toContain(507)
  moveClockBy(5 * 60_000)
  expect(await statusOf(6)).toBe(200)
})
