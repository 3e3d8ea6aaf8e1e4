import { readdirSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { expect, inject, onTestFinished, test, vi } from 'vitest'
import { namespacePath, ok } from '../../support/client.ts'
import { columnsOf, list, map, struct } from '../../support/nested-types.ts'
import { ALL_COLUMNS } from '../../support/random-reads.ts'
import { addRules, DENIED, guardedOrders, HASHED_EU, RAW, sha256, valuesOf } from './orders.ts'

const ADDED = [
  [4, 'dee@secret.example', 'eu'],
  [5, 'eli@secret.example', 'us'],
]
const HASHED_EU_AFTER = [...HASHED_EU, [4, sha256('dee@secret.example'), 'eu']]
const SHAPES = columnsOf({
  s: struct(
    Object.fromEntries(
      [...ALL_COLUMNS.map(({ type }) => type), 'fixed[4]'].map((type, index) => [`c${index}`, type]),
    ),
  ),
  odd: map('string', list(struct({ 'A "b", c': 'string' }))),
})
const STORE_AWAY = /Service unavailable: Holdfast's store did not complete the request/

/** `postgres` is the lab's own, and the lab has `replicas.outage`. */
export function outageTests(lab, trino, kind, postgres) {
  test('known tables are read and written under their rules past the lease, and a create or a rename fails cleanly', async () => {
    const { ns, orders, table, read } = await guardedOrders(lab, trino)
    // The rule on a path has OPA compare this table's types with those that Trino sends.
    await ok(lab.etl.create(`${ns}.shapes`, { columns: SHAPES }))
    await addRules(lab, {
      mask: 'hash',
      table: `lake.${ns}.shapes`,
      columns: 'odd.value.element.*',
      to: 'user:eve',
    })
    const { replica } = lab.context
    const expectRulesInForce = async (adasRows) => {
      expect(await read('ada')).toEqual(adasRows)
      await expect(read('carl')).rejects.toThrow(DENIED)
    }
    const failureOf = (statement) =>
      trino.query('etl', statement).then(
        () => 'It succeeded.',
        ({ message, cause }) => `${message}\n${cause}`,
      )
    const contents = async () => ({
      tables: (await ok(lab.direct.get(`${namespacePath(ns)}/tables`))).body.identifiers,
      metadata: (await ok(lab.direct.load(`${ns}.orders`))).body['metadata-location'],
      files: filesIn(ns),
    })
    const rules = await lab.rulesOn(`${ns}.orders`)
    await expect.poll(() => replica.isInTouch && replica.ticketMs > 0).toBe(true)

    let returning: Promise<void> | undefined
    const bringBack = async () => {
      returning ??= postgres.start()
      await returning
      await vi.waitUntil(() => replica.isInTouch, 30_000)
    }
    onTestFinished(bringBack)
    await postgres.halt()
    await expectRulesInForce(HASHED_EU)

    await expect.poll(() => replica.hasLease).toBe(false)
    await expectRulesInForce(HASHED_EU)
    expect(await trino.query('eve', `SELECT * FROM iceberg.${ns}.shapes`)).toEqual([])
    expect(await trino.query('ada', `SHOW TABLES FROM iceberg.${ns}`)).toEqual([['orders']])
    expect((await trino.query('ada', `DESCRIBE ${orders}`)).map(([name]) => name)).toEqual([
      'id',
      'email',
      'region',
    ])
    await trino.query('etl', `INSERT INTO ${orders} ${valuesOf(ADDED)}`)
    expect(await read('etl')).toEqual([...RAW, ...ADDED])
    await expectRulesInForce(HASHED_EU_AFTER)

    const before = await contents()
    const create = `CREATE TABLE iceberg.${ns}.returns AS ${valuesOf(RAW)}`
    const rename = `ALTER TABLE ${orders} RENAME TO iceberg.${ns}.sales`
    // The OPA plugin asks before the catalog is called, and shows the status of a failed answer but not its body.
    expect(await failureOf(create)).toMatch(kind === 'opa' ? /^OPA server returned status 503/ : STORE_AWAY)
    expect(await failureOf(rename)).toMatch(STORE_AWAY)
    expect(await contents()).toEqual(before)

    await bringBack()
    expect(await lab.holds()).toEqual([])
    expect(await lab.rulesOn(`${ns}.orders`)).toEqual(rules)
    expect(await contents()).toEqual(before)

    await addRules(lab, { filter: 'id > 1', table, to: 'user:ada' })
    const narrowed = HASHED_EU_AFTER.filter(([id]) => id > 1)
    await expectRulesInForce(narrowed)
    for (const statement of [create, rename]) await trino.query('etl', statement)
    expect(await read('ada', 'sales')).toEqual(narrowed)
  })
}

function filesIn(ns) {
  const folder = join(fileURLToPath(inject('services').warehouse), ns)
  return readdirSync(folder, { recursive: true }).sort()
}
