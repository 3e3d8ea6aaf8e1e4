import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { COLUMNS, ok } from '../support/client.ts'
import { unique, useLab } from '../support/lab.ts'
import { column } from '../support/schema.ts'
import { folderWith, holdfast } from '../support/terminal.ts'

const lab = useLab()

const [SOON, LATER] = ['2998-01-01T00:00:00Z', '2999-01-01T00:00:00Z']
const address = column(5, 'address', { type: 'struct', fields: [column(6, 'street'), column(7, 'city')] })
const read = { allow: 'select', to: 'user:kim' }
const hash = { mask: 'hash', columns: 'email' }
const pii = { tag: 'pii', columns: 'email' }
const byTag = { mask: 'hash', columnTags: 'pii' }

/** Applies one document and plans another. Rules are on `orders`, and `ROLE` stands for a role of the test's own. */
async function change(before, after) {
  const ns = unique('ns')
  await ok(lab.direct.createNamespace(ns))
  await ok(lab.direct.create(`${ns}.orders`, { columns: [...COLUMNS, address] }))
  // A rule that names the table has Holdfast load it.
  await lab.rule({ deny: 'drop', table: `lake.${ns}.orders`, to: 'user:nobody' })
  const documentOf = (given) => {
    const { rules, ...rest } = Array.isArray(given) ? { rules: given } : given
    const scoped = rules.map((rule, n) => ({
      id: `${ns}-${n}`,
      ...(rule.namespace ? {} : { table: 'lake.NS.orders' }),
      ...rule,
    }))
    return JSON.stringify({ ...rest, rules: scoped }).replace(/ROLE|NS/g, ns)
  }
  await ok(lab.admin.api('POST', `/policy/apply?source=${ns}`, documentOf(before)))
  const path = join(folderWith({ 'policy.yaml': documentOf(after) }), 'policy.yaml')
  const { out } = await holdfast(lab.admin, 'policy', 'plan', path, '--source', ns)
  const section = (heading) =>
    (out.split(`${heading}\n`)[1]?.split('\n\n')[0].split('\n') ?? []).map((line) =>
      line.trim().replaceAll(`lake.${ns}.`, '').replaceAll(`${ns}-`, '').replaceAll(ns, 'ROLE'),
    )
  return {
    gains: [...section('Would gain access:'), ...section('Would lose a mask, filter or deny:')],
    losses: section('Would lose raw access:'),
  }
}

describe('plan says who gains when', () => {
  const own = { filter: 'region IN user.regions', to: 'group:sales' }
  const sales = { allow: 'select', to: 'group:sales' }
  const unmasked = ['user:kim loses the mask of email on orders (rule 1)']
  test.each([
    [
      'an allow is new',
      [],
      [{ ...read, expires: SOON }],
      [`user:kim gains select on orders until ${SOON} (rule 0)`],
    ],
    [
      'an allow has more actions',
      [read],
      [{ ...read, allow: ['select', 'drop'] }],
      ['user:kim gains drop on orders (rule 0)'],
    ],
    [
      'an allow has more columns',
      [{ ...read, columns: 'id' }],
      [{ ...read, columns: ['id', 'email'] }],
      ['user:kim gains select of email on orders (rule 0)'],
    ],
    [
      'an allow has another way in',
      [{ ...read, via: 'catalog' }],
      [read],
      ['user:kim gains select on orders, only through an engine (rule 0)'],
    ],
    [
      'an allow is for a namespace',
      [],
      [{ ...read, namespace: 'lake.NS' }],
      ['user:kim gains select on orders, and others in * (rule 0)'],
    ],
    [
      'an allow lasts longer',
      [{ ...read, expires: SOON }],
      [{ ...read, expires: LATER }],
      [`user:kim gains select on orders from ${SOON} until ${LATER} (rule 0)`],
    ],
    [
      'an expired allow is renewed',
      [{ ...read, expires: '2020-01-01T00:00:00Z' }],
      [read],
      ['user:kim gains select on orders (rule 0)'],
    ],
    [
      'a deny is deleted',
      [read, { deny: 'select' }],
      [read],
      ['user:kim loses the deny of select on orders (rule 1)'],
    ],
    [
      'a deny of a field is deleted',
      [read, { deny: 'select', columns: 'address.city' }],
      [read],
      ['user:kim loses the deny of select of address on orders (rule 1)'],
    ],
    ['a mask is deleted', [read, hash], [read], unmasked],
    ['a mask has a new exception', [read, hash], [read, { ...hash, except: 'user:kim' }], unmasked],
    ['a tag is removed', [read, byTag, pii], [read, byTag], unmasked],
    [
      'a mask is changed',
      [read, hash],
      [read, { ...hash, mask: 'last4' }],
      ['user:kim gets another mask (last4) of email on orders (rule 1)'],
    ],
    [
      'a mask has fewer fields',
      [read, { ...hash, columns: 'address.*' }],
      [read, { ...hash, columns: 'address.city' }],
      ['user:kim loses the mask of address.street on orders (rule 1)'],
    ],
    [
      'a filter is deleted',
      [read, { filter: 'id = 1' }],
      [read],
      ['user:kim loses a filter on orders (rule 1)'],
    ],
    [
      'a group that reads through another is freed',
      [sales, { ...hash, to: 'group:temps' }],
      [sales],
      ['group:temps, if also in group:sales, loses the mask of email on orders (rule 1)'],
    ],
    [
      'a role has a new member',
      { roles: { ROLE: [] }, rules: [read, { ...hash, except: 'role:ROLE' }] },
      { roles: { ROLE: ['user:kim'] }, rules: [read, { ...hash, except: 'role:ROLE' }] },
      unmasked,
    ],
    [
      'an attribute has a new value',
      { attributes: { 'user:lee': { regions: ['eu'] } }, rules: [sales, own] },
      { attributes: { 'user:lee': { regions: ['eu', 'uk'] } }, rules: [sales, own] },
      ['user:lee, if also in group:sales, gains the rows for regions = uk on orders (rule 1)'],
    ],
    [
      'a new member gets the attributes of a role, and is filtered through another group',
      {
        roles: { ROLE: [] },
        attributes: { 'role:ROLE': { desks: 'us' } },
        rules: [
          { ...read, to: 'group:staff' },
          { ...own, filter: 'region = user.desks' },
        ],
      },
      {
        roles: { ROLE: 'user:max' },
        attributes: { 'role:ROLE': { desks: 'us' } },
        rules: [
          { ...read, to: 'group:staff' },
          { ...own, filter: 'region = user.desks' },
        ],
      },
      ['user:max, if also in group:staff and group:sales, gains the rows for desks = us on orders (rule 1)'],
    ],
  ])('%s', async (_, before, after, gains) => {
    expect((await change(before, after)).gains).toEqual(gains)
  })
})

test.each([
  ['a mask moves from a name to a tag', [read, hash], [read, byTag, pii]],
  [
    'a mask on a field moves to its column',
    [read, { ...hash, columns: 'address.city' }],
    [read, { mask: 'nullify', columns: 'address' }],
  ],
  ['an allow ends sooner', [{ ...read, expires: LATER }], [{ ...read, expires: SOON }]],
  [
    'an allow is new, but denied',
    [{ deny: 'describe', to: 'user:kim' }],
    [{ deny: 'describe', to: 'user:kim' }, read],
  ],
])('nobody gains when %s', async (_, before, after) => {
  expect((await change(before, after)).gains).toEqual([])
})

describe('plan says who loses raw access when', () => {
  const forKim = { ...byTag, to: 'user:kim' }
  test.each([
    ['a tag is new', [read, forKim], [read, forKim, pii], ['user:kim on orders (rule 1)']],
    ['a mask by tag is new', [read, pii], [read, pii, forKim], ['user:kim on orders (rule 2)']],
    ['a mask by tag selects nothing', [read], [read, forKim], []],
    [
      'a field is masked',
      [read],
      [read, { ...hash, namespace: 'lake.NS', columns: 'address.city', to: 'user:kim' }],
      ['user:kim on orders (rule 1)'],
    ],
    [
      'an allow gets an end',
      [read],
      [{ ...read, expires: SOON }],
      [`user:kim on orders from ${SOON} (rule 0)`],
    ],
    ['an allow that had expired is deleted', [{ ...read, expires: '2020-01-01T00:00:00Z' }], [], []],
    [
      'a tag restricts a group that reads through another',
      [
        { ...read, to: 'group:staff' },
        { ...byTag, to: 'group:temps' },
      ],
      [{ ...read, to: 'group:staff' }, { ...byTag, to: 'group:temps' }, pii],
      ['group:temps, if also in group:staff, on orders (rule 1)'],
    ],
  ])('%s', async (_, before, after, losses) => {
    expect((await change(before, after)).losses).toEqual(losses)
  })
})

test('a plan whose gains are too many to list says so', async () => {
  const ns = await lab.namespace('orders')
  const to = Array.from({ length: 10_500 }, (_, n) => `user:u${n}`)
  const rules = [{ id: ns, allow: 'select', table: `lake.${ns}.orders`, to: `role:${ns}` }]
  const { body } = await ok(
    lab.auditor.api('POST', `/policy/plan?source=${ns}`, { roles: { [ns]: to }, rules }),
  )
  expect([body.gains.length, body.moreMayGain, body.moreMayLose]).toEqual([10_000, true, undefined])
})

test('a plan checks a table that was never loaded as apply would, for a caller who may read the catalog', async () => {
  const ns = await lab.namespace('orders')
  const rules = [{ id: ns, mask: 'year', table: `lake.${ns}.orders`, columns: 'email' }]
  const problems = async (caller) =>
    (await ok(caller.api('POST', `/policy/plan?source=${ns}`, { rules }))).body.problems
  expect(await problems(lab.admin)).toMatchObject([{ message: expect.stringContaining('the year mask') }])
  expect(await problems(lab.auditor)).toEqual([])
})
