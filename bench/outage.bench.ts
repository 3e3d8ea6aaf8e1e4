// Two replicas with the chart's `replicas`, under steady reads, while Postgres fails over, stops and is cut off.
import { setTimeout as sleep } from 'node:timers/promises'
import { startTcpRelay } from '../peers/tcp-relay.ts'
import { messageOf } from '../src/errors.ts'
import { BENCH_COLUMNS, onStage, type Send, type Stage, sender, timed } from './stage.ts'

const STOPPED_MS = Number(process.env.STOPPED_SECONDS ?? 300) * 1000
const LEASE_MS = 10_000
const KILLS = 3
const MOST_ATTEMPTS = 600
const TABLES = '/v1/lake/namespaces/sales/tables'

const SETTINGS = {
  replicas: { lease: `${LEASE_MS}ms`, outage: '10m' },
  engines: [{ name: 'trino', kind: 'opa', secret: 'secret', catalogs: { iceberg: 'lake' } }],
}

async function requireMask(send: Send): Promise<void> {
  const column = { catalogName: 'iceberg', schemaName: 'sales', tableName: 'orders', columnName: 'email' }
  const action = { operation: 'GetColumnMask', resource: { column } }
  const input = { context: { identity: { user: 'ada' } }, action }
  const { result } = await send<{ result?: object }>('POST', '/opa/trino/secret/column-mask', { input })
  if (!result) throw new Error('OPA gave no mask')
}

/** Each replica commits to a table of its own, so that no commit loses a race at the catalog. */
function callsOf(send: Send, index: number): (() => Promise<unknown>)[] {
  const commit = () => ({
    requirements: [],
    updates: [{ action: 'set-properties', updates: { at: String(Date.now()) } }],
  })
  return [
    () => send('GET', `${TABLES}/orders`),
    () => send('POST', `${TABLES}/events${index}`, commit()),
    () => send('GET', TABLES),
    () => requireMask(send),
  ]
}

/** Makes each call ten times a second on every replica for as long as `fault` lasts, and prints how they went. */
async function readingDuring(title: string, replicas: Send[], fault: () => Promise<string>): Promise<void> {
  let [isOver, calls, slowest] = [false, 0, 0]
  const failures: string[] = []
  const readers = replicas.flatMap(callsOf).map(async (call) => {
    for (; !isOver; await sleep(100), calls++) {
      const took = await timed(() => call().catch((error) => failures.push(messageOf(error))))
      slowest = Math.max(slowest, took)
    }
  })
  const outcome = await fault().finally(() => (isOver = true))
  await Promise.all(readers)
  console.log(
    `${title}: ${failures.length} of ${calls} calls failed, the slowest took ${Math.round(slowest)} ms; ${outcome}`,
  )
  if (failures[0]) console.log(`  the first: ${failures[0]}`)
}

const write = (send: Send) =>
  send('POST', '/api/v1/rules', { deny: 'select', table: 'lake.other.*', to: 'user:eve' })

async function untilAllWrite(replicas: Send[]): Promise<string> {
  const insist = async (send: Send) => {
    for (let attempt = 0; attempt < MOST_ATTEMPTS; attempt++, await sleep(100))
      if (await write(send).catch(() => undefined)) return
    throw new Error('a replica never wrote again')
  }
  const took = await timed(() => Promise.all(replicas.map(insist)))
  return `every replica had finished a write after ${(took / 1000).toFixed(1)} s`
}

async function prepare({ send, direct }: Stage): Promise<void> {
  await direct('POST', '/v1/namespaces', { namespace: ['sales'] })
  for (const name of ['orders', 'events0', 'events1'])
    await send('POST', TABLES, { name, schema: { type: 'struct', fields: BENCH_COLUMNS } })
  const table = 'lake.sales.orders'
  await send('POST', '/api/v1/rules', { allow: 'select', table, to: 'user:ada' })
  await send('POST', '/api/v1/rules', { mask: 'hash', table, columns: 'email', to: 'user:ada' })
}

await onStage(SETTINGS, async (stage) => {
  const { postgres, token } = stage
  await prepare(stage)
  await stage.server.stop()
  const relay = await startTcpRelay(postgres.url)
  const start = () => stage.addReplica({ database: relay.url })
  try {
    const replicas = [await start(), await start()].map(({ url }) => sender(url, token))
    await readingDuring('no fault', replicas, () => sleep(LEASE_MS).then(() => untilAllWrite(replicas)))
    await readingDuring('an instant failover', replicas, async () => {
      await sleep(1000)
      relay.failOver()
      const [outcome] = await Promise.all([untilAllWrite(replicas), sleep(2 * LEASE_MS)])
      return outcome
    })
    await readingDuring(`Postgres stopped for ${STOPPED_MS / 1000} s`, replicas, async () => {
      await postgres.halt()
      await sleep(STOPPED_MS)
      await postgres.start()
      return untilAllWrite(replicas)
    })
    await readingDuring('a silent partition of 30 s', replicas, async () => {
      relay.silence()
      await sleep(30_000)
      relay.restore()
      return untilAllWrite(replicas)
    })
    for (let round = 0; round < KILLS; round++) {
      const { server } = await start()
      await readingDuring('kill -9 of a third replica', replicas, async () => {
        await sleep(2000 + round * 330)
        await server.stop('SIGKILL')
        return untilAllWrite(replicas)
      })
    }
  } finally {
    await relay.stop()
  }
})
