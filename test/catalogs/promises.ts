// One suite for every catalog, real or played by a profile.
import { describe, expect, test } from 'vitest'
import { checkCatalog } from '../support/catalog-check.ts'
import { ok } from '../support/client.ts'
import { loads, outside, reconcile, recordAt } from '../support/identity.ts'
import { unique } from '../support/lab.ts'
import { restrictedTable } from '../support/scenes.ts'
import { ordinaryLife, statusesOf } from './ordinary-life.ts'

/**
 * @param refuses The status with which the catalog answers each feature that it lacks: `properties`,
 *   `nesting`, `renames`, `staging` or `views`.
 * @param spellings Other names that the catalog reads as `orders`.
 * @param hasUuids Whether a table that was replaced behind Holdfast can be told from the old one.
 */
export function keepsItsPromises(lab, { refuses = {}, spellings = [], hasUuids = true } = {}) {
  describe('an ordinary life of namespaces, tables and views', () => {
    const expected = Object.fromEntries(
      ordinaryLife().map(({ step, status, needs }) => [step, refuses[needs] ?? status]),
    )

    test('goes as this catalog is known to answer', async () => {
      expect(await statusesOf(ordinaryLife(lab.direct, unique('life')))).toEqual(expected)
    })

    test('goes the same through Holdfast, which stages nothing of its own', async () => {
      const ns = unique('life')
      await lab.rule({ allow: 'all', namespace: `lake.${ns}*`, to: 'user:etl' })

      expect(await statusesOf(ordinaryLife(lab.etl, ns))).toEqual(expected)
      expect(lab.relay.stagedCreates()).toEqual(['staged'])
      expect(await lab.holds()).toEqual([])
    })
  })

  test('a deny keeps its readers out, and a table without an allow is not even listed', async () => {
    const { ns, from } = await restrictedTable(lab)
    await ok(lab.etl.create(`${ns}.other`))
    expect(await loads(from, lab.ada, lab.carl, lab.eve)).toEqual([200, 'forbidden', 'no_such_table'])
    expect(await lab.ada.namesIn(ns)).toEqual(['orders'])
  })

  test('a masked reader gets no raw access', async () => {
    const { from } = await restrictedTable(lab)
    await lab.rule({ mask: 'hash', table: `lake.${from}`, columns: ['email'], to: 'user:ada' })
    expect(await loads(from, lab.ada, lab.etl)).toEqual(['restricted_table', 200])
  })

  if (refuses.renames) {
    test('a rename, which the catalog lacks, is refused and changes no rule', async () => {
      const { ns, from, to, allow, deny } = await restrictedTable(lab)

      expect((await lab.etl.rename(from, to)).status).toBe(refuses.renames)

      expect(await lab.direct.namesIn(ns)).toEqual(['orders'])
      expect(await lab.rulesOn(from)).toEqual(expect.arrayContaining([allow, deny]))
      expect([await lab.rulesOn(to), await lab.holds()]).toEqual([[], []])
      expect(await loads(from, lab.ada, lab.carl)).toEqual([200, 'forbidden'])
    })
  } else {
    test('a rename carries the rules, and the next table at the old name gets only the restrictions', async () => {
      const { from, to } = await restrictedTable(lab)
      await lab.rule({ allow: 'select', table: `lake.${from}`, to: 'user:eve' })
      await lab.rule({ mask: 'hash', table: `lake.${from}`, columns: ['email'], to: 'user:eve' })

      await ok(lab.etl.rename(from, to))
      await ok(lab.etl.create(from))

      expect(await loads(to, lab.ada, lab.carl, lab.eve)).toEqual([200, 'forbidden', 'restricted_table'])
      expect(await loads(from, lab.etl, lab.ada, lab.carl)).toEqual([200, 'no_such_table', 'forbidden'])
    })

    test('a rename onto a taken name is refused, and each table keeps its readers', async () => {
      const { from, to } = await restrictedTable(lab)
      await ok(lab.etl.create(to))

      expect((await lab.etl.rename(from, to)).status).toBe(409)

      expect(await loads(from, lab.ada, lab.carl)).toEqual([200, 'forbidden'])
      expect(await loads(to, lab.ada, lab.carl)).toEqual(['no_such_table', 200])
    })
  }

  test('a rename out of a restrictive pattern is refused with its rows, and never sent', async () => {
    const { ns, from, to } = await restrictedTable(lab)
    const { id } = await lab.rule({ deny: 'select', table: `lake.${ns}.order*`, to: 'user:eve' })

    const { error } = await lab.etl.rename(from, to)

    expect(error).toMatchObject({ code: 409, reason: 'restriction_would_escape', rows: [{ id }] })
    expect(lab.relay.seen(/rename$/)).toEqual([])
  })

  test('a drop takes the allows, and the next table at the name gets only the restrictions', async () => {
    const { ns, from, deny } = await restrictedTable(lab)

    await ok(lab.etl.drop(from))
    expect([await lab.direct.namesIn(ns), await lab.rulesOn(from)]).toEqual([[], [deny]])

    await ok(lab.etl.create(from))
    expect(await loads(from, lab.etl, lab.ada, lab.carl)).toEqual([200, 'no_such_table', 'forbidden'])
  })

  test(
    hasUuids
      ? 'a table replaced behind Holdfast inherits the restrictions and no allow'
      : 'a table replaced behind Holdfast, in the same folder and with no uuid, passes for the old one',
    async () => {
      const { from } = await restrictedTable(lab)
      await outside(lab).replace(from)
      expect(await loads(from, lab.ada, lab.carl)).toEqual([hasUuids ? 'no_such_table' : 200, 'forbidden'])
    },
  )

  test('a repeated create, staged or not, leaves the table and its allows as they were', async () => {
    const table = `${await lab.namespace()}.orders`
    await ok(lab.etl.create(table))
    const allow = await lab.rule({ allow: 'select', table: `lake.${table}`, to: 'user:ada' })
    const { id } = await recordAt(lab, table)

    const { status } = await lab.etl.create(table)
    await lab.etl.stage(table)

    expect(await loads(table, lab.ada)).toEqual([200])
    expect(await lab.rulesOn(table)).toEqual([allow])
    expect(await recordAt(lab, table)).toMatchObject({ id, state: 'active' })
    expect(status).toBe((await lab.direct.create(table)).status)
  })

  test('holdfast catalog check finds what it lacks, and leaves no table', async () => {
    const ns = await lab.namespace('orders')
    const outcome = (isLimited) => (isLimited ? 'limit' : 'ok')

    const { code, outcomes } = await checkCatalog(lab, {}, '--write', ns)

    expect([code, outcomes]).toMatchObject([
      0,
      {
        'nested namespaces': outcome(refuses.nesting),
        'staged creates': outcome(refuses.staging),
        renames: outcome(refuses.renames),
        views: outcome(refuses.views),
        spellings: spellings.length > 0 ? 'limit' : expect.not.stringMatching(/limit|failed/),
        uuids: outcome(!hasUuids),
        drops: 'ok',
      },
    ])
    expect(await lab.direct.namesIn(ns)).toEqual(['orders'])
  })

  test('a create that a rule forbids leaves no table', async () => {
    const ns = await lab.namespace()
    await lab.rule({ deny: 'create', table: `lake.${ns}.orders`, to: 'user:etl' })
    expect((await lab.etl.create(`${ns}.orders`)).status).toBe(403)
    expect(await lab.direct.namesIn(ns)).toEqual([])
  })

  test("a create inside another table's folder leaves no table", async () => {
    const { ns, from } = await restrictedTable(lab)
    const { location } = (await ok(lab.etl.load(from))).body.metadata

    const { error } = await lab.etl.create(`${ns}.inside`, { location: `${location}/data` })

    expect(error).toMatchObject({ code: 403, reason: 'location_taken' })
    expect(await lab.direct.namesIn(ns)).toEqual(['orders'])
  })

  test('reconciliation finds every table and view, and deletes nothing', async () => {
    const { ns, from } = await restrictedTable(lab)
    const unseen = ['a', 'b', 'c'].map((name) => `${ns}.${name}`)
    if (!refuses.nesting) {
      await ok(lab.direct.createNamespace(`${ns}.inner`))
      unseen.push(`${ns}.inner.d`)
    }
    for (const name of unseen) await ok(lab.direct.create(name))
    if (!refuses.views) {
      await ok(lab.direct.createView(`${ns}.v`))
      unseen.push(`${ns}.v`)
    }
    const { rules } = await lab.policy()

    for (const _ of ['first', 'second'])
      expect(await reconcile(lab)).toMatchObject({ outcome: 'done', skipped: 0 })

    for (const name of [from, ...unseen])
      expect(await recordAt(lab, name), name).toMatchObject({ state: 'active' })
    expect((await lab.policy()).rules).toEqual(rules)
    expect(await loads(from, lab.ada, lab.carl)).toEqual([200, 'forbidden'])
  })

  describe.each(spellings.map((spelling) => [encodeURI(spelling), spelling]))(
    'the spelling %s',
    (_, spelling) => {
      // Rules ignore case, so they cover that spelling themselves.
      const refusal = (byRule) => (spelling.toLowerCase() === 'orders' ? byRule : 'unsupported_name')

      test('is read by the catalog as the same table', async () => {
        const ns = await lab.namespace('orders')
        const { metadata } = (await ok(lab.direct.load([ns, spelling]))).body
        expect(metadata['table-uuid']).toBe(await lab.direct.uuidAt(`${ns}.orders`))
      })

      test('does not read, change, rename or drop a table against a deny', async () => {
        const ns = await lab.namespace('orders')
        const name = [ns, spelling]
        await lab.rule({ deny: ['select', 'alter', 'drop'], table: `lake.${ns}.orders`, to: 'user:etl' })

        const answers = [
          await lab.etl.load(name),
          await lab.etl.commit(name, [{ action: 'set-properties', updates: { team: 'other' } }]),
          await lab.etl.rename(name, `${ns}.open`),
          await lab.etl.drop(name),
        ]

        expect(answers.map(({ error }) => error?.reason)).toEqual(answers.map(() => refusal('forbidden')))
        expect(lab.relay.seen(/^(POST|DELETE)/)).toEqual([])
        expect(await lab.direct.namesIn(ns)).toEqual(['orders'])
      })

      test('does not get round a mask that was added after it was first used', async () => {
        const ns = await lab.namespace('orders')
        await lab.rule({ allow: 'select', namespace: `lake.${ns}`, to: 'user:ada' })
        await lab.ada.load([ns, spelling])

        await lab.rule({ mask: 'hash', table: `lake.${ns}.orders`, columns: ['email'], to: 'user:ada' })

        expect(await loads([ns, spelling], lab.ada)).toEqual([refusal('restricted_table')])
        expect(await loads(`${ns}.orders`, lab.ada, lab.etl)).toEqual(['restricted_table', 200])
      })
    },
  )
}
