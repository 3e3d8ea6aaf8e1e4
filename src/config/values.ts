// The kinds of value that several sections of the configuration share.
import { z } from 'zod'
import { messageOf } from '../errors.ts'
import { inCaseOf, oneOrMany, subjectSchema } from '../policy/rule-spec.ts'
import { parseScope } from '../policy/scope/scope.ts'
import { isRecord } from '../validation.ts'
import { formatBytes } from '../wording.ts'

const UNIT_MS = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 }
const DURATION = /^(\d+(?:\.\d+)?)\s*(ms|s|m|h|d)$/
const NOT_A_DURATION = 'must be a duration such as 500ms, 30s, 5m, 24h or 30d'
// A longer delay overflows Node's timers, which then fire at once.
const LONGEST_MS = 2 ** 31 - 1

const milliseconds = z
  .preprocess(
    (value) => (value === 0 ? '0s' : value),
    z.string({ error: NOT_A_DURATION }).regex(DURATION, NOT_A_DURATION),
  )
  .transform((text) => {
    const [, amount, unit] = DURATION.exec(text) ?? []
    return Math.round(Number(amount) * UNIT_MS[unit as keyof typeof UNIT_MS])
  })

/** A duration in milliseconds. */
export function duration(fallback: string, leastMs = 0) {
  return milliseconds
    .pipe(z.number().min(leastMs, `must be at least ${leastMs}ms`).max(LONGEST_MS, 'must be under 596h'))
    .prefault(fallback)
}

/** How long something is kept, in milliseconds. No timer waits that long. Elsewhere 0 means "off", so it is refused. */
export const lifetime = milliseconds.pipe(
  z
    .number()
    .min(1, 'must be above 0; leave it out to keep everything')
    .max(36_500 * UNIT_MS.d, 'must be at most 36500d'),
)

const UNIT_BYTES = {
  b: 1,
  kb: 1e3,
  mb: 1e6,
  gb: 1e9,
  tb: 1e12,
  kib: 2 ** 10,
  mib: 2 ** 20,
  gib: 2 ** 30,
  tib: 2 ** 40,
}
const SIZE = /^(\d+(?:\.\d+)?)\s*((?:[kmgt]i?)?b)$/i
const NOT_A_SIZE = 'must be a size such as 500MB, 20GB or 1GiB'

/** A size in bytes. */
export function size(fallback: string, leastBytes = 1) {
  return z
    .string({ error: NOT_A_SIZE })
    .regex(SIZE, NOT_A_SIZE)
    .transform((text) => {
      const [, amount, unit = ''] = SIZE.exec(text) ?? []
      return Math.round(Number(amount) * UNIT_BYTES[unit.toLowerCase() as keyof typeof UNIT_BYTES])
    })
    .pipe(z.number().min(leastBytes, `must be at least ${formatBytes(leastBytes)}`))
    .prefault(fallback)
}

/** A value from `${VAR}` is always text. */
export const numeric = (schema: z.ZodNumber) =>
  z.preprocess(
    (value) => (typeof value === 'string' && /^\d+(\.\d+)?$/.test(value) ? Number(value) : value),
    schema,
  )

export const count = (fallback: number, most = Number.MAX_SAFE_INTEGER) =>
  numeric(z.int().min(1).max(most)).default(fallback)

export const flag = z.preprocess(
  (value) =>
    typeof value === 'string' && /^(true|false)$/i.test(value) ? value.toLowerCase() === 'true' : value,
  z.boolean(),
)

/** `z.discriminatedUnion`, with the word at `key` in any letter case. */
export function oneKindOf<const Kinds extends readonly [z.ZodObject, ...z.ZodObject[]]>(
  key: string,
  kinds: Kinds,
) {
  const words = kinds.map((kind) => String((kind.shape[key] as z.ZodLiteral).value))
  return z.preprocess(
    (value) => (isRecord(value) && key in value ? { ...value, [key]: inCaseOf(words, value[key]) } : value),
    z.discriminatedUnion(key, kinds),
  )
}

export const text = z.string().min(1, 'must not be empty')
export const slug = z.string().regex(/^\w[\w-]{0,62}$/, 'must be up to 63 letters, digits, _ or -')
export const httpUrl = z.url({ protocol: /^https?$/, error: 'must be an http:// or https:// URL' })
export const baseUrl = httpUrl
  .refine((url) => !/[?#]|^\w+:\/\/[^/]*@/.test(url), 'must have no user, query or fragment')
  .transform((url) => url.replace(/\/+$/, ''))

/** Several at once, so that one can be rotated. */
export const secrets = oneOrMany(text, 1)
export const subjects = oneOrMany(subjectSchema).default([])

/** Another system's names for catalogs, to Holdfast's. */
export const catalogNames = z
  .record(text, text)
  .refine((map) => Object.keys(map).length > 0, 'needs at least one catalog')

/** Names or patterns, written as in a rule's `table`. */
export const tablePatterns = oneOrMany(
  z.string().transform((text, context) => {
    try {
      return parseScope('table', text)
    } catch (error) {
      context.addIssue({ code: 'custom', message: messageOf(error) })
      return z.NEVER
    }
  }),
).default([])

/** A list whose entries differ in one field, whatever its case. */
export function distinctBy<Item extends z.ZodType<Record<Field, string>>, Field extends string>(
  item: Item,
  field: Field,
) {
  return z.array(item).superRefine((items, context) => {
    const values = items.map((entry) => entry[field].toLowerCase())
    for (const [index, value] of values.entries()) {
      if (values.indexOf(value) < index)
        context.addIssue({ code: 'custom', path: [index, field], message: 'is used twice' })
    }
  })
}
