// Real clients and a real S3 store. The signer and the vending are the test's own: see storage-catalog.ts.
import { delimiter, join } from 'node:path'
import { afterAll, expect, test } from 'vitest'
import { java, SHORT_LIVED } from '../../peers/jdk.ts'
import { compileJava } from '../../peers/maven.ts'
import { NO_CLOUD } from '../../peers/minio.ts'
import { run } from '../../peers/process.ts'
import { pyicebergPython } from '../../peers/python.ts'
import { icebergJar } from '../../peers/reference-catalog.ts'
import { Client, ok, tablePath } from '../support/client.ts'
import { useLab } from '../support/lab.ts'
import { startStorageCatalog } from '../support/storage-catalog.ts'

let storage: Awaited<ReturnType<typeof startStorageCatalog>>
afterAll(() => storage.stop())
const lab = useLab(async () => {
  storage = await startStorageCatalog()
  const { url, settings, readerAuth } = storage
  return {
    upstream: url,
    catalogs: [
      { name: 'lake', ...settings, readerAuth },
      { name: 'plain', ...settings },
    ],
  }
})

// Each PyIceberg thread takes the signer off their shared S3 client for a moment, so one thread is used.
const env = { PATH: process.env.PATH, PYICEBERG_MAX_WORKERS: '1', ...NO_CLOUD }

/** A namespace that analysts read, and a file of another table in it. */
async function scene() {
  const ns = await lab.namespace('other')
  const allow = await lab.rule({ allow: 'select', namespace: `lake.${ns}`, to: 'group:analysts' })
  return { ns, allow, foreign: (await ok(lab.etl.load(`${ns}.other`))).body['metadata-location'] }
}

test.each([
  ['vended-credentials', 'pyiceberg.io.pyarrow.PyArrowFileIO'],
  ['remote-signing', 'pyiceberg.io.fsspec.FsspecFileIO'],
])('PyIceberg with %s writes and reads its own table, and no more', async (delegation, io) => {
  const { ns, foreign } = await scene()
  await lab.rule({ mask: 'hash', table: `lake.${ns}.other`, columns: 'email' })
  const python = await pyicebergPython()
  const properties = {
    uri: lab.url,
    warehouse: 'lake',
    'py-io-impl': io,
    'header.X-Iceberg-Access-Delegation': delegation,
  }
  const script = join(import.meta.dirname, 'python/use_storage.py')
  const output = await run(python, [script, `${ns}.t`, foreign, JSON.stringify(properties)], { env })
  expect(JSON.parse(/STEPS (.*)/.exec(output)[1]), output).toEqual({
    'reader scans': [1, 1, 2, 2],
    'reader writes': 'failed',
    'writer writes': 1,
    "writer reads another's": 'failed',
    "stager reads another's": 'failed',
  })
})

test.each(['vended-credentials', 'remote-signing'])(
  "Iceberg's Java client with %s reaches only its own files",
  async (delegation) => {
    const { ns, foreign } = await scene()
    const jar = await icebergJar()
    const properties = {
      uri: lab.url,
      warehouse: 'lake',
      token: lab.etl.token,
      'io-impl': 'org.apache.iceberg.aws.s3.S3FileIO',
      's3.retry.num-retries': 0,
      'header.X-Iceberg-Access-Delegation': delegation,
    }
    const classPath = [await compileJava('StorageClient.java', jar), jar].join(delimiter)
    const settings = Object.entries(properties).map((pair) => pair.join('='))
    const output = await run(
      await java(),
      [...SHORT_LIVED, '-cp', classPath, 'StorageClient', `${ns}.t`, foreign, ...settings],
      { env },
    )
    expect(output.match(/(?<=^STEP ).*/gm), output).toEqual([
      'write while staged: done',
      'read: hello',
      'list: true',
      "read another's: failed",
      "delete another's: failed",
      'delete: done',
      'list again: false',
    ])
    expect((await lab.etl.load(`${ns}.other`)).status).toBe(200)
  },
)

test('the bare signer opens any file, and Holdfast does not ask it to', async () => {
  const { ns, foreign } = await scene()
  await ok(lab.etl.create(`${ns}.t`))
  const request = {
    method: 'GET',
    uri: foreign.replace('s3:/', storage.storeUrl),
    region: 'us-east-1',
    headers: {},
  }
  const { headers } = (await ok(lab.direct.post('signer/main/tabular-id/1/v1/aws/s3/sign', request))).body
  expect((await fetch(request.uri, { headers })).status).toBe(200)
  expect((await lab.ada.post(`${tablePath(`${ns}.t`)}/sign`, request)).status).toBe(403)
})

test("a reader's credentials cannot write, refresh through Holdfast, and outlive a revoked allow", async () => {
  const { ns, allow, foreign } = await scene()
  const { config } = (await ok(lab.ada.load(`${ns}.other`))).body
  const refresh = `/${config['client.refresh-credentials-endpoint']}`
  const [{ config: fresh }] = (await ok(lab.ada.get(refresh))).body['storage-credentials']
  for (const each of [config, fresh]) {
    expect(await storage.statusWith(each, 'GET', foreign)).toBe(200)
    expect(await storage.statusWith(each, 'PUT', `${foreign}.new`)).toBe(403)
  }
  expect(
    await storage.statusWith((await lab.direct.load(`${ns}.other`)).body.config, 'PUT', `${foreign}.new`),
  ).toBe(200)

  await ok(lab.admin.api('DELETE', `/rules/${allow.id}`))
  expect((await lab.ada.get(refresh)).status).toBe(404)
  expect(await storage.statusWith(fresh, 'GET', foreign)).toBe(200)
})

test('without readerAuth a reader gets no credentials at all', async () => {
  const { ns } = await scene()
  await lab.rule({ allow: 'select', namespace: `plain.${ns}`, to: 'user:ada' })
  const ada = new Client(lab.url, { prefix: 'plain', token: lab.ada.token })
  expect((await ok(ada.load(`${ns}.other`))).text).not.toMatch(/access-key|session-token|refresh/)
  expect((await ada.get(`${tablePath(`${ns}.other`)}/credentials`)).error.message).toContain('readerAuth')
})
