// Filtered reads of a table that Spark wrote to real Nessie and a real S3 store, for which the readers have no keys.
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest'
import { NO_CLOUD, startMinio } from '../../peers/minio.ts'
import { startNessie } from '../../peers/nessie.ts'
import { writeOrders } from '../engines/filtered/spark-tables.ts'
import { spellRows } from '../engines/filtered/spell.ts'
import { ok } from '../support/client.ts'
import { unique, useLab } from '../support/lab.ts'
import { startPythonReader, startSparkReader } from '../support/table-readers.ts'
import { startWatchingProxy } from '../support/watching-proxy.ts'

const FILTER = "region <> 'us' AND qty > 0"
// PyIceberg misreads a NULL in `items`, filtered or not.
const DENIED = ['card', 'items']
const RULES = [
  { allow: 'select' },
  { filter: FILTER },
  { mask: 'hash', columns: 'email' },
  { deny: 'select', columns: DENIED },
]

/** No store knows these. */
const OTHER_KEYS = {
  AWS_ACCESS_KEY_ID: 'other',
  AWS_SECRET_ACCESS_KEY: 'other-secret',
  AWS_SESSION_TOKEN: 'other-token',
}
const S3FS = { 'py-io-impl': 'pyiceberg.io.fsspec.FsspecFileIO' }
const delegating = (way) => ({ 'header.X-Iceberg-Access-Delegation': way })

/** What a client that also reads other tables may have, given the store's URL. */
const ownSettings = (endpoint) => ({
  ...delegating('remote-signing'),
  's3.endpoint': endpoint,
  's3.region': 'eu-west-1',
  's3.access-key-id': 'other',
  's3.secret-access-key': 'other-secret',
  's3.session-token': 'other-token',
  's3.signer': 'S3V4RestSigner',
  's3.remote-signing-enabled': 'true',
})
const ownSecret = (endpoint) =>
  `CREATE SECRET (TYPE s3, KEY_ID 'other', SECRET 'other-secret', ENDPOINT '${new URL(endpoint).host}', URL_STYLE 'path')`

const PYTHON_CLIENTS = [
  ['PyIceberg', 'pyiceberg', {}],
  ['PyIceberg with s3fs', 'pyiceberg', S3FS],
  ['PyIceberg with scan planning', 'pyiceberg', { 'scan-planning-mode': 'server' }],
  ['Polars', 'polars', {}],
  ['DuckDB', 'duckdb', {}],
]

let spark: Awaited<ReturnType<typeof startSparkReader>>
beforeAll(async () => {
  spark = await startSparkReader(undefined, '4.1', { env: OTHER_KEYS })
})
afterAll(() => spark?.stop())

describe.each([
  ['vends credentials, with the cache in a folder', 'vending', 'vended-credentials'],
  ['signs requests, with the cache in a bucket that two replicas share', 'signing', 'remote-signing'],
] as const)('Nessie %s:', (_title, storage, delegation) => {
  const servers = {}
  afterAll(() => Promise.all(Object.values(servers).map((server) => server.stop())))
  const lab = useLab(async () => {
    for (const [name, value] of Object.entries(NO_CLOUD)) vi.stubEnv(name, value)
    servers.nessie = await startNessie({ storage })
    const { url, minio } = servers.nessie
    const catalog = { url, readerAuth: { type: 'bearer', token: 'reader' } }
    if (storage === 'vending')
      return { catalog: { ...catalog, storage: { s3: { endpoint: minio.url } } }, filteredReads: {} }
    servers.cache = await startMinio(['cache'])
    return {
      catalog: { ...catalog, storage: { s3: { endpoint: minio.url, ...minio.credentials } } },
      filteredReads: {
        cache: 's3://cache/filtered',
        s3: { endpoint: servers.cache.url, ...servers.cache.credentials },
      },
    }
  })

  const table = `${unique('ns')}.orders`
  const read = async (client, more = {}) =>
    spellRows(await client.rows({ user: 'ada', table, uri: servers.front.url, ...more }), raw.columns)
  const raw = {}

  beforeAll(async () => {
    const second = storage === 'signing' ? [await lab.addReplica({ dataDir: `${lab.folder}/second` })] : []
    servers.front = await startWatchingProxy(lab.url, ...second.map(({ url }) => url))
    const [namespace] = table.split('.')
    await lab.rule({ allow: 'all', namespace: `lake.${namespace}`, to: 'user:etl' })
    await ok(lab.etl.createNamespace(namespace))
    const asWriter = { user: 'etl', table, uri: lab.url, settings: delegating(delegation) }
    await writeOrders(spark, await spark.nameOf(asWriter), 2)
    for (const rule of RULES) await lab.rule({ ...rule, table: `lake.${table}`, to: 'user:ada' })

    const { metadata } = (await ok(lab.etl.load(table))).body
    raw.columns = metadata.schemas.find(
      (schema) => schema['schema-id'] === metadata['current-schema-id'],
    ).fields
    const shown = raw.columns
      .filter(({ name }) => !DENIED.includes(name))
      .map(({ name }) => (name === 'email' ? 'sha2(email, 256) AS email' : name))
    raw.restricted = spellRows(await spark.select(shown, { ...asWriter, where: FILTER }), raw.columns)
    expect(raw.restricted.length).toBeGreaterThan(10)
  })

  async function python(client, options) {
    const reader = await startPythonReader(servers.front.url, client, options)
    onTestFinished(reader.stop)
    return reader
  }

  test.each(PYTHON_CLIENTS)(
    '%s gets what Spark makes of the raw table by the same rules',
    async (_name, client, settings) => {
      expect(await read(await python(client, { settings }))).toEqual(raw.restricted)
    },
  )

  test.each(PYTHON_CLIENTS)(
    '%s gets the same with S3 settings of its own',
    async (_name, client, settings) => {
      const { url } = servers.nessie.minio
      const own = client === 'duckdb' ? { sql: [ownSecret(url)] } : { ...ownSettings(url), ...settings }
      const reader = await python(client, { settings: own, env: { ...OTHER_KEYS, AWS_ENDPOINT_URL: url } })
      expect(await read(reader)).toEqual(raw.restricted)
    },
  )

  test('Spark gets the same, with and without S3 settings of its own', async () => {
    expect(await read(spark)).toEqual(raw.restricted)
    expect(await read(spark, { settings: ownSettings(servers.nessie.minio.url) })).toEqual(raw.restricted)
  })
})
