// Stock clients with no plugin and no storage keys, held to what real Trino gives the same readers.
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { startPythonReader, startSparkReader } from '../support/table-readers.ts'
import { useLake } from './filtered/lake.ts'
import { QUESTIONS } from './filtered/readers.ts'
import { nullListTest, readTests } from './filtered/reads.ts'
import { maxScanTests } from './filtered/refusals.ts'
import { sparkTests } from './filtered/spark.ts'
import { slowAnswerTest, submittedPlanTest } from './filtered/waits.ts'

const python = (client, options) => (url) => startPythonReader(url, client, options)

const BY_MANIFESTS = {
  PyIceberg: python('pyiceberg'),
  'PyIceberg with s3fs': python('pyiceberg', {
    settings: { 'py-io-impl': 'pyiceberg.io.fsspec.FsspecFileIO' },
  }),
  Polars: python('polars', { env: { POLARS_ICEBERG_PLANNER: 'plugin' } }),
  'Polars planning through PyIceberg': python('polars', { env: { POLARS_ICEBERG_PLANNER: 'pyiceberg' } }),
  DuckDB: python('duckdb'),
}

const lake = useLake()

/** Runs only during the enclosing `describe`. */
function useClient(start) {
  const client = {}
  beforeAll(async () => void Object.assign(client, await start(lake.lab.url)))
  afterAll(() => client.stop?.())
  return client
}

test('in Trino, each reader has rows of their own', () => {
  const answers = QUESTIONS.whole.filter(({ table }) => table === 'orders_v2').map(lake.trinoGave)
  expect(new Set(answers.map(String)).size).toBe(answers.length)
  const empty = Object.values(QUESTIONS)
    .flat()
    .filter((read) => lake.trinoGave(read).length === 0)
  expect(empty).toEqual([{ user: 'no_regions', table: 'orders_v2' }])
})

describe.each(Object.entries(BY_MANIFESTS))('%s', (name, start) => {
  const client = useClient(start)
  readTests(lake, client)
  maxScanTests(lake, client, 'manifests')
  if (name === 'PyIceberg') nullListTest(lake, client)
})

describe('PyIceberg with scan planning', () => {
  const client = useClient(python('pyiceberg', { settings: { 'scan-planning-mode': 'server' } }))
  readTests(lake, client)
  maxScanTests(lake, client, 'plans')
})

describe('Spark 3.5', () => {
  const spark = useClient((url) => startSparkReader(url, '3.5'))
  readTests(lake, spark)
  maxScanTests(lake, spark, 'manifests')
  sparkTests(lake, spark)
  slowAnswerTest(lake, spark, BY_MANIFESTS)
})

describe('Spark 4.1', () => {
  const spark = useClient((url) => startSparkReader(url, '4.1'))
  readTests(lake, spark)
  maxScanTests(lake, spark, 'plans')
  sparkTests(lake, spark)
  submittedPlanTest(lake, spark)
})
