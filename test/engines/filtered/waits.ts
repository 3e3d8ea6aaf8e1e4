// Rewrites that outlast a client's patience.
import { expect, onTestFinished, test } from 'vitest'
import { startMinio } from '../../../peers/minio.ts'
import { ORDERS } from './readers.ts'

/** Past the 3 seconds of PyArrow, and the 30 of Java, Polars and DuckDB. */
const PAST_TIMEOUTS_MS = 36_000
const PAST_SUBMIT_WAIT_MS = 9000

/** Gives a proxy in front of a replica whose rewrites all end `ms` from now, since its bucket is slow to take them. */
async function slowReplica(lake, ms) {
  const minio = await startMinio(['cache'])
  onTestFinished(minio.stop)
  const bucket = await lake.watch(minio.url)
  const s3 = { endpoint: bucket.url, ...minio.credentials }
  const { url } = await lake.replica({ filteredReads: { cache: 's3://cache', s3 } })
  bucket.stall(/^PUT .*\/files\//, ms)
  return lake.watch(url)
}

/** The clients wait side by side, to save time. */
export function slowAnswerTest(lake, spark, others) {
  test('and the other clients wait for a first answer that is slower than their S3 timeouts', async () => {
    const clients = { Spark: spark }
    for (const [name, start] of Object.entries(others)) {
      clients[name] = await start(lake.lab.url)
      onTestFinished(clients[name].stop)
    }
    const front = await slowReplica(lake, PAST_TIMEOUTS_MS)
    const started = Date.now()
    await Promise.all(
      Object.entries(clients).map(async ([name, client]) => {
        expect
          .soft(await lake.ask(client, ORDERS, front.url).catch(String), name)
          .toEqual(lake.expectedOf(client, ORDERS))
        expect.soft(Date.now() - started, name).toBeGreaterThan(PAST_TIMEOUTS_MS - 1000)
      }),
    )
  })
}

export function submittedPlanTest(lake, spark) {
  test('polls a plan that is submitted, and fetches its tasks page by page', async () => {
    const front = await slowReplica(lake, PAST_SUBMIT_WAIT_MS)
    // Each task repeats the filter, so a long one makes small pages.
    const where = "card IS NULL OR card <> repeat('x', 300000)"
    expect(await lake.ask(spark, { ...ORDERS, where }, front.url)).toEqual(lake.trinoGave(ORDERS))
    expect(front.seen(/^GET .*\/plan\/\w+$/)).not.toEqual([])
    expect(front.seen(/^POST .*\/tasks$/).length).toBeGreaterThan(1)
    expect(front.seen(/\.avro$/)).toEqual([])
  })
}
