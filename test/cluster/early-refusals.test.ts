import { once } from 'node:events'
import { connect } from 'node:net'
import { setTimeout as sleep } from 'node:timers/promises'
import { describe, expect, onTestFinished, test } from 'vitest'
import { tablePath } from '../support/client.ts'
import { useLab } from '../support/lab.ts'

const MEBIBYTE = Buffer.alloc(2 ** 20, ' ')
const CHUNK = Buffer.concat([Buffer.from('100000\r\n'), MEBIBYTE, Buffer.from('\r\n')])
const lab = useLab()

async function replica(limits) {
  const started = await lab.addReplica({ limits })
  onTestFinished(started.close)
  return started
}

/** A client that reads nothing until it is asked to, as Python's does while it sends. `write` rejects on a reset. */
function open(url) {
  const socket = connect({ port: new URL(url).port, host: '127.0.0.1', allowHalfOpen: true }).pause()
  socket.on('error', () => {})
  onTestFinished(() => void socket.destroy())
  const write = (data) =>
    new Promise((resolve, reject) => socket.write(data, (error) => (error ? reject(error) : resolve(data))))
  const post = (path, token, ...headers) =>
    write(
      `POST ${path} HTTP/1.1\r\nhost: lake\r\nauthorization: Bearer ${token}\r\n${headers.join('\r\n')}\r\n\r\n`,
    )
  async function repeat(data, times, pauseMs = 0) {
    for (let sent = 0; sent < times; sent++) await write(data).then(() => pauseMs && sleep(pauseMs))
  }
  async function readToEnd() {
    let text = ''
    for await (const chunk of socket) text += chunk
    return text
  }
  return { socket, write, post, repeat, readToEnd }
}

const sized = (megabytes) => `content-length: ${megabytes * 2 ** 20}`
const RESET = /EPIPE|ECONNRESET|destroyed/

describe.each(['close', 'keep-alive'])('with `Connection: %s`', (mode) => {
  const connection = `connection: ${mode}`

  async function expectRefusal({ socket, readToEnd }, status) {
    socket.end()
    expect(await readToEnd()).toMatch(new RegExp(`^HTTP/1.1 ${status} .*"message"`, 's'))
  }

  test.each([
    [401, '/v1/lake/transactions/commit', 'nobody', 32],
    [403, '/v1/lake/transactions/commit', 'eve', 32],
    [404, '/v1/lake/namespaces/a/tables/b', 'eve', 32],
    [413, '/v1/lake/transactions/commit', 'etl', 65],
    [401, '/api/v1/policy/plan', 'nobody', 32],
    [413, '/api/v1/policy/plan', 'admin', 80],
    [404, '/nowhere', 'nobody', 32],
  ])(
    'a %i from %s reaches a client that first sends its whole body',
    async (status, path, who, megabytes) => {
      const client = open(lab.url)
      await client.post(path, lab[who]?.token, connection, sized(megabytes))
      await client.repeat(MEBIBYTE, megabytes)
      await expectRefusal(client, status)
    },
  )

  test.each(['/v1/lake/namespaces', '/api/v1/rules'])('so does a 413 part way through %s', async (path) => {
    await lab.namespace()
    const client = open(lab.url)
    const { token } = path.startsWith('/api') ? lab.admin : lab.etl
    await client.post(path, token, connection, 'transfer-encoding: chunked')
    await client.repeat(CHUNK, 32)
    await client.write('0\r\n\r\n')
    await expectRefusal(client, 413)
  })

  test('so does a refusal of a body that is slow to arrive', async () => {
    const client = open(lab.url)
    await client.post('/api/v1/policy/plan', lab.eve.token, connection, sized(10))
    await client.repeat(MEBIBYTE, 10, 100)
    await expectRefusal(client, 403)
  })

  test('so does a 503 for want of memory', async () => {
    await lab.namespace()
    const { url, etl } = await replica({ bodyMegabytes: 4 })
    await open(url).post('/v1/lake/namespaces', etl.token, sized(1))
    await expect.poll(async () => (await etl.post('namespaces', ' '.repeat(5 * 2 ** 20))).status).toBe(503)
    const client = open(url)
    await client.post('/v1/lake/transactions/commit', etl.token, connection, sized(32))
    await client.repeat(MEBIBYTE, 32)
    await expectRefusal(client, 503)
  })

  test.each(['/v1/lake/namespaces', '/api/v1/rules'])(
    'a stranger cannot send to %s without end',
    async (path) => {
      const client = open(lab.url)
      await client.post(path, 'wrong', connection, 'transfer-encoding: chunked')
      await expect(client.repeat(CHUNK, 200)).rejects.toThrow(RESET)
    },
  )

  test('nor keep the connection by trickling', async () => {
    const client = open((await replica({ slowClient: '500ms' })).url)
    await client.post('/v1/lake/namespaces', 'wrong', connection, sized(1))
    await expect(client.repeat(' ', 600, 50)).rejects.toThrow(RESET)
  })
})

test('a connection that is kept alive serves its next request after a refusal', async () => {
  const client = open(lab.url)
  await client.post('/v1/lake/namespaces', 'wrong', sized(32))
  await client.repeat(MEBIBYTE, 32)
  await client.write('GET /healthz HTTP/1.1\r\nhost: lake\r\nconnection: close\r\n\r\n')
  expect(await client.readToEnd()).toMatch(/^HTTP\/1.1 401 .*HTTP\/1.1 200 /s)
})

test('a request that follows an answer which closed the connection is not run', async () => {
  const ns = await lab.namespace('orders')
  const client = open(lab.url)
  await client.post('/v1/lake/tables/rename', lab.etl.token, `content-length: ${5 * 2 ** 20 + 1}`)
  await client.repeat(MEBIBYTE, 5)
  await once(client.socket.resume(), 'end')
  const drop = `DELETE /v1/lake/${tablePath(`${ns}.orders`)} HTTP/1.1\r\nhost: lake\r\n`
  await client.write(` ${drop}authorization: Bearer ${lab.etl.token}\r\n\r\n`)
  await expect(client.repeat(' ', 600, 50)).rejects.toThrow(RESET)
  // It would have been sent well before the end of this.
  await lab.namespace('later')
  expect(lab.relay.seen(/^DELETE/)).toEqual([])
})

test('a refused body that is still arriving does not hold up a shutdown', async () => {
  const { url, close } = await lab.addReplica({ shutdown: { delay: 0, grace: '10m' } })
  const client = open(url)
  await client.post('/v1/lake/namespaces', 'wrong', sized(1))
  await once(client.socket, 'readable')
  await Promise.all([close(), expect(client.repeat(' ', 600, 50)).rejects.toThrow(RESET)])
})
