import { once } from 'node:events'
import { connect } from 'node:net'
import { describe, expect, inject, onTestFinished, test } from 'vitest'
import { Client, ok, tablePath } from '../support/client.ts'
import { SteppedEngine, TRINO } from '../support/engine.ts'
import { startIdentityProvider } from '../support/identity-provider.ts'
import { useLab } from '../support/lab.ts'
import { measure } from '../support/scrape.ts'

const OPA = { name: 'asker', kind: 'opa', secret: 'opa-secret', catalogs: { iceberg: 'lake' } }
const lab = useLab({ engines: [{ ...TRINO, pollHold: '3s' }, OPA] })

async function replica(overrides) {
  const started = await lab.addReplica(overrides)
  onTestFinished(started.close)
  return started
}

/** A raw connection that has sent `text`. `closed` resolves to all that it was sent back. */
async function rawClient(url, text) {
  const socket = connect(new URL(url).port, '127.0.0.1').on('error', () => {})
  onTestFinished(() => void socket.destroy())
  let received = ''
  socket.on('data', (chunk) => (received += chunk))
  const closed = new Promise((resolve) => socket.on('close', () => resolve(received)))
  await once(socket, 'connect')
  socket.write(text)
  return { socket, closed }
}

const head = (line, { token }, extra = '') =>
  `${line} HTTP/1.1\r\nhost: lake\r\nauthorization: Bearer ${token}\r\n${extra}\r\n`

describe('guessing at a secret', () => {
  const basic = (id, secret) => ({ authorization: `Basic ${btoa(`${id}:${secret}`)}` })
  const DOORS = {
    'the token route': (client, isRight, headers) =>
      client.post('/v1/oauth/tokens', 'grant_type=client_credentials', {
        headers: { ...basic('ada', isRight ? 'ada-secret' : 'guess'), ...headers },
      }),
    'the Ranger feed': (client, isRight, headers) =>
      // Wrong guesses go to other routes and spellings of the same feed, which share one allowance.
      client.get(
        isRight ? '/service/plugins/policies/download/trino' : '/service/roles/secure/download/tr%69no',
        {
          headers: { ...basic('trino', isRight ? TRINO.secret : 'guess'), ...headers },
        },
      ),
    'the OPA feed': (client, isRight, headers) =>
      client.post(
        `/opa/asker/${isRight ? OPA.secret : 'guess'}/allow`,
        {
          input: {
            context: { identity: { user: 'ada', groups: [] } },
            action: { operation: 'ExecuteQuery' },
          },
        },
        { headers },
      ),
  }
  const limits = { guessesPerMinute: 2 }

  test.each(Object.keys(DOORS))('at %s is stopped at its source, and nowhere else', async (door) => {
    const { url } = await replica({ limits, listen: { port: 0, trustedProxies: '127.0.0.1' } })
    const attempt = async (source, isRight) =>
      (await DOORS[door](new Client(url), isRight, { 'x-forwarded-for': source })).status
    const statuses = []
    for (const isRight of [true, true, true, false, false, false, true])
      statuses.push(await attempt('192.0.2.1', isRight))
    expect(statuses).toEqual([200, 200, 200, 401, 401, 429, 429])
    expect(await attempt('192.0.2.2', true)).toBe(200)
  })

  test('gains nothing from a forged X-Forwarded-For, and spares other clients and issued tokens', async () => {
    const { url, ada } = await replica({ limits })
    const client = new Client(url)
    const guesses = [1, 2, 3, 4, 5].map((n) =>
      DOORS['the token route'](client, false, { 'x-forwarded-for': `192.0.2.${n}` }),
    )
    expect((await Promise.all(guesses)).map(({ status }) => status).sort()).toEqual([401, 401, 429, 429, 429])
    const other = await client.post('/v1/oauth/tokens', 'grant_type=client_credentials', {
      headers: basic('eve', 'eve-secret'),
    })
    expect([other.status, (await ada.get('namespaces')).status]).toEqual([200, 200])
  })
})

describe('a slow client', () => {
  const limits = { slowClient: '2s' }

  test('is cut off whether it says nothing, trickles its headers or never ends its body, but a held poll is not', async () => {
    const { url, etl } = await replica({ limits })
    const engine = new SteppedEngine(url)
    await engine.poll()
    const polling = engine.poll()
    const silent = await rawClient(url, '')
    const trickling = await rawClient(url, 'GET /healthz HTTP/1.1\r\n')
    const drip = setInterval(() => trickling.socket.write('x: y\r\n'), 100)
    onTestFinished(() => clearInterval(drip))
    const unfinished = await rawClient(
      url,
      `${head('POST /v1/lake/namespaces', etl, 'content-length: 100\r\n')}{`,
    )

    for (const { closed } of [silent, trickling, unfinished])
      expect(await closed).toMatch(/^$|^HTTP\/1.1 408/)
    expect((await polling).status).toBe(304)
  })

  test('that does not read its answer loses it', async () => {
    const ns = await lab.namespace('orders')
    const { url, etl } = await replica({ limits })
    lab.relay.on(/tables\/orders/, async ({ forward }) => {
      const body = JSON.parse((await forward()).body)
      body.metadata.properties.padding = 'x'.repeat(32 * 2 ** 20)
      return { status: 200, body }
    })
    const { socket } = await rawClient(url, head(`GET /v1/lake/${tablePath(`${ns}.orders`)}`, etl))
    socket.pause()
    await expect.poll(() => measure(url, 'shed_total', { limit: 'slowClient' }), { interval: 500 }).toBe(1)
  })
})

test('connections past the limit are dropped, and those before it still work', async () => {
  const { url, metricsUrl } = await replica({ limits: { connections: 4 }, metrics: { port: 0 } })
  const clients = []
  for (let count = 0; count < 6; count++) clients.push(await rawClient(url, ''))
  expect(await clients[5].closed).toBe('')
  clients[0].socket.write('GET /healthz HTTP/1.1\r\nhost: lake\r\nconnection: close\r\n\r\n')
  expect(await clients[0].closed).toMatch('200 OK')
  expect(await measure(metricsUrl, 'shed_total', { limit: 'connections' })).toBeGreaterThanOrEqual(2)
  for (const { socket } of clients) socket.destroy()
})

test('uploads past the memory budget are turned away, while small requests go on', async () => {
  const ns = await lab.namespace('orders')
  const { url, etl } = await replica({ limits: { bodyMegabytes: 4 } })
  const upload = (megabytes) =>
    rawClient(
      url,
      `${head('POST /v1/lake/namespaces', etl, 'transfer-encoding: chunked\r\n')}1000000\r\n${' '.repeat(megabytes * 2 ** 20)}`,
    )
  const large = () => etl.post('namespaces', ' '.repeat(2 * 2 ** 20)).then(({ status }) => status)
  const first = await upload(3)
  // Once a later connection has been answered, this upload is the oldest, and so is not the one to be cut off.
  await (await rawClient(url, head('GET /healthz', etl, 'connection: close\r\n'))).closed
  await expect.poll(() => large().catch(() => 'cut off')).toBe(503)

  await (await upload(3)).closed
  expect(first.socket.destroyed).toBe(false)
  expect((await etl.load(`${ns}.orders`)).status).toBe(200)
  first.socket.destroy()
  await expect.poll(large).toBe(400)
})

test.each([
  ['a load', /tables\/orders/],
  ['its configuration', /v1\/config/],
])(
  'a catalog that stalls on %s takes a bounded number of requests, and the others are served',
  async (_, pattern) => {
    const ns = await lab.namespace('orders')
    let resume = () => {}
    const stalled = new Promise((resolve) => (resume = resolve))
    onTestFinished(resume)
    lab.relay.on(pattern, ({ forward }) => stalled.then(() => forward()))
    const catalogs = [
      { name: 'lake', url: lab.relay.url },
      { name: 'pond', url: inject('services').catalog },
    ]
    const { url, etl, admin } = await replica({ catalogs, limits: { upstreamRequests: 10 } })
    await ok(admin.api('POST', '/rules', { allow: 'select', namespace: `pond.${ns}`, to: 'user:etl' }))
    // A request is not counted while its token is first verified, so a few more would get in.
    await ok(etl.api('GET', '/whoami'))
    const answered = []
    const loads = Array.from({ length: 60 }, async () =>
      answered.push((await etl.load(`${ns}.orders`)).status),
    )

    await expect.poll(() => answered.length).toBeGreaterThanOrEqual(50)
    expect(new Set(answered)).toEqual(new Set([503]))
    expect((await new Client(url, { prefix: 'pond', token: etl.token }).load(`${ns}.orders`)).status).toBe(
      200,
    )
    resume()
    await Promise.all(loads)
    expect(answered.at(-1)).toBe(200)
    expect((await etl.load(`${ns}.orders`)).status).toBe(200)
  },
)

async function withSmallHeap(overrides = {}) {
  const previous = process.env.NODE_OPTIONS
  process.env.NODE_OPTIONS = '--max-old-space-size=128'
  const replica = await lab.spawnReplica(overrides).finally(() => (process.env.NODE_OPTIONS = previous ?? ''))
  onTestFinished(() => replica.child.stop())
  return replica
}

test('a flood of bad tokens and unknown clients fits in a small heap', async () => {
  const ns = await lab.namespace('orders')
  // Kept, the tokens and ids below would take 120 MB.
  const { url, etl } = await withSmallHeap()
  const statuses = new Set()
  const flood = async (lane) => {
    for (let round = 0; round < 150; round++) {
      const client = new Client(url, { token: `${lane}.${round}.${'t'.repeat(15_000)}` })
      const form = `grant_type=client_credentials&client_id=${lane}.${round}.${'c'.repeat(64_000)}`
      statuses.add((await client.get('namespaces')).status)
      statuses.add((await new Client(url).post('/v1/oauth/tokens', form)).status)
    }
  }
  await Promise.all(Array.from({ length: 10 }, (_, lane) => flood(lane)))
  expect([...statuses]).toEqual([401])
  expect((await etl.load(`${ns}.orders`)).status).toBe(200)
})

test('many valid tokens of 64 KB fit in a small heap', async () => {
  const provider = await startIdentityProvider()
  onTestFinished(() => provider.stop())
  const { url } = await withSmallHeap({
    auth: { ...lab.settings.auth, issuers: [{ issuer: provider.url, audience: 'holdfast' }] },
  })
  // Kept, the callers below would take over 150 MB.
  const groups = Array.from({ length: 8000 }, (_, n) => n.toString(36))
  const statuses = new Set()
  for (let round = 0; round < 300; round++) {
    const token = await provider.mint({ sub: `user${round}`, groups })
    statuses.add((await new Client(url, { token }).api('GET', '/rules')).status)
  }
  expect([...statuses]).toEqual([403])
})

test('commits that would not fit in the heap together take turns, and a small one does not wait', async () => {
  const name = `${await lab.namespace('orders')}.orders`
  const { etl } = await withSmallHeap({ limits: { memoryQueue: '500ms' } })
  // Parsed, each takes 50 MB.
  const padding = Array(4).fill(Array(199_000).fill({}))
  const commit = () => etl.post(tablePath(name), { requirements: [], updates: [], padding })
  const sent = lab.relay.pause(/^POST/)
  const first = commit()
  await sent.reached
  const others = await Promise.all(Array.from({ length: 8 }, commit))
  expect(others.map(({ status, headers }) => [status, headers['retry-after']])).toEqual(
    Array(8).fill([503, '1']),
  )
  expect(
    (await etl.commit(name, [{ action: 'set-properties', updates: { a: 'a'.repeat(20_000) } }])).status,
  ).toBe(200)
  sent.release()
  expect([(await first).status, (await commit()).status]).toEqual([200, 200])
})

test('a request that is not HTTP gets 400, and its connection is closed', async () => {
  expect(await (await rawClient(lab.url, 'not a request\r\n\r\n')).closed).toMatch(/^HTTP\/1.1 400 /)
})
