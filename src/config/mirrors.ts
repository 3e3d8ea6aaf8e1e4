import { z } from 'zod'
import { keyword, oneOrMany } from '../policy/rule-spec.ts'
import {
  baseUrl,
  catalogNames,
  count,
  distinctBy,
  duration,
  flag,
  slug,
  subjects,
  tablePatterns,
  text,
} from './values.ts'

export const SERVICE_TYPES = ['trino', 'starrocks', 'hive', 'hdfs'] as const

const mirror = z
  .strictObject({
    name: slug,
    url: baseUrl.optional(),
    username: text.optional(),
    password: text.optional(),
    file: text.optional(),
    rolesFile: text.optional(),
    tagsFile: text.optional(),
    service: text,
    type: keyword(SERVICE_TYPES).optional(),
    catalogs: catalogNames,
    filesystem: text.optional(),
    prefix: z.string().default(''),
    enforce: flag.default(false),
    via: keyword(['any', 'catalog', 'engine']).default('any'),
    every: duration('30s', 50),
    timeout: duration('30s', 1),
    pageSize: count(200, 10_000),
    exclude: z
      .strictObject({
        policies: oneOrMany(z.union([text, z.int()]).transform(String)).default([]),
        principals: subjects,
        tables: tablePatterns,
      })
      .prefault({}),
  })
  .refine(
    ({ url, file }) => (url === undefined) !== (file === undefined),
    'needs exactly one of url and file',
  )
  .refine(({ username, password }) => (username === undefined) === (password === undefined), {
    path: ['password'],
    error: 'goes together with username',
  })

export const mirrorsSchema = distinctBy(mirror, 'name').default([])

export type MirrorConfig = z.output<typeof mirror>
export type ServiceType = (typeof SERVICE_TYPES)[number]
