import { existsSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { ok } from '../support/client.ts'
import { useLab } from '../support/lab.ts'
import { folderWith, holdfast } from '../support/terminal.ts'

const lab = useLab()

/** A namespace with `orders`, and a file of its own source that lets analysts read it and masks it for eve. */
async function project({ isApplied = true } = {}) {
  const ns = await lab.namespace('orders')
  const text = `# Sales
roles:
  ${ns}: [user:eve]

rules:
  # Everyone in analytics
  - id: ${ns}-read
    allow: [select]
    table: lake.${ns}.orders   # the main one
    to: [group:analysts]

  - id: ${ns}-mask
    mask: hash
    table: lake.${ns}.orders
    columns: [email]
    to: [role:${ns}]
`
  const path = join(folderWith({ 'sales.yaml': text }), 'sales.yaml')
  const read = () => readFileSync(path, 'utf8')
  const run = (verb, ...more) => holdfast(lab.admin, 'policy', verb, path, '--source', ns, ...more)
  if (isApplied) expect(await run('apply')).toMatchObject({ code: 0, err: '' })
  return { ns, text, read, run, edit: (from, to) => writeFileSync(path, read().replace(from, to)) }
}

describe('plan', () => {
  test('changes nothing, and its exit code tells CI whether apply would', async () => {
    const { ns, run } = await project({ isApplied: false })
    const before = await lab.policy()
    const planned = await run('plan', '--detailed-exitcode')
    expect(planned.code).toBe(2)
    expect(planned.out).toMatch(
      new RegExp(`^\\+ rule ${ns}-read  \\(.*sales.yaml:7\\)\n\\+ +allow: \\[select\\]`, 'm'),
    )
    expect(planned.out).toContain('3 to create, 0 to change, 0 to delete')
    expect((await run('plan')).code).toBe(0)
    expect(await lab.policy()).toEqual(before)

    await run('apply')
    expect(await run('plan', '--detailed-exitcode')).toMatchObject({
      code: 0,
      out: expect.stringContaining('No changes'),
    })
  })

  test('reads like a diff, and names exactly those whose loads are then refused', async () => {
    const { ns, run, edit } = await project()
    edit(`to: [role:${ns}]`, 'to: [group:contractors]')
    const { out } = await run('plan')
    expect(out).toContain(`-     to: [role:${ns}]\n+     to: [group:contractors]`)
    expect(out).toContain(
      `group:contractors, if also in group:analysts, on lake.${ns}.orders (rule ${ns}-mask)`,
    )
    const { losesRawAccess } = JSON.parse((await run('plan', '--json')).out)
    expect(losesRawAccess.map(({ subject }) => subject)).toEqual(['group:contractors', 'user:carl'])

    expect((await lab.carl.load(`${ns}.orders`)).status).toBe(200)
    await run('apply')
    expect((await lab.carl.load(`${ns}.orders`)).status).toBe(403)
    expect((await lab.ada.load(`${ns}.orders`)).status).toBe(200)
  })

  test.each([
    ['an allow is withdrawn', { allow: 'select' }, undefined, ['user:kim']],
    ['an allow is narrowed', { allow: 'select' }, { allow: 'select', columns: 'id' }, ['user:kim']],
    ['an allow becomes a deny', { allow: 'select' }, { deny: 'drop' }, ['user:kim']],
    ['an allow is added', undefined, { allow: 'select' }, []],
    ['a deny is withdrawn', { deny: 'select' }, undefined, []],
  ])('lists the losses when %s', async (_, before, after, losers) => {
    const ns = await lab.namespace('orders')
    const send = (verb, effect) => {
      const rules = effect ? [{ id: ns, table: `lake.${ns}.orders`, to: 'user:kim', ...effect }] : []
      return ok(lab.admin.api('POST', `/policy/${verb}?source=${ns}`, { rules }))
    }
    await send('apply', before)
    expect((await send('plan', after)).body.losesRawAccess.map(({ subject }) => subject)).toEqual(losers)
  })

  test('sees a loss that comes only from a role gaining a member', async () => {
    const { run, edit } = await project()
    edit('[user:eve]', '[user:eve, user:etl]')
    expect(JSON.parse((await run('plan', '--json')).out).losesRawAccess).toMatchObject([
      { subject: 'user:etl', count: 1 },
    ])
  })
})

describe('apply changes nothing, and plan fails too, when', () => {
  test.each([
    [
      'a mask does not fit its column',
      'mask: hash',
      'mask: year',
      /sales.yaml:12: .*does not take the year mask/,
    ],
    ['a catalog is mistyped', 'table: lake.', 'table: lkae.', /sales.yaml:7: .*no configured catalog/],
    ['a role that a mask is for is deleted', /roles:\n.*/, '', /would free its members/],
  ])('%s', async (_, from, to, message) => {
    const { run, edit } = await project()
    const before = await lab.policy()
    edit('group:analysts', 'everyone')
    edit(from, to)
    expect(await run('plan')).toMatchObject({ code: 1, out: expect.stringMatching(message) })
    expect(await run('apply')).toMatchObject({ code: 1, err: expect.stringMatching(message) })
    expect(await lab.policy()).toEqual(before)
  })
})

test('--if-version applies a plan only while no rule has changed since', async () => {
  const { ns, run } = await project({ isApplied: false })
  const planned = async () => String(JSON.parse((await run('plan', '--json')).out).policyVersion)
  const stale = await planned()
  // A pattern binds no table, so the apply will bind `orders` and take a version on the way.
  await lab.rule({ mask: 'nullify', table: `lake.${ns}.*`, columns: 'region', to: 'user:eve' })
  expect(await run('apply', '--if-version', stale)).toMatchObject({
    code: 1,
    err: expect.stringContaining('Plan again'),
  })
  expect(await run('apply', '--if-version', await planned())).toMatchObject({ code: 0 })
})

describe('after a rename', () => {
  async function renamed() {
    const made = await project()
    await ok(lab.etl.rename(`${made.ns}.orders`, `${made.ns}.sales`))
    return made
  }

  test('apply leaves the move alone and refuses an edit to it', async () => {
    const { ns, run, edit } = await renamed()
    const applied = await run('apply')
    expect(applied.out).toContain(`table: lake.${ns}.orders in the files, lake.${ns}.sales in Holdfast`)
    expect((await lab.ada.load(`${ns}.sales`)).status).toBe(200)
    edit('group:analysts', 'everyone')
    expect(await run('apply')).toMatchObject({
      code: 1,
      err: expect.stringMatching(/sales.yaml:7: .*policy pull/),
    })
  })

  test('pull rewrites the moved name and adds the copy, keeping comments, order and unapplied edits', async () => {
    const { ns, text, run, read, edit } = await renamed()
    edit('[group:analysts]', '[group:analysts, user:eve]')
    expect((await run('pull')).code).toBe(0)
    const copy = (await lab.rulesOn(`${ns}.sales`)).find(({ origin }) => origin === 'copy')
    expect(
      read(),
    ).toBe(`${text.replace('orders   # the main', 'sales # the main').replace('analysts]', 'analysts, user:eve]')}
  - id: ${copy.id}
    mask: hash
    table: lake.${ns}.sales
    columns: [email]
    to: [role:${ns}]
`)
    expect((await run('apply')).out).toContain('0 created, 1 changed, 0 deleted')
    expect((await run('plan', '--detailed-exitcode')).code).toBe(0)
    expect((await run('pull')).out).toBe('The files are up to date.')
  })

  test('a pulled copy can be edited in the files, but leaving it out never deletes it', async () => {
    const { ns, run, edit } = await renamed()
    await run('pull')
    await run('apply')
    edit(/(~\w+\n +mask:) hash/, '$1 nullify')
    expect((await run('apply')).code).toBe(0)
    edit(/ {2}- id: \S+~[\s\S]*/, '')
    expect((await run('apply')).code).toBe(0)
    expect(await lab.rulesOn(`${ns}.sales`)).toContainEqual(
      expect.objectContaining({ mask: 'nullify', origin: 'copy', copiedFrom: `${ns}-mask` }),
    )
  })

  test('plan says that an edit to a restriction does not reach its copy', async () => {
    const { ns, run, edit } = await renamed()
    edit('mask: hash', 'mask: nullify')
    expect((await run('plan')).out).toContain(
      `on lake.${ns}.sales, which the change to ${ns}-mask does not reach`,
    )
  })
})

test('pull removes an allow that went with its table, and takes in a role edited through the API', async () => {
  const { ns, run, read } = await project()
  await ok(lab.etl.drop(`${ns}.orders`))
  await ok(lab.admin.api('PUT', `/roles/${ns}`, { members: ['user:ada'] }))
  await run('pull')
  expect(read()).not.toContain(`${ns}-read`)
  expect(read()).toContain(`${ns}: [user:ada]`)
  expect((await run('plan', '--detailed-exitcode')).code).toBe(0)
})

test('pull into a new folder writes a policy that plans no changes', async () => {
  const { ns } = await project()
  const folder = join(folderWith({}), 'policies')
  const run = (...args) => holdfast(lab.auditor, 'policy', ...args, folder, '--source', ns)
  const pulled = async (...args) =>
    JSON.parse((await run('pull', '--json', ...args)).out).entries.map(({ id }) => id)
  expect((await pulled()).sort()).toEqual([ns, `${ns}-mask`, `${ns}-read`])
  const { id } = await lab.rule({ deny: 'drop', namespace: `lake.${ns}` })
  expect(await pulled('--all')).toContain(id)
  expect((await run('plan', '--detailed-exitcode')).code).toBe(0)
})

test('a pull that fails leaves no empty policy to apply', async () => {
  const folder = join(folderWith({}), 'policies')
  expect((await holdfast(lab.eve, 'policy', 'pull', folder)).code).toBe(1)
  expect(existsSync(folder)).toBe(false)
})

test('pull merges a list that changed on both sides, and says which other edit gave way', async () => {
  const { ns, run, edit } = await project()
  const path = `/rules/${ns}-mask`
  const { body } = await lab.admin.api('GET', path)
  const to = [...body.to, 'group:theirs']
  await ok(lab.admin.api('PUT', path, { mask: 'redact', table: body.table, columns: body.columns, to }))
  edit(`to: [role:${ns}]`, `to: [role:${ns}, group:mine]`)
  edit('mask: hash', 'mask: last4')

  expect((await run('pull')).out).toContain(`Holdfast's mask replaced your edit, which was "last4"`)
  expect(await run('apply')).toMatchObject({ code: 0 })
  const after = (await lab.admin.api('GET', path)).body
  expect([after.mask, after.to.toSorted()]).toEqual(['redact', [...to, 'group:mine'].sort()])
})

test.for([
  ['allow', ['select', 'write'], ['select'], ['all']],
  ['to', ['user:a', 'user:b'], ['user:b'], ['user:a']],
  ['columns', ['id', 'email'], ['id', 'mail'], ['id']],
])(
  'an edit of %s that cannot be merged is refused, and pull says that it gave way',
  async ([field, applied, live, written]) => {
    const ns = await lab.namespace()
    const rule = (value) => ({ id: ns, allow: 'select', table: `lake.${ns}.t`, to: 'user:a', [field]: value })
    const path = join(folderWith({}), 'a.json')
    const run = (verb) => holdfast(lab.admin, 'policy', verb, path, '--source', ns)
    await ok(lab.admin.api('POST', `/policy/apply?source=${ns}`, { rules: [rule(applied)] }))
    await ok(lab.admin.api('PUT', `/rules/${ns}`, rule(live)))
    writeFileSync(path, JSON.stringify({ rules: [rule(written)] }))

    expect((await run('apply')).code).toBe(1)
    expect((await run('pull')).out).toContain(`replaced your edit, which was ${JSON.stringify(written)}`)
    expect(await run('apply')).toMatchObject({ code: 0 })
  },
)

describe("with someone else's entries repeated in the files, apply", () => {
  const apply = (source, document) => lab.admin.api('POST', `/policy/apply?source=${source}`, document)
  const stepsOf = async (...args) => (await ok(apply(...args))).body.entries.map(({ step }) => step)

  test('does not undo their move, or bring back an allow that went with its table', async () => {
    const ns = await lab.namespace('a')
    const rules = [{ id: ns, allow: 'select', table: `lake.${ns}.a`, to: 'user:eve' }]
    await lab.rule(rules[0])
    expect(await stepsOf(ns, { rules })).toEqual([])
    expect((await apply(ns, { rules: [{ ...rules[0], to: 'user:ada' }] })).error.reason).toBe('conflict')

    await ok(lab.etl.rename(`${ns}.a`, `${ns}.b`))
    expect(await stepsOf(ns, { rules })).toEqual(['drift'])
    await ok(lab.etl.drop(`${ns}.b`))
    expect(await stepsOf(ns, { rules })).toEqual(['drift'])
    await ok(lab.etl.create(`${ns}.a`))
    expect((await lab.eve.load(`${ns}.a`)).status).toBe(404)
  })

  test('takes over a restriction that they withdrew, with its roles and no other', async () => {
    const ns = await lab.namespace()
    const document = {
      roles: { [ns]: ['user:eve'], [`${ns}-outer`]: [`role:${ns}-inner`], [`${ns}-inner`]: ['user:ada'] },
      rules: [{ id: ns, deny: 'drop', namespace: `lake.${ns}`, to: `role:${ns}-outer` }],
    }
    await ok(apply(`${ns}-first`, document))
    expect(await stepsOf(ns, document)).toEqual([])
    expect(await stepsOf(`${ns}-first`, {})).toEqual(Array(4).fill('delete'))
    expect(await stepsOf(ns, document)).toEqual(['drift', 'create', 'create', 'create'])
  })

  test('does not delete a role that another source has made anew', async () => {
    const ns = await lab.namespace()
    await ok(apply(`${ns}-first`, { roles: { [ns]: ['user:eve'] } }))
    await ok(lab.admin.api('DELETE', `/roles/${ns}`))
    await ok(apply(ns, { roles: { [ns]: ['user:ada'] } }))
    await ok(apply(`${ns}-first`, {}))
    expect((await lab.policy()).roles[ns]).toEqual(['user:ada'])
  })
})
