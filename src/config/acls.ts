import { z } from 'zod'
import { keyword, oneOrMany, subjectSchema } from '../policy/rule-spec.ts'
import {
  baseUrl,
  count,
  distinctBy,
  duration,
  flag,
  oneKindOf,
  slug,
  subjects,
  tablePatterns,
  text,
} from './values.ts'

const NOT_POSIX_ID = 'must be a numeric uid or gid'
const posixId = z
  .union([z.int(), z.string()], { error: NOT_POSIX_ID })
  .transform(String)
  .refine((id) => /^(0|[1-9]\d{0,9})$/.test(id) && Number(id) < 2 ** 32 - 1, NOT_POSIX_ID)
const objectId = z.guid('must be an Entra object id').transform((id) => id.toLowerCase())

/** How an ACL names a subject: people and engines are users there, groups and roles are groups. */
export const entryKey = (subject: string, id: string): string =>
  `${/^(group|role):/.test(subject) ? 'group' : 'user'}:${id}`

function principals(id: z.ZodType<string>) {
  const subject = subjectSchema.refine((value) => value !== 'everyone', 'cannot be given an id')
  return z.record(subject, id).superRefine((ids, context) => {
    // One entry cannot tell two subjects apart, so it would give each what the other may read.
    const seen = new Set<string>()
    for (const [name, value] of Object.entries(ids)) {
      if (seen.has(entryKey(name, value)))
        context.addIssue({ code: 'custom', path: [name], message: 'has the same id as another subject' })
      seen.add(entryKey(name, value))
    }
  })
}

const root = (shape: RegExp, message: string) =>
  z
    .string()
    .regex(shape, message)
    .refine((url) => !/\/\.\.?(\/|$)/.test(url), 'must not contain . or ..')

const common = {
  name: slug,
  exclude: z
    .strictObject({ rules: oneOrMany(text).default([]), principals: subjects, tables: tablePatterns })
    .prefault({}),
  audit: duration('24h', 100),
  repair: flag.default(false),
  dryRun: flag.default(false),
  attempts: count(5, 20),
  backoff: duration('2s'),
}

const posix = z.strictObject({
  ...common,
  type: z.literal('posix'),
  root: root(/^(file:(\/\/)?)?\/[^/]/, 'must be a folder below /, such as file:///data/warehouse'),
  principals: principals(posixId),
  others: keyword(['close', 'keep']).default('close'),
  // Each path of a batch is an open file, and 1,024 is a common limit on those.
  batch: count(400, 900),
  // What fits in ext4's 4 KiB block beside a default ACL of the same size.
  maxEntries: count(240),
  auditPaths: count(Number.MAX_SAFE_INTEGER),
})

const adls = z.strictObject({
  ...common,
  type: z.literal('adls'),
  root: root(
    /^abfss?:\/\/[^@/]+@[^@/]+(\/|$)/,
    'must be abfss://CONTAINER@ACCOUNT.dfs.core.windows.net/PATH',
  ),
  principals: principals(objectId),
  endpoint: baseUrl.optional(),
  auth: oneKindOf('type', [
    z.strictObject({ type: z.literal('default') }),
    z.strictObject({ type: z.literal('clientSecret'), tenantId: text, clientId: text, clientSecret: text }),
    z.strictObject({ type: z.literal('sharedKey'), accountKey: text }),
  ]).default({ type: 'default' }),
  batch: count(2000, 2000),
  maxEntries: count(28, 28),
  auditPaths: count(1000),
})

export const aclsSchema = distinctBy(oneKindOf('type', [posix, adls]), 'name').default([])

export type PosixTarget = z.output<typeof posix>
export type AdlsTarget = z.output<typeof adls>
export type AclTarget = PosixTarget | AdlsTarget
