// Where a new table may keep its files, and what is left behind when it may not.
import { describe, expect, inject, test } from 'vitest'
import { COLUMNS, ok } from '../support/client.ts'
import { loads } from '../support/identity.ts'
import { unique, useLab } from '../support/lab.ts'
import { ignoresStaging } from '../support/profiles/ignores-staging.ts'

const { warehouse } = inject('services')
const SHARED = `${warehouse}/${unique('shared')}`
const TAKEN = { code: 403, reason: 'location_taken' }

// The profile makes any staged create of Holdfast's own show as a table.
const lab = useLab({ profile: ignoresStaging(), catalog: { sharedLocations: [SHARED] } })

const writingTo = (path, more = {}) => ({ properties: { 'write.data.path': path, ...more } })

test.each(['another', 'the same'])(
  "a create in %s namespace, under a name that a table has left, makes the client's table and no other",
  async (which) => {
    const first = await lab.namespace()
    const ns = which === 'another' ? await lab.namespace() : first
    await ok(lab.etl.create(`${first}.events`))
    await ok(lab.etl.rename(`${first}.events`, `${first}.old`))

    await ok(lab.etl.create(`${ns}.events`))

    const { metadata } = (await ok(lab.etl.load(`${ns}.events`))).body
    expect(metadata.schemas[0].fields).toEqual(COLUMNS)
    expect(metadata.location).not.toBe((await ok(lab.etl.load(`${first}.old`))).body.metadata.location)
    expect(lab.relay.stagedCreates()).toEqual([])
  },
)

test.each(['table', 'view'])(
  "a %s whose default folder is inside a table at the namespace's root is not made",
  async (kind) => {
    const ns = await lab.namespace()
    await ok(lab.etl.create(`${ns}.root`, { location: `${warehouse}/${ns}` }))

    const { error } = await (kind === 'view'
      ? lab.etl.createView(`${ns}.other`)
      : lab.etl.create(`${ns}.other`))

    expect(error).toMatchObject(TAKEN)
    expect([await lab.direct.namesIn(ns), await lab.direct.namesIn(ns, 'view')]).toEqual([['root'], []])
    expect(await loads(`${ns}.root`, lab.etl)).toEqual([200])
  },
)

describe('two tables with one write.data.path', () => {
  test.each([
    ['at', SHARED],
    ['below', `${SHARED}/data`],
  ])('both work %s a shared location', async (_, path) => {
    const ns = await lab.namespace('c')

    await ok(lab.etl.create(`${ns}.a`, writingTo(path)))
    await ok(lab.etl.create(`${ns}.b`, writingTo(path)))
    await ok(lab.etl.commit(`${ns}.c`, [{ action: 'set-properties', updates: writingTo(path).properties }]))

    for (const name of ['a', 'b', 'c']) expect(await loads(`${ns}.${name}`, lab.etl)).toEqual([200])
  })

  test('are refused beside it, and the second is not made', async () => {
    const ns = await lab.namespace()
    await ok(lab.etl.create(`${ns}.a`, writingTo(`${SHARED}_not`)))

    expect((await lab.etl.create(`${ns}.b`, writingTo(`${SHARED}_not`))).error).toMatchObject(TAKEN)

    expect(await lab.direct.namesIn(ns)).toEqual(['a'])
  })

  test('raise a finding while one of them is restricted', async () => {
    const ns = await lab.namespace()
    for (const name of ['open', 'masked']) await ok(lab.etl.create(`${ns}.${name}`, writingTo(SHARED)))
    const findings = () => lab.findings('restricted_tables_in_shared_locations', `${ns}.masked`)
    expect(await findings()).toEqual([])

    const { id } = await lab.rule({ mask: 'hash', table: `lake.${ns}.masked`, columns: ['email'] })
    expect(await findings()).toHaveLength(1)

    await ok(lab.admin.api('DELETE', `/rules/${id}`))
    expect(await findings()).toEqual([])
  })
})

describe('a relative write.data.path in format version 4', () => {
  const V4 = { 'format-version': '4' }
  const setPath = (path) => [{ action: 'set-properties', updates: writingTo(path).properties }]

  test("is each table's own folder, so two tables may give the same one", async () => {
    const ns = await lab.namespace()

    await ok(lab.etl.create(`${ns}.a`, writingTo('files', V4)))
    await ok(lab.etl.create(`${ns}.b`, { properties: V4 }))
    await ok(lab.etl.commit(`${ns}.b`, setPath('files')))

    for (const name of ['a', 'b']) {
      const { metadata } = (await ok(lab.etl.load(`${ns}.${name}`))).body
      expect(metadata).toMatchObject({ 'format-version': 4, ...writingTo('files') })
    }
  })

  test("does not climb into another table's folder", async () => {
    const ns = await lab.namespace('secret')
    await ok(lab.etl.create(`${ns}.a`, { properties: V4 }))

    expect((await lab.etl.create(`${ns}.b`, writingTo('../secret', V4))).status).toBe(400)
    expect((await lab.etl.commit(`${ns}.a`, setPath('../secret'))).status).toBe(400)

    expect(await lab.direct.namesIn(ns)).toEqual(['a', 'secret'])
    expect((await lab.direct.load(`${ns}.a`)).text).not.toContain('../secret')
  })
})
