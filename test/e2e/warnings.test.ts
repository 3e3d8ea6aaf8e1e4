import { beforeEach, describe, expect, test } from 'vitest'
import { schemaOf } from '../../src/policy/table/schema-history.ts'
import { newTable } from '../../src/policy/table/tables.ts'
import { DOCUMENT, ONE_WRITE } from '../../src/reports/warnings/review.ts'
import { COLUMNS, ok } from '../support/client.ts'
import { startLab, unique, useLab } from '../support/lab.ts'
import { failure } from '../support/relay.ts'
import { column, renamed, toSchema } from '../support/schema.ts'

const lab = useLab()

// On a busy machine the shared catalog can take longer than a write waits for it, and the warnings would differ.
beforeEach(() => {
  const before = [{ ...ONE_WRITE }, { ...DOCUMENT }]
  for (const effort of [ONE_WRITE, DOCUMENT]) Object.assign(effort, { stallMs: 60_000, totalMs: 60_000 })
  return () => {
    Object.assign(ONE_WRITE, before[0])
    Object.assign(DOCUMENT, before[1])
  }
})

const struct = (...fields) => ({ type: 'struct', fields })
const PEOPLE = [
  column(1, 'id', 'long'),
  column(2, 'email'),
  column(3, 'phone'),
  column(4, 'born', 'date'),
  column(5, 'customer', struct(column(8, 'address', struct(column(9, 'street'), column(10, 'zip', 'int'))))),
  column(6, 'email.old'),
  column(7, 'odd..name'),
]

/** A namespace whose table `people` is in the catalog, and has not been loaded. */
async function lake() {
  const ns = await lab.namespace()
  await ok(lab.direct.create(`${ns}.people`, { columns: PEOPLE }))
  return { ns, namespace: `lake.${ns}`, table: `lake.${ns}.people` }
}

const post = (rule) => lab.admin.api('POST', '/rules', rule)
const warningsOf = async (rule) => (await ok(post(rule))).body.warnings
const one = (...parts) => [
  expect.toSatisfy((text) => parts.every((part) => text.includes(part)), parts.join(' … ')),
]

const send = (verb, source, document, caller = lab.admin) =>
  ok(caller.api('POST', `/policy/${verb}?source=${source}`, document))
const planned = async (source, document, caller = lab.admin) =>
  (await send('plan', source, document, caller)).body.warnings

describe('a scope', () => {
  test('that is misspelt is saved, with the likely name', async () => {
    const { ns, namespace, table } = await lake()
    expect(await warningsOf({ deny: 'select', namespace: `lake.sn${ns.slice(2)}` })).toEqual(
      one(`Did you mean ${namespace}?`, 'still to be created'),
    )
    expect(await warningsOf({ deny: 'select', table: `${namespace}.poeple` })).toEqual(
      one(`Did you mean ${table}?`),
    )
    expect(await warningsOf({ tag: 'x', table: `lake.sn${ns.slice(2)}.p*` })).toEqual(
      one(`Did you mean ${namespace}.p*?`),
    )
    expect(await warningsOf({ deny: 'select', table: `${namespace}.tmp_*` })).toEqual(one('matches no table'))
  })

  test('that takes a table for a namespace, or the reverse, says which to write', async () => {
    const { namespace, ns, table } = await lake()
    await ok(lab.direct.createNamespace(`${ns}.inner`))
    expect(await warningsOf({ deny: 'select', namespace: table })).toEqual(one(`Write table: ${table}.`))
    expect(await warningsOf({ deny: 'select', table: `${namespace}.inner` })).toEqual(
      one(`Write namespace: ${namespace}.inner.`),
    )
  })

  test('that only the catalog knows is no cause for a warning, in any case of letters', async () => {
    const { ns, namespace, table } = await lake()
    await ok(lab.direct.createView(`${ns}.seen`))
    await ok(lab.direct.createNamespace(`${ns}.empty`))
    const rules = [
      { deny: 'drop', namespace },
      { deny: 'drop', namespace: 'lake' },
      { deny: 'drop', namespace: `${namespace}.empty` },
      { deny: 'drop', table: `${namespace}.peo*` },
      { deny: 'drop', table: `${namespace}.seen` },
      { mask: 'hash', table: table.toUpperCase(), columns: 'EMAIL' },
      { mask: 'redact', namespace, columns: ['ph*', 'customer.address.street'] },
      { filter: 'customer.address.zip = 1', namespace },
      { allow: 'select', table: `${namespace}.later`, to: 'user:eve' },
    ].map((rule, index) => ({ id: `${ns}-${index}`, ...rule }))
    expect(await planned(ns, { rules })).toEqual([])
    expect(await planned(ns, { rules }, lab.auditor)).toEqual([])
    expect(lab.context.replica.current().tables.at(table.split('.'))).toBeUndefined()
  })

  test('is not called missing while the catalog is down or silent', async () => {
    const { namespace } = await lake()
    lab.relay.on(/./, () => failure(500))
    expect(await warningsOf({ deny: 'drop', namespace })).toEqual(one('could not be checked'))
    lab.relay.reset()
    Object.assign(ONE_WRITE, { stallMs: 2000 })
    const list = lab.relay.pause(/^GET .*\/namespaces\?/)
    expect(await warningsOf({ deny: 'drop', namespace })).toEqual(one('could not be checked'))
    list.release()
  })

  test('tells someone who may not read the catalog nothing that only the catalog knows', async () => {
    const { ns, namespace } = await lake()
    const rules = [
      { id: `${ns}-a`, deny: 'select', table: `${namespace}.poeple` },
      { id: `${ns}-b`, mask: 'hash', namespace, columns: ['phnoe', 'b*'] },
    ]
    expect((await planned(ns, { rules })).join()).toMatch(/^(?=.*people\?)(?=.*phone\?)(?=.*born)/)
    const warnings = await planned(ns, { rules }, lab.auditor)
    expect(warnings).toHaveLength(2)
    expect(warnings.join()).not.toMatch(/people|phone|born/)
  })
})

describe.each(['table', 'namespace'])('on a %s, a warning gives the fix for', (scope) => {
  test.each([
    ['a misspelt column', { mask: 'hash', columns: ['email', 'phnoe'] }, 'Did you mean phone?'],
    [
      'a misspelt path',
      { deny: 'select', columns: 'customer.adress.street' },
      'mean customer.address.street?',
    ],
    ['a field without its path', { mask: 'hash', columns: 'street' }, 'write customer.address.street.'],
    ['types that leave out every match', { tag: 'pii', columns: 'b*', types: 'string' }, 'Add date to types'],
    ['columns run together', { mask: 'hash', columns: 'email,phone' }, 'write [email, phone]'],
    [
      'a path in an allow',
      { allow: 'select', columns: ['email.old', 'customer.address'], to: 'user:eve' },
      'Allow customer,',
    ],
  ])('%s', async (_, rule, fix) => {
    const names = await lake()
    expect(await warningsOf({ ...rule, [scope]: names[scope] })).toEqual(one(fix))
  })

  test('a tag that nothing has, or that is of the other kind', async () => {
    const { table, ...names } = await lake()
    const on = { [scope]: { table, ...names }[scope] }
    expect(await warningsOf({ tag: 'pii.email', table, columns: 'email' })).toEqual([])
    expect(await warningsOf({ tag: 'secret', table })).toEqual([])
    expect(await warningsOf({ ...on, mask: 'hash', columnTags: 'pii.*', tableTags: 'secret' })).toEqual([])
    expect(await warningsOf({ ...on, mask: 'hash', columnTags: 'pii.emial' })).toEqual(one('mean pii.email?'))
    expect(await warningsOf({ ...on, mask: 'hash', columnTags: 'secret' })).toEqual(one('Use tableTags'))
    expect(await warningsOf({ ...on, deny: 'select', tableTags: 'pii.email' })).toEqual(one('Use columnTags'))
  })
})

test('a tag that was set on a record counts', async () => {
  const { ns, namespace, table } = await lake()
  await ok(lab.etl.load(`${ns}.people`))
  const { id } = lab.context.replica.current().tables.at(table.split('.'))
  await ok(lab.admin.api('PATCH', `/tables/${id}`, { tags: ['gold'] }))
  expect(await warningsOf({ deny: 'drop', namespace, tableTags: 'gold' })).toEqual([])
})

test('a filter warns of a column that no table has, a type that it misfits, and an unknown attribute', async () => {
  const { ns, namespace } = await lake()
  expect(await warningsOf({ filter: "phnoe = '1'", namespace })).toEqual(one('mean phone?', 'shows no rows'))
  expect(await warningsOf({ filter: "id LIKE 'a%'", namespace })).toEqual(one('shows no rows of', 'LIKE'))
  const attributes = { 'user:ada': { phones: ['1'] } }
  const reading = (name) => [{ id: ns, namespace, filter: `phone IN user.${name}` }]
  expect(await planned(ns, { attributes, rules: reading('phones') })).toEqual([])
  expect(await planned(ns, { attributes, rules: reading('phnoes') })).toEqual([
    ...one('gives phones, which no filter reads'),
    ...one('reads attribute phnoes', 'Did you mean phones?'),
  ])
})

describe('subjects', () => {
  test('that are unknown or run together are named in rules, roles and attributes', async () => {
    const { ns, namespace } = await lake()
    const role = await ok(lab.admin.api('PUT', '/roles/pii-readers', { members: ['group:cn=a,ou=b'] }))
    expect(role.body.warnings).toEqual([])
    await ok(lab.admin.api('PUT', '/roles/pii-readers', role.body))
    const hint = one('Did you mean role:pii-readers?')
    expect(await warningsOf({ deny: 'drop', namespace, to: 'role:pii-reader' })).toEqual(hint)
    expect(await warningsOf({ deny: 'drop', namespace, except: 'role:pii-reader' })).toEqual(hint)
    expect(
      (await lab.admin.api('PUT', `/roles/${ns}`, { members: 'role:pii-reader' })).body.warnings,
    ).toEqual(hint)
    expect(await planned(ns, { attributes: { 'role:pii-reader': { desks: 'a' } } })).toEqual(hint)
    expect(await warningsOf({ deny: 'drop', namespace, to: 'group:interns,contractors' })).toEqual(
      one('write [group:interns, group:contractors]'),
    )
    expect(await warningsOf({ deny: 'drop', namespace, to: 'engine:none' })).toEqual(one('no such engine'))
  })

  test('are judged on the policy as a document leaves it', async () => {
    const { ns, namespace } = await lake()
    const rules = [{ id: ns, allow: 'select', namespace, to: `role:${ns}` }]
    expect(await planned(ns, { roles: { [ns]: [] }, rules })).toEqual([])
    await send('apply', ns, { roles: { [ns]: [] }, rules })
    expect(await planned(ns, { rules })).toEqual(one('no such role'))
  })
})

test('an allow that has expired says so', async () => {
  const allow = { allow: 'select', namespace: (await lake()).namespace, to: 'user:eve' }
  expect(await warningsOf({ ...allow, expires: '2020-01-01T00:00:00Z' })).toEqual(one('expired at 2020'))
  expect(await warningsOf({ ...allow, expires: '2999-01-01T00:00:00Z' })).toEqual([])
})

describe('masks', () => {
  test.each([
    ['for everyone', {}, {}, 'readers would'],
    ['for two groups', { to: 'group:a' }, { to: 'group:b' }, 'if also in group:'],
    ['for a group and a client in it', { to: 'group:analysts' }, { to: 'user:ada' }, 'user:ada would'],
    ['for a group and a client outside it', { to: 'group:analysts' }, { to: 'user:eve' }, undefined],
    ['for two users', { to: 'user:kim' }, { to: 'user:lee' }, undefined],
    ['with an exception', { except: 'group:a' }, { to: 'group:a' }, undefined],
    ['that are equal', {}, { mask: 'hash' }, undefined],
    ['of which one is meant to give NULL', {}, { mask: 'nullify', to: 'group:a' }, undefined],
  ])('%s warn only if a reader could get NULL from them', async (_, first, second, reader) => {
    const { namespace, table } = await lake()
    await lab.rule({ mask: 'hash', namespace, columns: '*mail', ...first })
    expect(await warningsOf({ mask: 'last4', table, columns: 'email', ...second })).toEqual(
      reader ? one(reader, `on email of ${table}`, 'except') : [],
    )
  })

  test('meet by tag and by path, and the tag that brings them together warns', async () => {
    const { namespace, table } = await lake()
    await lab.rule({ mask: 'hash', namespace, columnTags: 'pii' })
    await lab.rule({ mask: 'redact', table, columns: 'customer.*.street' })
    expect(await warningsOf({ tag: 'pii', table, columns: 'customer.address.street' })).toEqual(
      one('gives a tag by which', 'on customer.address.street', 'NULL'),
    )
  })

  test('warn of a column whose type they misfit, and of an input that is guarded', async () => {
    const { namespace, table } = await lake()
    expect(await warningsOf({ mask: 'hash', namespace, columns: 'born' })).toEqual(
      one('NULL for born', 'type date'),
    )
    await lab.rule({ tag: 'pii', table, columns: 'customer.address.zip' })
    expect(await warningsOf({ mask: 'redact', table, columnTags: 'pii' })).toEqual(
      one('NULL for customer.address.zip'),
    )
    await lab.rule({ mask: { column: 'phone' }, table, columns: 'email' })
    expect(await warningsOf({ mask: 'last4', table, columns: 'phone' })).toEqual(one('whose mask reads it'))
  })
})

test('an answer with warnings can be sent back, under the ETag of the rule', async () => {
  const { body } = await ok(post({ deny: 'select', table: `${(await lake()).namespace}.later` }))
  const path = `/api/v1/rules/${body.id}`
  const { headers, body: stored } = await ok(lab.admin.get(path))
  expect(body).toEqual({ ...stored, warnings: one('does not exist') })
  const again = await lab.admin.request('PUT', path, body, { headers: { 'if-match': headers.etag } })
  expect([again.status, again.body]).toEqual([200, body])
  expect((await lab.admin.get(path)).headers.etag).toBe(headers.etag)
  expect((await post({ ...body, id: unique('again') })).status).toBe(201)
})

describe('a document', () => {
  test('still warns once it is applied', async () => {
    const { ns, table } = await lake()
    const document = { rules: [{ id: ns, mask: 'hash', table, columns: 'phnoe' }] }
    expect(await planned(ns, document)).toEqual(one('phone?'))
    await send('apply', ns, document)
    expect(await planned(ns, document)).toEqual(one('phone?'))
  })

  test('does not warn of what renames kept and copied', async () => {
    const { ns, table } = await lake()
    const rules = [{ id: ns, mask: 'hash', table, columns: 'phone', to: 'user:eve' }]
    await send('apply', ns, { rules })
    await ok(lab.etl.commit(`${ns}.people`, toSchema(renamed({ phone: 'mobile' }, PEOPLE))))
    expect(await planned(ns, { rules })).toEqual([])
    expect(await warningsOf({ deny: 'select', table, columns: 'phone', to: 'user:kim' })).toEqual(
      one('Name mobile'),
    )
    await ok(lab.etl.rename(`${ns}.people`, `${ns}.folk`))
    await ok(lab.etl.rename(`${ns}.folk`, `${ns}.humans`))
    const copies = await lab.rulesOn(`${ns}.folk`)
    expect(copies).not.toEqual([])
    expect(await planned(ns, { rules: [...rules, ...copies] })).toEqual([])
  })

  test('has at most 100 warnings, and says that there are more', async () => {
    const { ns, namespace } = await lake()
    const rules = Array.from({ length: 500 }, (_, n) => ({
      id: `${ns}-${n}`,
      deny: 'drop',
      table: `${namespace}.t${n}`,
    }))
    lab.relay.reset()
    const warnings = await planned(ns, { rules })
    expect([warnings.length, warnings.at(-1)]).toEqual([101, expect.stringContaining('more warnings')])
    expect(lab.relay.requests.length).toBeLessThan(200)
  })
})

describe('a rule is refused, in a plan too, for', () => {
  test.each([
    ['an empty step', { deny: 'select', columns: 'customer..address' }, 'Write customer.address'],
    ['an empty step in quotes', { tag: 'pii', columns: '"customer."' }, 'Write customer'],
    ['a step beneath a value', { mask: 'hash', columns: 'email.domain' }, 'Name email itself'],
    [
      'a pattern beneath a value',
      { mask: 'hash', columns: 'customer.address.zip.*' },
      'Name customer.address.zip',
    ],
    ['a filter beneath a value', { filter: "phone.prefix = '1'" }, 'Name phone itself'],
    ['a filter that misfits a field', { filter: "customer.address.zip LIKE 'a'" }, 'has type int'],
    ['a mask that misfits a field', { mask: 'redact', columns: 'customer.address.zip' }, 'has type int'],
  ])('%s', async (_, fields, fix) => {
    const { ns, table } = await lake()
    const rule = { id: ns, table, ...fields }
    expect((await post(rule)).error).toMatchObject({
      reason: 'invalid_rule',
      message: expect.stringContaining(fix),
    })
    expect((await send('plan', ns, { rules: [rule] })).body.problems).toMatchObject([
      { id: ns, message: expect.stringContaining(fix) },
    ])
  })

  test('a mask whose input is guarded by a tag, and one by tag whose input is guarded', async () => {
    const { table } = await lake()
    await lab.rule({ tag: 'pii', table, columns: 'phone' })
    await lab.rule({ tag: 'contact', table, columns: 'email' })
    await lab.rule({ deny: 'select', table, columnTags: 'pii' })
    for (const target of [{ columns: 'email' }, { columnTags: 'contact' }])
      expect((await post({ mask: { column: 'phone' }, table, ...target })).error?.message).toContain(
        'reads column phone',
      )
    expect(await warningsOf({ mask: { column: 'email.old' }, table, columnTags: 'contact' })).toEqual([])
  })
})

test('a column with dots in its name is not refused, nor is a rule that is unchanged', async () => {
  const { ns, namespace, table } = await lake()
  expect(await warningsOf({ mask: 'hash', table, columns: ['email.old', 'odd..name'] })).toEqual([])
  expect(await warningsOf({ deny: 'select', namespace, columns: 'odd..name' })).toEqual([])
  expect((await post({ deny: 'select', namespace, columns: 'other..name' })).status).toBe(400)
  expect(await warningsOf({ deny: 'select', namespace, columns: 'phone.prefix' })).toEqual(
    one('Name phone itself'),
  )

  const rule = { id: ns, mask: 'hash', table: `${namespace}.later`, columns: 'email.domain' }
  await send('apply', ns, { rules: [rule] })
  await ok(lab.etl.create(`${ns}.later`))
  const rules = [{ ...rule, description: 'Still applies' }]
  expect((await send('plan', ns, { rules })).body.problems).toEqual([])
  await send('apply', ns, { rules })
})

test('a column such as No. can be guarded before it exists, and a bare .. is told to take quotes', async () => {
  const { namespace, table } = await lake()
  for (const scope of [{ namespace }, { table }, { table: `${namespace}.later` }])
    for (const columns of ['No.', '.hidden', '"X..1"'])
      expect(await warningsOf({ deny: 'select', ...scope, columns })).toHaveLength(1)
  expect(await warningsOf({ filter: '"No." = 1', namespace })).toEqual(one('filters on'))
  const bare = await post({ deny: 'select', table: `${namespace}.later`, columns: 'X..1' })
  expect(bare.error.message).toContain(`'"X..1"'`)
})

test('one write finds its tables among more records than it may read', async () => {
  const own = await startLab()
  const ns = await own.namespace()
  const record = (n) =>
    newTable({
      kind: 'table',
      name: ['lake', 'many', `t${n}`],
      uuid: `u${n}`,
      location: `s3://many/t${n}`,
      ...schemaOf(COLUMNS),
    })
  const { tables } = own.context.replica.current()
  for (let n = 0; n < 6000; n++) tables.put({ ...record(n), revision: 0 })
  await ok(own.etl.create(`${ns}.people`, { columns: PEOPLE }))
  const write = async (rule) => (await ok(own.admin.api('POST', '/rules', rule))).body.warnings

  expect(await write({ mask: 'hash', namespace: `lake.${ns}`, columns: 'phone' })).toEqual([])
  expect(await write({ mask: 'hash', namespace: `lake.${ns}`, columns: 'born' })).toEqual(
    one('NULL for born'),
  )
  expect(await write({ mask: 'hash', namespace: 'lake.many', columns: 'email' })).toEqual(
    one('not checked on every table'),
  )
})
