// A document's tests and warnings, as plan and apply answer with them or refuse for them.
import { z } from 'zod'
import { HoldfastError, type OffendingRow, type Reason } from '../errors.ts'
import type { TestSpec } from '../policy/test-spec.ts'
import { type TestReport, testReportSchema } from '../reports/policy-tests.ts'
import type { Warning } from '../reports/warnings.ts'
import { counted } from '../wording.ts'

const QUOTED = 5

export const checksSchema = z.object({
  tests: testReportSchema,
  warnings: z.array(z.string()),
  warned: z
    .array(z.object({ kind: z.enum(['rule', 'role', 'attributes']), id: z.string() }))
    .describe('What each of the warnings is about, in their order'),
})

export const checksOf = (tests: TestReport, warnings: readonly Warning[]): z.output<typeof checksSchema> => ({
  tests,
  warnings: warnings.map(({ sentence }) => sentence),
  warned: warnings.map(({ kind, id }) => ({ kind, id })),
})

export function requirePassed({ failures }: TestReport, tests: readonly TestSpec[]): void {
  if (failures.length === 0) return
  const rows = failures.map(({ index, message }) => ({
    id: String(index),
    kind: 'test',
    scope: tests[index]?.table ?? '',
    message,
  }))
  throw refusal('policy_test_failed', `${counted(rows.length, 'test')} failed`, rows)
}

export function requireNoWarnings(warnings: readonly Warning[]): void {
  if (warnings.length === 0) return
  const rows = warnings.map(({ kind, id, sentence }) => ({ id, kind, scope: '', message: sentence }))
  throw refusal('policy_warnings', `strict refuses ${counted(rows.length, 'warning')}`, rows)
}

/** The first line sums up the rows, and some of their messages follow. */
function refusal(reason: Reason, why: string, rows: readonly OffendingRow[]): HoldfastError {
  const quoted = rows.slice(0, QUOTED).map(({ message }) => message)
  return new HoldfastError(reason, [`Nothing was applied: ${why}.`, ...quoted].join('\n'), { rows })
}
