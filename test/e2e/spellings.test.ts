// A catalog may read many names as one table. None of them gets round the rules on the real one.
import { beforeAll, describe, expect, test } from 'vitest'
import { namespacePath, ok } from '../support/client.ts'
import { TRINO } from '../support/engine.ts'
import { loads, outside, recordAt, release } from '../support/identity.ts'
import { useLab } from '../support/lab.ts'
import { lakekeeper } from '../support/profiles/lakekeeper.ts'

const UNSUPPORTED = { code: 400, reason: 'unsupported_name' }
const ZERO_WIDTH_SPACE = '\u200b'

describe('where the catalog compares names by a collation', () => {
  const lab = useLab({ profile: lakekeeper() })
  // An allow that covers every spelling, so that only the deny stands in the way.
  beforeAll(() => lab.rule({ allow: 'all', namespace: 'lake', to: 'user:etl' }))

  describe.each([
    ['a table with a zero-width space', 'secret', (ns) => [ns, `secret${ZERO_WIDTH_SPACE}`]],
    ['a table in Arabic digits', 'secret1', (ns) => [ns, 'secret\u0661']],
    ['a table in katakana', 'ひみつ', (ns) => [ns, 'ヒミツ']],
    ['a namespace with a soft hyphen', 'secret', (ns) => [ns.replace('_', '\u00ad_'), 'secret']],
  ])('%s', (_, table, respell) => {
    async function denied(deny, scope = table) {
      const ns = await lab.namespace()
      await lab.rule({ deny, table: `lake.${ns}.${scope}`, to: 'user:etl' })
      return { ns, name: respell(ns) }
    }

    test('is not created against a deny', async () => {
      const { ns, name } = await denied('create')
      expect((await lab.etl.create(name)).error).toMatchObject(UNSUPPORTED)
      expect((await lab.etl.createView(name)).error).toMatchObject(UNSUPPORTED)
      expect([await lab.direct.namesIn(ns), await lab.direct.namesIn(ns, 'view')]).toEqual([[], []])
    })

    test('is not renamed to against a deny', async () => {
      const { ns, name } = await denied('create')
      await ok(lab.direct.create(`${ns}.orders`))
      expect((await lab.etl.rename(`${ns}.orders`, name)).error).toMatchObject(UNSUPPORTED)
      expect(await lab.direct.namesIn(ns)).toEqual(['orders'])
    })

    test('is not loaded against a pattern, though Holdfast has never seen it', async () => {
      const { ns, name } = await denied('select', `*${table.slice(1)}`)
      await ok(lab.direct.create([ns, table]))
      await ok(lab.direct.load(name))
      expect((await lab.etl.load(name)).error).toMatchObject(UNSUPPORTED)
    })

    test('is not dropped against a deny, alone or with its namespace', async () => {
      const { ns, name } = await denied('drop')
      await ok(lab.direct.create([ns, table]))

      expect((await lab.etl.drop(name)).error).toMatchObject(UNSUPPORTED)
      const { status } = await lab.etl.request('DELETE', `${namespacePath([name[0]])}?recursive=true`)

      expect(status).toBe(name[0] === ns ? 403 : 400)
      expect(await lab.direct.namesIn(ns)).toEqual([table])
    })
  })

  test('names that differ by an accent are two tables, each with its own rules', async () => {
    const ns = await lab.namespace('resume', 'résumé')
    await lab.rule({ deny: 'select', table: `lake.${ns}.resume`, to: 'user:etl' })
    expect(await loads(`${ns}.resume`, lab.etl)).toEqual(['forbidden'])
    expect(await loads(`${ns}.résumé`, lab.etl)).toEqual([200])
  })
})

describe('where the catalog keeps names apart', () => {
  const lab = useLab({ engines: [{ ...TRINO, ephemeral: true }] })

  test.each([
    ['a', 'a@b'],
    ['a', 'a#1'],
    ['ひみつ', 'ヒミツ'],
  ])('%s and %s are two tables, each with its own rules', async (denied, open) => {
    const ns = await lab.namespace()
    const { location } = (await ok(lab.etl.create([ns, 'first']))).body.metadata
    await ok(lab.etl.create([ns, denied], { location: `${location}_denied` }))
    await lab.rule({ deny: ['select', 'drop'], table: `lake.${ns}.${denied}`, to: 'user:etl' })

    await ok(lab.etl.create([ns, open], { location: `${location}_open` }))

    expect(await loads([ns, denied], lab.etl)).toEqual(['forbidden'])
    expect(await loads([ns, open], lab.etl)).toEqual([200])
    await ok(lab.etl.drop([ns, open]))
    expect(await lab.direct.namesIn(ns)).toEqual([denied, 'first'].sort())
  })

  describe.each([
    [
      'a spelling that Holdfast does not know',
      () =>
        lab.relay.on(/\/tables\/second/, ({ request, forward }) =>
          forward({ url: request.url.replace('/tables/second', '/tables/orders') }),
        ),
    ],
    [
      'a registered copy',
      async (ns) => outside(lab).register(`${ns}.second`, await outside(lab).metadataOf(`${ns}.orders`)),
    ],
  ])("%s, which shows a live table's uuid,", (_, addSecondName) => {
    async function twoNames() {
      const ns = await lab.namespace('orders')
      await lab.rule({ allow: 'all', namespace: `lake.${ns}`, to: ['user:ada', 'engine:trino'] })
      await ok(lab.ada.load(`${ns}.orders`))
      await addSecondName(ns)
      await ok(lab.ada.load(`${ns}.second`))
      return { ns, orders: `${ns}.orders`, second: `${ns}.second` }
    }

    test('does not get round a mask that is added later', async () => {
      const { orders, second } = await twoNames()
      await lab.rule({ mask: 'hash', table: `lake.${orders}`, columns: ['email'], to: 'user:ada' })

      expect((await lab.ada.load(second)).status).toBe(403)
      expect((await lab.ada.commit(second, [])).status).toBe(403)
      expect(await loads(second, lab.etl)).toEqual([200])
    })

    test('is not dropped or renamed against a deny', async () => {
      const { ns, orders, second } = await twoNames()
      await lab.rule({ deny: ['drop', 'alter'], table: `lake.${orders}`, to: 'user:ada' })

      expect((await lab.ada.drop(second)).status).toBe(403)
      expect((await lab.ada.rename(second, `${ns}.third`)).status).toBe(403)

      expect(lab.relay.seen(/^(DELETE|POST)/)).toEqual([])
    })

    test('needs an allow under both names, and is kept from engines, until it is released', async () => {
      const { orders, second } = await twoNames()
      await lab.rule({ allow: 'select', table: `lake.${second}`, to: 'user:eve' })
      const statuses = async () => [
        (await lab.eve.load(second)).status,
        (await lab.trino.load(second)).status,
      ]
      expect(await statuses()).toEqual([403, 403])
      expect(await loads(orders, lab.trino)).toEqual([200])

      await ok(release(lab, (await recordAt(lab, second)).id))

      expect(await statuses()).toEqual([200, 200])
    })
  })
})
