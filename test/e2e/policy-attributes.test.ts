// Attributes through the API and the files, and pulling what renames do to tags, paths and expiry.
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { PolicyFiles } from '../../src/config/policy-files.ts'
import { ok } from '../support/client.ts'
import { unique, useLab } from '../support/lab.ts'
import { column, toSchema } from '../support/schema.ts'
import { folderWith, holdfast } from '../support/terminal.ts'

const lab = useLab()
const put = (subject, body) => lab.admin.api('PUT', `/attributes/${subject}`, body)

async function applied(source, text) {
  const path = join(folderWith({ 'a.yaml': text }), 'a.yaml')
  const read = () => readFileSync(path, 'utf8')
  const run = (verb, ...more) => holdfast(lab.admin, 'policy', verb, path, '--source', source, ...more)
  expect(await run('apply')).toMatchObject({ code: 0 })
  return { path, read, run, edit: (from, to) => writeFileSync(path, read().replace(from, to)) }
}

describe('the API', () => {
  test('takes the map itself or an item of its list, and deletes it', async () => {
    const subject = `group:${unique('g')}`
    const item = { subject, attributes: { regions: ['eu'], attributes: ['1', 'true'] } }
    const answer = { ...item, warnings: [] }
    expect((await put(subject, { regions: 'eu', attributes: [1, true] })).body).toEqual(answer)
    expect((await lab.auditor.api('GET', '/attributes')).body.items).toContainEqual(item)
    for (const body of [item, answer]) expect((await put(subject, body)).body).toEqual(answer)
    expect((await put(subject, { attributes: { a: 'b' } })).body.attributes).toEqual({ a: ['b'] })
    expect((await lab.admin.api('DELETE', `/attributes/${subject}`)).status).toBe(204)
    expect((await lab.admin.api('DELETE', `/attributes/${subject}`)).status).toBe(404)
  })

  test.each([
    ['sales', { a: 'b' }, 'must be user:NAME'],
    ['user:a', { 'a-b': 'c' }, 'must be letters, digits or _'],
    ['user:a', { a: [null] }, 'must be text, a number, true or false'],
    ['user:a', { subject: 'user:b', attributes: {} }, 'not the one in the path'],
    ['user:a', [], 'not valid'],
  ])('refuses %s with %j', async (subject, body, message) => {
    expect((await put(subject, body)).error).toMatchObject({
      code: 400,
      message: expect.stringContaining(message),
    })
  })

  test('warns of a role that does not exist', async () => {
    expect((await put('role:ghosts', { a: 1 })).body.warnings).toEqual([
      expect.stringContaining('no such role'),
    ])
  })

  test('lets only admins write, and only readers of the policy read', async () => {
    expect((await lab.auditor.api('PUT', '/attributes/user:a', {})).status).toBe(403)
    expect((await lab.auditor.api('DELETE', '/attributes/user:a')).status).toBe(403)
    expect((await lab.eve.api('GET', '/attributes')).status).toBe(403)
  })

  test('gives a whole policy that plans no changes', async () => {
    await ok(put('user:whole', { b: ['z', 'a'], aa: 1 }))
    const policy = await lab.policy()
    expect(policy.attributes['user:whole']).toEqual({ b: ['z', 'a'], aa: ['1'] })
    expect((await ok(lab.admin.api('POST', '/policy/plan?source=whole', policy))).body.entries).toEqual([])
  })
})

describe('attributes in files', () => {
  async function project() {
    const id = unique('s')
    const text = `attributes:\n  # Europe\n  Group:${id}:\n    id: [7, 01234]   # offices\n    regions: [eu, uk]\n  user:${id}: {regions: us}\n`
    const live = async (kind = 'group') => (await lab.policy()).attributes[`${kind}:${id}`]
    return { id, live, ...(await applied(id, text)) }
  }

  test('are created as they are written, changed and deleted', async () => {
    const { id, run, edit, live } = await project()
    expect(await live()).toEqual({ id: ['7', '01234'], regions: ['eu', 'uk'] })
    edit('eu, uk', 'eu')
    edit(/ {2}user:.*\n/, '')
    const { out } = await run('plan')
    expect(out).toMatch(new RegExp(`~ attributes group:${id}  \\(.*a.yaml:3\\)`))
    expect(out).toContain('-     regions: [eu, uk]\n+     regions: [eu]')
    await run('apply')
    expect([(await live()).regions, await live('user')]).toEqual([['eu'], undefined])
  })

  test('drift, and pull merges them value by value', async () => {
    const { id, run, edit, read, live } = await project()
    await ok(put(`group:${id}`, { id: ['7', '01234'], regions: ['eu', 'ch'], tier: 1 }))
    await ok(lab.admin.api('DELETE', `/attributes/user:${id}`))
    expect((await run('apply')).out).toContain('2 drifted')
    edit('eu, uk', 'eu, uk, no')
    expect(await run('apply')).toMatchObject({
      code: 1,
      err: expect.stringMatching(/a.yaml:3: .*policy pull/),
    })

    await run('pull')
    expect(read()).toBe(
      `attributes:\n  # Europe\n  Group:${id}:\n    id: [7, "01234"] # offices\n    regions: [eu, ch, no]\n    tier: ["1"]\n`,
    )
    expect((await run('apply')).code).toBe(0)
    expect((await live()).regions).toEqual(['eu', 'ch', 'no'])
    expect((await run('plan', '--detailed-exitcode')).code).toBe(0)
  })

  test('lose an edit to one that was deleted in Holdfast, and pull says so', async () => {
    const { id, run, edit } = await project()
    await ok(put(`user:${id}`, {}))
    edit('regions: us', 'regions: [us, ca]')
    expect((await run('pull')).out).toContain('regions replaced your edit, which was ["ca"]')
    expect((await run('plan', '--detailed-exitcode')).code).toBe(0)
  })

  test("are pulled into a new folder, with the API's on request", async () => {
    const { id, live } = await project()
    const folder = join(folderWith({}), 'new')
    const run = (...args) => holdfast(lab.auditor, 'policy', ...args, folder, '--source', id)
    await run('pull')
    expect(new PolicyFiles(folder).policy).toEqual({
      version: 1,
      roles: {},
      rules: [],
      attributes: { [`group:${id}`]: await live(), [`user:${id}`]: { regions: ['us'] } },
    })
    await ok(put(`role:${id}`, { id: 'a' }))
    expect((await run('pull', '--all')).out).toContain(`added attributes role:${id}`)
    expect((await run('plan', '--detailed-exitcode')).code).toBe(0)
  })

  test("do not replace someone else's", async () => {
    const { id } = await project()
    const document = { attributes: { [`user:${id}`]: { regions: 'all' } } }
    expect((await lab.admin.api('POST', '/policy/apply?source=other', document)).error.reason).toBe(
      'conflict',
    )
  })
})

test('pull follows tag rules, their copies, paths and an expiring allow through renames', async () => {
  const ns = await lab.namespace()
  const columns = (parent) => [
    column(1, 'email'),
    column(2, parent, { type: 'struct', fields: [column(3, 'street'), column(4, 'city')] }),
  ]
  await ok(lab.etl.create(`${ns}.a`, { columns: columns('address') }))
  const { path, run } = await applied(
    ns,
    `rules:
  - { id: ${ns}-tag, tag: pii, table: lake.${ns}.a, columns: [email, address.street], types: string }
  - { id: ${ns}-mask, mask: hash, namespace: lake.${ns}, columnTags: pii, to: user:eve }
  - { id: ${ns}-filter, filter: address.city = 'x', table: lake.${ns}.a, to: user:eve }
  - { id: ${ns}-read, allow: select, table: lake.${ns}.a, to: user:eve, expires: 2999-01-15T18:00:00+01:00 }
`,
  )
  await ok(lab.etl.commit(`${ns}.a`, toSchema(columns('home'))))
  await ok(lab.etl.rename(`${ns}.a`, `${ns}.b`))
  expect((await run('pull')).code).toBe(0)

  const { rules } = new PolicyFiles(path).policy
  const table = `lake.${ns}.b`
  expect(rules.filter((rule) => rule.table === table)).toEqual(
    expect.arrayContaining([
      expect.objectContaining({
        tag: ['pii'],
        types: ['string'],
        columns: expect.arrayContaining(['home.street']),
      }),
      expect.objectContaining({ filter: "home.city = 'x'" }),
      expect.objectContaining({ allow: ['select'], expires: '2999-01-15T18:00:00+01:00' }),
    ]),
  )
  const live = (await lab.policy()).rules.filter(({ id }) => id.startsWith(ns))
  expect(rules.map(({ id }) => id).sort()).toEqual(live.map(({ id }) => id).sort())
  expect((await run('plan', '--detailed-exitcode')).code).toBe(0)
  expect((await run('apply')).out).toContain('0 created, 0 changed, 0 deleted')
})
