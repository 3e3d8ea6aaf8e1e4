// What the proxy and a worker say to each other, and the names of the files in a job's folder.
import { type HoldfastError, type Reason, unavailable } from '../../errors.ts'
import type { FileStats, Projection, ReadSchema, ScanTask } from '../model.ts'

export interface Job {
  readonly task: ScanTask
  readonly schema: ReadSchema
  readonly projection: Projection
}

export const DATA = 'data.parquet'
export const OUTPUT = 'output.parquet'
export const deleteFileName = (index: number): string => `deletes-${index}`

export interface Written {
  readonly stats: FileStats
  /** Absent if no row is left. */
  readonly file: { readonly size: number; readonly digest: string } | undefined
}

export type Reply =
  | { readonly written: Written }
  /** `detail` may quote data, so it is only for the log. */
  | { readonly reason: Reason; readonly message: string; readonly detail: string }

export const outOfMemory = (cause: unknown): HoldfastError =>
  unavailable('Rewriting a file of this table took more memory than filteredReads.workerMemory allows.', {
    cause,
  })
