// What tags, types and paths do to direct clients, and when a change of tags is in force.
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { namespacePath, ok } from '../support/client.ts'
import { SteppedEngine, TRINO } from '../support/engine.ts'
import { loads, recordAt } from '../support/identity.ts'
import { useLab } from '../support/lab.ts'
import { column, NESTED, renamed, renamedById, toSchema } from '../support/schema.ts'
import { guardedNamespace, patch, WAYS_TO_TAG } from '../support/tagged.ts'

describe('a direct client', () => {
  const lab = useLab()

  describe.each([
    ['a tag', { tag: 'pii', columns: '*mail' }, renamed({}), renamed({ email: 'note' })],
    [
      'a tag by type',
      { tag: 'pii', columns: '*', types: 'binary' },
      [column(1, 'a', 'binary')],
      [column(1, 'a')],
    ],
    ['a tag on a path', { tag: 'pii', columns: '*.street' }, NESTED, renamedById({ 7: 'road' })],
    [
      'a mask on a path',
      { mask: 'hash', columns: 'items.sku', to: 'user:eve' },
      NESTED,
      renamedById({ 10: 'code' }),
    ],
  ])('under %s', (_, rule, matching, other) => {
    async function namespace() {
      const ns = await guardedNamespace(lab)
      await lab.rule({ ...rule, namespace: `lake.${ns}` })
      return ns
    }

    test('has the files only of a table with no such column, now or before', async () => {
      const ns = await namespace()
      await ok(lab.direct.create(`${ns}.with`, { columns: matching }))
      await ok(lab.direct.create(`${ns}.without`, { columns: other }))
      await ok(lab.direct.create(`${ns}.dropped`, { columns: matching }))
      await ok(lab.direct.commit(`${ns}.dropped`, toSchema([column(20, 'z')])))
      const outcomes = await Promise.all(
        ['with', 'without', 'dropped'].map((table) => loads(`${ns}.${table}`, lab.eve)),
      )
      expect(outcomes.flat()).toEqual(['restricted_table', 200, 'restricted_table'])
    })

    test.each(['create', 'stage'])('gets credentials from a %s only for such a table', async (verb) => {
      const ns = await namespace()
      const getsCredentials = async (table, columns) => {
        lab.relay.once(/^POST .*\/tables$/, async ({ forward }) => {
          const answer = await forward()
          const body = { ...JSON.parse(answer.body), config: { 's3.secret-access-key': 'vended' } }
          return { ...answer, body: JSON.stringify(body) }
        })
        return (await ok(lab.eve[verb](`${ns}.${table}`, { columns }))).text.includes('vended')
      }
      expect([await getsCredentials('with', matching), await getsCredentials('without', other)]).toEqual([
        false,
        true,
      ])
    })
  })

  test.each(WAYS_TO_TAG)('does not see a table that is hidden by a tag from %s', async (_, tag) => {
    for (const scope of [(ns) => ({ namespace: `lake.${ns}` }), (ns) => ({ table: `lake.${ns}.*` })]) {
      const ns = await guardedNamespace(lab, 'a', 'b', 'c')
      await lab.rule({ ...scope(ns), deny: 'describe', tableTags: 'hid*', to: 'user:eve' })
      await tag(lab, `${ns}.b`, 'hidden')
      expect([await lab.eve.namesIn(ns), await lab.etl.namesIn(ns)]).toEqual([
        ['a', 'c'],
        ['a', 'b', 'c'],
      ])
      expect(await loads(`${ns}.b`, lab.eve)).toEqual(['no_such_table'])
      await ok(lab.eve.get(namespacePath(ns)))
    }
  })
})

describe('a change of tags', () => {
  const lab = useLab({
    engines: [{ ...TRINO, pollHold: '5ms', liveFor: '1ms', ephemeral: true }],
    holds: { queue: '300ms', cooldown: '1h' },
  })
  const setOn = async (record, labels) => lab.admin.api('PATCH', `/tables/${record.id}`, labels)

  test('takes a version, and keeps its table from an engine that has not confirmed it', async () => {
    const ns = await guardedNamespace(lab, 'orders', 'other')
    await lab.rule({ allow: 'all', namespace: `lake.${ns}`, to: 'engine:trino' })
    for (const table of ['orders', 'other']) await ok(lab.etl.load(`${ns}.${table}`))
    const engine = new SteppedEngine(lab.url)
    for (const labels of [{ columnTags: { email: ['pii'] } }, { tags: ['secret'] }]) {
      await engine.catchUp()
      await ok(patch(lab, `${ns}.orders`, labels))
      expect((await lab.policy()).policyVersion).toBeGreaterThan(engine.version)
      expect((await lab.trino.load(`${ns}.orders`)).status).toBe(503)
      await ok(lab.trino.load(`${ns}.other`))
    }
    await engine.catchUp()
    await ok(patch(lab, `${ns}.orders`, { owner: 'user:ada' }))
    await ok(lab.trino.load(`${ns}.orders`))
  })

  test('waits while its table is being renamed', async () => {
    const name = `${await lab.namespace('orders')}.orders`
    await ok(lab.etl.load(name))
    const record = await recordAt(lab, name)
    const pause = lab.relay.pause(/rename$/)
    const rename = lab.etl.rename(name, `${name}2`)
    await pause.reached
    const { status } = await setOn(record, { tags: ['secret'] })
    pause.release()
    await ok(rename)
    expect(status).toBe(409)
    await ok(setOn(record, { tags: ['secret'] }))
  })

  test('waits to take a tag off a name that a table has just left', async () => {
    const name = `${await lab.namespace('orders')}.orders`
    await ok(lab.etl.drop(name))
    await ok(lab.etl.create(name))
    await ok(patch(lab, name, { tags: ['secret'] }))
    const { id } = await recordAt(lab, name)
    const write = vi.spyOn(lab.context.ledger, 'write')
    onTestFinished(() => write.mockRestore())
    const client = new AbortController()
    const removal = lab.admin.request(
      'PATCH',
      `/api/v1/tables/${id}`,
      { tags: [] },
      { signal: client.signal },
    )
    await expect
      .poll(() => write.mock.settledResults.some(({ value }) => /only just left/.test(value?.message)))
      .toBe(true)
    client.abort()
    await expect(removal).rejects.toThrow()
    expect(await recordAt(lab, name)).toMatchObject({ tags: ['secret'] })
  })
})
