// What only Spark can ask for.
import { expect, test } from 'vitest'
import { ORDERS } from './readers.ts'

export function sparkTests(lake, spark) {
  test('lists only rewritten files, with the counts of the rows that the reader sees', async () => {
    const read = { user: 'mixed', table: 'orders_v2' }
    const table = await spark.nameOf(lake.request(read))
    const files = await spark.sql(`SELECT file_path, content, record_count FROM ${table}.files`)
    for (const [path, content] of files)
      expect([path, content]).toEqual([expect.stringMatching(/^s3:\/\/holdfast_filtered\/[\w/.-]+$/), '0'])
    expect(files.reduce((sum, [, , rows]) => sum + Number(rows), 0)).toBe(lake.trinoGave(read).length)
  })

  test('fails an incremental scan, and does not miss rows', async () => {
    const read = { user: 'mixed', table: 'orders_v1' }
    const table = await spark.nameOf(lake.request(read))
    const { first, beforeDeletes } = lake.snapshots[read.table]
    await spark.sql(
      `CREATE TEMPORARY VIEW appended USING iceberg
       OPTIONS (path '${table}', 'start-snapshot-id' '${first}', 'end-snapshot-id' '${beforeDeletes}')`,
    )
    await expect(spark.sql('SELECT id FROM appended')).rejects.toThrow(/not a parent ancestor/)
  })

  test('refreshes its credential during a query that outlasts its token', async () => {
    const { url } = await lake.replica({ auth: { ...lake.lab.settings.auth, tokenLifetime: '5s' } })
    const front = await lake.watch(url)
    const table = await spark.nameOf({ ...lake.request(ORDERS), uri: front.url })
    const started = Date.now()
    const rows = await spark.sql(
      `SELECT /*+ COALESCE(1) */ id, reflect('java.lang.Thread', 'sleep', 150L) FROM ${table}`,
    )
    expect(Date.now() - started).toBeGreaterThan(8000)
    expect(rows).toHaveLength(lake.trinoGave(ORDERS).length)
    expect(front.seen(/^GET .*\/credentials/).length).toBeGreaterThan(1)
  })
}
