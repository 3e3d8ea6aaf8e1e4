// Stock clients behind one interface. A request is `{user, table, where?, snapshot?}`, and `summary` also takes
// `columns`: it gives the count of rows, and then each column's least and greatest value.
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import { parse } from 'lossless-json'
import { withoutStorageKeys } from '../../peers/minio.ts'
import { Child } from '../../peers/process.ts'
import { dataClientsPython } from '../../peers/python.ts'
import { restCatalog, Spark } from '../../peers/spark.ts'

const SCRIPT = join(import.meta.dirname, '../clients/python/read_tables.py')

/** `client` is `pyiceberg`, `polars` or `duckdb`. `settings` are PyIceberg's properties, or DuckDB's `sql`. */
export async function startPythonReader(uri, client, { settings = {}, env = {} } = {}) {
  const child = new Child(await dataClientsPython(), [SCRIPT, client, JSON.stringify(settings)], {
    env: { ...withoutStorageKeys({ HOME: '/nonexistent' }), ...env },
  })
  const lines = createInterface({ input: child.process.stdout })[Symbol.asyncIterator]()
  await child.waitFor(/The client is ready\./)

  const ask = (action) => async (request) => {
    child.process.stdin.write(`${JSON.stringify({ uri, ...request, action })}\n`)
    for (let line = await lines.next(); !line.done; line = await lines.next()) {
      if (!line.value.startsWith('ANSWER ')) continue
      const { result, error } = JSON.parse(line.value.slice('ANSWER '.length))
      if (error) throw new Error(error)
      return result
    }
    throw new Error(`${client} exited:\n${child.output.slice(-4000)}`)
  }
  return {
    name: client,
    rows: ask('rows'),
    summary: ask('summary'),
    append: ask('append'),
    stop: () => child.stop('SIGKILL'),
  }
}

const AS_JSON = `map('ignoreNullFields', 'false', 'timestampFormat', 'yyyy-MM-dd HH:mm:ss.SSSSSS',
  'timestampNTZFormat', 'yyyy-MM-dd HH:mm:ss.SSSSSS')`

/** A request may also have `settings` for the Iceberg catalog, beside its URL and the user's credential. */
export async function startSparkReader(uri, release, { env = {} } = {}) {
  const { 'spark.sql.extensions': extensions } = restCatalog('any', {})
  const spark = await Spark.start({
    release,
    withS3: true,
    env,
    settings: { 'spark.sql.extensions': extensions },
  })
  const catalogs = new Map()

  /** The table's name in a catalog that is signed in as the user. */
  async function nameOf({ user, table, uri: address = uri, settings = {} }) {
    const key = JSON.stringify([user, address, settings])
    if (!catalogs.has(key)) {
      const name = `lake${catalogs.size}`
      catalogs.set(key, name)
      const own = {
        uri: address,
        credential: `${user}:${user}-secret`,
        'cache-enabled': 'false',
        ...settings,
      }
      const { 'spark.sql.extensions': _fixedAtStart, ...catalog } = restCatalog(name, own)
      for (const [setting, value] of Object.entries(catalog)) await spark.sql(`SET \`${setting}\`=${value}`)
    }
    return `${catalogs.get(key)}.${table}`
  }

  async function select(what, request) {
    const version = request.snapshot ? `VERSION AS OF ${request.snapshot}` : ''
    const query = `SELECT ${what} FROM ${await nameOf(request)} ${version} WHERE ${request.where ?? true}`
    const rows = await spark.sql(`SELECT to_json(struct(*), ${AS_JSON}) FROM (${query})`)
    return rows.map(([json]) => parse(json, null, String))
  }

  return {
    name: 'spark',
    nameOf,
    select,
    sql: (sql) => spark.sql(sql),
    rows: (request) => select('*', request),
    async summary(request) {
      const ends = request.columns.flatMap((name) => [`min(${name})`, `max(${name})`])
      return Object.values((await select(['count(*)', ...ends], request))[0])
    },
    async append(request) {
      const name = await nameOf(request)
      await spark.sql(`INSERT INTO ${name} SELECT * FROM ${name}`)
    },
    stop: () => spark.stop(),
  }
}
