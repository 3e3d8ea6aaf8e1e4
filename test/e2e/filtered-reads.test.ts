// Who gets a filtered table, and what its credential is good for.
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { beforeAll, describe, expect, inject, test, vi } from 'vitest'
import { Client, ok, tablePath } from '../support/client.ts'
import { idsOf, moveClockBy, useFilteredLab } from '../support/filtered-lab.ts'
import { credentialsIn, openTable, readTable } from '../support/filtered-reader.ts'
import { signIn, startLab } from '../support/lab.ts'

const MINUTE_MS = 60_000
const lab = useFilteredLab({
  engines: [
    {
      name: 'trino',
      kind: 'opa',
      identity: { client: 'trino' },
      secret: 'feed-secret',
      catalogs: { iceberg: 'lake' },
    },
    { name: 'reports', kind: 'plan', identity: { client: 'reports' } },
  ],
})

test('a restricted reader gets their rows and columns, masked, by manifests and by a plan', async () => {
  const { name } = await lab.orders([
    { filter: "region = 'eu'" },
    { mask: 'redact', columns: ['email'] },
    { deny: 'select', columns: ['amount'] },
  ])
  const reader = await openTable(lab.ada, name)
  const rows = [
    { id: '1', email: 'xxx@xxxxxxx.xxx', region: 'eu' },
    { id: '3', email: 'xxxx', region: 'eu' },
  ]
  expect(await reader.rows()).toEqual(rows)
  expect(await reader.plannedRows()).toEqual(rows)
  expect(String(await reader.get(reader.metadataFile))).toBe(
    /"metadata":(.*),"config"/.exec(reader.loaded.text)[1],
  )
})

test('a filter that does not fit shows no row', async () => {
  const { ns, name, rule } = await lab.orders([])
  await rule({ table: `lake.${ns}.*`, filter: "country = 'fr'" })
  expect(await readTable(lab.ada, name)).toEqual([])
})

test('a column of a type that cannot be rewritten is refused by name, unless it is hidden', async () => {
  const { name, rule } = await lab.orders(undefined, { format: 3 })
  await lab.writer.alter(name, { add: 'extras', type: 'variant' })
  const { status, error } = await lab.ada.load(name)
  expect([status, error.message]).toEqual([403, expect.stringContaining('extras is of type variant')])
  await rule({ deny: 'select', columns: ['extras'] })
  expect(idsOf(await readTable(lab.ada, name))).toEqual([1, 3])
})

test('engines and unrestricted readers still get the real table, and strangers none', async () => {
  const { name, location, rule } = await lab.orders([
    { filter: "region = 'eu'", to: 'everyone', except: 'user:etl' },
  ])
  await rule({ allow: 'select', to: 'engine:trino' })
  for (const client of [lab.etl, lab.trino, lab.reports]) {
    const { metadata, config = {} } = (await ok(client.load(name))).body
    expect(metadata.location).toBe(location)
    expect(config).not.toHaveProperty(['s3.session-token'])
  }
  expect((await lab.eve.load(name)).status).toBe(404)
})

test('commits, signatures and restricted views stay refused', async () => {
  const { ns, name, rule } = await lab.orders()
  await rule({ allow: ['write', 'alter', 'drop'] })
  await ok(lab.direct.createView(`${ns}.recent`))
  await rule({ table: `lake.${ns}.recent`, allow: 'select' })
  await rule({ table: `lake.${ns}.recent`, mask: 'hash', columns: ['email'] })
  await ok(lab.ada.load(name))

  const sign = {
    method: 'GET',
    region: 'us-east-1',
    uri: 'https://lake.s3.example.com/orders/file.parquet',
    headers: {},
  }
  const answers = [
    await lab.ada.commit(name, [{ action: 'set-properties', updates: { owner: 'ada' } }]),
    await lab.ada.post(`${tablePath(name)}/sign`, sign),
    await lab.ada.load(`${ns}.recent`, 'view'),
  ]
  expect(answers.map(({ status, error }) => [status, error?.reason])).toEqual(
    Array(3).fill([403, 'restricted_table']),
  )
})

describe('the credential', () => {
  let reader: Awaited<ReturnType<typeof openTable>>
  let path: string
  beforeAll(async () => {
    reader = await openTable(lab.ada, (await lab.orders()).name)
    path = (await reader.paths())[0]
  })

  test('reads ranges and sizes as S3 does', async () => {
    const whole = await reader.get(path)
    expect(await reader.get(path, { range: 'bytes=4-19' })).toEqual(whole.subarray(4, 20))
    expect(await reader.get(path, { range: 'bytes=-8' })).toEqual(whole.subarray(-8))
    expect((await reader.send(path, { method: 'HEAD' })).headers['content-length']).toBe(`${whole.length}`)
    expect((await reader.send(path, { headers: { range: `bytes=${whole.length}-` } })).status).toBe(416)
  })

  const withHeaders = (headers) => ({
    alter: (request) => ({ ...request, headers: { ...request.headers, ...headers } }),
  })
  const signedWith = (changes) => ({ credentials: { ...reader.credentials, ...changes } })
  const flipped = (text, at) => text.slice(0, at) + (text[at] === 'A' ? 'B' : 'A') + text.slice(at + 1)

  test.each([
    ['the wrong secret', () => signedWith({ secretAccessKey: 'guess' }), /signature is wrong/],
    ['another key id', () => signedWith({ accessKeyId: 'GUESS' }), /not signed with/],
    ['no session token', () => signedWith({ sessionToken: undefined }), /lacks the session token/],
    [
      'an altered session token',
      () => signedWith({ sessionToken: flipped(reader.credentials.sessionToken, 80) }),
      /not one that/,
    ],
    [
      'a path altered after signing',
      () => ({ alter: (sent) => ({ ...sent, path: sent.path.replace('-0.p', '-1.p') }) }),
      /signature is wrong/,
    ],
    [
      'a range altered after signing',
      () => ({ headers: { range: 'bytes=0-3' }, ...withHeaders({ range: 'bytes=4-' }) }),
      /signature is wrong/,
    ],
    ['a stale date', () => ({ date: new Date(Date.now() - 16 * MINUTE_MS) }), /over 15 minutes/],
    ['no signature', () => withHeaders({ authorization: undefined }), /not signed with/],
    [
      'a bearer token for a signature',
      () => withHeaders({ authorization: `Bearer ${lab.ada.token}` }),
      /not signed with/,
    ],
    ['PUT', () => ({ method: 'PUT' }), /read-only/],
    ['POST', () => ({ method: 'POST', query: { uploads: '' } }), /read-only/],
    ['DELETE', () => ({ method: 'DELETE' }), /read-only/],
  ])('is refused with %s', async (_, options, message) => {
    expect(await reader.send(path, options())).toMatchObject({
      status: 403,
      message: expect.stringMatching(message),
    })
    expect((await reader.send(path)).status).toBe(200)
  })

  test('lists nothing, and opens nothing outside its table', async () => {
    const { location } = reader.metadata
    const query = { 'list-type': '2', prefix: location.replace('s3://holdfast_filtered/', '') }
    const answers = [
      await reader.send('s3://holdfast_filtered', { query }),
      await reader.send('s3://'),
      await reader.send(`${location}/data/`),
      await reader.send(`${location}/data/../../../scratch`),
      await reader.send(`${location}/data/..%2F..%2Fscratch`),
    ]
    expect(answers.map(({ code }) => code)).toEqual(Array(5).fill('AccessDenied'))
  })

  test('ends with its token, and a refreshed one goes on with the same files', async () => {
    moveClockBy(Number(reader.config['s3.session-token-expires-at-ms']) - Date.now())
    expect(await reader.send(path)).toMatchObject({
      status: 403,
      message: expect.stringContaining('expired'),
    })

    const renewed = new Client(lab.url, { token: await signIn(lab.url, 'ada') })
    const { pathname } = new URL(reader.config['client.refresh-credentials-endpoint'], lab.url)
    const [{ prefix, config }, ...others] = (await ok(renewed.get(pathname))).body['storage-credentials']
    expect([prefix, others]).toEqual([reader.metadata.location, []])
    expect(Number(config['s3.session-token-expires-at-ms'])).toBeGreaterThan(Date.now())
    expect((await reader.send(path, { credentials: credentialsIn(config) })).status).toBe(200)
  })
})

describe('a restricted reader', () => {
  const storage = { root: inject('services').warehouse }

  /** A lab of the test's own, with a filter on a table of the shared catalog. */
  async function filteredIn(settings) {
    const { name, location } = await lab.orders([])
    const own = await startLab({ catalog: { storage }, ...settings })
    await own.rule({ allow: 'select', table: `lake.${name}`, to: 'user:ada' })
    await own.rule({ filter: "region = 'eu'", table: `lake.${name}` })
    return { own, name, location }
  }

  test('gets the real table in observe mode', async () => {
    const { own, name, location } = await filteredIn({
      filteredReads: {},
      catalog: { storage, mode: 'observe' },
    })
    expect((await ok(own.ada.load(name))).body.metadata.location).toBe(location)
    expect(own.logs.filter(({ msg }) => msg === 'would refuse')).toEqual([])
    expect(own.logs).toContainEqual(
      expect.objectContaining({ user: 'user:ada', allowed: true, filtered: true }),
    )
  })

  test('is logged as one to refuse in observe mode, if the table could not be served filtered', async () => {
    const { own, name } = await filteredIn({ filteredReads: {}, catalog: { mode: 'observe' } })
    await ok(own.ada.load(name))
    expect(own.logs.filter(({ msg }) => msg === 'would refuse')).toMatchObject([
      { reason: 'restricted_table' },
    ])
  })

  test('is told so if the catalog has no storage setting', async () => {
    const { own, name } = await filteredIn({ filteredReads: {}, catalog: {} })
    const { error } = await own.ada.load(name)
    expect(error).toMatchObject({
      reason: 'restricted_table',
      message: expect.stringContaining('no storage setting'),
    })
  })

  test('gets 403 without filteredReads, from a process that has loaded none of its libraries', async () => {
    const { own, name } = await filteredIn({})
    await own.close()
    const [list, hooks, preload] = ['modules.txt', 'hooks.mjs', 'preload.mjs'].map((file) =>
      join(own.folder, file),
    )
    writeFileSync(
      hooks,
      `import { appendFileSync } from 'node:fs'
       export const load = (url, context, next) => (appendFileSync(${JSON.stringify(list)}, url + '\\n'), next(url, context))`,
    )
    writeFileSync(preload, `import { register } from 'node:module'; register('./hooks.mjs', import.meta.url)`)
    vi.stubEnv('NODE_OPTIONS', `--import ${preload}`)
    const replica = await own.spawnReplica().finally(vi.unstubAllEnvs)

    for (const answer of [
      await replica.ada.load(name),
      await replica.ada.post(`${tablePath(name)}/plan`, {}),
    ])
      expect([answer.status, answer.error.reason]).toEqual([403, 'restricted_table'])
    expect((await replica.ada.get('/files/holdfast_filtered')).status).toBe(404)
    const packages = new Set(readFileSync(list, 'utf8').match(/(?<=node_modules\/)(@[^/]+\/)?[^/]+/g))
    expect(packages).toContain('jose')
    expect([...packages].filter((each) => /duckdb|avsc|aws-sdk|roaring/.test(each))).toEqual([])
  })
})

test('a reader who loses their restrictions gets the real table at the next load', async () => {
  const { name, location, rule } = await lab.orders([])
  const { id } = await rule({ filter: "region = 'us'" })
  expect(idsOf(await readTable(lab.ada, name))).toEqual([2])
  await ok(lab.admin.api('DELETE', `/rules/${id}`))
  expect((await ok(lab.ada.load(name))).body.metadata.location).toBe(location)
})
