// Tables that Spark writes: one history of appends, schema and partition changes and deletes, in each format version.
import { join } from 'node:path'

const quoted = (text) =>
  text === null ? 'NULL' : `'${text.replaceAll('\\', '\\\\').replaceAll("'", "\\'")}'`
const texts = (...values) => values.map(quoted)
const TEXTS = texts(
  'Ann-12345',
  '',
  null,
  'é😀𝒳 12,(3)@x.y',
  'abc',
  "it's 100%_\\",
  '😀😀😀😀😀9',
  'ｚ\nline',
  '٣ Zoë',
)
const TIMES = ['2024-05-06 07:08:09.123456', '1969-12-31 23:59:59.999999', null, '1931-03-15 00:00:00']
const FLOATS = texts('1.5', 'NaN', null, '-0.0', '0.1', 'Infinity', '-3.25', '0.0', '-Infinity')

/** Each column's first type, and the values that its rows take in turn. */
const COLUMNS = {
  region: ['string', texts('eu', 'us', null, 'é/😀 x')],
  owner: ['string', texts('own_rows', 'etl', 'Own_Rows', null, 'own_rows')],
  mail: ['string', TEXTS],
  name: ['string', TEXTS.slice(1)],
  card: ['string', TEXTS.toReversed()],
  note: ['string', texts('dropped')],
  qty: ['int', texts('1', '-2147483648', null, '2147483647', '0', '7', '42')],
  tiny: ['tinyint', texts('-128', '0', '127', null, '5')],
  big: ['bigint', texts('9223372036854775807', null, '-9223372036854775808', '9007199254740993', '0', '-1')],
  ratio: ['float', FLOATS],
  weight: ['float', FLOATS.slice(0, 7)],
  score: ['double', [...FLOATS, "'1e308'", "'4.9e-324'"]],
  price: ['decimal(9, 2)', texts('1.25', '-0.01', null, '9999999.99', '0', '100')],
  exact: [
    'decimal(38, 10)',
    texts('9999999999999999999999999999.9999999999', '-0.0000000001', null, '3.5', '0'),
  ],
  paid: ['boolean', texts('true', 'false', null)],
  born: [
    'date',
    texts('2024-02-29', '1969-12-31', null, '1900-06-15', '9999-12-31', '1970-01-01', '0001-01-01'),
  ],
  seen: ['timestamp', texts(...TIMES, '2024-01-01 00:30:00')],
  wall: [
    'timestamp_ntz',
    texts(...TIMES, '9999-12-31 23:59:59.999999', '1970-01-01 00:00:00', '2000-02-29 12:00:00'),
  ],
  photo: ['binary', ["X'00ff80'", "X''", 'NULL', "X'616263'", "X'ff'"]],
  address: [
    'struct<street: string, town: string, geo: struct<lat: float, lon: int>>',
    [
      "('1 High St', 'Leeds', (53.8, -1))",
      'NULL',
      "(NULL, 'Köln', NULL)",
      "('😀 22', NULL, (NULL, 7))",
      '(NULL, NULL, NULL)',
    ],
  ],
  items: [
    'array<struct<sku: string, units: int>>',
    [
      "array(('A-1', 2), NULL, (NULL, 3))",
      'array()',
      'NULL',
      "array(('é9', NULL))",
      "array(('', 0))",
      'array(NULL)',
    ],
  ],
  tags: ['array<string>', ["array('a1', NULL, '')", 'NULL', 'array()']],
  extras: [
    'map<string, string>',
    ["map('k', 'v1', '😀', NULL)", 'map()', 'NULL', "map('', 'x')", "map('a', '')"],
  ],
}

const CHANGES = [
  'RENAME COLUMN mail TO email',
  'ALTER COLUMN qty TYPE bigint',
  'ALTER COLUMN ratio TYPE double',
  'ALTER COLUMN price TYPE decimal(20, 2)',
  'DROP COLUMN note',
  'ADD COLUMN note string',
  'ADD COLUMN level int AFTER owner',
  'RENAME COLUMN address.town TO city',
  'ALTER COLUMN address.geo.lat TYPE double',
  'ADD COLUMN address.zip string',
  'RENAME COLUMN items.element.sku TO code',
  'ALTER COLUMN items.element.units TYPE bigint',
]

const { mail, ...KEPT } = COLUMNS
const LATER_COLUMNS = {
  ...KEPT,
  email: mail,
  qty: ['bigint', [...COLUMNS.qty[1], "'4294967296'"]],
  note: ['string', texts('new', null)],
  level: ['int', texts('1', '2', null)],
  address: [
    'struct<street: string, city: string, geo: struct<lat: double, lon: int>, zip: string>',
    ["('9 Low Rd', 'Leeds', (0.1, 2), 'LS1 4AB')", 'NULL', "('', 'York', NULL, NULL)"],
  ],
  items: ['array<struct<code: string, units: bigint>>', COLUMNS.items[1]],
}

function rowsOf(columns, first, count) {
  const tuples = Array.from({ length: count }, (_, index) => {
    const id = first + index
    const values = Object.values(columns).map(([type, all]) => `CAST(${all[id % all.length]} AS ${type})`)
    return `(${id}L, ${values})`
  })
  return `SELECT /*+ COALESCE(1) */ * FROM VALUES ${tuples} AS t (id, ${Object.keys(columns)})`
}

/** Gives the ids of its first snapshot, and of the last one before any delete. */
export async function writeOrders(spark, table, format) {
  const alter = (change) => spark.sql(`ALTER TABLE ${table} ${change}`)
  const insert = (columns, first, count) =>
    spark.sql(`INSERT INTO ${table} (id, ${Object.keys(columns)}) ${rowsOf(columns, first, count)}`)
  const snapshot = async () => (await spark.sql(`SELECT snapshot_id FROM ${table}.refs`))[0][0]
  const mode = format === 1 ? 'copy-on-write' : 'merge-on-read'

  await spark.sql(
    `CREATE TABLE ${table} (id bigint NOT NULL, ${Object.entries(COLUMNS).map(([name, [type]]) => `${name} ${type}`)})
     USING iceberg PARTITIONED BY (region)
     TBLPROPERTIES ('format-version' = '${format}', 'write.delete.mode' = '${mode}', 'write.update.mode' = '${mode}')`,
  )
  await insert(COLUMNS, 0, 28)
  const first = await snapshot()
  await alter('REPLACE PARTITION FIELD region WITH days(seen)')
  await insert(COLUMNS, 28, 20)
  for (const change of CHANGES) await alter(change)
  await alter('REPLACE PARTITION FIELD days(seen) WITH bucket(2, id)')
  await insert(LATER_COLUMNS, 48, 18)
  const beforeDeletes = await snapshot()
  await spark.sql(`DELETE FROM ${table} WHERE id % 13 = 3`)
  await spark.sql(`UPDATE ${table} SET level = 9 WHERE id % 17 = 2`)
  return { first, beforeDeletes }
}

/** Hive-style files with no field ids and no partition columns, which are then added to a table where they lie. */
export async function importFiles(spark, table, location) {
  const { region, owner, mail: email, qty, born, address } = COLUMNS
  const columns = { owner, mail: email, qty, born, address, region: [region[0], texts('eu', 'us', 'a b')] }
  const folder = join(location.replace('file://', ''), 'imported')
  const [catalog, ...name] = table.split('.')
  await spark.sql(
    `CREATE TABLE ${table} USING iceberg PARTITIONED BY (region) LOCATION '${location}'
     AS ${rowsOf(columns, 0, 1)} LIMIT 0`,
  )
  await spark.sql('SET spark.sql.parquet.datetimeRebaseModeInWrite=CORRECTED')
  await spark.sql(
    `CREATE TABLE spark_catalog.default.hive_style USING parquet PARTITIONED BY (region) LOCATION 'file://${folder}'
     AS ${rowsOf(columns, 0, 24)}`,
  )
  await spark.sql(`CALL ${catalog}.system.add_files('${name.join('.')}', '\`parquet\`.\`file://${folder}\`')`)
  await spark.sql(`ALTER TABLE ${table} RENAME COLUMN mail TO email`)
  await spark.sql(`ALTER TABLE ${table} ALTER COLUMN qty TYPE bigint`)
}
