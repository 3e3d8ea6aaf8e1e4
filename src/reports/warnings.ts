// What is valid in a write, but probably does not do what its author means.
import type { Context } from '../cluster/context.ts'
import type { PlannedEntry } from '../policy/plan/apply.ts'

export interface Warning {
  readonly kind: PlannedEntry['kind']
  readonly id: string
  /** It names the rule and gives the likely fix. */
  readonly sentence: string
}

/** For a document's entries, before or after they are applied. */
export async function warningsAbout(
  _context: Context,
  _entries: readonly PlannedEntry[],
): Promise<Warning[]> {
  return []
}
