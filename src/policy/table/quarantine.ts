/** Why a table is not served. Code goes by `code`, and never by the words. */
export type QuarantineReason =
  | { readonly code: 'overlapping' | 'forged_owner' }
  | { readonly code: 'case_collision'; readonly name: string }
  | { readonly code: 'escaped_rules' | 'changed_columns'; readonly rules: readonly string[] }
  /** A stored note that matches no reason. */
  | { readonly code: 'unrecognized'; readonly text: string }

export const OVERLAPPING: QuarantineReason = { code: 'overlapping' }
export const FORGED_OWNER: QuarantineReason = { code: 'forged_owner' }

/** A clause that can follow "because". Without `seesRules`, it names no rule. */
export function describeReason(reason: QuarantineReason | null, seesRules = true): string {
  const named = (ids: readonly string[]) => (seesRules ? `rule ${ids.join(' and rule ')}` : 'a rule')
  switch (reason?.code) {
    case 'overlapping':
      return 'its location overlaps the files of another table'
    case 'forged_owner':
      return 'it was registered with trino.run-as-owner, and not by an engine'
    case 'case_collision':
      return `it differs only by case from ${reason.name}`
    case 'escaped_rules':
      return `it was moved or copied from under ${named(reason.rules)}`
    case 'changed_columns':
      return `its columns were changed in a way that ${named(reason.rules)} cannot follow`
    case 'unrecognized':
      return seesRules ? reason.text : 'it has a note that may name rules'
    // A second name is refused for its first name's reason, and has none of its own.
    case undefined:
      return 'it has the uuid of a quarantined table'
  }
}
