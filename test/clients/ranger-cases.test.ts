// What random policies do not reach, put to Ranger's own policy engine.
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest'
import { RangerPlugin } from '../../peers/ranger-plugin.ts'
import { rangerDocument } from '../../src/engines/ranger/compile/document.ts'
import { rulesMadeStricter } from '../../src/engines/ranger/compile/stricter.ts'
import { parseRule } from '../../src/policy/rule.ts'
import { trino } from '../../src/sql/trino.ts'
import { COLUMNS } from '../support/client.ts'
import { columnsOf, struct } from '../support/nested-types.ts'
import { policyOf } from '../support/policy.ts'
import { stateOf } from '../support/random-feeds.ts'
import { rowsPassing } from '../support/ranger-checks.ts'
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

describe('tags and paths', () => {
  const ALL = { ...READ_ALL, allow: 'all' }
  const at = (name, column = undefined) => ({ ...ORDERS, table: name, ...(column && { column }) })
  const known = (name, types, labels = {}) => ({
    name: ['lake', 'sales', name],
    columns: columnsOf(types),
    ...labels,
  })
  const maskAt = async (name, column, groups = []) =>
    (await ask({ kind: 'mask', groups, resource: at(name, column) })).mask
  const mayRead = (name, column) => may('ada', 'select', at(name, column))
  /** What only a reader with raw access may do. */
  const rawAccessTo = async (name) => [
    await mayRead(`${name}$files`, 'lower_bounds'),
    await mayRead(name, '$partition'),
    await may('ada', 'insert', at(name)),
    await may('ada', 'create', at(name)),
  ]

  test.for([{ mask: 'hash' }, { deny: 'select' }])(
    '%j by tag across the lake leaves untagged tables alone',
    async (effect) => {
      const state = stateOf(
        [
          ALL,
          { tag: 'pii', namespace: 'lake', columns: '*email', types: 'string' },
          { ...effect, namespace: 'lake', columnTags: 'pii' },
        ],
        [
          known('typed', { email: 'string', has_email: 'boolean' }),
          known('labelled', { phone: 'string' }, { columnTags: { 1: ['PII'] } }),
          known('flags', { has_email: 'boolean' }),
        ],
      )
      await load(engineOf('trino'), state)
      for (const [name, column] of [
        ['typed', 'email'],
        ['labelled', 'phone'],
      ]) {
        if (effect.mask) expect(await maskAt(name, column)).toContain('sha256')
        else expect(await may('ada', '_any', at(name, column))).toBe(false)
        expect(await rawAccessTo(name)).toEqual([false, false, false, false])
      }
      for (const name of ['typed', 'flags'])
        expect([await mayRead(name, 'has_email'), await maskAt(name, 'has_email')]).toEqual([true, undefined])
      expect(await rawAccessTo('flags')).toEqual([true, true, true, true])
      expect([await maskAt('unseen', 'email'), await maskAt('unseen', 'id')]).toEqual(['NULL', undefined])
      expect(await sentencesFor(state)).toEqual([])
    },
  )

  test('tags on a name without a table already restrict it', async () => {
    const rules = [
      ALL,
      { tag: 'pii', table: 'lake.sales.renamed', columns: ['email', 'address.street'] },
      { tag: 'secret', table: 'lake.sales.dropped' },
      { deny: 'select', namespace: 'lake', columnTags: 'pii' },
      { deny: 'all', namespace: 'lake', tableTags: 'secret' },
    ]
    await load(engineOf('trino'), stateOf(rules, []))
    const read = (column) => mayRead('renamed', column)
    expect([await read('email'), await read('address'), await read('id')]).toEqual([false, false, true])
    expect(await rawAccessTo('renamed')).toEqual([false, false, false, true])
    expect([await may('ada', 'create', at('dropped')), await may('ada', 'create', at('other'))]).toEqual([
      false,
      true,
    ])
  })

  test('a deny by table tag covers the names that both scopes do, and not their schema', async () => {
    const rules = [
      ALL,
      { tag: 'secret', table: 'lake.sales.ab*' },
      { tag: 'secret', namespace: 'lake.hr' },
      { deny: 'all', table: 'lake.sales.*ba', tableTags: 'secret' },
      { deny: 'all', namespace: 'lake.h*', tableTags: 'secret' },
    ]
    await load(engineOf('trino'), stateOf(rules, []))
    for (const name of ['aba', 'abba', 'ab_ba', 'ab', 'cba'])
      expect(await may('ada', 'create', at(name)), name).toBe(['ab', 'cba'].includes(name))
    const hr = { catalog: 'my_lake', schema: 'hr' }
    expect([await may('ada', 'alter', hr), await may('ada', 'create', { ...hr, table: 't' })]).toEqual([
      true,
      false,
    ])
  })

  test('a tag reaches a spelling of its table that Ranger would not match', async () => {
    const rules = [
      ALL,
      { tag: 'secret', table: 'lake.sales.strasse' },
      { deny: 'select', table: 'lake.sales.*sse', tableTags: 'secret' },
    ]
    const state = stateOf(rules, [known('straße', { id: 'int' })])
    await load(engineOf('trino'), state)
    expect(await mayRead('straße', 'id')).toBe(false)
    expect(await sentencesFor(state)).toEqual([])
  })

  test('masks on two fields add up for a reader who is under both', async () => {
    const state = stateOf(
      [
        { mask: 'hash', table, columns: 'address.street', except: 'group:hr' },
        { mask: 'nullify', table, columns: 'address.zip' },
      ],
      [known('orders', { address: struct({ street: 'string', zip: 'string', city: 'string' }) })],
    )
    await load(engineOf('trino'), state)
    const fieldsFor = async (groups) =>
      (await maskAt('orders', 'address', groups)).match(/sha256|"(street|zip|city)"/g)
    expect(await fieldsFor([])).toEqual(['sha256', '"street"', '"city"'])
    expect(await fieldsFor(['hr'])).toEqual(['"street"', '"city"'])
    expect(await sentencesFor(state)).toEqual([])
  })
})

describe('200 reps by region', () => {
  const REPS = Array.from({ length: 200 }, (_, id) => id)
  const ROWS = REPS.flatMap((id) => [{ region: `user${id}` }, { region: `group${id}` }])
  const stateWith = (kinds, scope: object = { table }) => {
    const given = kinds.flatMap((kind) => REPS.map((id) => [`${kind}:rep${id}`, { regions: `${kind}${id}` }]))
    const rules = [{ filter: 'region IN user.regions', ...scope, to: 'group:sales', except: 'group:heads' }]
    return { ...stateOf([]), policy: policyOf(rules, {}, Object.fromEntries(given)) }
  }
  const regionsOf = async (dialect, user, groups, invoker = { user, groups }) => {
    const resource = resourceOf(dialect, { type: 'table', name: table.split('.') })
    const { filter } = await ask({ kind: 'filter', user, groups, resource })
    return filter && rowsPassing(filter, invoker, ROWS).map(({ region }) => region)
  }

  test.for([
    ['trino', ['user'], ['user7']],
    ['spark', ['user'], ['user7']],
    ['starrocks', ['user'], ['user7']],
    ['trino', ['group'], ['group3', 'group199']],
    ['spark', ['group'], ['group3', 'group199']],
    ['starrocks', ['group'], ['group3', 'group199']],
    ['trino', ['user', 'group'], ['group3', 'user7', 'group199']],
  ] as const)('get all of theirs in %s when given by %j', async ([dialect, kinds, regions]) => {
    const [engine, state] = [engineOf(dialect), stateWith(kinds)]
    await load(engine, state)
    expect(await regionsOf(dialect, 'rep7', ['sales', 'rep3', 'rep199'])).toEqual(regions)
    expect(await regionsOf(dialect, 'newcomer', ['sales'])).toEqual([])
    expect(await regionsOf(dialect, 'rep7', ['sales', 'heads'])).toBeUndefined()
    expect(await regionsOf(dialect, 'rep7', ['rep3'])).toBeUndefined()
    const hasGroups = kinds.at(-1) === 'group'
    expect(await rulesMadeStricter(engine, state)).toHaveLength(Number(hasGroups))
    expect((await rangerDocument(engine, state)).length).toBeLessThan(hasGroups ? 7_000_000 : 200_000)
  })

  test("show a view's invoker none of the invoker's own regions", async () => {
    await load(engineOf('trino'), stateWith(['user', 'group']))
    const invoker = { user: 'rep8', groups: ['sales', 'rep5'] }
    expect(await regionsOf('trino', 'rep7', ['sales', 'rep3'], invoker)).toEqual(['user7'])
    expect(await regionsOf('trino', 'ada', ['sales', 'rep3', 'rep4'], invoker)).toEqual(['group3', 'group4'])
  })

  test('get the regions of two of three groups, with a finding, unless Trino can look them up', async () => {
    const [engine, state] = [engineOf('trino'), stateWith(['user', 'group'])]
    await load(engine, state)
    const groups = ['sales', 'rep3', 'rep4', 'rep5']
    expect(await regionsOf('trino', 'ada', groups)).toEqual(['group3', 'group5'])
    expect(await regionsOf('trino', 'rep7', groups)).toEqual(['group3', 'group4', 'group5', 'user7'])
    expect((await rulesMadeStricter(engine, state))[0].sentence).toMatch(/may see fewer rows/)
  })

  test('get the regions of one group in the schemas for which the document has no more room', async () => {
    const names = Array.from({ length: 9 }, (_, id) => ['lake', `s${id}`, 'orders'])
    const { tables } = stateOf([], names)
    const state = { ...stateWith(['user', 'group'], { namespace: 'lake' }), tables }
    const document = await rangerDocument(engineOf('trino'), state)
    expect(document.length).toBeLessThan(25_000_000)
    await load(engineOf('trino'), state)
    const regionsIn = async (name) => {
      const reader = { user: 'ada', groups: ['sales', 'rep3', 'rep4'] }
      const resource = resourceOf('trino', { type: 'table', name })
      const { filter } = await ask({ kind: 'filter', ...reader, resource })
      return rowsPassing(filter, reader, ROWS).map(({ region }) => region)
    }
    expect(await regionsIn(names[0])).toEqual(['group3', 'group4'])
    expect(await regionsIn(names[8])).toEqual(['group3'])
  })
})
