// A name whose table was dropped behind Holdfast keeps its allows until another table really has it.
import { describe, expect, test } from 'vitest'
import { ok } from '../support/client.ts'
import { loads, reconcile } from '../support/identity.ts'
import { startLab, useLab } from '../support/lab.ts'
import { biglake } from '../support/profiles/biglake.ts'
import { lakekeeper } from '../support/profiles/lakekeeper.ts'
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

test("a staged create that commits its predecessor's uuid inherits no allow", async () => {
  const name = `${await lab.namespace('orders')}.orders`
  await lab.rule({ allow: 'select', table: `lake.${name}`, to: 'user:eve' })
  const uuid = await lab.direct.uuidAt(name)
  await ok(lab.direct.drop(name))
  const { metadata } = (await ok(lab.etl.stage(name))).body

  await ok(lab.etl.commitStaged(name, { ...metadata, 'table-uuid': uuid }))

  expect(await loads(name, lab.eve, lab.etl)).toEqual(['no_such_table', 200])
})

test("a table without a uuid that is created in its predecessor's folder inherits no allow", async () => {
  const own = await startLab({ profile: biglake() })
  const name = `${await own.namespace('orders')}.orders`
  await own.rule({ allow: 'select', table: `lake.${name}`, to: 'user:eve' })
  await ok(own.direct.drop(name))

  await ok(own.etl.create(name))

  expect(await loads(name, own.eve, own.etl)).toEqual(['no_such_table', 200])
})

test.each([500, 404])(
  'a refused drop deletes no allow of a table known in another case, whose load gives %i',
  async (status) => {
    const own = await startLab({ profile: lakekeeper() })
    const ns = await own.namespace('orders', 'other')
    await ok(own.etl.load(`${ns}.ORDERS`))
    await own.rule({ allow: 'select', table: `lake.${ns}.orders`, to: 'user:eve' })
    own.relay.once(/^DELETE /, () => {
      own.relay.once(/^GET .*tables\/orders/i, () => failure(status))
      return failure(409)
    })

    expect((await own.etl.drop(`${ns}.orders`)).status).toBe(409)

    expect(await loads(`${ns}.orders`, own.eve)).toEqual([200])
  },
)
