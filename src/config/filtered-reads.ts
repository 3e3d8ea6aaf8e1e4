import { z } from 'zod'
import { parseLocation } from '../policy/table/exact-location.ts'
import { baseUrl, count, duration, flag, size, text } from './values.ts'

const s3Schema = z
  .strictObject({
    /** AWS's own, if absent. */
    endpoint: baseUrl.optional(),
    region: text.default('us-east-1'),
    /** On by default where there is an `endpoint`. */
    pathStyle: flag.optional(),
    accessKeyId: text.optional(),
    secretAccessKey: text.optional(),
  })
  .refine(({ accessKeyId, secretAccessKey }) => !accessKeyId === !secretAccessKey, {
    error: 'needs both accessKeyId and secretAccessKey, or neither',
  })

const root = text
  .refine((location) => {
    const parsed = parseLocation(location)
    return parsed?.filesystem === 'file://' && parsed.segments.length > 0
  }, 'must be a local folder other than /, such as file:///data/warehouse')
  .refine(() => process.platform === 'linux', 'needs Linux, which can tell where an open file really is')

/** Where filtered reads may open a catalog's files. */
export const storageSchema = z
  .strictObject({ s3: s3Schema.optional(), root: root.optional() })
  .refine((storage) => storage.s3 || storage.root, 'needs s3 or root')

const cache = text.refine(
  (place) => !place.includes('://') || /^s3:\/\/[^/]+/.test(place),
  'must be a folder, or s3://bucket/prefix',
)

export const filteredReadsSchema = z.strictObject({
  /** `filtered` under `dataDir`, if absent. */
  cache: cache.optional(),
  /** How to reach a cache that is a bucket. */
  s3: s3Schema.prefault({}),
  cacheSize: size('20GB'),
  maxScan: size('1GB'),
  workers: count(2, 64),
  workerMemory: size('1GB', 256_000_000),
  workerTimeout: duration('5m', 1),
})

export type S3Config = z.output<typeof s3Schema>
export type StorageConfig = z.output<typeof storageSchema>
export type FilteredReadsConfig = z.output<typeof filteredReadsSchema>
