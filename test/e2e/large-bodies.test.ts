import { once } from 'node:events'
import { connect } from 'node:net'
import { describe, expect, onTestFinished, test } from 'vitest'
import { LIMITS } from '../../src/limits.ts'
import { identifier, ok, tablePath } from '../support/client.ts'
import { useLab } from '../support/lab.ts'
import { opaClient, tableAt } from '../support/opa.ts'

const lab = useLab({
  engines: [{ name: 'trino', kind: 'opa', secret: 'feed-secret', catalogs: { iceberg: 'lake' } }],
})

const times = (count, make) => Array.from({ length: count }, (_, index) => make(index))
const many = (count, item) => Array(count).fill(item)
const columns = (count) => times(count, (n) => ({ id: n + 1, name: `c${n}`, type: 'int', required: false }))
const addSchema = (fields) => ({ action: 'add-schema', schema: { type: 'struct', 'schema-id': 1, fields } })

describe('a caller with no grants', () => {
  /** The status of a request whose body never ends. */
  async function statusBeforeEnd(path, framing) {
    const socket = connect(new URL(lab.url).port, '127.0.0.1')
    onTestFinished(() => void socket.destroy())
    socket.write(
      `POST ${path} HTTP/1.1\r\nhost: lake\r\nauthorization: Bearer ${lab.eve.token}\r\n${framing}`,
    )
    return Number(String(await once(socket, 'data')).split(' ')[1])
  }

  test.each([
    ['/v1/lake/namespaces/NS/tables/orders', 404],
    ['/v1/lake/namespaces/NS/tables/orders/metrics', 404],
    ['/v1/lake/namespaces/NS/tables/orders/plan', 404],
    ['/v1/lake/namespaces/NS/tables/orders/auth', 403],
    ['/v1/lake/namespaces/NS/tables', 403],
    ['/v1/lake/transactions/commit', 403],
    ['/v1/lake/tables/rename', 403],
    ['/v1/aws/s3/sign', 403],
    ['/api/v1/policy/plan', 403],
  ])('is refused at %s before a large body has arrived', async (template, status) => {
    const path = template.replace('NS', await lab.namespace('orders'))
    expect(await statusBeforeEnd(path, 'content-length: 1000000\r\n\r\n')).toBe(status)
    const chunked = `transfer-encoding: chunked\r\n\r\n100000\r\n${' '.repeat(2 * LIMITS.formBytes)}`
    expect(await statusBeforeEnd(path, chunked)).toBe(status)
  })
})

test('a large commit ends a staged create with `create` alone, and gets 404 without it', async () => {
  const ns = await lab.namespace()
  const name = `${ns}.staged`
  await lab.rule({ allow: 'create', table: `lake.${name}`, to: 'user:ada' })
  const { metadata } = (await ok(lab.ada.stage(name))).body
  const large = [{ action: 'set-properties', updates: { padding: 'x'.repeat(LIMITS.formBytes) } }]

  expect((await lab.eve.commitStaged(name, metadata)).status).toBe(403)
  expect((await lab.eve.commitStaged(name, metadata, large)).status).toBe(404)
  expect((await lab.ada.commitStaged(name, metadata, large)).status).toBe(200)
})

test('3 million empty updates are refused, whoever sends them', async () => {
  const ns = await lab.namespace('orders')
  const body = `{"updates":[${'{},'.repeat(3e6)}{}]}`
  const path = tablePath(`${ns}.orders`)
  expect((await lab.eve.post(path, body)).status).toBe(404)
  for (const { status, error } of [
    await lab.etl.post(path, body),
    await lab.auditor.api('POST', '/policy/plan', body),
  ])
    expect([status, error.message]).toEqual([
      400,
      'The request is over the limit of 200,000 items in one array.',
    ])
})

test.each([
  ['200 locations', many(201, { action: 'set-location', location: '/a' })],
  ['25,000 steps', [{ action: 'add-snapshot', snapshot: { manifests: many(500, '/a'.repeat(64)) } }]],
  ['20,000 file paths', [{ action: 'add-snapshot', snapshot: { manifests: many(20_001, '/a') } }]],
  ['50,000 columns', [addSchema(columns(25_001)), addSchema(columns(25_000))]],
  ['10 columns whose names', [addSchema(columns(11).map((column) => ({ ...column, name: 'a' })))]],
  ['65,536 characters', [{ action: 'set-location', location: 'a'.repeat(65_537) }]],
  ['1,000 changes of schema', many(1001, addSchema([]))],
  ['4,194,304 characters', [addSchema([{ id: 1, name: 'a'.repeat(LIMITS.commitText + 1) }])]],
])('a commit or a transaction over the limit of %s is not sent', async (limit, updates) => {
  const name = `${await lab.namespace('orders')}.orders`
  const transaction = { 'table-changes': [{ identifier: identifier(name), updates }] }
  for (const { error } of [
    await lab.etl.commit(name, updates),
    await lab.etl.post('transactions/commit', transaction),
  ])
    expect(error).toMatchObject({ code: 400, message: expect.stringContaining(`limit of ${limit}`) })
  expect(lab.relay.seen(/^POST/)).toEqual([])
})

test("the tables of a transaction share the limit on steps, which their own folders' files do not use", async () => {
  const ns = await lab.namespace('orders', 'returns')
  const change = (table, folder) => ({
    identifier: identifier(`${ns}.${table}`),
    updates: [{ action: 'add-snapshot', snapshot: { manifests: many(300, folder + '/a'.repeat(60)) } }],
  })
  const send = (...changes) => lab.etl.post('transactions/commit', { 'table-changes': changes })
  const { location } = (await ok(lab.etl.load(`${ns}.orders`))).body.metadata

  const { error } = await send(change('orders', '/x'), change('returns', '/y'))
  expect(error.message).toContain('limit of 25,000 steps')
  expect(lab.relay.seen(/^POST/)).toEqual([])
  await send(change('orders', location), change('returns', '/y'))
  expect(lab.relay.seen(/^POST/)).toHaveLength(1)
})

test('a table of 10,000 columns is created, altered and rid of 20,000 snapshots', async () => {
  const name = `${await lab.namespace()}.wide`
  await ok(lab.etl.create(name, { columns: columns(10_000) }))
  const snapshot = {
    'snapshot-id': -2,
    'sequence-number': 1,
    'timestamp-ms': Date.now(),
    'manifest-list': '/a',
  }
  await ok(lab.etl.commit(name, [{ action: 'add-snapshot', snapshot }]))
  const expiries = times(20_000, (n) => ({ action: 'remove-snapshots', 'snapshot-ids': [n] }))
  const updates = [addSchema(columns(10_001)), { action: 'set-current-schema', 'schema-id': -1 }]
  const { body } = await ok(lab.etl.commit(name, [...updates, ...expiries]))
  expect(body.metadata['last-column-id']).toBe(10_001)
})

test('a refusal does not repeat a huge request', async () => {
  const ns = await lab.namespace('orders')
  await lab.rule({ allow: 'select', table: `lake.${ns}.orders`, columns: 'id', to: 'user:ada' })
  const select = times(40_000, (n) => `column_${n}`)
  const { status, text, error } = await lab.ada.post(`${tablePath(`${ns}.orders`)}/auth`, { select })
  expect([status, text.length < 20_000]).toEqual([403, true])
  expect(error.message).toMatch(/^user:ada may not select column_0, .*Select only the other columns\.$/)
})

describe('a policy', () => {
  const rule = (n, more = {}) => ({ id: `r${n}`, deny: 'select', table: `lake.a.t${n}`, ...more })
  const plan = (document) => lab.auditor.api('POST', '/policy/plan', document)

  test('is refused with its first ten mistakes, each in its place', async () => {
    const { error } = await plan({ rules: [rule(0), ...times(50_000, (n) => rule(n + 1, { deny: 'eat' }))] })
    expect(error.message.match(/rules\[\d+\]/g)).toEqual(times(10, (n) => `rules[${n + 1}]`))
  })

  test.each([
    ['rules[1].id: r0 is used twice', { rules: [rule(0), rule(0)] }],
    ['rule: unknown key', { rules: [], rule: 1 }],
    ['is a duplicate', '{"rules":[],"rules":[]}'],
    ['not valid JSON', '{"rules":[{"id":tru}]}'],
    ['not valid JSON', '{"rules":[],"version":01}'],
    ['different namespaces', { rules: times(6300, (n) => rule(n, { table: `lake${`.n${n}`.repeat(17)}` })) }],
    ['150,000 rules', { rules: many(150_001, {}) }],
    [
      'characters in its filters',
      { rules: times(70, (n) => rule(n, { deny: undefined, filter: `a = '${'a'.repeat(65_000)}'` })) },
    ],
    ['wildcards in its rules', { rules: [rule(0, { columns: many(4000, '*'.repeat(200)) })] }],
  ])('is refused with "%s"', async (message, document) => {
    expect((await plan(document)).error).toMatchObject({
      code: 400,
      message: expect.stringContaining(message),
    })
  })

  test('whose losses are too many to list says so', async () => {
    const namespace = `lake.${await lab.namespace('orders')}`
    await lab.rule({ allow: 'select', namespace, to: times(10_500, (n) => `user:u${n}`) })
    const { body } = await ok(plan({ rules: [rule(0, { table: `${namespace}.orders` })] }))
    expect([body.losesRawAccess.length, body.moreMayLose]).toEqual([10_000, true])
  })
})

test('Trino may filter 100,000 tables at once, but not ask about as many drops', async () => {
  const ns = await lab.namespace('orders')
  await lab.rule({ allow: 'select', table: `lake.${ns}.t99999`, to: 'user:carl' })
  const filterResources = times(100_000, (n) => tableAt(`${ns}.t${n}`))
  const opa = opaClient(lab)
  expect(await opa.result('batch', 'carl', { operation: 'FilterTables', filterResources })).toEqual([99_999])
  expect((await opa.post('batch', 'carl', { operation: 'DropSchema', filterResources })).status).toBe(400)
})
