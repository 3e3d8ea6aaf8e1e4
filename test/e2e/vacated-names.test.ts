// A name whose table was dropped behind Holdfast keeps its allows until another table really has it.
import { describe, expect, test } from 'vitest'
import { ok } from '../support/client.ts'
import { loads, reconcile } from '../support/identity.ts'
import { startLab, useLab } from '../support/lab.ts'
import { createProfile } from '../support/profiles/profile.ts'
import { failure } from '../support/relay.ts'

const lab = useLab()

async function vacated(spelling) {
  const ns = await lab.namespace('orders', 'other')
  const allow = await lab.rule({ allow: 'select', table: `lake.${ns}.orders`, to: 'user:eve' })
  await lab.rule({ allow: 'select', table: `lake.${ns}.other`, to: 'user:ada' })
  await ok(lab.direct.drop(`${ns}.orders`))
  return { allow, name: `${ns}.${spelling}`, other: `${ns}.other` }
}

describe.each(['orders', 'ORDERS'])('spelled %s,', (spelling) => {
  const create = ({ name }) => lab.etl.create(name)
  const rename = ({ name, other }) => lab.etl.rename(other, name)

  test.each([
    ['create', create],
    ['rename', rename],
  ])('a %s that the catalog refuses deletes no allow', async (_, take) => {
    const scene = await vacated(spelling)
    lab.relay.once(/^POST/, () => failure(403))
    expect((await take(scene)).status).toBe(403)
    expect(await lab.rulesOn(scene.name)).toEqual([scene.allow])
  })

  test('a created table inherits none', async () => {
    const scene = await vacated(spelling)
    await ok(create(scene))
    expect(await loads(scene.name, lab.eve, lab.etl)).toEqual(['no_such_table', 200])
  })

  test('a renamed table inherits none, and keeps its own', async () => {
    const scene = await vacated(spelling)
    await ok(rename(scene))
    expect(await loads(scene.name, lab.eve, lab.ada)).toEqual(['no_such_table', 200])
  })
})

test('a drop that the catalog answers 404 deletes no allow, though nothing can be found afterwards', async () => {
  const ns = await lab.namespace('orders')
  const allow = await lab.rule({ allow: 'select', table: `lake.${ns}.orders`, to: 'user:eve' })
  lab.relay.once(/^DELETE/, () => {
    lab.relay.on(/./, () => failure(404))
    return failure(404)
  })
  expect((await lab.etl.drop(`${ns}.orders`)).status).toBe(404)
  expect([await lab.rulesOn(`${ns}.orders`), await lab.holds()]).toEqual([[allow], []])
})

test.each([
  ['table', /^GET .*\/tables\/it/, 404],
  ['view', /^GET .*\/views/, 403],
])('reconciliation never deletes a %s that it only cannot load', async (kind, route, status) => {
  const own = await startLab({ profile: createProfile({ layers: [] }), reconcile: { grace: '0s' } })
  const ns = await own.namespace('a', 'b')
  await ok(kind === 'view' ? own.direct.createView(`${ns}.it`) : own.direct.create(`${ns}.it`))
  const allow = await own.rule({ allow: 'select', table: `lake.${ns}.it`, to: 'user:eve' })
  await reconcile(own)
  own.relay.on(route, () => failure(status))

  for (let run = 0; run < 3; run++)
    expect(await reconcile(own)).toMatchObject({ missing: 0, deleted: 0, skipped: 1 })

  expect(await own.rulesOn(`${ns}.it`)).toEqual([allow])
})
