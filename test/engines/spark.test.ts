// Real Spark without Kyuubi's extension: as a client, and as the judge of the SQL that the feed gives it.
import { expect, test } from 'vitest'
import { restCatalog } from '../../peers/spark.ts'
import { bindDecision } from '../../src/policy/bind.ts'
import { bindFilter } from '../../src/policy/bind-filter.ts'
import { bindMask } from '../../src/policy/bind-mask.ts'
import { decide } from '../../src/policy/decide.ts'
import { parseFilter } from '../../src/policy/filter/parse.ts'
import { userPrincipal } from '../../src/policy/policy.ts'
import { resolve } from '../../src/policy/resolve.ts'
import { filterSql, maskSql } from '../../src/sql/index.ts'
import { ok } from '../support/client.ts'
import { SteppedEngine } from '../support/engine.ts'
import { engineFiles } from '../support/engine-files.ts'
import { useLab } from '../support/lab.ts'
import {
  ADDRESS_COLUMNS,
  ADDRESS_RULES,
  TYPED_COLUMNS,
  TYPED_MASKS,
  TYPED_RULES,
} from '../support/nested-cases.ts'
import { catalogAs, useSpark, withSparkEngine } from '../support/spark.ts'
import {
  asModelRows,
  randomThings,
  runUsualStatements,
  SPARK_COLUMNS,
  SPARK_TYPES,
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

test('the SQL of masks and filters on paths reaches through structs, lists and maps', async () => {
  const rows = `
    (1, 'us', ('top', 0), ('1 High St', 'uk', 'odd', (53, 1)), array(('A1', 2), NULL), map('a', array('B2'), 'b', NULL), array('n')),
    (2, 'uk', NULL, NULL, array(), NULL, NULL),
    (3, 'uk', NULL, ('2 Low St', 'us', 'odd', (53, 1)), NULL, NULL, NULL)`
  const filter = { filter: "address.country = 'uk' OR address.geo IS NULL" }
  expect(await readUnder([...ADDRESS_RULES, filter], 'address', ADDRESS_COLUMNS, rows)).toEqual([
    {
      id: 1,
      country: 'us',
      v: { sku: 'top', count: 0 },
      address: { Street: 'nxxxxxxxx', country: 'uk', 'it\'s "a" `b`.c': 'odd', geo: { lon: 1 } },
      items: [{ sku: 'xn', count: 2 }, null],
      k: { a: ['xn'], b: null },
      notes: [null],
    },
    { id: 2, country: 'uk', items: [] },
  ])
})

test('the SQL of every mask gives a field the value that it gives a column', async () => {
  const values = TYPED_MASKS.map(({ type, text }) => `CAST('${text}' AS ${SPARK_TYPES[type] ?? type})`)
  const [{ s, ...columns }] = await readUnder(TYPED_RULES, 'typed', TYPED_COLUMNS, `((${values}), ${values})`)
  expect(s).toEqual(columns)
  expect(Object.keys(s)).toHaveLength(TYPED_MASKS.length - 1)
})

/** A new table's rows, through the SQL of these rules. Spark's JSON leaves out a field that is NULL. */
async function readUnder(rules, table, columns, rows) {
  const name = `${await lab.namespace()}.${table}`
  await ok(lab.etl.create(name, { columns }))
  await spark.sql(`INSERT INTO etl.${name} VALUES ${rows}`)
  for (const rule of [...rules, { allow: 'select' }])
    await lab.rule({ ...rule, table: `lake.${name}`, to: 'user:ada' })
  const known = resolve(lab.context.ledger.snapshot, ['lake', ...name.split('.')])
  const { filters, masks } = bindDecision(decide(known, userPrincipal('ada', [], 'engine'), 'select'))
  const values = known.table.columns.map((column) =>
    masks.has(column) ? `${maskSql('spark', masks.get(column), column)} AS ${column.name}` : column.name,
  )
  const where = ['TRUE', ...filters.map((filter) => filterSql('spark', filter))].join(' AND ')
  const masked = `SELECT ${values} FROM etl.${name} WHERE ${where}`
  // Kyuubi puts a mask in its column's place without a cast.
  expect(await spark.sql(`DESCRIBE QUERY ${masked}`)).toEqual(
    await spark.sql(`DESCRIBE QUERY SELECT * FROM etl.${name}`),
  )
  return (await spark.sql(`SELECT to_json(struct(*)) FROM (${masked}) ORDER BY 1`)).map(([json]) =>
    JSON.parse(json),
  )
}

/** Confirms versions in the extension's place, so that the fence lets a restricted table through. */
function pollAsSpark() {
  const engine = new SteppedEngine(lab.url, { name: 'spark' })
  const hangUp = new AbortController()
  const polling = (async () => {
    for (let polls = 0; polls < 100; polls++) await engine.poll(hangUp.signal)
  })().catch(() => {})
  return { stop: () => Promise.all([hangUp.abort(), polling]) }
}
