// Turns the bytes of a file or of an answer into Ranger's lists, or says what is wrong with them.
import { z } from 'zod'
import { decodeText } from '../config/text-file.ts'
import { HoldfastError, messageOf } from '../errors.ts'
import { describeIssues } from '../validation.ts'
import { rangerPolicySchema, rangerRoleSchema } from './ranger-policy.ts'

export const unreadable = (why: string, cause?: unknown) =>
  new HoldfastError('upstream_failed', why, { cause })

/** A bare array, or one under a key. */
const listUnder = <Item extends z.ZodType>(keys: readonly string[], item: Item) =>
  z.preprocess(
    (json) => (Array.isArray(json) ? json : (keys.map((key) => Object(json)[key]).find(Boolean) ?? null)),
    z.array(item, `must be a list, or hold one under ${keys[0]}`),
  )

export const policiesSchema = listUnder(['policies'], rangerPolicySchema)
export const rolesSchema = listUnder(['roles', 'rangerRoles'], rangerRoleSchema)

export function parseJson(bytes: Buffer, source: string): unknown {
  try {
    return JSON.parse(decodeText(bytes))
  } catch (cause) {
    if (cause instanceof SyntaxError) throw unreadable(`${source} is not whole, valid JSON`, cause)
    throw unreadable(`cannot read ${source}: ${messageOf(cause)}`, cause)
  }
}

export function check<Parsed>(schema: z.ZodType<Parsed>, json: unknown, source: string): Parsed {
  const result = schema.safeParse(json, { reportInput: true })
  if (result.success) return result.data
  throw unreadable(`${source} is not what Ranger writes: ${describeIssues(result.error)[0]?.text}`)
}
