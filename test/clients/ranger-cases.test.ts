// What random policies do not reach, put to Ranger's own policy engine.
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest'
import { RangerPlugin } from '../../peers/ranger-plugin.ts'
import { rangerDocument } from '../../src/engines/ranger/compile/document.ts'
import { rulesMadeStricter } from '../../src/engines/ranger/compile/stricter.ts'
import { parseRule } from '../../src/policy/rule.ts'
import { trino } from '../../src/sql/trino.ts'
import { COLUMNS } from '../support/client.ts'
import { stateOf } from '../support/random-feeds.ts'
import { engineOf, resourceOf } from '../support/ranger-questions.ts'

const table = 'lake.sales.orders'
const ORDERS = { catalog: 'my_lake', schema: 'sales', table: 'orders' }
const READ_ALL = { allow: 'select', namespace: 'lake', to: 'everyone' }

let ranger: RangerPlugin
beforeAll(async () => {
  ranger = await RangerPlugin.start()
})
afterAll(() => ranger.stop())

const load = async (engine, state, catalogs = []) =>
  ranger.load(await rangerDocument(engine, state, catalogs))
const ask = async (question) => (await ranger.ask([{ user: 'ada', access: 'select', ...question }]))[0]
const may = async (user, access, resource) => (await ask({ user, access, resource })).allowed
const maskOf = async (column, user = 'ada') =>
  (await ask({ kind: 'mask', user, resource: { ...ORDERS, column } })).mask
const filterOf = async (groups, resource = ORDERS) => (await ask({ kind: 'filter', groups, resource })).filter

test('a name with a mask and a filter but no table yet shows nothing, except to the exempt', async () => {
  const rules = [
    { mask: 'hash', columns: 'email', table, except: 'user:etl' },
    { filter: "region = 'eu'", table, except: 'group:all' },
  ]
  await load(engineOf('trino'), stateOf(rules, []))
  expect([await maskOf('email'), await maskOf('email', 'etl')]).toEqual(['NULL', undefined])
  expect([await filterOf([]), await filterOf(['all'])]).toEqual(['FALSE', undefined])
})

test.for(['trino', 'starrocks'])(
  '%s gets no schema under a spelling that it would load as another',
  async (dialect) => {
    await load(engineOf(dialect), stateOf([READ_ALL]))
    const mayRead = (schema) =>
      may('ada', 'select', resourceOf(dialect, { type: 'table', name: ['lake', schema, 'orders'] }, 'id'))
    const spaces = Array.from({ length: 0x3001 }, (_, code) => String.fromCharCode(code)).filter((text) =>
      /\p{White_Space}/u.test(text),
    )
    const respelled = [
      'a.',
      '.a',
      'a..b',
      'a\x1fb',
      ...spaces.flatMap((space) => ['_a', 'a_', 'a._b', 'a_.b'].map((form) => form.replace('_', space))),
    ]
    for (const schema of respelled) expect(await mayRead(schema), JSON.stringify(schema)).toBe(false)
    for (const schema of ['a', 'a.b', 'a b', 'a b.c d']) expect(await mayRead(schema), schema).toBe(true)
  },
)

test('a masked user may create a table, but not over one that exists', async () => {
  const rules = [
    { ...READ_ALL, allow: 'all' },
    { mask: 'hash', columns: 'email', namespace: 'lake', except: 'user:etl' },
  ]
  await load(engineOf('trino'), stateOf(rules))
  expect([await may('ada', 'create', ORDERS), await may('etl', 'create', ORDERS)]).toEqual([false, true])
  expect(await may('ada', 'create', { ...ORDERS, table: 'new' })).toBe(true)
})

test('a filter on a name that another column once had shows no rows', async () => {
  const known = { name: table.split('.'), formerColumns: [{ id: 2, name: 'region' }] }
  await load(engineOf('trino'), stateOf([{ filter: "region = 'eu'", namespace: 'lake' }], [known]))
  expect(await filterOf([])).toBe('FALSE')
})

test("a column's former names keep its mask and its deny", async () => {
  const formerColumns = ['mail', 'area', 'key'].map((name, index) => ({ name, id: [2, 3, 1][index] }))
  const rules = [
    READ_ALL,
    { mask: 'hash', columns: ['email', 'id'], table },
    { deny: 'select', columns: 'region', table },
  ]
  await load(engineOf('trino'), stateOf(rules, [{ name: table.split('.'), formerColumns }]))
  expect(await maskOf('mail')).toBe((await maskOf('email')).replace('"email"', '"mail"'))
  // It may have been an int then.
  expect(await maskOf('key')).toBe('NULL')
  expect(await may('ada', 'select', { ...ORDERS, column: 'area' })).toBe(false)
  expect(await may('ada', 'select', { ...ORDERS, column: 'mail' })).toBe(true)
})

test('an exemption on a column named with a star does not unmask others', async () => {
  const columns = [...COLUMNS, { id: 9, name: 'e*', type: 'string', required: false }]
  const rules = [
    { mask: 'redact', columns: '"e*"', table, except: 'user:ada' },
    { mask: 'hash', columns: 'email', table },
  ]
  await load(engineOf('trino'), stateOf(rules, [{ name: table.split('.'), columns }]))
  expect(await maskOf('email')).toContain('sha256')
  expect(await maskOf('e*', 'bob')).toBe('NULL')
})

test('of twenty groups with a filter each, a reader in one or two gets just theirs, and in three at least theirs', async () => {
  const rules = Array.from({ length: 20 }, (_, id) => ({
    filter: `amount <> ${id}`,
    table,
    to: `group:g${id}`,
  }))
  await load(engineOf('trino'), stateOf(rules))
  const numbersFor = async (...ids) =>
    (await filterOf(ids.map((id) => `g${id}`)))?.match(/\d+/g).map(Number).sort()
  expect([await numbersFor(), await numbersFor(7), await numbersFor(3, 5)]).toEqual([undefined, [7], [3, 5]])
  expect(await numbersFor(1, 2, 3)).toEqual(expect.arrayContaining([1, 2, 3]))
})

test("a filter on the whole catalog leaves the engine's own listings alone", async () => {
  await load(engineOf('trino'), stateOf([{ filter: 'id = 1', namespace: 'lake' }]))
  expect(await filterOf([], { ...ORDERS, table: 'new' })).toBe('FALSE')
  expect(await filterOf([], { ...ORDERS, schema: 'information_schema', table: 'tables' })).toBeUndefined()
})

test.for([
  ['trino', 'schema', ['read_sysinfo', { sysinfo: '*' }], { trinouser: 'bob' }],
  ['starrocks', 'database', ['operate', { system: '*' }], { user: 'bob' }],
] as const)(
  'in %s, the configuration gives what it says and no more',
  async ([dialect, schema, system, bob]) => {
    const settings = {
      admins: 'role:staff',
      impersonators: 'user:bi',
      catalogs: { my_lake: 'lake', my_pond: 'pond' },
    }
    const rules = [
      { allow: 'all', namespace: 'lake', to: 'user:etl' },
      { deny: 'all', namespace: 'pond' },
    ]
    const column = (catalog) => ({ catalog, [schema]: 'sales', table: 'orders', column: 'id' })
    await load(engineOf(dialect, settings), stateOf(rules), [{ name: 'pond', mode: 'observe' }])
    expect([await may('ada', ...system), await may('eve', ...system)]).toEqual([true, false])
    expect([await may('bi', 'impersonate', bob), await may('eve', 'impersonate', bob)]).toEqual([true, false])
    expect(await may('ada', 'select', column('my_lake'))).toBe(false)
    expect(await may('eve', 'select', column('my_pond'))).toBe(true)
    expect(await may('eve', 'select', column('hive'))).toBe(false)
    expect(await may('etl', 'drop', { catalog: 'my_lake' })).toBe(false)

    await load(engineOf(dialect, { ...settings, otherCatalogs: 'allow' }), stateOf(rules))
    expect(await may('eve', 'select', column('hive'))).toBe(true)
    expect(await may('eve', 'drop', { catalog: 'hive' })).toBe(false)
    for (const catalog of ['my_lake', 'my_pond'])
      expect(await may('eve', 'select', column(catalog))).toBe(false)
  },
)

test('a deny holds under both of the ways in which Spark spells a namespace', async () => {
  await load(
    engineOf('spark'),
    stateOf([
      { ...READ_ALL, allow: 'all' },
      { deny: 'drop', namespace: 'lake.sales*' },
    ]),
  )
  const mayDrop = (database) => may('ada', 'drop', { database, table: 't' })
  expect([await mayDrop('sales-eu'), await mayDrop('`sales-eu`'), await mayDrop('`hr-eu`')]).toEqual([
    false,
    false,
    true,
  ])
})

const sentencesFor = async (state) =>
  (await rulesMadeStricter(engineOf('trino'), state)).map(({ sentence }) => sentence)

test.for([
  ['SQL that Ranger would rewrite', () => '{col}', /Ranger would rewrite/],
  ['a bug in a renderer', () => JSON.parse('{'), /JSON/],
] as const)('%s closes one table, with a finding, and leaves the others', async ([, hash, why]) => {
  const broken = vi.spyOn(trino, 'hash').mockImplementation(hash)
  onTestFinished(() => broken.mockRestore())
  const state = stateOf([
    READ_ALL,
    { mask: 'hash', columns: 'email', table, to: 'user:bob' },
    { filter: 'id = 1', namespace: 'lake.sales' },
  ])
  await load(engineOf('trino'), state)
  const profiles = { ...ORDERS, table: 'profiles' }
  expect(await may('ada', 'select', { ...ORDERS, column: 'id' })).toBe(false)
  expect(await may('ada', 'select', { ...profiles, column: 'id' })).toBe(true)
  expect(await filterOf([], profiles)).toContain('"id" = ')
  const [sentence, ...others] = await sentencesFor(state)
  expect(sentence).toMatch(/^lake.sales.orders is denied to everyone/)
  expect(sentence).toMatch(why)
  expect(others).toEqual([])
})

test('a rule with an empty column name allows nothing or closes its scope to its subjects, and no more', async () => {
  const state = stateOf([{ ...READ_ALL, except: 'user:eve' }], [])
  const empty = { table, columns: [''], follow: 'table', origin: 'ranger' }
  state.policy.putRule(parseRule({ ...empty, id: 'a', allow: ['select'], to: ['user:eve'] }))
  state.policy.putRule(parseRule({ ...empty, id: 'd', deny: ['select'], to: ['user:bob'] }))
  await load(engineOf('trino'), state)
  const mayRead = (user, name) => may(user, 'select', { ...ORDERS, table: name, column: 'id' })
  expect([await mayRead('eve', 'orders'), await mayRead('bob', 'orders')]).toEqual([false, false])
  expect([await mayRead('ada', 'orders'), await mayRead('bob', 'profiles')]).toEqual([true, true])
  expect(await sentencesFor(state)).toEqual([
    expect.stringMatching(/empty column name.*allows nothing/),
    expect.stringMatching(/empty column name.*denied all that it covers/),
  ])
})

test('in Spark, allows of two columns do not open a third whose name joins theirs with a comma', async () => {
  const columns = [...COLUMNS, { id: 9, name: 'id,region', type: 'string', required: false }]
  const rules = [
    { allow: 'select', table, columns: ['id', 'region'], to: 'user:ada' },
    { allow: 'select', table, to: 'user:bob' },
  ]
  await load(engineOf('spark'), stateOf(rules, [{ name: table.split('.'), columns }]))
  const id = { database: 'sales', table: 'orders', column: 'id' }
  expect([await may('ada', 'select', id), await may('bob', 'select', id)]).toEqual([false, true])
})
