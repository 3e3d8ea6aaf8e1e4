// Files that no live table has: those of a staged create, and those that a drop left behind.
import { describe, expect, test } from 'vitest'
import { stagedLocations } from '../../src/store/schema/tables.ts'
import { COLUMNS, ok } from '../support/client.ts'
import { useLab } from '../support/lab.ts'
import { appendOf, renamed, toSchema } from '../support/schema.ts'
import { trinoEngine } from '../support/trino.ts'

const lab = useLab({ engines: [trinoEngine('opa')] })
const STAGED = { 'stage-create': true }
const locationOf = async (answer) => (await ok(answer)).body.metadata.location
const reasonOf = async (answer) => (await answer).error?.reason

describe("a staged create's location", () => {
  async function staged() {
    const [ns, own] = [await lab.namespace(), await lab.namespace('mine')]
    await lab.rule({ allow: 'all', namespace: `lake.${own}`, to: 'user:eve' })
    await lab.rule({ allow: 'all', namespace: 'lake', to: 'engine:trino' })
    const name = `${ns}.salaries`
    return { ns, own, name, location: await locationOf(lab.etl.create(name, STAGED)) }
  }

  test('is closed to someone who may not have its files', async () => {
    const { own, location } = await staged()
    for (const attempt of [
      lab.eve.create(`${own}.x`, { location, ...STAGED }),
      lab.eve.create(`${own}.y`, { location: `${location}/data` }),
      lab.eve.commit(`${own}.mine`, [
        { action: 'set-location', location: location.replace(/\/salaries$/, '') },
      ]),
      lab.trino.create(`${own}.z`, { location }),
    ])
      expect(await reasonOf(attempt)).toBe('location_taken')
    await ok(lab.eve.create(`${own}.x`, { location: `${location}-2` }))
    await ok(lab.direct.create(`${own}.y`, { location }))
  })

  test('takes back a table that the catalog itself puts there, and still takes the commit', async () => {
    const { own, name, location } = await staged()
    lab.relay.once(/^POST .*\/tables$/, () => lab.direct.create(`${own}.x`, { location }))
    expect(await reasonOf(lab.eve.create(`${own}.x`))).toBe('location_taken')
    expect((await lab.direct.load(`${own}.x`)).status).toBe(404)
    await ok(lab.etl.create(name, { location }))
  })

  test('has one claim, however often it is repeated or contested', async () => {
    const { own, name, location } = await staged()
    await ok(lab.etl.create(name, STAGED))
    lab.relay.once(/^POST .*\/tables$/, () => lab.direct.create(`${own}.x`, { location, ...STAGED }))
    expect(await reasonOf(lab.eve.create(`${own}.x`, STAGED))).toBe('location_taken')
    const claims = await lab.context.db.select().from(stagedLocations)
    expect(claims.filter(({ place }) => place.includes(name.replace('.', '/')))).toMatchObject([
      { actor: 'user:etl' },
    ])
  })

  test('is open to a retry, and is forgotten once the table is made', async () => {
    const { own, name, location } = await staged()
    await ok(lab.etl.create(name, STAGED))
    await ok(lab.trino.create(name, STAGED))
    await ok(lab.etl.create(name, { location }))
    await ok(lab.etl.drop(name))
    await ok(lab.eve.create(`${own}.x`, { location }))
  })
})

describe("a dropped table's files, under a pattern's mask,", () => {
  async function dropped() {
    const ns = await lab.namespace('orders')
    await lab.rule({ allow: 'all', namespace: `lake.${ns}`, to: 'user:eve' })
    await lab.rule({ mask: 'hash', namespace: `lake.${ns}`, columns: 'email', to: 'user:eve' })
    const location = await locationOf(lab.etl.load(`${ns}.orders`))
    await ok(lab.eve.drop(`${ns}.orders`))
    return { ns, location }
  }
  const columns = COLUMNS.filter(({ name }) => name !== 'email')

  test('are not given to a table that lacks the masked column, whoever makes it', async () => {
    const { ns, location } = await dropped()
    for (const client of [lab.eve, lab.etl]) {
      for (const name of [`${ns}.orders`, `${ns}.other`]) {
        expect(await reasonOf(client.create(name, { columns, location }))).toBe('location_taken')
        expect(await reasonOf(client.create(name, { columns, location, ...STAGED }))).toBe('location_taken')
      }
    }
    expect(await locationOf(lab.eve.create(`${ns}.orders`, { columns }))).toMatch(/\/\w+-orders$/)
    expect(await reasonOf(lab.eve.commit(`${ns}.orders`, [{ action: 'set-location', location }]))).toBe(
      'location_taken',
    )
    await ok(lab.direct.create(`${ns}.other`, { columns, location }))
  })

  test('are not read through a new table with a decoy of that column', async () => {
    const { ns, location } = await dropped()
    const fields = [...renamed({ email: 'leak' }), { ...COLUMNS[1], id: 9 }]
    const updates = [
      ...toSchema(fields),
      { action: 'set-location', location },
      appendOf(`${location}/metadata/old.avro`),
    ]
    expect(await reasonOf(lab.eve.commit(`${ns}.other`, updates, [{ type: 'assert-create' }]))).toBe(
      'restricted_table',
    )
  })

  test('are given to a table that has it', async () => {
    const { ns, location } = await dropped()
    expect(await locationOf(lab.etl.create(`${ns}.orders`))).toBe(location)
    expect(await reasonOf(lab.eve.load(`${ns}.orders`))).toBe('restricted_table')
  })
})

test('a snapshot cannot climb out of its table behind a #', async () => {
  const name = `${await lab.namespace('mine', 'orders')}.mine`
  const climb = appendOf(`${await locationOf(lab.etl.load(name))}/x#/../../orders/metadata/snap-1.avro`)
  expect((await lab.etl.commit(name, [climb])).error.message).toContain('".." step')
  await ok(lab.direct.commit(name, [climb]))
})
