// What a client sees when a connection to the catalog is closed under Holdfast, or cannot be made.
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { COLUMNS, ok, tablePath } from '../support/client.ts'
import { startClosingRelay } from '../support/closing-relay.ts'
import { useLab } from '../support/lab.ts'
import { failure } from '../support/relay.ts'
import { restrictedTable } from '../support/scenes.ts'

const SET_PROPERTY = { action: 'set-properties', updates: { a: 'b' } }
const RENAME_EMAIL = [
  {
    action: 'add-schema',
    schema: { type: 'struct', fields: COLUMNS.with(1, { ...COLUMNS[1], name: 'mail' }) },
  },
  { action: 'set-current-schema', 'schema-id': -1 },
]
const WRITE = /^(POST|DELETE)/

const lab = useLab()

/** A second replica, which reaches the catalog through a relay that ends every reused connection. */
async function behindClosingRelay(how = 'close', catalog = {}) {
  const closing = await startClosingRelay(lab.relay.url, how)
  const replica = await lab.addReplica({ catalogs: [{ name: 'lake', url: closing.url, ...catalog }] })
  onTestFinished(() => replica.close().finally(closing.stop))
  return { closing, ...replica }
}

describe.each(['close', 'reset'])('a catalog that ends an idle connection by %s as it is reused', (how) => {
  test('fails no read, though every idle connection is stale', async () => {
    const { ns, from } = await restrictedTable(lab)
    const { closing, ada } = await behindClosingRelay(how)

    for (let round = 0; round < 4; round++) {
      const reads = [ada.load(from), ada.load(from), ada.load(from), ada.get(`namespaces/${ns}/tables`)]
      expect((await Promise.all(reads)).map(({ status }) => status)).toEqual([200, 200, 200, 200])
    }
    expect(closing.cut.length).toBeGreaterThan(0)
  })

  test('gets each write once, and leaves no hold', async () => {
    const { ns, from, to } = await restrictedTable(lab)
    const { closing, etl } = await behindClosingRelay(how)

    await ok(etl.commit(from, [SET_PROPERTY]))
    await ok(etl.commit(from, [SET_PROPERTY]))
    await ok(etl.rename(from, to))
    await ok(etl.drop(to))
    await ok(etl.post(`namespaces/${ns}/properties`, { updates: { a: 'b' } }))

    expect(lab.relay.seen(WRITE)).toHaveLength(5)
    expect(closing.cut.filter((line) => WRITE.test(line))).toEqual([])
    expect(await lab.holds()).toEqual([])
  })
})

test("Holdfast's own token is not asked for on a stale connection", async () => {
  const { from } = await restrictedTable(lab)
  lab.relay.on(/oauth\/tokens/, () => ({ status: 200, body: { access_token: 'brief', expires_in: 0 } }))
  const { ada } = await behindClosingRelay('close', { auth: { type: 'oauth2', clientSecret: 'secret' } })

  for (let round = 0; round < 3; round++) expect((await ada.load(from)).status).toBe(200)
})

test('a read that loses a new connection too is given up', async () => {
  const { from } = await restrictedTable(lab)
  await ok(lab.ada.load(from))
  lab.relay.reset()
  lab.relay.on(/^GET/, () => 'hang up')

  expect((await lab.ada.load(from)).status).toBe(502)
  expect(lab.relay.seen(/^GET/)).toHaveLength(2)
})

test('a metrics report is sent again, as a read is', async () => {
  const { from } = await restrictedTable(lab)
  lab.relay.on(/metrics$/, () => ({ status: 204, body: '' }))
  lab.relay.once(/metrics$/, () => 'hang up')

  expect((await lab.ada.post(`${tablePath(from)}/metrics`, {})).status).toBe(204)
})

test('a write whose connection is lost is not sent again', async () => {
  const { from } = await restrictedTable(lab)
  lab.relay.once(WRITE, () => 'hang up')

  expect((await lab.etl.commit(from, [SET_PROPERTY])).error.reason).toBe('outcome_unknown')
  expect(lab.relay.seen(WRITE)).toHaveLength(1)
})

describe('a write that cannot connect', () => {
  const NOT_SENT = { code: 502, message: expect.stringMatching(/ECONNREFUSED.*was not sent/) }

  test.each([
    ['rename', (etl, { from, to }) => etl.rename(from, to)],
    ['drop', (etl, { from }) => etl.drop(from)],
    ['column rename', (etl, { from }) => etl.commit(from, RENAME_EMAIL)],
    ['create', (etl, { to }) => etl.create(to)],
  ])('is refused, and the hold of a %s is undone', async (_, write) => {
    const scene = await restrictedTable(lab)
    await lab.rule({ mask: 'hash', table: `lake.${scene.from}`, columns: 'email', to: 'user:ada' })
    const { rules } = await lab.policy()
    const { closing, etl, context } = await behindClosingRelay()
    const { ledger } = context
    ledger.onChange(() => ledger.snapshot.holds.some(({ state }) => state === 'forwarded') && closing.stop())

    expect((await write(etl, scene)).error).toMatchObject(NOT_SENT)

    expect(await lab.holds()).toEqual([])
    expect((await lab.policy()).rules).toEqual(rules)
    expect(lab.logs.findLast(({ msg }) => msg === 'request failed').err.cause.code).toBe('ECONNREFUSED')
  })

  test('is refused if it is a commit, whose outcome is then known', async () => {
    const { from } = await restrictedTable(lab)
    const { closing, etl } = await behindClosingRelay()
    const uuid = await etl.uuidAt(from)
    closing.stop()

    const { error } = await etl.commit(from, [SET_PROPERTY], [{ type: 'assert-table-uuid', uuid }])

    expect(error).toMatchObject(NOT_SENT)
  })
})

describe('a rename leaves no hold in doubt', () => {
  test("if the catalog refuses Holdfast's credentials", async () => {
    const { from, to } = await restrictedTable(lab)
    lab.relay.on(WRITE, () => failure(401))

    expect((await lab.etl.rename(from, to)).error.message).toMatch(/refused Holdfast's own credentials/)
    expect(await lab.holds()).toEqual([])
  })

  test('if Holdfast has no AWS credentials', async () => {
    const { from, to } = await restrictedTable(lab)
    onTestFinished(() => void vi.unstubAllEnvs())
    for (const name of Object.keys(process.env)) if (name.startsWith('AWS_')) vi.stubEnv(name, undefined)
    for (const name of ['AWS_CONFIG_FILE', 'AWS_SHARED_CREDENTIALS_FILE'])
      vi.stubEnv(name, `${lab.folder}/none`)
    vi.stubEnv('AWS_EC2_METADATA_DISABLED', 'true')
    const { etl } = await behindClosingRelay('close', {
      auth: { type: 'sigv4', region: 'eu-west-1', service: 'glue' },
      serviceAuth: { type: 'bearer', token: 'service' },
    })

    expect((await etl.rename(from, to)).error.message).toMatch(/no AWS credentials/)
    expect(await lab.holds()).toEqual([])
  })

  test('if Holdfast cannot get its token', async () => {
    const { from, to } = await restrictedTable(lab)
    lab.relay.on(/oauth\/tokens/, () => failure(500))
    const { etl } = await behindClosingRelay('close', {
      auth: { type: 'oauth2', clientSecret: 'secret' },
      serviceAuth: { type: 'bearer', token: 'service' },
    })

    expect((await etl.rename(from, to)).error).toMatchObject({ code: 502, reason: 'upstream_failed' })
    expect(await lab.holds()).toEqual([])
  })
})
