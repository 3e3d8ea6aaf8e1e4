// Rules on nested fields, through renames of the fields and of their parents.
import { describe, expect, test } from 'vitest'
import { LIMITS } from '../../src/limits.ts'
import { ok } from '../support/client.ts'
import { useLab } from '../support/lab.ts'
import { failure } from '../support/relay.ts'
import { column, NESTED, renamedById, struct, toSchema } from '../support/schema.ts'
import { guardedNamespace, hiddenIn, WAYS_TO_TAG } from '../support/tagged.ts'

const lab = useLab()
const COMMIT = /^POST .*\/tables\/orders$/

async function nestedOrders() {
  const name = `${await guardedNamespace(lab)}.orders`
  await ok(lab.etl.create(name, { columns: NESTED }))
  return name
}
const restrict = (name, rule) => lab.rule({ ...rule, table: `lake.${name}`, to: 'user:eve' })
const rename = (name, names) => lab.etl.commit(name, toSchema(renamedById(names)))

describe.each([
  ['a mask', (name, columns) => restrict(name, { mask: 'hash', columns }), 'field'],
  ['a deny', (name, columns) => restrict(name, { deny: 'select', columns }), 'column'],
  ...WAYS_TO_TAG.map(([way, tag]) => [
    `a tag from ${way}`,
    (name, path) => tag(lab, name, 'pii', path),
    'field',
  ]),
])('%s', (_, guard, hides) => {
  test.each([
    ['customer.address.street', [7, 6, 2], [5, 7, 8]],
    ['items.sku', [10, 3], [10, 11]],
    ['phones.value.number', [14, 4], [12, 14, 15]],
  ])('on %s follows the field and each parent, and stays on the old path', async (path, ids, inColumn) => {
    const name = await nestedOrders()
    const hidden = hides === 'field' ? [ids[0]] : inColumn
    await guard(name, path)
    const names = {}
    for (const id of ids) {
      await ok(rename(name, Object.assign(names, { [id]: `new_${id}` })))
      expect(await hiddenIn(lab, name)).toEqual(hidden)
    }
    await ok(lab.etl.rename(name, `${name}2`))
    expect(await hiddenIn(lab, `${name}2`)).toEqual(hidden)
    await ok(lab.etl.create(name, { columns: NESTED }))
    expect(await hiddenIn(lab, name)).toEqual(hidden)
  })

  test('refuses two fields that would share a path, now or by time travel', async () => {
    const name = await nestedOrders()
    await guard(name, 'items.sku')
    const { rules } = await lab.policy()
    expect((await rename(name, { 10: 'note', 11: 'sku' })).error).toMatchObject({
      code: 409,
      reason: 'mask_conflict',
    })
    expect([(await lab.policy()).rules, lab.relay.seen(COMMIT)]).toEqual([rules, []])
    await ok(rename(name, { 10: 'code' }))
    expect((await rename(name, { 10: 'code', 11: 'sku' })).error.message).toContain(
      'two fields would have had',
    )
  })

  test('is on the new path before the catalog hears of a rename, and gone if it refuses', async () => {
    const name = await nestedOrders()
    await guard(name, 'customer.name')
    const before = await lab.rulesOn(name)
    let during = []
    lab.relay.once(COMMIT, async () => {
      during = (await lab.rulesOn(name)).flatMap(({ columns }) => columns)
      return failure(409)
    })
    expect((await rename(name, { 5: 'alias' })).status).toBe(409)
    expect([during.includes('customer.alias'), await lab.rulesOn(name)]).toEqual([true, before])
  })
})

test('a filter on a field is rewritten with the field and its parents, and keeps them from being dropped', async () => {
  const name = await nestedOrders()
  const { id } = await restrict(name, { filter: 'customer.address.country IN user.countries' })
  await ok(rename(name, { 8: 'land' }))
  await ok(rename(name, { 8: 'land', 6: 'in', 2: 'client' }))
  expect(await lab.rulesOn(name)).toMatchObject([{ id, filter: 'client."in".land IN user.countries' }])
  for (const names of [{ 8: null, 6: 'in', 2: 'client' }, { 6: null, 2: 'client' }, { 2: null }])
    expect((await rename(name, names)).error).toMatchObject({
      code: 409,
      reason: 'filter_column',
      rows: [{ id }],
    })
  const renames = (await lab.changesIn(name.split('.')[0])).filter(({ kind }) => kind === 'column:rename')
  expect(renames[0].sentence).toContain('customer.address.country to customer.address.land')
})

test('a filter cannot test a field in a list', async () => {
  const rule = { filter: "items.sku = 'x'", table: `lake.${await nestedOrders()}` }
  expect((await lab.admin.api('POST', '/rules', rule)).error).toMatchObject({
    code: 400,
    message: expect.stringContaining('inside a list or a map'),
  })
})

test.each([
  ['nested fields', LIMITS.nestedFields + 1, 'a', (index) => `f${index}`],
  ['characters in the paths of nested fields', 5000, 'a'.repeat(4000), (index) => `f${index}`],
  ['nested fields whose paths differ only by case', LIMITS.columnsWithOneName + 1, 'a', () => 'same'],
])(
  'a create or commit with too many %s is refused before the catalog sees it',
  async (what, count, parent, nameOf) => {
    const name = await nestedOrders()
    const fields = Array.from({ length: count }, (_, index) => column(index + 2, nameOf(index)))
    const columns = [column(1, parent, struct(...fields))]
    lab.relay.reset()
    for (const { error } of [
      await lab.etl.create(`${name}2`, { columns }),
      await lab.etl.commit(name, toSchema(columns)),
    ])
      expect(error).toMatchObject({ code: 400, message: expect.stringContaining(what) })
    expect(lab.relay.seen(/^POST/)).toEqual([])
  },
)
