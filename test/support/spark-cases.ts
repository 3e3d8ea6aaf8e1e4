// What real Spark is put through both with Kyuubi's extension and without it.
import { ok } from './client.ts'
import { ALL_COLUMNS, randomReaders, randomRows, tidy } from './random-reads.ts'

/** The outcome of each of a job's usual statements, with the names of the catalog and namespace taken out. */
export async function runUsualStatements(sql, catalog, ns) {
  const at = `${catalog}.${ns}`
  const statements = [
    `CREATE TABLE ${at}.a AS SELECT id, 'first' AS note FROM range(3)`,
    `CREATE OR REPLACE TABLE ${at}.a AS SELECT id, 'second' AS note FROM range(2)`,
    `CREATE OR REPLACE TABLE ${at}.b AS SELECT id + 1 AS id, 'merged' AS note FROM ${at}.a`,
    `MERGE INTO ${at}.a USING ${at}.b ON a.id = b.id WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *`,
    `INSERT INTO ${at}.a VALUES (9007199254740993, 'big')`,
    `SELECT * FROM ${at}.a ORDER BY id`,
    `CALL ${catalog}.system.rewrite_data_files(table => '${ns}.a', options => map('rewrite-all', 'true'))`,
    `CALL ${catalog}.system.expire_snapshots(table => '${ns}.a', older_than => TIMESTAMP '2999-01-01')`,
    `CREATE VIEW ${at}.v AS SELECT id FROM ${at}.a`,
    `CREATE OR REPLACE VIEW ${at}.v AS SELECT note FROM ${at}.a WHERE id = 0`,
    `ALTER VIEW ${at}.v RENAME TO ${at}.w`,
    `SELECT * FROM ${at}.w`,
    `SHOW TABLES IN ${at}`,
    // Iceberg's Spark catalog ignores CASCADE, so this fails until the namespace is empty.
    `DROP SCHEMA ${at} CASCADE`,
    `DROP VIEW ${at}.w`,
    `DROP TABLE ${at}.a`,
    `DROP TABLE ${at}.b`,
    `DROP SCHEMA ${at} CASCADE`,
  ]
  const outcomes = []
  for (const statement of statements) {
    const outcome = await sql(statement).then(
      (rows) => (statement.startsWith('CALL') ? `${rows[0].slice(0, 2)}` : rows.join(' ')),
      ({ message }) => `failed: ${message.split('\n')[0]}`,
    )
    outcomes.push(outcome.replaceAll(ns, 'ns'))
  }
  return outcomes
}

export const USUAL_OUTCOMES = {
  rows: '0,second 1,merged 2,merged 9007199254740993,big',
  onlyFailure: /NamespaceNotEmptyException/,
}

// Spark 3.5 has no type for a time of day.
export const SPARK_COLUMNS = ALL_COLUMNS.filter(({ type }) => type !== 'time')
export const SPARK_TYPES = { uuid: 'string', timestamp: 'timestamp_ntz', timestamptz: 'timestamp' }

export const sparkText = (value) => `CAST(X'${Buffer.from(value).toString('hex')}' AS STRING)`

function written({ type }, value) {
  if (type === 'string' && value !== null) return sparkText(value)
  if (type === 'binary' && value !== null) return `X'${value}'`
  return `CAST(${value === null ? 'NULL' : `'${value}'`} AS ${SPARK_TYPES[type] ?? type})`
}

/** A value that the driver printed, in the model's spelling. */
function spelled({ type }, value) {
  if (value === null || !type.startsWith('timestamp')) return value
  const [, minute, second = '00', fraction = '', zone] = /^(.{16})(?::(\d\d))?(?:\.(\d+))?(Z?)$/.exec(value)
  return `${minute}:${second}.${fraction.padEnd(6, '0')}${zone}`
}

/** A table of random rows, and readers who each have a naive model of what they must see. */
export async function randomThings(lab, sql, ns, count) {
  const seed = 357
  await ok(lab.etl.create(`${ns}.things`, { columns: SPARK_COLUMNS }))
  const rows = randomRows(seed, 60, SPARK_COLUMNS)
  const tuples = rows.map((row) => `(${SPARK_COLUMNS.map((column) => written(column, row[column.name]))})`)
  await sql(`INSERT INTO lake.${ns}.things VALUES ${tuples}`)
  return randomReaders(seed, count, { columns: SPARK_COLUMNS }).map((reader) => ({
    ...reader,
    expected: () => tidy(reader.sees(rows), SPARK_COLUMNS),
  }))
}

export function asModelRows(rows) {
  const named = (cells) => SPARK_COLUMNS.map((column, index) => [column.name, spelled(column, cells[index])])
  return tidy(
    rows.map((cells) => Object.fromEntries(named(cells))),
    SPARK_COLUMNS,
  )
}
