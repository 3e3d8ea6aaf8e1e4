import { isUtf8 } from 'node:buffer'
import { randomUUID } from 'node:crypto'
import type { z } from 'zod'
import { badRequest, HoldfastError, messageOf } from '../errors.ts'
import { LIMITS } from '../limits.ts'
import { describeIssues, isRecord, MOST_MISTAKES, type Problem } from '../validation.ts'
import { checkStructure, type Key } from './json-check.ts'

/**
 * Reads a stream to its end, and stops as soon as it is known to pass the limit. `admitLarge` is asked, and may throw,
 * as soon as it is known to be larger than a form.
 */
export async function readBody(
  chunks: AsyncIterable<Uint8Array> | null,
  declaredLength: string | undefined,
  limit: number = LIMITS.bodyBytes,
  admitLarge?: () => unknown,
): Promise<Buffer> {
  const tooLarge = () =>
    new HoldfastError('body_too_large', `The request body is over the limit of ${limit} bytes.`)
  if (Number(declaredLength) > limit) throw tooLarge()
  const isDeclaredLarge = Number(declaredLength) > LIMITS.formBytes
  if (isDeclaredLarge) await admitLarge?.()
  const parts: Uint8Array[] = []
  let length = 0
  for await (const chunk of chunks ?? []) {
    const wasLarge = isDeclaredLarge || length > LIMITS.formBytes
    length += chunk.length
    if (length > limit) throw tooLarge()
    if (!wasLarge && length > LIMITS.formBytes) await admitLarge?.()
    parts.push(chunk)
  }
  return Buffer.concat(parts, length)
}

/** Parses only JSON that every parser reads alike, so the request checked is the request the upstream sees. */
export const parseJson = (body: Buffer): unknown =>
  asJson(body, () => {
    const escapedKeys = checkStructure(body)
    return escapedKeys.length > 0 ? parseWithPlaceholders(body, escapedKeys) : JSON.parse(body.toString())
  })

/** Runs a reader of the body, and turns its syntax errors into a refusal. */
export function asJson<Result>(body: Buffer, read: () => Result): Result {
  try {
    if (body.length === 0) throw new SyntaxError('it is empty')
    if (!isUtf8(body)) throw new SyntaxError('it is not UTF-8')
    return read()
  } catch (error) {
    if (error instanceof HoldfastError) throw error
    throw badRequest(`The request body is not valid JSON: ${messageOf(error)}.`)
  }
}

export function checkShape<Schema extends z.ZodType>(schema: Schema, value: unknown, what?: string) {
  const result = schema.safeParse(value, { reportInput: true })
  if (result.success) return result.data
  throw invalid(describeIssues(result.error), what)
}

export function invalid(problems: readonly Problem[], what = 'request body'): HoldfastError {
  const texts = problems.slice(0, MOST_MISTAKES).map(({ text }) => text)
  return badRequest(`The ${what} is not valid: ${texts.join('; ')}.`)
}

export const parseBody = <Schema extends z.ZodType>(schema: Schema, body: Buffer): z.output<Schema> =>
  checkShape(schema, parseJson(body))

/**
 * Node 24's `JSON.parse` can take a key that has an escape for one that it met in an earlier text. A client
 * could so hide `loc\u0061tion` from Holdfast and not from the catalog. So it is given a placeholder for each such key.
 */
function parseWithPlaceholders(json: Buffer, escapedKeys: readonly Key[]): unknown {
  const prefix = randomUUID()
  const placeholders = new Map<string, string>()
  const pieces = escapedKeys.map(({ key, start }, index) => {
    if (!placeholders.has(key)) placeholders.set(key, prefix + placeholders.size)
    return `${json.toString('utf8', escapedKeys[index - 1]?.end ?? 0, start)}"${placeholders.get(key)}"`
  })
  const real = new Map([...placeholders].map(([key, placeholder]) => [placeholder, key]))
  // A reviver would do the same, several times more slowly.
  const restore = (value: unknown): unknown => {
    if (Array.isArray(value)) return value.map(restore)
    if (!isRecord(value)) return value
    const keys = Object.keys(value)
    for (const key of keys) if (typeof value[key] === 'object') value[key] = restore(value[key])
    if (!keys.some((key) => real.has(key))) return value
    return Object.fromEntries(keys.map((key) => [real.get(key) ?? key, value[key]]))
  }
  return restore(JSON.parse(pieces.join('') + json.toString('utf8', escapedKeys.at(-1)?.end)))
}
