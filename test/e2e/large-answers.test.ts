import { once } from 'node:events'
import { connect } from 'node:net'
import { buffer } from 'node:stream/consumers'
import { gzipSync } from 'node:zlib'
import { describe, expect, onTestFinished, test } from 'vitest'
import { ok, tablePath } from '../support/client.ts'
import { useLab } from '../support/lab.ts'
import { measure } from '../support/scrape.ts'

// Far more than a socket's buffers take, so a reader who stops keeps it in memory. One fits the budget; two do not.
const LARGE = 24 * 2 ** 20
const lab = useLab()

const FRAMINGS = {
  'with a length': (body) => ({ body, headers: { 'content-length': body.length } }),
  chunked: (body) => ({ body }),
  compressed: (body) => ({ body: gzipSync(body), headers: { 'content-encoding': 'gzip' } }),
}

const padded =
  (bytes, frame = FRAMINGS['with a length']) =>
  async ({ forward }) => {
    const { status, body } = await forward()
    return { status, ...frame(Buffer.from(`{"padding":"${'x'.repeat(bytes)}",${body.slice(1)}`)) }
  }

async function scene(limits = {}, frame = undefined) {
  const ns = await lab.namespace('large', 'other', 'medium')
  const replica = await lab.addReplica({ limits: { answerMegabytes: 40, ...limits } })
  onTestFinished(replica.close)
  const pad = (pattern, bytes) => lab.relay.on(pattern, padded(bytes, frame))
  pad(/tables\/(large|other)/, LARGE)
  pad(/tables\/medium/, 500_000)

  /** A connection that has asked for the large table. */
  function ask(headers = '', table = 'large', { token } = replica.etl) {
    const socket = connect(new URL(replica.url).port, '127.0.0.1').on('error', () => {})
    onTestFinished(() => void socket.destroy())
    const line = `GET /v1/lake/${tablePath(`${ns}.${table}`)} HTTP/1.1`
    socket.write(`${line}\r\nhost: lake\r\nauthorization: Bearer ${token}\r\n${headers}\r\n`)
    return socket
  }
  /** One that reads no more than the start of its answer. */
  async function stalledReader(table = undefined) {
    const socket = ask('', table)
    await once(socket, 'readable')
    return socket
  }
  return { ns, ...replica, ask, stalledReader }
}

test.each(Object.keys(FRAMINGS))('loads that do not fit together are served in turn, %s', async (framing) => {
  const { ns, etl } = await scene({}, FRAMINGS[framing])
  const loads = await Promise.all(Array.from({ length: 4 }, () => etl.load(`${ns}.large`)))
  expect(loads.map(({ status, body }) => [status, body.padding?.length])).toEqual(Array(4).fill([200, LARGE]))
})

test.each(Object.keys(FRAMINGS))(
  'behind a slow reader, a large load gets 503 and a smaller one is served, %s',
  async (framing) => {
    const { ns, url, etl, stalledReader } = await scene({ memoryQueue: '300ms' }, FRAMINGS[framing])
    const reader = await stalledReader()
    const [refused, medium] = await Promise.all([etl.load(`${ns}.other`), etl.load(`${ns}.medium`)])
    expect(refused).toMatchObject({ status: 503, headers: { 'retry-after': '1' } })
    expect(medium.status).toBe(200)
    expect(await measure(url, 'shed_total', { limit: 'answerMegabytes' })).toBe(1)

    reader.resume()
    await expect.poll(async () => (await etl.load(`${ns}.other`)).status).toBe(200)
  },
)

test.each(Object.keys(FRAMINGS))(
  'a caller who leaves answers unread cannot starve another, %s',
  async (framing) => {
    const { ns, url, ada, ask, stalledReader } = await scene({ memoryQueue: '8s' }, FRAMINGS[framing])
    await lab.rule({ allow: 'select', namespace: `lake.${ns}`, to: 'user:ada' })
    await stalledReader()
    // These are ahead in the queue, and each would fill the budget again.
    for (let count = 0; count < 10; count++) ask()

    const { status, body } = await ada.load(`${ns}.other`)
    expect([status, body.padding?.length]).toEqual([200, LARGE])
    expect(await measure(url, 'shed_total', { limit: 'answerMegabytes' })).toBeGreaterThanOrEqual(1)
  },
)

test('a slow reader keeps its answer while a caller who holds more is the one in the way', async () => {
  const { ns, ada, carl, ask, stalledReader } = await scene({ answerMegabytes: 88, memoryQueue: '4s' })
  await lab.rule({ allow: 'select', namespace: `lake.${ns}`, to: 'group:analysts' })
  const slow = ask('connection: close\r\n', 'large', carl)
  await once(slow, 'readable')
  await stalledReader()
  await stalledReader()

  await ok(ada.load(`${ns}.large`))
  expect((await buffer(slow)).length).toBeGreaterThan(LARGE)
})

test("Holdfast's own load for a request counts too", async () => {
  const { ns, etl, stalledReader } = await scene({ memoryQueue: '100ms' })
  await stalledReader()
  expect((await etl.post(`${tablePath(`${ns}.other`)}/auth`, {})).status).toBe(503)
})

test('an answer larger than the whole budget is served by itself', async () => {
  const { ns, etl } = await scene({ answerMegabytes: 2 }, FRAMINGS.chunked)
  const loads = await Promise.all([etl.load(`${ns}.large`), etl.load(`${ns}.other`)])
  expect(loads.map(({ status }) => status)).toEqual([200, 200])
})

test('a queued load ends when its client leaves, and memory comes back from a reader who leaves', async () => {
  const { ns, url, etl, ask, stalledReader } = await scene({ memoryQueue: '10m' })
  const reader = await stalledReader()
  ask('x-request-id: leaver\r\n').end()
  await expect
    .poll(() => lab.logs.find((line) => line.requestId === 'leaver' && line.err)?.err.message)
    .toMatch('large answers')
  expect(
    lab.relay.seen(/tables\/large/).filter(({ headers }) => headers['x-request-id'] === 'leaver'),
  ).toEqual([])

  reader.destroy()
  await ok(etl.load(`${ns}.large`))
  expect(await measure(url, 'shed_total', { limit: 'answerMegabytes' })).toBeFalsy()
})

test('a commit is refused before it is sent, or not at all', async () => {
  const { ns, etl, stalledReader } = await scene({ memoryQueue: '100ms' })
  const updates = [{ action: 'set-properties', updates: { color: 'red' } }]
  const requirements = async (name) => [{ type: 'assert-table-uuid', uuid: await lab.direct.uuidAt(name) }]
  const commit = async (name) => etl.commit(name, updates, await requirements(name))
  // Bound by another replica, so this one does not know how large its answers are.
  await ok(lab.etl.load(`${ns}.other`))
  await stalledReader()

  expect((await commit(`${ns}.large`)).status).toBe(503)
  expect(lab.relay.seen(/^POST/)).toEqual([])
  const { status, body } = await commit(`${ns}.other`)
  expect([status, body.metadata.properties.color]).toEqual([200, 'red'])
})

describe('to make room', () => {
  async function contest(limits = {}) {
    const made = await scene({ memoryQueue: '2s', ...limits })
    const { ns, url, etl, ada } = made
    await lab.rule({ allow: 'select', namespace: `lake.${ns}`, to: 'group:analysts' })
    // Bound by another replica, so this one sends a commit without queuing for its answer.
    const { metadata } = (await ok(lab.etl.load(`${ns}.other`))).body
    const body = JSON.stringify({
      requirements: [{ type: 'assert-table-uuid', uuid: metadata['table-uuid'] }],
      updates: [{ action: 'set-properties', updates: { color: 'red' } }],
    })
    const line = `POST /v1/lake/${tablePath(`${ns}.other`)} HTTP/1.1\r\nhost: lake\r\nconnection: close`
    const commit = `${line}\r\nauthorization: Bearer ${etl.token}\r\ncontent-length: ${body.length}\r\n\r\n${body}`
    async function stalledWriter() {
      const socket = connect(new URL(url).port, '127.0.0.1')
      onTestFinished(() => void socket.destroy())
      socket.write(commit)
      await once(socket, 'readable')
      return socket
    }
    return { ...made, commit, stalledWriter, contend: async () => (await ada.load(`${ns}.large`)).status }
  }

  test("a commit's answer is not cut off", async () => {
    const { stalledWriter, contend } = await contest()
    const writer = await stalledWriter()
    expect(await contend()).toBe(503)
    expect((await buffer(writer)).length).toBeGreaterThan(LARGE)
  })

  test('nor is a load that has a commit behind it', async () => {
    const { stalledReader, commit, contend } = await contest()
    const reader = await stalledReader()
    reader.write(commit)
    await expect.poll(() => lab.relay.seen(/^POST/)).toHaveLength(1)
    expect(await contend()).toBe(503)
    expect(String(await buffer(reader)).match(/HTTP\/1.1 200/g)).toHaveLength(2)
  })

  test.each([
    ['is cut off where a writer cannot be', 64, 200],
    ['is spared if that would not be enough', 48, 503],
  ])('a reader %s', async (_, answerMegabytes, status) => {
    const { ask, carl, stalledWriter, contend } = await contest({ answerMegabytes })
    const reader = ask('connection: close\r\n', 'large', carl)
    await once(reader, 'readable')
    await stalledWriter()
    expect(await contend()).toBe(status)
    const read = await buffer(reader).catch(() => '')
    expect(read.length > LARGE).toBe(status === 503)
  })
})

test('a conflict does not make a large table pass for a small one', async () => {
  const { ns, etl, stalledReader } = await scene({ memoryQueue: '100ms' })
  const name = `${ns}.large`
  const requirements = [{ type: 'assert-table-uuid', uuid: await lab.direct.uuidAt(name) }]
  await ok(etl.load(name))
  const conflict = {
    status: 409,
    body: '{"error":{"code":409,"type":"CommitFailedException","message":"lost"}}',
  }
  lab.relay.reset()
  lab.relay.on(/^POST/, () => conflict)
  expect((await etl.commit(name, [], requirements)).status).toBe(409)

  lab.relay.on(/^GET .*tables\/other/, padded(LARGE))
  await stalledReader('other')

  expect((await etl.commit(name, [], requirements)).status).toBe(503)
})

test('the answer to a scan plan queues as a load does', async () => {
  const { etl, stalledReader } = await scene({ memoryQueue: '100ms' })
  lab.relay.on(/^POST .*plan/, () => ({ status: 200, body: JSON.stringify({ padding: 'x'.repeat(LARGE) }) }))
  const table = `${await lab.namespace('small')}.small`
  await stalledReader()

  expect((await etl.post(`${tablePath(table)}/plan`, {})).status).toBe(503)
})
