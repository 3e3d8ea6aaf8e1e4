import { z } from 'zod'
import { messageOf } from '../../errors.ts'
import type { Answer } from '../../iceberg/answer.ts'
import type { Identity } from '../../upstream/connection.ts'
import type { Upstream } from '../../upstream/upstream.ts'

/** One thing that Holdfast relies on. With a `limit` it still works; after `failed` it does not. */
export interface CheckResult {
  readonly check: string
  readonly outcome: 'ok' | 'limit' | 'unknown' | 'failed'
  readonly sentence: string
  /** The promise of the threat model that a limit weakens, if it weakens one. */
  readonly promise?: 'No escape' | 'No loss' | 'No inheritance' | 'All or nothing' | 'Transparent'
  /** To add to the catalog's configuration. */
  readonly settings?: Readonly<Record<string, unknown>>
}

export type Verdict = Omit<CheckResult, 'check'>

export const ok = (sentence: string): Verdict => ({ outcome: 'ok', sentence })

export const limit = (
  sentence: string,
  promise?: Verdict['promise'],
  settings?: Verdict['settings'],
): Verdict => ({ outcome: 'limit', sentence, promise, settings })

export const unknown = (sentence: string): Verdict => ({ outcome: 'unknown', sentence })

export const failed = (sentence: string): Verdict => ({ outcome: 'failed', sentence })

/** Runs the checks in order. One that throws has failed, and the others go on. */
export async function run(checks: Record<string, () => Verdict | Promise<Verdict>>): Promise<CheckResult[]> {
  const results: CheckResult[] = []
  for (const [check, probe] of Object.entries(checks)) {
    try {
      results.push({ check, ...(await probe()) })
    } catch (error) {
      results.push({ check, ...failed(messageOf(error)) })
    }
  }
  return results
}

export const hasFailed = (results: readonly CheckResult[]): boolean => results.at(-1)?.outcome === 'failed'

/** The identity that writers get, unless that would be a caller's own token. */
export const writerOf = ({ connection }: Upstream): Identity =>
  connection.isCallers('main') ? 'service' : 'main'

const errorSchema = z.object({ error: z.object({ message: z.string() }) })

/** The status, with the catalog's own reason if it gave one. */
export function described({ status, body }: Answer<Buffer>): string {
  try {
    return `${status} (${errorSchema.parse(JSON.parse(body.toString())).error.message.slice(0, 200)})`
  } catch {
    return String(status)
  }
}
