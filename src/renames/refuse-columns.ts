import type { Requester } from '../access/requester.ts'
import type { Context } from '../cluster/context.ts'
import { HoldfastError } from '../errors.ts'
import type { Change } from '../policy/change.ts'
import { formatName, type Name } from '../policy/names.ts'
import type { ColumnMovePlan } from '../policy/plan/column-move.ts'
import type { Refusal } from '../policy/plan/move.ts'
import { type Allow, describeRules, rowOf } from '../policy/rule.ts'

/** A direct client that commits has the files anyway. An engine commits for a user whom Holdfast cannot see. */
export function refuseWidening({ caller }: Requester, { gained }: ColumnMovePlan): Refusal | undefined {
  if (gained.length === 0 || !caller.engine || caller.engine.kind === 'plan') return undefined
  const named = describeRules(gained)
  return {
    reason: 'restricted_table',
    rows: gained.map((rule) => rowOf(rule)),
    explanation: `${named} would give more access to a renamed column. Rename it from a client that may read all of the table.`,
  }
}

/** One write cannot both move an allow to a new name and take a column out of it. */
export function refuseInheritance(allows: readonly { rule: Allow }[]): Refusal | undefined {
  if (allows.length === 0) return undefined
  const named = describeRules(allows.map(({ rule }) => rule))
  return {
    reason: 'filter_column',
    rows: allows.map(({ rule }) => rowOf(rule)),
    explanation: `a new column would take the name of one that is allowed by ${named}. Add it in a commit that renames nothing.`,
  }
}

export async function recordRefusal(
  context: Context,
  { caller }: Requester,
  table: Name,
  error: unknown,
): Promise<never> {
  if (error instanceof HoldfastError && error.rows.length > 0) {
    const { reason, rows, message } = error
    await context.ledger.write({ actor: caller.actor, trigger: 'rename' }, (draft) =>
      draft.record({ ...refusalChange(table, message), details: { reason, rows } }),
    )
  }
  throw error
}

export function refusalChange(table: Name, why: string): Change {
  const sentence = why.startsWith('Cannot change')
    ? why
    : `Did not change the columns of ${formatName(table)}: ${why}`
  return { kind: 'table:refuse', sentence: sentence.replace(/\.?$/, '.'), table }
}

export function refusalError(table: Name, { reason, rows, explanation }: Refusal): HoldfastError {
  return new HoldfastError(reason, `Cannot change the columns of ${formatName(table)}: ${explanation}`, {
    rows,
  })
}
