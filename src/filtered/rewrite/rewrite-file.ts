// One job, as a worker does it, on the files in its working directory.
import { createHash } from 'node:crypto'
import { open } from 'node:fs/promises'
import { blobValue } from '@duckdb/node-api'
import type { ScanTask } from '../model.ts'
import { unreadable } from '../source/refusals.ts'
import type { Database } from './database.ts'
import { deletedKeys, deletedPositions } from './deletes.ts'
import { DATA, type Job, OUTPUT, type Written } from './job.ts'
import { openParquet, parseNameMapping } from './parquet-file.ts'
import { rewriteSql } from './query.ts'
import { type CopyResult, columnStats, withResult } from './stats.ts'

const NO_ROWS: Written = { stats: { rows: 0, columns: [] }, file: undefined }

export async function rewriteFile(database: Database, job: Job): Promise<Written> {
  const { task, schema, projection } = job
  await checkRowCount(database, task)
  const file = await openParquet(database, DATA, () => parseNameMapping(schema.nameMapping))
  const positions = await deletedPositions(database, task)
  const keys = await deletedKeys(database, job)

  const sql = withResult(rewriteSql(job, file, { keys, hasPositions: positions !== undefined }))
  const [result] = await database.query<CopyResult>(sql, positions && { deleted: blobValue(positions) })
  if (!result?.count) return NO_ROWS

  const shown = projection.columns.map(({ column }) => column)
  const columns = await columnStats(database, shown, result)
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

/** Through one buffer, since a stream's chunks would pile up against the memory limit until they are collected. */
async function digestOf(path: string): Promise<string> {
  const [hash, buffer, file] = [createHash('sha256'), Buffer.allocUnsafe(1 << 20), await open(path)]
  try {
    for (;;) {
      const { bytesRead } = await file.read(buffer)
      if (bytesRead === 0) return hash.digest('hex')
      hash.update(buffer.subarray(0, bytesRead))
    }
  } finally {
    await file.close()
  }
}
