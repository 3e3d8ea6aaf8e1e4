// Filtered reads by stock PyIceberg, of 20 million rows in Nessie on MinIO, of which a quarter pass the filter.
import { mkdirSync, readFileSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { DuckDBInstance } from '@duckdb/node-api'
import { REGION } from '../peers/minio.ts'
import { startNessie } from '../peers/nessie.ts'
import { type Child, scratchFolder } from '../peers/process.ts'
import { startClient } from './filtered/client.ts'
import { inPairs, report } from './fixtures.ts'
import { BENCH_COLUMNS, megabytes, onStage, type Stage, timed } from './stage.ts'

const [FILES, ROWS_PER_FILE, PAIRS] = [20, 1_000_000, 11]
const FILTER = "region = 'eu'"
/** What each reader gets of `email`, as DuckDB says it. */
const READERS = { filter: 'email', hash: 'sha256(email)' }
const COLUMNS = [
  ...BENCH_COLUMNS,
  { id: 4, name: 'amount', type: 'double', required: false },
  { id: 5, name: 'placed', type: 'timestamptz', required: false },
]
const TABLES = '/v1/lake/namespaces/bench/tables'

const folder = scratchFolder('filtered')
const [nessie, python] = await Promise.all([startNessie({ storage: 'vending' }), startClient()])
const direct = { uri: nessie.url }
const settings = {
  catalogs: [
    { name: 'lake', url: nessie.url, storage: { s3: { endpoint: nessie.minio.url, region: REGION } } },
  ],
  auth: { clients: ['bench', ...Object.keys(READERS)].map((id) => ({ id, secret: id })) },
  filteredReads: { cache: join(folder, 'cache') },
}

let written = 0
async function append(rows: number): Promise<void> {
  await python.take('append', direct, { first: written, rows })
  written += rows
}

let edits = 0
/** A filter that passes the same rows as the last one, and that nothing is cached for. */
async function changeFilter({ send }: Stage): Promise<string> {
  const filter = `${FILTER} AND id <> ${-++edits}`
  const rule = { filter, table: 'lake.bench.orders', to: 'everyone', except: 'user:bench' }
  await send('POST', '/api/v1/rules', { id: `filter-${edits}`, ...rule })
  if (edits > 1) await send('DELETE', `/api/v1/rules/filter-${edits - 1}`)
  return filter
}

/** With both cores, in a process that has started, and on files that are already local. */
async function duckdbAlone(email: string, filter: string): Promise<number> {
  const connection = await (await DuckDBInstance.create(':memory:')).connect()
  const rows = `SELECT * REPLACE (${email} AS email) FROM '${folder}/raw/*.parquet' WHERE ${filter}`
  const milliseconds = await timed(() => connection.run(`COPY (${rows}) TO '${folder}/alone.parquet'`))
  connection.closeSync()
  return milliseconds / 1000
}

async function measureReads(stage: Stage, client: string, email: string): Promise<void> {
  const { rows: expected } = await python.take('read', direct, { row_filter: FILTER })
  const read = async () => {
    const { seconds, rows } = await python.take('read', { uri: stage.url, client })
    if (rows !== expected) throw new Error(`${client} read ${rows} rows, not ${expected}`)
    return seconds
  }
  let filter = ''
  const first = async () => {
    filter = await changeFilter(stage)
    return read()
  }
  report(
    `${client}: first read, and DuckDB alone`,
    's',
    await inPairs(PAIRS, first, () => duckdbAlone(email, filter)),
  )
  const raw = async () => (await python.take('read', direct, { row_filter: FILTER })).seconds
  report(`${client}: cached read, and the raw table`, 's', await inPairs(PAIRS, read, raw))
}

async function measureAppends({ url }: Stage, client: string): Promise<void> {
  const read = async () => (await python.take('read', { uri: url, client })).seconds
  await read()
  const afterAppend = () => append((FILES * ROWS_PER_FILE) / 100).then(read)
  report(`${client}: after a 1% append, and cached`, 's', await inPairs(PAIRS, afterAppend, read))
}

/** Ordinary loads of another table, one every 10 ms, for as long as `work` takes. */
async function loadsDuring({ send }: Stage, work: Promise<unknown>): Promise<string> {
  let isDone = false
  void work.finally(() => (isDone = true))
  const times: number[] = []
  while (!isDone) times.push(await timed(() => send('GET', `${TABLES}/other`)).finally(() => sleep(10)))
  const at = (share: number) =>
    times.toSorted((a, b) => a - b)[Math.floor(share * (times.length - 1))]?.toFixed(1)
  return `median ${at(0.5)} ms, 99% within ${at(0.99)} ms, slowest ${at(1)} ms, of ${times.length}`
}

/** It reads /proc: Linux only. */
function workersOf({ process: { pid } }: Child): { process: { pid: number } }[] {
  const children = readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').match(/\d+/g) ?? []
  return children.map((child) => ({ process: { pid: Number(child) } }))
}

async function measureMemory(stage: Stage): Promise<void> {
  const { url, server } = await stage.addReplica({
    filteredReads: { cache: join(folder, `cache-${written}`) },
  })
  await python.take('read', { uri: url, client: 'hash' })
  const workers = workersOf(server).map((worker) => megabytes(worker, 'VmHWM'))
  const peaks = `replica ${megabytes(server, 'VmHWM')} MB, workers ${workers.join(' and ')} MB`
  console.log(`peak memory of a first read of ${written / 1e6} million rows: ${peaks}`)
  await server.stop()
}

try {
  await onStage(settings, async (stage) => {
    const { send, url } = stage
    await send('POST', '/v1/lake/namespaces', { namespace: ['bench'] })
    for (const name of ['orders', 'other'])
      await send('POST', TABLES, { name, schema: { type: 'struct', fields: COLUMNS }, 'stage-create': false })
    const table = 'lake.bench.orders'
    await send('POST', '/api/v1/rules', { allow: 'select', table, to: 'everyone' })
    await send('POST', '/api/v1/rules', { mask: 'hash', columns: 'email', table, to: 'user:hash' })
    await changeFilter(stage)
    for (let files = 1; files <= FILES; files++) {
      await append(ROWS_PER_FILE)
      if ([4, 10, FILES].includes(files)) await measureMemory(stage)
    }
    mkdirSync(join(folder, 'raw'))
    await python.take('copy', direct, { folder: join(folder, 'raw') })

    for (const [client, email] of Object.entries(READERS)) await measureReads(stage, client, email)
    await loadsDuring(stage, sleep(5000))
    console.log(`loads alone: ${await loadsDuring(stage, sleep(5000))}`)
    await changeFilter(stage)
    const first = python.take('read', { uri: url, client: 'hash' })
    console.log(`loads beside a first read: ${await loadsDuring(stage, first)}`)
    for (const client of Object.keys(READERS)) await measureAppends(stage, client)
  })
} finally {
  await Promise.all([python.stop(), nessie.stop()])
  rmSync(folder, { recursive: true, force: true })
}
