// The real process, while nothing reads its standard output.
import { closeSync, constants, openSync, writeFileSync } from 'node:fs'
import { Socket } from 'node:net'
import { join } from 'node:path'
import { describe, expect, onTestFinished, test } from 'vitest'
import { Child, freePort, run } from '../../peers/process.ts'
import { Client } from '../support/client.ts'
import { HOLDFAST, unique, useLab } from '../support/lab.ts'
import { measure } from '../support/scrape.ts'

const MOST_REQUESTS = 100_000
const lab = useLab({ log: { level: 'debug' } })

/** Node gives a child a socket, as systemd does. Shells and most container runtimes give it a pipe. */
const OUTPUTS = {
  async socket(start) {
    const child = start('pipe')
    return { child, reader: child.process.stdout.removeAllListeners('data') }
  },
  async pipe(start) {
    const path = join(lab.folder, unique('fifo'))
    await run('mkfifo', [path])
    const fd = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK)
    const writingEnd = openSync(path, 'w')
    const child = start(writingEnd)
    closeSync(writingEnd)
    return { child, reader: new Socket({ fd, writable: false }).setEncoding('utf8') }
  },
}

/** A replica whose output is not read until `read` is called. */
async function unreadReplica(kind) {
  const [file, port] = [join(lab.folder, `${unique('config')}.json`), await freePort()]
  writeFileSync(file, JSON.stringify({ ...lab.settings, listen: { port } }))
  const { child, reader } = await OUTPUTS[kind](
    (output) =>
      new Child(process.execPath, [...HOLDFAST, 'serve', '--config', file], {
        stdio: ['ignore', output, 'pipe'],
      }),
  )
  let text = ''
  reader.pause().on('data', (piece) => (text += piece))
  const ended = new Promise((resolve) => reader.once('close', resolve))
  const exited = new Promise((resolve) => child.process.once('exit', resolve))
  onTestFinished(() => reader.destroy() && child.stop('SIGKILL'))

  const url = `http://127.0.0.1:${port}`
  const client = new Client(url, { prefix: 'lake', token: lab.ada.token })
  const status = async (path) => (await client.get(path, { signal: AbortSignal.timeout(20_000) })).status
  const readiness = () => status('/readyz').catch(() => `exit ${child.process.exitCode}: ${child.output}`)
  await expect.poll(readiness, { timeout: 100_000 }).toBe(200)
  const replica = {
    child,
    reader,
    ended,
    exited,
    status,
    sent: 0,
    dropped: () => measure(url, 'log_dropped_total'),
    lines: () =>
      text
        .split('\n')
        .slice(0, -1)
        .map((line) => JSON.parse(line)),
    /** Each request is refused, and logged with its long name. */
    async log(requests) {
      const refuse = () => status(`namespaces/secret/tables/${'t'.repeat(200)}`)
      for (const last = replica.sent + requests; replica.sent < last; replica.sent += 20)
        expect(await Promise.all(Array.from({ length: 20 }, refuse))).toEqual(Array(20).fill(404))
    },
  }
  return replica
}

const ofRequests = (lines) => lines.filter(({ route }) => route?.includes('tables'))

describe.each(Object.keys(OUTPUTS))('with a %s as standard output', (kind) => {
  test('a replica serves while it is not read, counts what it drops, and says so once it is', async () => {
    const replica = await unreadReplica(kind)

    while (replica.sent < MOST_REQUESTS && (await replica.dropped()) === 0) await replica.log(1000)
    await replica.log(100)
    expect(await replica.status('/healthz')).toBe(200)
    const dropped = await replica.dropped()
    expect(dropped).toBeGreaterThanOrEqual(100)

    replica.reader.resume()
    const notices = () => replica.lines().filter(({ msg }) => msg.startsWith('dropped log lines'))
    await expect.poll(notices, { interval: 250 }).toHaveLength(1)
    expect(notices()[0].lines).toBe(await replica.dropped())
    expect(JSON.stringify(replica.lines()).length).toBeLessThan(9 * 1024 * 1024)
  })

  test('a replica that is never read still shuts down', async () => {
    const replica = await unreadReplica(kind)
    await replica.log(2000)

    replica.child.process.kill('SIGTERM')

    expect(await replica.exited).toBe(0)
  })

  test('a replica goes on when its reader has gone', async () => {
    const replica = await unreadReplica(kind)
    replica.reader.destroy()

    await replica.log(200)

    expect(await replica.dropped()).toBeGreaterThanOrEqual(200)
    replica.child.process.kill('SIGTERM')
    expect(await replica.exited).toBe(0)
  })

  test('no line is lost at an exit, though the reader is behind', async () => {
    const replica = await unreadReplica(kind)
    await replica.log(2000)

    replica.child.process.kill('SIGTERM')
    await expect.poll(() => replica.status('/healthz').catch(() => 'closed')).toBe('closed')
    replica.reader.resume()
    await replica.ended

    expect(await replica.exited).toBe(0)
    expect(ofRequests(replica.lines())).toHaveLength(replica.sent)
    expect(replica.lines().at(-1).msg).toBe('stopped')
  })
})
