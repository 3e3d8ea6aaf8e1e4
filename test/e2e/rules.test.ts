import { describe, expect, test } from 'vitest'
import { ok, tablePath } from '../support/client.ts'
import { unique, useLab } from '../support/lab.ts'
import { failure } from '../support/relay.ts'
import { restrictedTable } from '../support/scenes.ts'

const lab = useLab()

describe('the rules API', () => {
  test('creates, reads, replaces and deletes a rule, each in force at once', async () => {
    const ns = await lab.namespace('t')
    const rule = { id: unique('rule'), allow: ['select'], table: `lake.${ns}.t`, to: ['user:eve'] }
    const path = `/rules/${rule.id}`
    const loads = async () => [(await lab.eve.load(`${ns}.t`)).status, (await lab.ada.load(`${ns}.t`)).status]

    expect(await lab.admin.api('POST', '/rules', rule)).toMatchObject({
      status: 201,
      body: { ...rule, origin: 'api' },
    })
    expect((await lab.admin.api('POST', '/rules', rule)).status).toBe(409)
    expect(await loads()).toEqual([200, 404])
    const { body } = await lab.auditor.api('GET', path)
    expect((await lab.admin.api('PUT', path, { ...body, to: 'user:ada' })).status).toBe(200)
    expect(await loads()).toEqual([404, 200])
    expect((await lab.admin.api('DELETE', path)).status).toBe(204)
    expect(await loads()).toEqual([404, 404])
    expect((await lab.admin.api('GET', path)).status).toBe(404)
  })

  test('is for admins, whom it gives no data', async () => {
    const { from } = await restrictedTable(lab)
    const rule = { allow: 'all', namespace: 'lake', to: 'everyone' }
    for (const client of [lab.etl, lab.auditor, lab.steward])
      expect((await client.api('POST', '/rules', rule)).status).toBe(403)
    expect((await lab.etl.api('GET', '/rules')).status).toBe(403)
    expect((await lab.admin.load(from)).status).toBe(404)
  })

  test('pages through every rule once', async () => {
    await restrictedTable(lab)
    const ids = []
    for (let cursor = ''; cursor !== null && ids.length < 1000; ) {
      const { items, next } = (
        await ok(lab.admin.api('GET', `/rules?limit=2${cursor && `&cursor=${cursor}`}`))
      ).body
      ids.push(...items.map(({ id }) => id))
      cursor = next
    }
    expect(ids).toEqual((await lab.policy()).rules.map(({ id }) => id).sort())
    expect((await lab.admin.api('GET', '/rules?limit=1001')).status).toBe(400)
  })

  test.each([
    [{ allow: 'select', table: 'lake.a.t' }, 'whom it is for'],
    [{ allow: 'select', deny: 'select', table: 'lake.a.t', to: 'everyone' }, 'exactly one of allow'],
    [{ deny: 'read', table: 'lake.a.t' }, 'deny[0]'],
    [{ deny: 'select', table: 'lake.t' }, 'catalog.namespace.table'],
    [{ deny: 'select', table: 'lkae.a.t' }, 'no configured catalog'],
    [{ deny: 'select', table: 'lake.a.t', to: 'contractors' }, 'group:NAME'],
    [{ deny: 'select', table: 'lake.a.t', expect: 'user:ada' }, 'expect: unknown key'],
    [{ mask: 'hash', table: 'lake.a.t' }, 'columns'],
    [{ filter: 'a = 1; drop table t', table: 'lake.a.t' }, 'character 6'],
    [{ deny: 'select', table: 'lake.a.t', description: 'a\0b' }, 'NUL'],
  ])('refuses %j, naming the cause', async (rule, cause) => {
    const { policyVersion } = await lab.policy()
    const { status, error } = await lab.admin.api('POST', '/rules', rule)
    expect([status, error.message]).toEqual([400, expect.stringContaining(cause)])
    expect((await lab.policy()).policyVersion).toBe(policyVersion)
  })

  test('takes a deny while the catalog is failing', async () => {
    const { from } = await restrictedTable(lab)
    lab.relay.on(/./, () => failure(500))
    await lab.rule({ deny: 'select', table: `lake.${from}`, to: 'user:ada' })
    lab.relay.reset()
    expect((await lab.ada.load(from)).status).toBe(403)
  })
})

test('a role reaches its members, through other roles too', async () => {
  const ns = await lab.namespace('t')
  const [outer, inner] = [unique('outer'), unique('inner')]
  await lab.rule({ allow: 'select', table: `lake.${ns}.t`, to: `role:${outer}` })
  await ok(lab.admin.api('PUT', `/roles/${outer}`, { members: [`role:${inner}`] }))
  await ok(lab.admin.api('PUT', `/roles/${inner}`, { members: ['group:analysts', `role:${outer}`] }))
  expect([(await lab.ada.load(`${ns}.t`)).status, (await lab.eve.load(`${ns}.t`)).status]).toEqual([200, 404])

  await ok(lab.admin.api('DELETE', `/roles/${inner}`))
  expect((await lab.ada.load(`${ns}.t`)).status).toBe(404)
})

describe.each([
  ['a deny', (role) => ({ deny: 'select', to: role })],
  ["an allow's exception", (role) => ({ allow: 'select', to: 'user:ada', except: role })],
])('a role inside one that %s names', (_, ruleFor) => {
  async function nested() {
    const ns = await lab.namespace('t')
    const [outer, inner] = [unique('outer'), unique('inner')]
    const rule = { id: unique('rule'), table: `lake.${ns}.t`, ...ruleFor(`role:${outer}`) }
    const rules = [
      rule,
      ...(rule.deny ? [{ id: unique('read'), allow: 'select', table: rule.table, to: 'user:ada' }] : []),
    ]
    const apply = (roles) => lab.admin.api('POST', `/policy/apply?source=${ns}`, { roles, rules })
    await ok(apply({ [outer]: [`role:${inner}`], [inner]: ['user:ada'] }))
    return { outer, inner, rule, apply, mayLoad: async () => (await lab.ada.load(`${ns}.t`)).status === 200 }
  }

  test('is not deleted, by the API or by apply, and neither is the outer one', async () => {
    const { outer, inner, rule, apply, mayLoad } = await nested()
    for (const answer of [
      await lab.admin.api('DELETE', `/roles/${inner}`),
      await lab.admin.api('DELETE', `/roles/${outer}`),
      await apply({ [outer]: [`role:${inner}`] }),
    ]) {
      expect([answer.status, answer.body.error.message]).toEqual([409, expect.stringContaining(rule.id)])
    }
    expect(await mayLoad()).toBe(false)
  })

  test('is deleted by an apply that also takes it out of the outer one', async () => {
    const { outer, apply, mayLoad } = await nested()
    await ok(apply({ [outer]: [] }))
    expect(await mayLoad()).toBe(true)
  })
})

describe('policy apply', () => {
  async function applied() {
    const ns = await lab.namespace('orders')
    const table = `lake.${ns}.orders`
    const allow = { id: `${ns}-allow`, allow: 'select', table, to: 'user:ada' }
    const deny = { id: `${ns}-deny`, deny: 'select', table, to: 'user:carl' }
    const apply = (rules, query = '') =>
      lab.admin.api('POST', `/policy/apply?source=${ns}${query}`, { version: 1, rules })
    await ok(apply([allow, deny]))
    return { ns, allow, deny, apply }
  }

  test('a second time changes nothing, and deletes only what its own source wrote', async () => {
    const { ns, allow, deny, apply } = await applied()
    const { policyVersion } = await lab.policy()
    expect((await apply([allow, deny])).body).toMatchObject({ policyVersion, unchanged: 2, entries: [] })

    const byHand = await lab.rule({ deny: 'write', table: allow.table, to: 'user:eve' })
    await ok(lab.admin.api('POST', '/policy/apply?source=another', {}))
    await ok(apply([deny]))
    expect((await lab.rulesOn(`${ns}.orders`)).map(({ id }) => id).sort()).toEqual(
      [byHand.id, deny.id].sort(),
    )
  })

  test('never undoes a move or deletes a copy', async () => {
    const { ns, allow, deny, apply } = await applied()
    await ok(lab.etl.rename(`${ns}.orders`, `${ns}.sales`))

    expect((await apply([allow, deny])).body.entries).toMatchObject([{ id: allow.id, step: 'drift' }])
    expect(await apply([{ ...allow, to: 'user:eve' }, deny])).toMatchObject({
      status: 409,
      error: { reason: 'policy_drift', rows: [{ id: allow.id }] },
    })
    await ok(apply([{ ...allow, table: `lake.${ns}.sales` }]))

    expect((await lab.rulesOn(`${ns}.sales`)).map(({ origin }) => origin).sort()).toEqual(['copy', 'file'])
  })

  test('applies all or nothing', async () => {
    const { allow, deny, apply } = await applied()
    const before = await lab.policy()
    expect(
      (
        await apply([
          { ...allow, to: 'user:eve' },
          { ...deny, table: 'nowhere.a.t' },
        ])
      ).status,
    ).toBe(400)
    expect((await apply([], '&ifVersion=1')).status).toBe(409)
    expect(await lab.policy()).toEqual(before)
  })
})

test("/auth gives the caller's filters and masks, under the new name after a rename", async () => {
  const { from, to } = await restrictedTable(lab)
  await lab.rule({ filter: 'id > 9007199254740993', table: `lake.${from}`, to: 'user:ada' })
  await lab.rule({ mask: 'nullify', table: `lake.${from}`, columns: 'email', to: 'user:ada' })
  await ok(lab.etl.rename(from, to))

  const { filter, columnMasking } = (await ok(lab.ada.post(`${tablePath(to)}/auth`, { select: ['id'] }))).body

  expect(filter).toEqual([expect.stringContaining('"function":"GREATER_THAN","literals":[9007199254740993]')])
  expect(columnMasking).toEqual({ email: '{"name":"NULL"}' })
  expect((await lab.carl.post(`${tablePath(to)}/auth`, {})).body).toMatchObject({
    code: 403,
    error: { code: 403 },
  })
})

test('rules, bindings, tokens and a hold in doubt outlast a restart', async () => {
  const { from, to } = await restrictedTable(lab)
  const { token } = lab.ada
  lab.relay.once(/rename/, () => failure(500))
  await lab.etl.rename(from, to)
  await lab.close()
  await ok(lab.direct.rename(from, to))

  await lab.restart()

  await expect.poll(lab.holds).toEqual([])
  const headers = { authorization: `Bearer ${token}` }
  expect((await lab.eve.get(tablePath(to), { headers })).status).toBe(200)
  expect((await lab.carl.load(to)).status).toBe(403)
})

test('a write with If-Match that waits behind a rename does not move the allow back', async () => {
  const ns = await lab.namespace('a')
  const rule = { allow: 'select', table: `lake.${ns}.a`, to: 'user:eve' }
  const path = `/api/v1/rules/${(await lab.rule(rule)).id}`
  const save = (etag, description) =>
    lab.admin.request('PUT', path, { ...rule, description }, { headers: { 'if-match': etag } })
  await ok(save((await lab.admin.get(path)).headers.etag, 'first'))
  const { etag } = (await lab.admin.get(path)).headers

  const gate = lab.relay.pause(/tables\/rename/)
  const renaming = lab.etl.rename(`${ns}.a`, `${ns}.b`)
  await gate.reached
  const saving = save(etag, 'second')
  gate.release()
  await ok(renaming)

  expect((await saving).error.reason).toBe('conflict')
  expect((await lab.admin.get(path)).body).toMatchObject({ table: `lake.${ns}.b`, description: 'first' })
})
