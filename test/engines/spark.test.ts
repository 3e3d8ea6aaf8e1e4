// Real Spark without Kyuubi's extension: as a client, and as the judge of the SQL that the feed gives it.
import { expect, test } from 'vitest'
import { restCatalog } from '../../peers/spark.ts'
import { bindFilter } from '../../src/policy/bind-filter.ts'
import { bindMask } from '../../src/policy/bind-mask.ts'
import { parseFilter } from '../../src/policy/filter/parse.ts'
import { filterSql, maskSql } from '../../src/sql/index.ts'
import { SteppedEngine } from '../support/engine.ts'
import { engineFiles } from '../support/engine-files.ts'
import { useLab } from '../support/lab.ts'
import { catalogAs, useSpark, withSparkEngine } from '../support/spark.ts'
import {
  asModelRows,
  randomThings,
  runUsualStatements,
  SPARK_COLUMNS,
  USUAL_OUTCOMES,
} from '../support/spark-cases.ts'

const lab = useLab(withSparkEngine({ ephemeral: true }))
// `lake` is the engine's own catalog, from the printed files. These settings leave Kyuubi's extension out.
const spark = useSpark(async () => {
  await lab.rule({ allow: 'all', namespace: 'lake', to: 'engine:spark' })
  return {
    files: await engineFiles(lab, 'spark'),
    settings: { ...catalogAs(lab, 'etl'), ...restCatalog('direct', { uri: lab.direct.url }) },
  }
})

test("a job's usual statements do what they do without the proxy", async () => {
  const proxied = await runUsualStatements(spark.sql, 'lake', await lab.namespace())
  expect(proxied).toEqual(await runUsualStatements(spark.sql, 'direct', await lab.namespace()))
  expect(proxied).toContain(USUAL_OUTCOMES.rows)
  expect(proxied.filter((outcome) => outcome.startsWith('failed'))).toEqual([
    expect.stringMatching(USUAL_OUTCOMES.onlyFailure),
  ])
})

test('a refused rename shows its reason only with the header that the printed files set', async () => {
  const ns = await lab.namespace('orders')
  await lab.rule({ id: `${ns}-no-carl`, deny: 'select', table: `lake.${ns}.order*`, to: 'user:carl' })
  await lab.rule({ allow: 'select', table: `lake.${ns}.orders`, to: 'user:ada' })

  await expect(spark.sql(`ALTER TABLE etl.${ns}.orders RENAME TO ${ns}.sales`)).rejects.toThrow(
    /already exists/,
  )
  await spark.sql(`ALTER TABLE etl.${ns}.orders RENAME TO ${ns}.orders_v2`)
  expect(await lab.rulesOn(`${ns}.orders_v2`)).toMatchObject([{ to: ['user:ada'] }])

  const plugin = pollAsSpark()
  await expect(spark.sql(`ALTER TABLE lake.${ns}.orders_v2 RENAME TO ${ns}.sales`)).rejects.toThrow(
    `rule ${ns}-no-carl (deny select on lake.${ns}.order*) would stop covering it`,
  )
  await plugin.stop()
})

test("the engine cannot reach a metadata table, which Kyuubi's extension would not check, and a client can", async () => {
  const ns = await lab.namespace('orders')
  await spark.sql(`INSERT INTO etl.${ns}.orders VALUES (1, 'ann@example.com', 'eu', 5)`)
  for (const name of ['files', 'partitions', 'changes']) {
    expect(await spark.sql(`SELECT * FROM etl.${ns}.orders.${name}`)).toHaveLength(1)
    await expect(spark.sql(`SELECT * FROM lake.${ns}.orders.${name}`)).rejects.toThrow(
      `Engine spark may not load lake.${ns}.orders.${name}`,
    )
  }
})

test('the SQL of random filters and masks gives the rows and values of a naive model, in any session zone', async () => {
  const ns = await lab.namespace()
  let shown = 0
  for (const reader of await randomThings(lab, spark.sql, ns, 30)) {
    const where = reader.filters.map(({ text }) =>
      filterSql(
        'spark',
        bindFilter(parseFilter(text), { columns: SPARK_COLUMNS, formerColumns: [] }) as never,
      ),
    )
    const values = SPARK_COLUMNS.map((column) => {
      const mask = reader.masks.find((each) => each.column === column)
      return mask
        ? maskSql('spark', bindMask(mask.spec, column, SPARK_COLUMNS) as never, column)
        : column.name
    })
    await spark.as(reader.user)("SET TIME ZONE 'America/Los_Angeles'")
    const rows = await spark.as(reader.user)(
      `SELECT ${values} FROM lake.${ns}.things WHERE ${where.join(' AND ')}`,
    )
    expect.soft(asModelRows(rows), reader.about).toEqual(reader.expected())
    shown += rows.length
  }
  expect(shown).toBeGreaterThan(30)
})

/** Confirms versions in the extension's place, so that the fence lets a restricted table through. */
function pollAsSpark() {
  const engine = new SteppedEngine(lab.url, { name: 'spark' })
  const hangUp = new AbortController()
  const polling = (async () => {
    for (let polls = 0; polls < 100; polls++) await engine.poll(hangUp.signal)
  })().catch(() => {})
  return { stop: () => Promise.all([hangUp.abort(), polling]) }
}
