// Which tables of a namespace a restriction by table tag could reach, those that Holdfast has never seen included.
import { isWithin } from '../policy/names.ts'
import { labelRules } from '../policy/plan/labels.ts'
import type { TableRules } from '../policy/resolve.ts'
import { isTag, matchesAny, type Rule } from '../policy/rule.ts'
import { mayMatchAlike } from '../policy/scope/glob.ts'

/** The `tag` rules that could put something in `namespace` under `restriction`. A record's own tags count as rules. */
export function tagsSelectedBelow(namespace: TableRules, restriction: Rule): Rule[] {
  const { known, target, written } = namespace
  const found: Rule[] = []
  const collect = (rule: Rule) => {
    if (isSelectedBy(restriction, rule)) found.push(rule)
    return false
  }
  written.forEach(collect)
  known.policy.findBelow(target.name, collect)
  for (const table of known.tables?.all() ?? [])
    if (table.tags.length > 0 && isWithin(table.name, target.name)) labelRules(table).forEach(collect)
  return found
}

function isSelectedBy({ tableTags = [], scope }: Rule, rule: Rule): boolean {
  return (
    isTag(rule) &&
    !rule.columns &&
    rule.tags.some((tag) => matchesAny(tableTags, tag)) &&
    rule.scope.levels.every((level, index) => mayMatchAlike(level, scope.levels[index] ?? level))
  )
}
