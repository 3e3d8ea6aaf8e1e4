// A catalog leaves the configuration, by design or by a typo in its name.
import { expect, test } from 'vitest'
import { retireRemovedCatalogs } from '../../src/reconcile/removed-catalogs.ts'
import { ok } from '../support/client.ts'
import { loads, outside, recordAt, recordById } from '../support/identity.ts'
import { startLab } from '../support/lab.ts'
import { restrictedTable } from '../support/scenes.ts'

async function restartAs(lab, name, overrides = {}) {
  await lab.restart({ catalogs: [{ name, url: lab.relay.url }], ...overrides })
  await retireRemovedCatalogs(lab.context)
}

async function afterTypo() {
  const lab = await startLab()
  const scene = await restrictedTable(lab)
  const { id } = await recordAt(lab, scene.from)
  await restartAs(lab, 'lakke')
  return { lab, id, ...scene }
}

test('a typo that is corrected within the grace period costs no id and no allow', async () => {
  const { lab, id, from } = await afterTypo()
  expect((await recordById(lab, id)).state).toBe('missing')
  const { items } = (await ok(lab.admin.api('GET', '/findings?kind=unreconciled_tables'))).body
  expect(items).toMatchObject([
    { subject: 'lake', sentence: expect.stringContaining('not configured'), samples: [`lake.${from}`] },
  ])

  await restartAs(lab, 'lake')

  expect(await loads(from, lab.ada, lab.carl)).toEqual([200, 'forbidden'])
  expect(await recordAt(lab, from)).toMatchObject({ id, state: 'active' })
})

test('another table that comes back under the name within the grace period gets only its restrictions', async () => {
  const { lab, id, from, deny } = await afterTypo()
  await outside(lab).replace(from)

  await restartAs(lab, 'lake')

  expect(await loads(from, lab.ada, lab.carl, lab.etl)).toEqual(['no_such_table', 'forbidden', 200])
  expect(await lab.rulesOn(from)).toEqual([deny])
  expect((await recordAt(lab, from)).id).not.toBe(id)
})

test('an allow that a long document gives to that other table stays with it', async () => {
  const { lab, ns, from } = await afterTypo()
  await outside(lab).replace(from)
  await restartAs(lab, 'lake')

  const names = [from, ...Array.from({ length: 30 }, (_, index) => `${ns}.t${index}`)]
  const rules = names.map((name) => ({ id: name, allow: 'select', table: `lake.${name}`, to: 'user:eve' }))
  await ok(lab.admin.api('POST', '/policy/apply', { rules }))

  expect(await loads(from, lab.eve, lab.ada)).toEqual([200, 'no_such_table'])
})

test('once the grace period has passed, its tables are deleted with their allows', async () => {
  const { lab, id, from, deny } = await afterTypo()

  await restartAs(lab, 'lakke', { reconcile: { every: 0, grace: '1ms' } })

  expect((await recordById(lab, id)).state).toBe('deleted')
  expect(await lab.rulesOn(from)).toEqual([deny])
})

test('the records made under a typo do not keep a table from being built again in its folder', async () => {
  const lab = await startLab()
  const ns = await lab.namespace('t')
  await restartAs(lab, 'lakke')
  await lab.rule({ allow: 'select', table: `lakke.${ns}.t`, to: 'user:ada' })
  const { location } = await recordAt(lab, `${ns}.t`, 'lakke')
  await restartAs(lab, 'lake')

  await ok(lab.etl.drop(`${ns}.t`))

  expect((await lab.etl.create(`${ns}.t`, { location })).status).toBe(200)
  expect(await loads(`${ns}.t`, lab.etl)).toEqual([200])
})
