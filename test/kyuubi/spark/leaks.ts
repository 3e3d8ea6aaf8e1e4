import { expect, onTestFinished, test } from 'vitest'
import { spark as dialect } from '../../../src/engines/ranger/dialects/spark.ts'
import { ok } from '../../support/client.ts'
import { addRules, DENIED, guardedOrders, ROWS } from './orders.ts'

const NOT_SERVED = /Engine spark may not load/

export function leakTests(lab, spark) {
  test('metadata tables and nested namespaces are refused, since the extension does not check them', async () => {
    const { ns, read } = await guardedOrders(lab, spark)
    for (const name of ['files', 'partitions', 'changes', 'entries'])
      await expect(read('ada', `orders.${name}`)).rejects.toThrow(NOT_SERVED)
    await ok(lab.direct.createNamespace(`${ns}.inner`))
    await ok(lab.direct.create(`${ns}.inner.tag_x`))
    await expect(read('auditor', 'inner.tag_x')).rejects.toThrow(NOT_SERVED)

    // Round the proxy, a user without any allow reads every row.
    const changes = await spark.as('auditor')(`SELECT id, email, region FROM direct.${ns}.orders.changes`)
    expect(changes.sort()).toEqual(ROWS.raw)
  })

  test("time travel keeps the rules, under a column's former name too", async () => {
    const { table, mask, read } = await guardedOrders(lab, spark)
    await spark.as('etl')(`ALTER TABLE ${table} CREATE TAG old`)
    await spark.as('etl')(`ALTER TABLE ${table} RENAME COLUMN email TO mail`)
    expect(await read('ada')).toEqual(ROWS.hashedEu)
    await ok(lab.admin.api('DELETE', `/rules/${mask.id}`))
    await addRules(lab)

    expect(await spark.as('eve')(`SELECT count(email) FROM ${table} VERSION AS OF 'old'`)).toEqual([['3']])
    for (const from of ["orders VERSION AS OF 'old'", 'orders.tag_old']) {
      expect(await read('ada', from)).toEqual(ROWS.hashedEu)
      await expect(read('carl', from)).rejects.toThrow(DENIED)
    }
  })

  test('a view keeps the rules of its tables, and one with a restriction of its own is refused', async () => {
    const { ns, table, read } = await guardedOrders(lab, spark)
    await spark.as('etl')(`CREATE VIEW lake.${ns}.recent AS SELECT * FROM ${table}`)
    expect(await read('ada', 'recent')).toEqual(ROWS.hashedEu)
    await expect(read('carl', 'recent')).rejects.toThrow(DENIED)

    await addRules(lab, { deny: 'select', table: `lake.${ns}.recent`, to: 'user:eve' })
    await expect(read('eve', 'recent')).rejects.toThrow(NOT_SERVED)
  })

  test('a restricted user cannot write masked values back, or run a procedure', async () => {
    const { ns, table, read } = await guardedOrders(lab, spark)
    await addRules(lab, { allow: 'all', table, to: 'user:eve' })
    for (const sql of [
      `UPDATE ${table} SET region = 'x' WHERE id = 1`,
      `DELETE FROM ${table} WHERE id = 1`,
      `INSERT OVERWRITE ${table} SELECT * FROM ${table}`,
      `MERGE INTO ${table} t USING (SELECT 1 id) s ON t.id = s.id WHEN MATCHED THEN UPDATE SET region = 'x'`,
      `CALL lake.system.rewrite_data_files('${ns}.orders')`,
      `CALL lake.system.create_changelog_view('${ns}.orders')`,
    ])
      await expect.soft(spark.as('eve')(sql), sql).rejects.toThrow()
    expect(await read('etl')).toEqual(ROWS.raw)
  })

  test('a filter on a masked column shows no rows, since Spark would test the masked value', async () => {
    const { table, read } = await guardedOrders(lab, spark)
    await addRules(lab, { mask: { constant: 'eu' }, table, columns: 'region', to: 'user:ada' })
    expect(await read('ada')).toEqual([])

    Object.assign(dialect, { filtersSeeMasks: false })
    onTestFinished(() => void Object.assign(dialect, { filtersSeeMasks: true }))
    await addRules(lab, { allow: 'describe', table, to: 'user:ada' })
    expect(await read('ada')).toHaveLength(3)
  })

  test("every query passes the fence, unless Spark's catalog cache is on", async () => {
    const { ns, table, read } = await guardedOrders(lab, spark)
    const readCached = () => spark.as('eve')(`SELECT * FROM cached.${ns}.orders ORDER BY id`)
    await readCached()
    await ok(lab.admin.api('POST', '/engines/spark/suspend'))
    try {
      expect(await readCached()).toEqual(ROWS.hashed)
      await expect(read('eve')).rejects.toThrow(/suspended/)
    } finally {
      await ok(lab.admin.api('POST', '/engines/spark/resume'))
    }

    // No wait for the plugin: the load does that.
    await lab.rule({ filter: 'id = 2', table, to: 'user:eve' })
    expect(await read('eve')).toEqual([ROWS.hashed[1]])
  })

  test("SQL does not show or redirect the engine's credential", async () => {
    const key = 'spark.sql.catalog.lake.credential'
    for (const sql of ['SET', `SET ${key}`, `SELECT '$\{${key}}'`])
      expect(`${await spark.as('eve')(sql)}`).not.toContain('spark-secret')
    for (const sql of [
      'SET spark.sql.catalog.lake.uri = x',
      'SET spark.sql.variable.substitute = true',
      'SET spark.sql.redaction.options.regex = x',
    ])
      await expect(spark.as('eve')(sql)).rejects.toThrow(/is not allowed/)
  })
}
