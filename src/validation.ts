import { z } from 'zod'
import { badRequest, type HoldfastError } from './errors.ts'

/** Validation stops after this many: each costs far more to record than to send. */
export const MOST_MISTAKES = 10

/** `OffendingRow`s, as the API declares them. */
export const rowsSchema = z.array(
  z.object({
    id: z.string(),
    kind: z.string(),
    scope: z.string(),
    missing: z.string().optional(),
    message: z.string().optional(),
  }),
)

export const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value)

export const overLimit = (most: number, what: string): HoldfastError =>
  badRequest(`The request is over the limit of ${most.toLocaleString('en-US')} ${what}.`)

export function requireAtMost(most: number, what: string, count: number): void {
  if (count > most) throw overLimit(most, what)
}

/** `z.array` for outside input. Zod alone would record a mistake for each of a million bad items. */
export function listOf<Item extends z.ZodType>(
  item: Item,
  { least, most }: { least?: number; most?: number } = {},
) {
  let list = z.array(item)
  if (most !== undefined) list = list.max(most)
  if (least !== undefined) list = list.min(least)
  return z.preprocess((value) => (Array.isArray(value) ? upToMistakes(value, item, most) : value), list)
}

/** The same for `z.record`. */
export function recordOf<Value extends z.ZodType>(key: z.ZodString, value: Value) {
  const entry = z.tuple([key, value])
  const shortened = (given: Record<string, unknown>) => {
    // Zod passes over this key, so it would not find a mistake there again.
    const entries = Object.entries(given).filter(([name]) => name !== '__proto__')
    const kept = upToMistakes(entries, entry)
    return kept === entries ? given : Object.fromEntries(kept)
  }
  return z.preprocess((given) => (isRecord(given) ? shortened(given) : given), z.record(key, value))
}

/** All the items if they are valid, and otherwise enough of them for the first mistake to be found again. */
export function upToMistakes<Item>(items: Item[], schema: z.ZodType, most = Infinity): Item[] {
  // Zod refuses a list that is too long without looking into it.
  if (items.length <= MOST_MISTAKES || items.length > most) return items
  const first = items.findIndex((item) => !schema.validate(item))
  return first < 0 ? items : items.slice(0, first + MOST_MISTAKES)
}

export interface Problem {
  readonly path: readonly PropertyKey[]
  readonly text: string
}

/** Each failure as `where: what`. Values are never quoted, since one may be a secret. */
export function describeIssues(error: z.ZodError, within: readonly PropertyKey[] = []): Problem[] {
  return error.issues.flatMap((issue) => {
    if (issue.code === 'unrecognized_keys')
      return issue.keys.map((key) => problem([...within, ...issue.path, key], 'unknown key'))
    const isMissing = issue.code === 'invalid_type' && issue.input === undefined
    const message = issue.code === 'invalid_key' ? (issue.issues[0]?.message ?? issue.message) : issue.message
    return [problem([...within, ...issue.path], isMissing ? 'is required' : message)]
  })
}

export function problem(path: readonly PropertyKey[], message: string): Problem {
  const where = path.map((key) => (typeof key === 'number' ? `[${key}]` : `.${String(key)}`)).join('')
  return { path, text: where ? `${where.replace(/^\./, '')}: ${message}` : message }
}
