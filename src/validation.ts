import { z } from 'zod'

/** `OffendingRow`s, as the API declares them. */
export const rowsSchema = z.array(
  z.object({ id: z.string(), kind: z.string(), scope: z.string(), missing: z.string().optional() }),
)

export const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value)

export interface Problem {
  readonly path: readonly PropertyKey[]
  readonly text: string
}

/** Each failure as `where: what`. Values are never quoted, since one may be a secret. */
export function describeIssues(error: z.ZodError): Problem[] {
  return error.issues.flatMap((issue) => {
    if (issue.code === 'unrecognized_keys')
      return issue.keys.map((key) => problem([...issue.path, key], 'unknown key'))
    const isMissing = issue.code === 'invalid_type' && issue.input === undefined
    const message = issue.code === 'invalid_key' ? (issue.issues[0]?.message ?? issue.message) : issue.message
    return [problem(issue.path, isMissing ? 'is required' : message)]
  })
}

function problem(path: readonly PropertyKey[], message: string): Problem {
  const where = path.map((key) => (typeof key === 'number' ? `[${key}]` : `.${String(key)}`)).join('')
  return { path, text: where ? `${where.replace(/^\./, '')}: ${message}` : message }
}
