import { join, resolve } from 'node:path'
import type { FilteredReadsConfig } from '../config/filtered-reads.ts'

/** Where filtered reads keep their files. With a bucket, the folder holds only the workers' scratch files. */
export function placesOf(
  dataDir: string,
  { cache }: FilteredReadsConfig,
): { folder: string; bucket?: string } {
  if (cache?.startsWith('s3://')) return { folder: resolve(dataDir, 'filtered'), bucket: cache }
  return { folder: resolve(cache ?? join(dataDir, 'filtered')) }
}
