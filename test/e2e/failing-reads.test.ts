// The catalog throttles or fails the reads that Holdfast makes for itself.
import { describe, expect, test } from 'vitest'
import { ok } from '../support/client.ts'
import { loads, reconcile, recordAt } from '../support/identity.ts'
import { useLab } from '../support/lab.ts'
import { polaris } from '../support/profiles/polaris.ts'
import { failure } from '../support/relay.ts'
import { restrictedTable } from '../support/scenes.ts'

// Any profile would do: each lists only its own namespaces, which keeps a reconciliation small.
const lab = useLab({ profile: polaris(), reconcile: { grace: 0, failSafe: 1 } })

const READ = /^(GET|HEAD) .*\/namespaces/
const WRITE = /^(POST|DELETE)/

const changes = (ns) => ({
  commit: () => lab.etl.commit(`${ns}.a`, [{ action: 'set-properties', updates: { team: 'sales' } }]),
  rename: () => lab.etl.rename(`${ns}.b`, `${ns}.renamed`),
  drop: () => lab.etl.drop(`${ns}.c`),
  create: () => lab.etl.create(`${ns}.created`),
})

describe('a short spell of 429s', () => {
  test.each(['commit', 'rename', 'drop', 'create'])(
    'does not stop a %s, which is sent once',
    async (change) => {
      const ns = await lab.namespace('a', 'b', 'c')
      lab.relay.on(READ, () => failure(429), 2)

      await ok(changes(ns)[change]())

      expect(lab.relay.seen(WRITE)).toHaveLength(1)
    },
  )

  test('does not stop a reconciliation, or make it skip a table', async () => {
    const ns = await lab.namespace('unseen')
    for (const read of [/\/namespaces(\?|$)/, /\/tables(\?|$)/, /\/tables\/unseen/])
      lab.relay.once(read, () => failure(429))

    expect(await reconcile(lab)).toMatchObject({ outcome: 'done', skipped: 0 })

    expect(await recordAt(lab, `${ns}.unseen`)).toMatchObject({ state: 'active' })
  })
})

test('429s that go on reach the client as 429, with nothing sent and nothing held', async () => {
  const ns = await lab.namespace('a', 'b', 'c')
  lab.relay.on(READ, () => failure(429))

  const answers = await Promise.all(Object.values(changes(ns)).map((change) => change()))

  expect(answers).toMatchObject(
    answers.map(() => ({ status: 429, headers: { 'retry-after': expect.stringMatching(/^\d+$/) } })),
  )
  expect([lab.relay.seen(WRITE), await lab.holds()]).toEqual([[], []])

  lab.relay.reset()
  for (const change of Object.values(changes(ns))) await ok(change())
})

test('a 404 for the list of all namespaces fails a reconciliation, and loses no allow', async () => {
  const { from, allow } = await restrictedTable(lab)
  lab.relay.on(READ, () => ({ status: 404, body: '' }))

  for (const _ of ['first', 'second'])
    expect((await lab.admin.api('POST', '/catalogs/lake/reconcile')).status).toBe(502)

  expect(await recordAt(lab, from)).toMatchObject({ state: 'active' })
  expect(await lab.rulesOn(from)).toContainEqual(allow)
  lab.relay.reset()
  expect(await loads(from, lab.ada)).toEqual([200])
})
