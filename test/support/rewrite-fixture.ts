// A real Rewriter, with Parquet files that a test makes from SQL.
import { mkdtempSync, statSync } from 'node:fs'
import { copyFile, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { DuckDBInstance } from '@duckdb/node-api'
import { afterAll } from 'vitest'
import { Rewriter } from '../../src/filtered/rewrite/rewriter.ts'
import { createLog } from '../../src/log.ts'
import { bindFilter } from '../../src/policy/bind-filter.ts'
import { parseFilter } from '../../src/policy/filter/parse.ts'

export const column = (id, name, type, required = false) => ({ id, name, type, required })
export const struct = (...fields) => ({ type: 'struct', fields })
export const list = (id, element) => ({ type: 'list', 'element-id': id, element })
export const map = (keyId, key, valueId, value) => ({
  type: 'map',
  'key-id': keyId,
  key,
  'value-id': valueId,
  value,
})
export const copy = (file, to) => copyFile(file.path, to)

export async function rewriteFixture() {
  const folder = mkdtempSync(join(tmpdir(), 'holdfast-rewrite-'))
  const connection = await (await DuckDBInstance.create()).connect()
  await connection.run("SET TimeZone = 'UTC'")
  const query = async (sql) => (await connection.runAndReadAll(sql)).getRowObjectsJson()
  const rewriters = []
  let files = 0
  afterAll(async () => {
    await Promise.all(rewriters.map((each) => each.close()))
    await rm(folder, { recursive: true })
  })

  function start(options = {}) {
    const scratch = join(folder, `scratch [${rewriters.length}]* it's a=b`)
    const rewriter = new Rewriter(
      { workers: 1, memory: 1e9, timeout: 60_000, scratch, ...options },
      createLog('silent'),
    )
    rewriters.push(rewriter)
    return Object.assign(rewriter, { folder: scratch })
  }

  const newPath = () => join(folder, `file-${++files}`)

  /** `ids` is DuckDB's FIELD_IDS, or else the file has none. */
  async function parquet(select, ids = undefined, options = '') {
    const path = newPath()
    const [{ Count }] = await query(
      `COPY (${select}) TO '${path}' (FORMAT parquet ${ids ? `, FIELD_IDS ${ids}` : ''} ${options})`,
    )
    return { path, size: statSync(path).size, rows: Number(Count) }
  }

  const rewriter = start()
  const rewrite = (file, columns, options = {}) => rewriter.rewrite(jobFor(file, columns, options), copy)

  async function read(file, columns, options = {}) {
    const result = await rewrite(file, columns, options)
    return result.file ? query(`SELECT ${options.select ?? '*'} FROM ${await readable(result.file)}`) : []
  }

  /** The scratch folder's name is a pattern to DuckDB. */
  async function readable(file) {
    const path = newPath()
    await copy(file, path)
    return `read_parquet('${path}')`
  }

  return { query, parquet, newPath, start, rewrite, read, readable }
}

export function jobFor(file, columns, options = {}) {
  const {
    constants = {},
    deletes = [],
    defaults = {},
    nameMapping,
    where = [],
    masks = {},
    hide = [],
  } = options
  const table = { columns, formerColumns: [] }
  const withUser = (_, value) => (typeof value === 'symbol' ? options.user : value)
  const filters =
    where !== false &&
    where.map((text) => JSON.parse(JSON.stringify(bindFilter(parseFilter(text), table), withUser)))
  return {
    task: { ...file, constants, deletes },
    schema: { columns, defaults, nameMapping: nameMapping && JSON.stringify(nameMapping) },
    projection: {
      filters,
      columns: columns
        .filter(({ name }) => !hide.includes(name))
        .map((column) => ({ column, mask: masks[column.name] })),
    },
  }
}
