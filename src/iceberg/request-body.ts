import { isUtf8 } from 'node:buffer'
import { randomUUID } from 'node:crypto'
import type { z } from 'zod'
import { badRequest, HoldfastError, messageOf } from '../errors.ts'
import { LIMITS } from '../limits.ts'
import { describeIssues, isRecord } from '../validation.ts'
import { checkStructure, type Key } from './json-scan.ts'

/** Reads a stream to its end, and stops as soon as it is known to pass the limit. */
export async function readBody(
  chunks: AsyncIterable<Uint8Array> | null,
  declaredLength: string | undefined,
  limit: number = LIMITS.bodyBytes,
): Promise<Buffer> {
  const tooLarge = () =>
    new HoldfastError('body_too_large', `The request body is over the limit of ${limit} bytes.`)
  if (Number(declaredLength) > limit) throw tooLarge()
  const parts: Uint8Array[] = []
  let length = 0
  for await (const chunk of chunks ?? []) {
    length += chunk.length
    if (length > limit) throw tooLarge()
    parts.push(chunk)
  }
  return Buffer.concat(parts, length)
}

/** Parses only JSON that every parser reads alike, so the request checked is the request the upstream sees. */
export function parseJson(body: Buffer): unknown {
  try {
    if (body.length === 0) throw new SyntaxError('it is empty')
    if (!isUtf8(body)) throw new SyntaxError('it is not UTF-8')
    const escapedKeys = checkStructure(body, LIMITS.jsonDepth)
    return escapedKeys.length > 0 ? parseWithPlaceholders(body, escapedKeys) : JSON.parse(body.toString())
  } catch (error) {
    throw badRequest(`The request body is not valid JSON: ${messageOf(error)}.`)
  }
}

export function checkShape<Schema extends z.ZodType>(schema: Schema, value: unknown, what = 'request body') {
  const result = schema.safeParse(value, { reportInput: true })
  if (result.success) return result.data
  const problems = describeIssues(result.error).slice(0, 10)
  throw badRequest(`The ${what} is not valid: ${problems.map(({ text }) => text).join('; ')}.`)
}

export const parseBody = <Schema extends z.ZodType>(schema: Schema, body: Buffer): z.output<Schema> =>
  checkShape(schema, parseJson(body))

/**
 * Node 24's `JSON.parse` can take a key that has an escape for one that it met in an earlier text. A client
 * could so hide `loc\u0061tion` from Holdfast and not from the catalog. So it is given a placeholder for each such key.
 */
function parseWithPlaceholders(json: Buffer, escapedKeys: readonly Key[]): unknown {
  const prefix = randomUUID()
  const real = new Map(escapedKeys.map(({ key }, index) => [prefix + index, key]))
  const pieces = escapedKeys.map(
    ({ start }, index) =>
      `${json.toString('utf8', escapedKeys[index - 1]?.end ?? 0, start)}"${prefix}${index}"`,
  )
  return JSON.parse(pieces.join('') + json.toString('utf8', escapedKeys.at(-1)?.end), (_, value) =>
    isRecord(value)
      ? Object.fromEntries(Object.entries(value).map(([key, member]) => [real.get(key) ?? key, member]))
      : value,
  )
}
