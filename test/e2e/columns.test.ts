import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { Draft } from '../../src/cluster/draft.ts'
import { unavailable } from '../../src/errors.ts'
import { keyOf } from '../../src/policy/names.ts'
import { recoverHolds } from '../../src/reconcile/recover-holds.ts'
import { COLUMNS, identifier, ok } from '../support/client.ts'
import { SteppedEngine, TRINO } from '../support/engine.ts'
import { startLab, useLab } from '../support/lab.ts'
import { failure } from '../support/relay.ts'
import {
  addSchema,
  appendOf,
  column,
  columnNames,
  renamed,
  selectSchema,
  toSchema,
} from '../support/schema.ts'

const lab = useLab({
  engines: [
    { name: 'trino', kind: 'opa', identity: { client: 'trino' }, secret: 's', catalogs: { iceberg: 'lake' } },
  ],
})

const COMMIT = /^POST .*\/tables\/orders$/
const RENAME = toSchema(renamed({ email: 'contact', region: 'zone', amount: 'total' }))
const BEFORE = ['allow id,email', 'deny amount', "filter region = 'eu'", 'mask email']
const COPIED = [...BEFORE, 'deny total', 'mask contact'].sort()
const AFTER = [
  'allow id,contact',
  'deny amount',
  'deny total',
  "filter zone = 'eu'",
  'mask contact',
  'mask email',
]

async function guard(name, within = lab) {
  const on = { table: `lake.${name}`, to: 'group:analysts' }
  await within.rule({ ...on, allow: 'select', columns: ['id', 'email'] })
  await within.rule({ ...on, deny: 'select', columns: 'amount' })
  await within.rule({ ...on, filter: "region = 'eu'" })
  await within.rule({ ...on, mask: 'hash', columns: 'email' })
  return name
}

const guardedOrders = async (within = lab) => guard(`${await within.namespace('orders')}.orders`, within)

const rulesOf = async (name, within = lab) =>
  (await within.rulesOn(name))
    .map(
      (rule) =>
        `${['allow', 'deny', 'mask', 'filter'].find((kind) => rule[kind])} ${rule.filter ?? rule.columns}`,
    )
    .sort()

describe('a column rename', () => {
  test('copies masks and denies, moves allows and rewrites filters', async () => {
    const name = await guardedOrders()
    expect((await lab.etl.commit(name, RENAME)).status).toBe(200)

    expect(await rulesOf(name)).toEqual(AFTER)
    const changes = await lab.changesIn(name.split('.')[0])
    expect(changes.map(({ kind }) => kind).sort()).toEqual([
      'column:rename',
      'perm_grant:copy',
      'perm_grant:move',
      'perm_rule:copy',
      'perm_rule:rewrite',
    ])
    for (const change of changes) expect(change).toMatchObject({ actor: 'user:etl', trigger: 'rename' })
    expect(await lab.holds()).toEqual([])
  })

  test('has its copies in force before the catalog hears of it, and pins the schema', async () => {
    const name = await guardedOrders()
    const pause = lab.relay.pause(COMMIT)
    const commit = lab.etl.commit(name, RENAME)
    await pause.reached
    expect(await rulesOf(name)).toEqual(COPIED)
    expect((await lab.etl.load(name)).status).toBe(200)

    await ok(lab.direct.commit(name, toSchema(renamed({ id: 'key' }))))
    pause.release()
    expect((await commit).status).toBe(409)
    expect(await rulesOf(name)).toEqual(BEFORE)
  })

  test('keeps a load from seeing the new names before the rules have them', async () => {
    const name = await guardedOrders()
    const pause = lab.relay.pause(COMMIT, 'after')
    const commit = lab.etl.commit(name, RENAME)
    await pause.reached
    const asked = lab.relay.pause(/^GET .*\/tables\/orders$/, 'after')
    const load = lab.etl.load(name).then(async ({ status }) => [status, await rulesOf(name)])
    await asked.reached
    asked.release()
    expect(await rulesOf(name)).toEqual(COPIED)
    pause.release()

    expect(await load).toEqual([200, AFTER])
    expect((await commit).status).toBe(200)
    for (const { actor } of await lab.changesIn(name.split('.')[0])) expect(actor).toBe('user:etl')
  })

  test('is seen in a bare switch to a schema added earlier, and in the switch back', async () => {
    const name = await guardedOrders()
    await ok(lab.etl.commit(name, [RENAME[0]]))
    expect(await rulesOf(name)).toEqual(COPIED)
    await ok(lab.etl.commit(name, [selectSchema(1)]))
    expect(await rulesOf(name)).toEqual(AFTER)
    await ok(lab.etl.commit(name, [selectSchema(0)]))
    expect(await rulesOf(name)).toEqual(COPIED)
  })

  test('is seen when the added schema is selected by its number', async () => {
    const name = await guardedOrders()
    const { fields } = RENAME[0].schema
    expect((await lab.etl.commit(name, [addSchema(fields, 7), selectSchema(1)])).status).toBe(400)
    await ok(lab.etl.commit(name, [addSchema(fields, 1), selectSchema(1)]))
    expect(await rulesOf(name)).toEqual(AFTER)
  })

  test('keeps the table for a reader whose allow lists every column', async () => {
    const name = `${await lab.namespace('orders')}.orders`
    await lab.rule({
      allow: 'select',
      table: `lake.${name}`,
      columns: COLUMNS.map(({ name }) => name),
      to: 'user:ada',
    })
    await ok(lab.etl.commit(name, RENAME))
    expect((await lab.ada.load(name)).status).toBe(200)
  })

  test('into an allow pattern is refused to an engine, whose user may not have read the column', async () => {
    const name = `${await lab.namespace('orders')}.orders`
    await lab.rule({ allow: 'all', table: `lake.${name}`, to: 'engine:trino' })
    const open = await lab.rule({ allow: 'select', table: `lake.${name}`, columns: 'pub_*', to: 'user:ada' })
    const updates = toSchema(renamed({ email: 'pub_email' }))
    expect((await lab.trino.commit(name, updates)).error).toMatchObject({
      code: 403,
      rows: [{ id: open.id }],
    })
    await ok(lab.etl.commit(name, updates))
    expect((await lab.changesIn(name.split('.')[0])).at(-1).sentence).toContain('user:ada gained access')
  })

  test('waits for a Ranger engine to confirm the copies, and is undone if it does not or its caller is denied meanwhile', async () => {
    const polled = await startLab({
      engines: [{ ...TRINO, pollHold: '50ms', liveFor: '5m' }],
      holds: { deadline: '5s' },
    })
    const name = await guardedOrders(polled)
    const engine = new SteppedEngine(polled.url)
    await engine.catchUp()
    expect((await polled.etl.commit(name, RENAME)).error.reason).toBe('engine_silent')
    expect([await rulesOf(name, polled), polled.relay.seen(COMMIT)]).toEqual([BEFORE, []])

    const refused = polled.etl.commit(name, RENAME)
    await expect.poll(polled.holds).toMatchObject([{ state: 'prepared' }])
    const deny = await polled.rule({ deny: 'alter', table: `lake.${name}`, to: 'user:etl' })
    await engine.catchUp()
    expect([(await refused).status, polled.relay.seen(COMMIT)]).toEqual([403, []])
    await ok(polled.admin.api('DELETE', `/rules/${deny.id}`))
    await engine.catchUp()

    const commit = polled.etl.commit(name, RENAME)
    await expect.poll(polled.holds).toMatchObject([{ state: 'prepared' }])
    expect((await engine.poll()).text).toContain('contact')
    expect(polled.relay.seen(COMMIT)).toEqual([])
    await engine.poll()
    await ok(commit)
  })

  test('that would be refused goes ahead in an observed catalog', async () => {
    const observed = await startLab({ catalog: { mode: 'observe' } })
    const name = await guardedOrders(observed)
    await ok(observed.etl.commit(name, toSchema(renamed({ email: 'contact', region: null }))))
    expect(await rulesOf(name, observed)).toContain('mask contact')
    expect(observed.logs).toContainEqual(
      expect.objectContaining({ msg: 'would refuse', reason: 'filter_column' }),
    )
  })
})

describe('a refused change of schema', () => {
  test.each([
    ['restriction_would_escape', { mask: 'nullify', columns: 'i*' }, renamed({ id: 'key' })],
    ['mask_conflict', { mask: 'redact', columns: 'note' }, renamed({ email: 'note' })],
    ['filter_column', { filter: 'id > 0' }, renamed({ id: null })],
    [
      'filter_column',
      { allow: 'select', columns: 'id' },
      [...renamed({ id: null, email: 'to' }), column(5, 'id', 'long')],
    ],
    ['filter_column', { filter: 'id > 0' }, [...renamed({ id: 'key' }), column(5, 'id', 'long')]],
  ])('%s names its rule and changes nothing', async (reason, spec, fields) => {
    const name = await guardedOrders()
    const { id } = await lab.rule({ ...spec, table: `lake.${name}`, to: 'user:eve' })
    const before = await lab.rulesOn(name)

    const { error } = await lab.etl.commit(name, toSchema(fields))
    expect(error).toMatchObject({
      code: 409,
      reason,
      rows: expect.arrayContaining([expect.objectContaining({ id })]),
    })
    expect(error.message).toContain(id)
    expect(lab.relay.seen(COMMIT)).toEqual([])
    expect(await lab.rulesOn(name)).toEqual(before)
    expect(await lab.changesIn(name.split('.')[0])).toMatchObject([{ kind: 'table:refuse' }])
    expect((await lab.direct.commit(name, toSchema(fields))).status).toBe(200)
  })
})

describe('a transaction', () => {
  async function twoTables() {
    const ns = await lab.namespace('orders', 'returns')
    return [await guard(`${ns}.orders`), await guard(`${ns}.returns`)]
  }
  const transact = (...changes) =>
    lab.etl.post('transactions/commit', {
      'table-changes': changes.map(([name, updates]) => ({
        identifier: identifier(name),
        requirements: [],
        updates,
      })),
    })

  test('carries the rules of every table', async () => {
    const [orders, returns] = await twoTables()
    await ok(transact([returns, RENAME], [orders, RENAME]))
    expect([await rulesOf(orders), await rulesOf(returns)]).toEqual([AFTER, AFTER])
  })

  test('is refused whole for one table', async () => {
    const [orders, returns] = await twoTables()
    const { error } = await transact([orders, RENAME], [returns, toSchema(renamed({ region: null }))])
    expect(error.reason).toBe('filter_column')
    expect([await rulesOf(orders), await lab.holds()]).toEqual([BEFORE, []])
    expect((await transact([orders, RENAME], [orders, RENAME])).status).toBe(400)
  })

  test('that is not sent undoes every hold, though publishing the first undo fails', async () => {
    const [orders, returns] = await twoTables()
    const { putHold } = Draft.prototype
    vi.spyOn(Draft.prototype, 'putHold').mockImplementation(function (hold) {
      if (hold.state === 'forwarded') throw unavailable('The store is down.')
      return putHold.call(this, hold)
    })
    vi.spyOn(lab.context.replica, 'publish').mockRejectedValue(unavailable('A replica is behind.'))
    onTestFinished(() => vi.restoreAllMocks())
    expect((await transact([orders, RENAME], [returns, RENAME])).status).toBe(503)
    expect([await rulesOf(orders), await rulesOf(returns), await lab.holds()]).toEqual([BEFORE, BEFORE, []])
  })

  test('that the catalog applies halfway is settled table by table', async () => {
    const [orders, returns] = await twoTables()
    lab.relay.once(/transactions\/commit/, async ({ request, forward }) => {
      const [first] = JSON.parse(request.body)['table-changes']
      await forward({ body: JSON.stringify({ 'table-changes': [first] }) })
      return failure(409)
    })
    expect((await transact([orders, RENAME], [returns, RENAME])).status).toBe(409)
    expect([await rulesOf(orders), await rulesOf(returns), await lab.holds()]).toEqual([AFTER, BEFORE, []])
  })
})

describe('a column rename whose answer is lost', () => {
  test('is settled by looking, and answered with 500', async () => {
    const name = await guardedOrders()
    lab.relay.once(COMMIT, ({ forward }) => forward().then(() => 'hang up'))
    expect((await lab.etl.commit(name, RENAME)).status).toBe(500)
    expect([await rulesOf(name), await lab.holds()]).toEqual([AFTER, []])
    expect(lab.relay.seen(COMMIT)).toHaveLength(1)
  })

  test('keeps its copies until it lands, and is then finished by recovery', async () => {
    const name = await guardedOrders()
    let land = async () => {}
    lab.relay.once(COMMIT, ({ forward }) => {
      land = forward
      return failure(503)
    })
    expect((await lab.etl.commit(name, RENAME)).status).toBe(500)
    expect(await lab.holds()).toMatchObject([{ operation: 'columns', state: 'in_doubt' }])
    expect(await rulesOf(name)).toEqual(COPIED)

    await land()
    await recoverHolds(lab.context)
    expect([await rulesOf(name), await lab.holds()]).toEqual([AFTER, []])
    expect(await columnNames(lab.etl, name)).toEqual(['id', 'contact', 'zone', 'total'])
  })
})

describe('no lock, hold or pin is taken by', () => {
  const append = () => [appendOf('/nowhere/snap.avro')]
  test.each([
    ['a data commit', guardedOrders, append],
    [
      'a rename in a table without column rules',
      async () => `${await lab.namespace('orders')}.orders`,
      () => RENAME,
    ],
  ])('%s', async (_, make, updatesOf) => {
    const name = await make()
    const updates = updatesOf()
    const uuid = await lab.etl.uuidAt(name)
    const { revision } = lab.context.ledger.snapshot
    const pause = lab.relay.pause(COMMIT)
    const body = { requirements: [{ type: 'assert-table-uuid', uuid }], updates }
    const commit = lab.etl.commit(name, updates, body.requirements)
    await pause.reached
    expect(lab.context.ledger.snapshot.revision).toBe(revision)
    const unlock = await lab.context.locks.tryLock(keyOf(['lake', ...name.split('.')]))
    expect(unlock).toBeDefined()
    await unlock()
    pause.release()
    await ok(commit)
    expect(JSON.parse(lab.relay.seen(COMMIT)[0].body)).toEqual(body)
  })
})
