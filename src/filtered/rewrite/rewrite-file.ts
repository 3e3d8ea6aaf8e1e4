// One job, as a worker does it.
import { createHash } from 'node:crypto'
import { createReadStream } from 'node:fs'
import { pipeline } from 'node:stream/promises'
import { blobValue } from '@duckdb/node-api'
import type { ColumnStats, Projection, ScanTask } from '../model.ts'
import { Database } from './database.ts'
import { deletedKeys, deletedPositions } from './deletes.ts'
import { DATA, type Job, OUTPUT, unreadable, type Written } from './job.ts'
import { openParquet, parseNameMapping } from './parquet-file.ts'
import { rewriteSql } from './query.ts'
import { type CopyResult, columnStats } from './stats.ts'

const NO_ROWS: Written = { stats: { rows: 0, columns: [] }, file: undefined }

export async function rewriteFile(job: Job, folder: string, memory: number): Promise<Written> {
  // Files then go by bare names, since DuckDB would take a `*` or `[` in the folder's path for a pattern.
  process.chdir(folder)
  const database = await Database.open(folder, memory)
  try {
    return await rewrite(database, job)
  } finally {
    database.close()
    process.chdir('/')
  }
}

async function rewrite(database: Database, job: Job): Promise<Written> {
  const { task, schema, projection } = job
  await checkRowCount(database, task)
  const file = await openParquet(database, DATA, () => parseNameMapping(schema.nameMapping))
  const positions = await deletedPositions(database, task)
  const keys = await deletedKeys(database, job)

  const sql = rewriteSql(job, file, { keys, hasPositions: positions !== undefined })
  const [result] = await database.query<CopyResult>(sql, positions && { deleted: blobValue(positions) })
  if (!result?.count) return NO_ROWS

  const shown = projection.columns.map(({ column }) => column)
  const columns = await columnStats(database, shown, result)
  checkRequired(projection, columns)
  return {
    stats: { rows: Number(result.count), columns },
    file: { size: Number(result.file_size_bytes), digest: await digestOf(OUTPUT) },
  }
}

async function checkRowCount(database: Database, task: ScanTask): Promise<void> {
  const [footer] = await database.query(`SELECT num_rows FROM parquet_file_metadata('${DATA}')`)
  const rows = Number(footer?.num_rows)
  if (rows !== task.rows)
    throw unreadable(
      'one of its data files is corrupt',
      `it has ${rows} rows, and its manifest says ${task.rows}`,
    )
}

/** Readers do not look for NULL in a required column, and would show some other value. */
function checkRequired({ columns }: Projection, stats: readonly ColumnStats[]): void {
  const withNulls = new Set(stats.filter(({ nulls }) => nulls).map(({ id }) => id))
  const broken = columns.find(({ column, mask }) => column.required && !mask && withNulls.has(column.id))
  if (broken) throw unreadable('one of its files has NULL in a required column', `field ${broken.column.id}`)
}

async function digestOf(path: string): Promise<string> {
  const hash = createHash('sha256')
  await pipeline(createReadStream(path, { highWaterMark: 1 << 20 }), hash)
  return hash.digest('hex')
}
