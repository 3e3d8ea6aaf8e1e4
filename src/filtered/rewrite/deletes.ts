// A data file's deletes, loaded for the query that rewrites it.
import { readFile } from 'node:fs/promises'
import type { Column } from '../../policy/table/columns.ts'
import { aliasOf, duckdb } from '../../sql/duckdb.ts'
import type { ScanTask } from '../model.ts'
import { unreadable, unsupported } from '../source/refusals.ts'
import type { Database } from './database.ts'
import { readDeletionVector } from './deletion-vector.ts'
import { deleteFileName, type Job } from './job.ts'
import { openParquet, parseNameMapping } from './parquet-file.ts'
import { ColumnReader } from './read-column.ts'

const FILE_PATH: Column = { id: 2147483546, name: 'file_path', type: 'string', required: true }
const POSITION: Column = { id: 2147483545, name: 'pos', type: 'long', required: true }
const POSITION_MAPPING = [FILE_PATH, POSITION].map(({ id, name }) => ({ 'field-id': id, names: [name] }))

/** `bitstring_agg` makes less than a billion bits. */
const MOST_ROWS = 999_999_000

/** A bit for each row, highest first, which is set if it is deleted. Undefined if nothing deletes by position. */
export async function deletedPositions(database: Database, task: ScanTask): Promise<Uint8Array | undefined> {
  if (task.deletes.every(({ kind }) => kind === 'equality')) return undefined
  if (task.rows > MOST_ROWS) throw unsupported('deletes from a file of a billion rows')
  const bits = new Uint8Array((task.rows >> 3) + 1)
  const addByte = (byte: number, index: number) => {
    bits[index] = (bits[index] ?? 0) | byte
  }
  const mark = (position: number) => addByte(0x80 >> (position & 7), position >> 3)
  for (const [index, { kind }] of task.deletes.entries()) {
    const name = deleteFileName(index)
    if (kind === 'vector') readDeletionVector(await readFile(name), task.rows, mark)
    if (kind !== 'position') continue
    const file = await openParquet(database, name, () => POSITION_MAPPING)
    const reader = new ColumnReader(file)
    const [path, position] = [reader.read(FILE_PATH), reader.read(POSITION)]
    const [row] = await database.query<{ deleted: Uint8Array | null }>(
      `SELECT CAST(bitstring_agg(${position}, 0, ${8 * bits.length - 1}) AS BLOB) AS deleted FROM ${file.scan}
       WHERE ${path} = ${duckdb.text(task.path)} AND ${position} BETWEEN 0 AND ${task.rows - 1}`,
    )
    row?.deleted?.forEach(addByte)
  }
  return bits
}

/** A table of deleted keys, whose columns go by `aliasOf`. */
export interface DeletedKeys {
  readonly table: string
  readonly columns: readonly Column[]
}

/** One table for each set of columns, since a streaming writer leaves many small files with the same. */
export async function deletedKeys(database: Database, { task, schema }: Job): Promise<DeletedKeys[]> {
  const tables = new Map<string, DeletedKeys>()
  for (const [index, deletes] of task.deletes.entries()) {
    if (deletes.kind !== 'equality') continue
    const columns = deletes.columns.toSorted((a, b) => a.id - b.id)
    const file = await openParquet(database, deleteFileName(index), () =>
      parseNameMapping(schema.nameMapping),
    )
    const reader = new ColumnReader(file)
    if (columns.length === 0 || !columns.every((column) => reader.has(column)))
      throw unreadable('one of its delete files lacks the columns that it deletes by', deletes.path)
    const keys = columns.map((column) => `${reader.read(column)} AS ${aliasOf(column)}`)
    const table = `"keys ${columns.map(({ id }) => id).join()}"`
    const into = tables.has(table) ? `INSERT INTO ${table}` : `CREATE TEMP TABLE ${table} AS`
    await database.query(`${into} SELECT ${keys.join(', ')} FROM ${file.scan}`)
    tables.set(table, { table, columns })
  }
  return [...tables.values()]
}
