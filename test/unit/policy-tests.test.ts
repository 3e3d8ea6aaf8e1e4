// `policy test` and `policy check`, on files alone.
import { describe, expect, test } from 'vitest'
import { folderWith, holdfast } from '../support/terminal.ts'

const POLICY = `attributes:
  group:sales: { regions: [eu, uk] }
roles:
  pii-readers: [user:ada]
rules:
  - { id: read, allow: [select], namespace: lake, to: [group:analysts, group:sales] }
  - { id: emails, tag: [pii.email], namespace: lake, columns: ["*email"], types: [string] }
  - { id: street, tag: [pii.address], table: lake.crm.customers, columns: [address.street] }
  - { id: payroll, tag: [secret], table: lake.hr.salaries }
  - { id: mask-pii, mask: hash, namespace: lake, columnTags: ["pii.*"], except: [role:pii-readers] }
  - { id: no-secrets, deny: [select], namespace: lake, tableTags: [secret], except: [group:hr] }
  - { id: no-cards, deny: [select], namespace: lake.shop, columns: [card.number, "*.cvv"] }
  - { id: own-regions, filter: region IN user.regions, table: lake.sales.orders, to: [group:sales] }
  - { id: audit, allow: [select], table: lake.sales.orders, to: [user:kim], expires: 2999-01-15T17:00:00Z }
  - { id: guests, allow: [select], table: lake.sales.orders, to: [user:guest], columns: [id], via: engine }
`
const BOB = 'user: bob, groups: [analysts]'
const CUSTOMERS = `${BOB}, table: lake.crm.customers`
const run = (verb, files, ...more) => holdfast(undefined, 'policy', verb, folderWith(files), ...more)
const tested = (fields, ...more) =>
  run('test', { 'a.yaml': POLICY, 'b.yaml': `tests:\n  - { ${fields} }\n` }, '--offline', ...more)

describe('a test without a server', () => {
  test.each([
    `${CUSTOMERS}, action: select, allowed: true, masked: [email]`,
    `${CUSTOMERS}, allowed: true, rawAccess: false, masked: [work_email, Address.Street], clear: [id, address.city]`,
    `${CUSTOMERS}, allowed: true, masked: address.street.number, hidden: [], filtered: false`,
    `${CUSTOMERS}, Action: WRITE, Allowed: false`,
    'user: ada, groups: analysts, table: lake.crm.customers, allowed: true, rawAccess: true, masked: []',
    'user: ada, groups: analysts, table: lake.hr.staff, allowed: true, rawAccess: true, at: 2020-01-01T00:00:00Z',
    `${BOB}, table: lake.hr.salaries, allowed: false`,
    `${BOB}, table: lake.shop.t, allowed: true, hidden: [card, card.owner, other.cvv], clear: id`,
    'groups: sales, table: lake.sales.orders, allowed: true, filtered: true',
    'user: kim, table: lake.sales.orders, allowed: true',
    'user: kim, table: lake.sales.orders, at: 2999-01-15T17:00:00Z, allowed: false',
    'user: guest, table: lake.sales.orders, allowed: true, hidden: amount, clear: id',
    'user: guest, table: lake.sales.orders, via: Catalog, allowed: false',
  ])('passes: %s', async (fields) => {
    const { code, out } = await tested(fields)
    expect([code, out]).toEqual([0, expect.stringMatching(/^Tested the files alone.*\n1 test passed\.$/)])
  })

  test.each([
    [`${CUSTOMERS}, allowed: false`, 'expected allowed: false, but it is true. user:bob may select'],
    [`${BOB}, table: lake.hr.salaries, allowed: true`, 'it is denied by rule no-secrets'],
    [`${CUSTOMERS}, allowed: true, rawAccess: true`, 'expected rawAccess: true, but it is false'],
    [`${CUSTOMERS}, allowed: true, filtered: true`, 'expected filtered: true, but it is false'],
    [`${CUSTOMERS}, allowed: true, masked: phone`, 'expected phone masked, but it is clear'],
    [`${CUSTOMERS}, allowed: true, masked: address.city`, 'expected address.city masked, but it is clear'],
    [`${CUSTOMERS}, allowed: true, masked: contact.email`, 'expected contact.email masked, but it is clear'],
    [`${CUSTOMERS}, allowed: true, masked: address`, 'but it is masked only in part'],
    [`${CUSTOMERS}, allowed: true, hidden: email`, 'expected email hidden, but it is masked'],
    [`${CUSTOMERS}, allowed: true, masked: []`, 'nothing masked, but a column may be, by rule mask-pii'],
    [`${BOB}, table: lake.shop.t, allowed: true, hidden: id`, 'expected id hidden, but it is clear'],
    ['user: guest, table: lake.sales.orders, allowed: true, hidden: []', 'may be, by rule guests'],
    [`description: Bob is out, ${CUSTOMERS}, allowed: false`, 'test "Bob is out" failed'],
  ])('fails: %s', async (fields, message) => {
    const { code, out } = await tested(fields)
    expect(code).toBe(1)
    expect(out).toMatch(/b\.yaml:2: test /)
    expect(out).toContain(message)
  })

  test('is found in its own file, among those of several', async () => {
    const tests = (allowed) =>
      `tests:\n  - { ${CUSTOMERS}, allowed: true }\n  - { ${CUSTOMERS}, allowed: ${allowed} }`
    const { out } = await run('test', { 'a.yaml': POLICY + tests(true), 'b.yaml': tests(false) }, '--json')
    expect(JSON.parse(out)).toMatchObject({
      offline: true,
      passed: 3,
      failures: [{ index: 3, place: expect.stringMatching(/b\.yaml:3$/) }],
    })
  })

  test('is no success if there is none', async () => {
    expect(await run('test', { 'a.yaml': `${POLICY}tests:\n` })).toMatchObject({
      code: 1,
      err: expect.stringContaining('has no tests'),
    })
  })
})

describe('check refuses, with the file, the line and the fix,', () => {
  const rule = (...lines) => `rules:\n  - id: r\n    table: lake.s.t\n    ${lines.join('\n    ')}\n`
  const allow = (line) => rule(line, 'allow: select', 'to: everyone')
  const aTest = (line) => `tests:\n  - table: lake.s.t\n    allowed: false\n    ${line}\n`
  test.each([
    [allow('tag: pii'), 'deny by tag with except'],
    [allow('columnTags: pii'), 'deny by tag with except'],
    [allow('tableTags: pii'), 'deny by tag with except'],
    [allow('expires: 2027-01-15T17:00:00'), 'such as 2027-01-15T17:00:00Z'],
    [allow('expires: 2027-01-15'), 'such as 2027-01-15T17:00:00Z'],
    [allow('until: 2027-01-15T17:00:00Z'), 'Did you mean expires?'],
    [rule('expires: 2027-01-15T17:00:00Z', 'deny: select'), 'Remove expires'],
    [rule('filter: region NOT IN user.regions'), 'write column IN user.NAME'],
    [rule('filter: NOT (a = 1 OR region = user.region)'), 'write column IN user.NAME'],
    [rule('filter: region <> user.region'), 'write column IN user.NAME'],
    [rule('columns: [a..b]', 'tag: pii'), `write '"a..b"'`],
    [rule('columns: [No.]', 'tag: pii'), `write '"No."'`],
    [rule('columns: [.a]', 'tag: pii'), 'Remove the stray dot'],
    [rule('columns: [a..b]', 'mask: hash'), 'Remove the stray dot'],
    [rule('columns: [X..1]', 'deny: select'), `write '"X..1"'`],
    [aTest('user: user:bob'), 'bare name'],
    [aTest('groups: [group:a]'), 'bare names'],
    [aTest('maksed: [a]\n    user: bob'), 'Did you mean masked?'],
    [aTest('masked: [a]\n    user: bob'), 'only with allowed: true'],
    [aTest('filtered: yes\n    user: bob'), 'Write filtered: true or filtered: false'],
    [aTest('hidden: []\n    user: bob\n    action: drop'), 'only with the action select'],
    [aTest('at: 2027-01-15\n    user: bob'), 'with its zone'],
    ['\n\nattributes:\n  sales: {a: b}', 'Did you mean user:sales or group:sales?'],
    ['\n\nattributes:\n  group: {sales: a}', 'Write each as group:sales:'],
    ['\n\nattributes:\n  group:sales: [eu]', 'Write each as group:sales:'],
    ['\nattributes:\n  user:a:\n    cost-centre: 1', 'Did you mean cost_centre?'],
    ['\nattributes:\n  user:a: {a: b}\n  User:a: {a: c}', 'is the same subject as user:a'],
    ['attributes: {user:a: {a: b}}\n---\nAttributes:\n  User:a: {c: d}', 'user:a already has attributes in'],
  ])('%j', async (text, fix) => {
    const { code, err } = await run('check', { 'a.yaml': text })
    expect([code, err]).toEqual([1, expect.stringContaining('a.yaml:4: ')])
    expect(err).toContain(fix)
  })

  test.each([
    rule('columns: [No., .a]', 'mask: hash'),
    rule(`columns: ['"X..1"']`, 'mask: hash'),
    rule(`columns: ['"No."', "*.a"]`, 'tag: pii'),
    allow('columns: [X..1]'),
  ])('but not %j', async (text) => {
    expect((await run('check', { 'a.yaml': text }, '--strict')).code).toBe(0)
  })
})

describe('check warns, and fails with --strict,', () => {
  test.each([
    ['["pii.*"]', '[pii.emial]', 10, 'give no column. Did you mean pii.email?'],
    ['["pii.*"]', '[secret]', 10, 'Did you mean tableTags?'],
    ['tableTags: [secret]', 'tableTags: [secrte]', 11, 'give no table. Did you mean secret?'],
    ['user.regions', 'user.region', 13, 'give nobody, so it matches no rows. Did you mean regions?'],
    ['[group:hr]', '"group:interns,contractors"', 11, 'write [group:interns, group:contractors]'],
    ['[user:ada]', 'user:ada, group:b', 4, 'write [user:ada, group:b]'],
    ['group:sales: {', 'group:sales,hr: {', 2, 'Give each its own entry'],
    ['[card.number,', '[a,\u00a0b,', 12, 'no-break space'],
    ['[secret], table', '[secret], follow: name, table', 9, 'leaves this tag behind'],
  ])('of %s written as %s', async (right, wrong, line, fix) => {
    const files = { 'a.yaml': POLICY.replace(right, wrong) }
    const { code, out } = await run('check', files)
    expect([code, out]).toEqual([0, expect.stringContaining(`a.yaml:${line}: warning: `)])
    expect(out).toContain(fix)
    expect((await run('check', files, '--strict')).code).toBe(1)
  })

  test("but not of a sound policy, or of a directory's name for a group", async () => {
    const files = { 'a.yaml': POLICY.replace('[group:hr]', '"group:cn=hr,ou=people"') }
    expect((await run('check', files, '--strict')).code).toBe(0)
  })
})
