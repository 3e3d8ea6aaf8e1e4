// The tables, the rules, and what Trino gives each reader. Every client is then held to the same answers.
import { join } from 'node:path'
import { beforeAll, expect, inject, onTestFinished } from 'vitest'
import { restCatalog, Spark } from '../../../peers/spark.ts'
import { TableWriter } from '../../../peers/table-writer.ts'
import { ok } from '../../support/client.ts'
import { PEOPLE, unique, useLab } from '../../support/lab.ts'
import { startLabTrino, trinoEngine } from '../../support/trino.ts'
import { startWatchingProxy } from '../../support/watching-proxy.ts'
import { writeDevices } from './java-tables.ts'
import { ATTRIBUTES, QUESTIONS, READERS, READS, RULES } from './readers.ts'
import { importFiles, writeOrders } from './spark-tables.ts'
import { spellRows, spellSummary } from './spell.ts'

// This Trino is from before format 3, so it is asked about the same rows in format 2.
const forTrino = (table) => table.replace('_v3', '_v2')

export function useLake() {
  const lab = useLab(() => ({
    filteredReads: {},
    catalog: { storage: { root: inject('services').warehouse } },
    engines: [trinoEngine('opa')],
    auth: {
      clients: [...Object.keys(PEOPLE), ...READERS].map((id) => ({
        id,
        secret: `${id}-secret`,
        groups: PEOPLE[id] ?? [],
      })),
    },
  }))
  const lake = { lab, columns: {}, snapshots: {}, expected: new Map() }
  const keyOf = (read) => JSON.stringify(read)

  /** A read names its table within the namespace, and its snapshot as `writeOrders` does. */
  lake.request = ({ table, snapshot, ...rest }) => ({
    ...rest,
    table: `${lake.ns}.${table}`,
    ...(snapshot && { snapshot: lake.snapshots[table][snapshot] }),
  })
  lake.ask = async (client, read, uri = lab.url) => {
    const [request, columns] = [{ ...lake.request(read), uri }, lake.columns[read.table]]
    return read.columns
      ? spellSummary(await client.summary(request), read.columns, columns)
      : spellRows(await client.rows(request), columns)
  }
  lake.trinoGave = (read) => lake.expected.get(keyOf(read))
  /** PyIceberg turns a NULL list of structs into an empty one, in any table: a test in reads.ts shows it. */
  lake.expectedOf = (client, read) =>
    lake
      .trinoGave(read)
      .map((row) =>
        client.name === 'pyiceberg' ? (row?.replace('"items":null', '"items":[]') ?? null) : row,
      )
  lake.expectAsTrino = async (client, reads) => {
    for (const read of reads) {
      const found = await lake.ask(client, read).catch((error) => error.message.slice(0, 1500))
      expect.soft(found, keyOf(read)).toEqual(lake.expectedOf(client, read))
    }
  }

  /** For the running test, with an empty cache. */
  lake.replica = async ({ filteredReads = {}, ...settings }) => {
    const cache = join(lab.folder, unique('cache'))
    const replica = await lab.addReplica({ ...settings, filteredReads: { cache, ...filteredReads } })
    onTestFinished(replica.close)
    return replica
  }
  lake.watch = async (url) => {
    const proxy = await startWatchingProxy(url)
    onTestFinished(proxy.stop)
    return proxy
  }

  beforeAll(async () => {
    lake.ns = await lab.namespace()
    await writeTables(lake)
    await applyRules(lake)
    const trino = await startLabTrino(lab)
    try {
      for (const read of Object.values(QUESTIONS).flat()) {
        const answer = await lake.ask(asClient(trino, lake.columns), { ...read, table: forTrino(read.table) })
        lake.expected.set(keyOf(read), answer)
      }
    } finally {
      await trino.stop()
    }
  })
  return lake
}

async function writeTables({ lab, ns, columns, snapshots }) {
  const { catalog, warehouse } = inject('services')
  const spark = await Spark.start({
    settings: restCatalog('raw', { uri: catalog, 'cache-enabled': 'false' }),
  })
  try {
    for (const format of [1, 2, 3])
      snapshots[`orders_v${format}`] = await writeOrders(spark, `raw.${ns}.orders_v${format}`, format)
    await importFiles(spark, `raw.${ns}.imported`, `${warehouse}/${ns}/imported`)
    const deletesOf = (table) =>
      spark.sql(`SELECT DISTINCT content, file_format FROM raw.${ns}.${table}.delete_files`)
    expect(await deletesOf('orders_v2')).toEqual([['1', 'PARQUET']])
    expect(await deletesOf('orders_v3')).toEqual([['1', 'PUFFIN']])
  } finally {
    await spark.stop()
  }
  const writer = await TableWriter.start(catalog)
  try {
    for (const format of [2, 3]) await writeDevices(writer, `${ns}.devices_v${format}`, format)
  } finally {
    await writer.stop()
  }
  for (const table of Object.keys(RULES)) {
    const { metadata } = (await ok(lab.etl.load(`${ns}.${table}`))).body
    columns[table] = metadata.schemas.find(
      (schema) => schema['schema-id'] === metadata['current-schema-id'],
    ).fields
  }
}

async function applyRules({ lab, ns }) {
  const rules = READS.flatMap(({ user, table }) =>
    [{ allow: ['select', 'write'] }, ...RULES[table][user]].map((rule, index) => ({
      ...rule,
      id: `${table}-${user}-${index}`,
      table: `lake.${ns}.${table}`,
      to: `user:${user}`,
    })),
  )
  await ok(
    lab.admin.api('POST', '/policy/apply?source=readers', { version: 1, rules, attributes: ATTRIBUTES }),
  )
  await lab.rule({ allow: 'all', namespace: 'lake', to: 'engine:trino' })
}

/** Trino with the methods of table-readers.ts. It refuses a denied column, where a filtered table leaves it out. */
function asClient(trino, columns) {
  const select = (what, { user, table, snapshot, where = true }) =>
    trino.query(
      user,
      `SELECT ${what} FROM iceberg.${table} ${snapshot ? `FOR VERSION AS OF ${snapshot}` : ''} WHERE ${where}`,
    )
  return {
    async rows(request) {
      const [, table] = request.table.split('.')
      const denied = RULES[table][request.user]
        .flatMap((rule) => (rule.deny ? rule.columns : []))
        .map((path) => path.split('.')[0])
      for (const name of denied) await expect(select(name, request)).rejects.toThrow(/^Access Denied/)
      const names = columns[table].map(({ name }) => name).filter((name) => !denied.includes(name))
      const rows = await select(names, request)
      return rows.map((row) => Object.fromEntries(names.map((name, index) => [name, row[index]])))
    },
    async summary(request) {
      const ends = request.columns.flatMap((name) => [`min(${name})`, `max(${name})`])
      return (await select(['count(*)', ...ends], request))[0]
    },
  }
}
