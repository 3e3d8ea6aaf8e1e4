// Reconciles 1,000 and then 10,000 tables, while a client loads one table again and again.
import { setTimeout as sleep } from 'node:timers/promises'
import pLimit from 'p-limit'
import { startOptimizedCatalog } from '../peers/reference-catalog.ts'
import { BENCH_COLUMNS, median, onStage, type Send, type Stage, sender, timed } from './stage.ts'

const SIZES = [1000, 10_000]
const PER_NAMESPACE = 250
const MOST_LOADS = 100_000

interface Result {
  readonly outcome: string
  readonly listed: number
  readonly imported: number
}

async function populate(direct: Send, from: number, to: number): Promise<void> {
  const limit = pLimit(4)
  const schema = { type: 'struct', fields: BENCH_COLUMNS }
  for (let index = from / PER_NAMESPACE; index < to / PER_NAMESPACE; index++) {
    await direct('POST', '/v1/namespaces', { namespace: [`ns${index}`] })
    const create = (table: number) =>
      direct('POST', `/v1/namespaces/ns${index}/tables`, { name: `t${table}`, schema })
    await Promise.all(Array.from({ length: PER_NAMESPACE }, (_, table) => limit(create, table)))
  }
}

/** Throws if a load fails, or the run does not end as `expected`. */
async function measure({ send }: Stage, label: string, expected: Result): Promise<void> {
  const loads: number[] = []
  let isDone = false
  const reconcile = async () => {
    const result = await send<Result>('POST', '/api/v1/catalogs/lake/reconcile').finally(
      () => (isDone = true),
    )
    if (Object.entries(expected).some(([key, value]) => result[key as keyof Result] !== value))
      throw new Error(`expected ${JSON.stringify(expected)}, got ${JSON.stringify(result)}`)
  }
  const load = async () => {
    while (!isDone && loads.length < MOST_LOADS) {
      loads.push(await timed(() => send('GET', '/v1/lake/namespaces/ns0/tables/t0')))
      await sleep(10)
    }
  }
  const [elapsed] = await Promise.all([timed(reconcile), load()])
  console.log(
    `${expected.listed} tables, ${label}: ${(elapsed / 1000).toFixed(1)} s, ${(elapsed / expected.listed).toFixed(2)} ms a table;`,
    `${loads.length} loads meanwhile, none failed, median ${median(loads).toFixed(0)} ms, slowest ${Math.max(...loads).toFixed(0)} ms`,
  )
}

// Its metadata files are in memory, or writing them would take most of the run.
const catalog = await startOptimizedCatalog({ 'io-impl': 'org.apache.iceberg.inmemory.InMemoryFileIO' })
try {
  for (const [index, listed] of SIZES.entries()) {
    await populate(sender(catalog.url), SIZES[index - 1] ?? 0, listed)
    await onStage({ catalogs: [{ name: 'lake', url: catalog.url }] }, async (stage) => {
      await stage.send('GET', '/v1/lake/namespaces/ns0/tables/t0')
      await measure(stage, 'all new', { outcome: 'done', listed, imported: listed - 1 })
      await measure(stage, 'none changed', { outcome: 'done', listed, imported: 0 })
    })
  }
} finally {
  await catalog.stop()
}
