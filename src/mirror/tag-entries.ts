// What carries one of Ranger's tags, as `tag` rules.
import type { Area } from '../policy/guard.ts'
import { ruleFields } from '../policy/rule-spec.ts'
import type { MirrorContext } from './context.ts'
import { isFixed, merged, type RuleScope } from './coverage.ts'
import type { RangerPolicy, RangerResources } from './ranger-policy.ts'
import { type Service, viewKeyOf } from './services.ts'
import { emptyDraft, type PolicyDraft } from './translate-policy.ts'
import { coverageInZone } from './zone-coverage.ts'

export interface Tagged {
  readonly tag: string
  /** One for each table or pattern, and one more for its tagged columns. */
  readonly scopes: readonly RuleScope[]
  readonly areas: readonly Area[]
  readonly draft: PolicyDraft
}

const EVERY = { values: ['*'], isExcludes: false, isRecursive: false }

/** Whether the name means itself alone, both in Ranger and in a rule. */
export const isPlainTag = (tag: string): boolean =>
  isFixed(tag) && !/[*?"]/.test(tag) && ruleFields.shape.tag.safeParse(tag).success

export function translateTag(shared: MirrorContext, entry: RangerPolicy, tag: string): Tagged {
  const draft = emptyDraft(entry)
  const context = { ...shared, note: (sentence: string) => draft.notes.add(sentence) }
  const coverage = merged(
    entry.additionalResources.map((each) =>
      coverageInZone(context, '', withLevelsBelow(shared.service, each), 'restrict'),
    ),
  )
  const scopes = byTable(coverage.scopes)
  if (scopes.length > 0 && entry.isTemporary)
    context.note('Some of what carries it does so only for a period. Here it always does.')
  if (isPlainTag(tag)) draft.tagRules = scopes.map((where) => ({ tag: [tag], ...where }))
  else if (scopes.length > 0) context.note('A rule cannot hold its name, so it tags nothing.')
  return { tag, scopes, areas: joined(coverage.areas), draft }
}

/** Unlike a policy, a tag reaches everything below what carries it. */
function withLevelsBelow({ keys, schemaKey }: Service, resources: RangerResources): RangerResources {
  if (!keys.includes('table') || viewKeyOf(resources)) return resources
  return { [schemaKey]: EVERY, table: EVERY, ...resources }
}

/** One area for a table's columns, since every rename looks through them all. */
function joined(areas: readonly Area[]): Area[] {
  const found = new Map<string, Area>()
  for (const area of areas) {
    const { column, ...table } = area
    const key = JSON.stringify(column.excludes ? area : table)
    const values = [...new Set([...(found.get(key)?.column.values ?? []), ...column.values])]
    found.set(key, { ...table, column: { ...column, values } })
  }
  return [...found.values()]
}

function byTable(scopes: readonly RuleScope[]): RuleScope[] {
  const found = new Map<string, RuleScope>()
  for (const { columns, ...scope } of scopes) {
    const key = JSON.stringify([scope, columns !== undefined])
    const all = columns && [...new Set([...(found.get(key)?.columns ?? []), ...columns])].sort()
    found.set(key, all ? { ...scope, columns: all } : scope)
  }
  return [...found.values()]
}
