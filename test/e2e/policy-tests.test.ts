// A policy's tests and warnings, in `policy test`, `plan` and `apply`.
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { ok } from '../support/client.ts'
import { useLab } from '../support/lab.ts'
import { column } from '../support/schema.ts'
import { folderWith, holdfast } from '../support/terminal.ts'

const lab = useLab()

const struct = (...fields) => ({ type: 'struct', fields })
const COLUMNS = [
  column(1, 'id', 'long'),
  column(2, 'email'),
  column(3, 'has_email', 'boolean'),
  column(4, 'address', struct(column(7, 'street'), column(8, 'city'))),
  column(5, 'card', struct(column(9, 'number'), column(10, 'owner'))),
  column(6, 'items', {
    type: 'list',
    'element-id': 11,
    'element-required': false,
    element: struct(column(12, 'sku')),
  }),
]

/** A table `t` that Holdfast has not seen, and a file whose line 8 is `last`. No rule names the table. */
async function project(last) {
  const ns = await lab.namespace()
  await ok(lab.direct.create(`${ns}.t`, { columns: COLUMNS }))
  const text = `rules:
  - { id: NS-read, allow: select, namespace: lake.NS, to: group:analysts }
  - { id: NS-tag, tag: NS, namespace: lake.NS, columns: ["*email", address.street, items.sku], types: string }
  - { id: NS-mask, mask: hash, namespace: lake.NS, columnTags: NS, to: group:analysts }
  - { id: NS-deny, deny: select, namespace: lake.NS, columns: card.number, to: group:analysts }

${last.includes('id:') ? '' : 'tests:'}
  - { ${last} }
`
  const path = join(folderWith({ 'a.yaml': text.replaceAll('NS', ns) }), 'a.yaml')
  const run = (verb, ...more) => holdfast(lab.admin, 'policy', verb, path, '--source', ns, ...more)
  const isApplied = async () => (await lab.policy()).rules.some(({ source }) => source === ns)
  return { ns, path, run, isApplied }
}

const ADA = 'user: ada, table: lake.NS.t, allowed: true'

describe('a test', () => {
  test("passes on the proposed policy, with the table's columns and a client's own groups", async () => {
    const { run, isApplied } = await project(
      `${ADA}, rawAccess: false, masked: [email, address.street, items.sku, items], hidden: [card, card.owner], clear: [has_email, address.city]`,
    )
    expect(await run('test')).toMatchObject({ code: 0, out: '1 test passed.' })
    expect(await run('plan')).toMatchObject({ code: 0, out: expect.stringContaining('1 test passed.') })
    expect(await isApplied()).toBe(false)
    expect(await run('apply')).toMatchObject({ code: 0, out: expect.stringContaining('1 test passed.') })
    expect(await isApplied()).toBe(true)
  })

  test.each([
    [`${ADA}, masked: has_email`, 'expected has_email masked, but it is clear'],
    [`${ADA}, masked: address`, 'but it is masked only in part'],
    [`${ADA}, masked: address.stret`, 'no such column (did you mean address.street?)'],
    [`${ADA}, masked: []`, 'expected nothing masked, but email, address and items are'],
    [`${ADA}, hidden: []`, 'expected nothing hidden, but card is'],
    ['user: ada, table: lkae.NS.t, allowed: false', 'names no configured catalog'],
  ])('stops apply and fails plan: %s', async (fields, message) => {
    const { run, isApplied } = await project(fields)
    for (const verb of ['apply', 'plan', 'test']) {
      const { code, out, err } = await run(verb)
      const line = `${out}\n${err}`.split('\n').find((each) => each.includes('a.yaml:8: test of select on'))
      expect([verb, code, line]).toEqual([verb, 1, expect.stringContaining(message)])
    }
    expect(await isApplied()).toBe(false)
  })

  test('of a table that does not exist yet goes by its name, and says so', async () => {
    const { ns, run } = await project(
      'user: ada, table: lake.NS.later, allowed: true, masked: [email, address.street]',
    )
    expect(await run('apply')).toMatchObject({
      code: 0,
      out: expect.stringContaining(`Tested by name, since Holdfast knows no such table: lake.${ns}.later.`),
    })
  })

  test('counts the rules that are not in the files, unless it is run offline', async () => {
    const { ns, run } = await project('user: eve, table: lake.NS.t, allowed: false')
    expect((await run('apply')).code).toBe(0)
    await lab.rule({ allow: 'select', namespace: `lake.${ns}`, to: 'user:eve' })
    expect((await run('apply')).code).toBe(1)
    expect((await run('test')).code).toBe(1)
    expect((await run('test', '--offline')).code).toBe(0)
    expect((await run('pull')).code).toBe(0)
  })

  test('never falls back to the files when a server is named', async () => {
    const { path } = await project('user: eve, table: lake.NS.t, allowed: false')
    expect((await holdfast(lab.eve, 'policy', 'test', path)).err).toContain('is not in access.admin')
    expect((await holdfast(undefined, 'policy', 'test', path, '--url', lab.url)).err).toContain(
      'Give --token',
    )
  })

  test('leaves a plan at a version that can be applied, though it binds its table', async () => {
    const { ns, run } = await project(`${ADA}, masked: email`)
    await lab.rule({ mask: 'nullify', namespace: `lake.${ns}`, columns: 'id', to: 'user:eve' })
    const { policyVersion } = JSON.parse((await run('plan', '--json')).out)
    expect((await run('apply', '--if-version', String(policyVersion))).code).toBe(0)
  })

  test('that fails is a 409 from apply, and a problem of the plan', async () => {
    const before = await lab.policy()
    const document = {
      roles: { never: [] },
      attributes: { 'user:never': { a: 1 } },
      tests: [{ user: 'eve', table: 'lake.no.t', allowed: true }],
    }
    const row = {
      kind: 'test',
      id: '0',
      message: expect.stringContaining('expected allowed: true, but it is false'),
    }
    const send = (verb) => lab.admin.api('POST', `/policy/${verb}?source=never`, document)
    expect((await send('apply')).error).toMatchObject({
      code: 409,
      reason: 'policy_test_failed',
      rows: [row],
    })
    expect((await send('plan')).body.problems).toEqual([row])
    expect(await lab.policy()).toEqual(before)
  })
})

describe('a warning', () => {
  const mask = (fields) => `id: NS-more, mask: nullify, ${fields}`

  test.each([
    [mask('table: lake.NS.t, columns: emial'), 'Did you mean email?'],
    [
      mask('table: lake.NS.t, columns: id, to: "group:interns,contractors"'),
      '[group:interns, group:contractors]',
    ],
    [mask('table: lake.NS.t, columns: "id, email"'), 'write [id, email]'],
    [mask('table: lake.NS.t, columns: id, except: role:ghost'), 'no such role'],
    [mask('table: lake.NS.t, columns: id, follow: name'), 'Remove follow'],
  ])('is printed once with its place, and stops only a strict plan or apply: %s', async (rule, fix) => {
    const { run, isApplied } = await project(rule)
    const outcome = async (...args) => {
      const { code, err } = await run(...args)
      const warnings = err.split('\n').filter((line) => line.includes('warning: '))
      expect(warnings).toEqual([expect.stringContaining('a.yaml:8: warning: ')])
      expect(warnings[0]).toContain(fix)
      return [code, await isApplied()]
    }
    expect(await outcome('plan')).toEqual([0, false])
    expect(await outcome('plan', '--strict')).toEqual([1, false])
    expect(await outcome('apply', '--strict')).toEqual([1, false])
    expect(await outcome('apply')).toEqual([0, true])
    expect(await outcome('plan', '--strict')).toEqual([1, true])
  })

  test('of a role that only the files lack is left to check', async () => {
    const { ns, path, run } = await project(mask('table: lake.NS.t, columns: id, except: role:NS'))
    await ok(lab.admin.api('PUT', `/roles/${ns}`, { members: 'user:ada' }))
    expect((await holdfast(undefined, 'policy', 'check', path, '--strict')).code).toBe(1)
    expect(await run('apply', '--strict')).toMatchObject({ code: 0, err: '' })
  })

  test('is a sentence in the answers of plan and apply', async () => {
    const ns = await lab.namespace('orders')
    const rules = [{ id: ns, mask: 'hash', table: `lake.${ns}.orders`, columns: 'emial' }]
    const send = (route) => lab.admin.api('POST', `/policy/${route}source=${ns}`, { rules })
    expect((await send('apply?strict=true&')).error).toMatchObject({ code: 409, reason: 'policy_warnings' })
    for (const route of ['plan?', 'apply?']) {
      expect((await send(route)).body).toMatchObject({
        warnings: [expect.stringContaining('Did you mean email?')],
        warned: [{ kind: 'rule', id: ns }],
      })
    }
  })
})

describe('a path', () => {
  test.each(['email.domain', 'address..street', 'address.'])(
    'that cannot exist, such as %s, is refused at its line',
    async (path) => {
      const { run, isApplied } = await project(
        `id: NS-more, mask: nullify, table: lake.NS.t, columns: [${path}]`,
      )
      const refusal = expect.stringMatching(/a\.yaml:8: Rule .* cannot exist/)
      expect(await run('apply')).toMatchObject({ code: 1, err: refusal })
      expect(await run('plan')).toMatchObject({ code: 1, out: refusal })
      expect(await isApplied()).toBe(false)
    },
  )

  test('with an empty step is applied if a column has that name', async () => {
    const { ns, run } = await project('id: NS-more, mask: nullify, table: lake.NS.odd, columns: [No., X..1]')
    await ok(lab.direct.create(`${ns}.odd`, { columns: [column(1, 'No.'), column(2, 'X..1')] }))
    expect((await run('apply')).code).toBe(0)
  })
})
