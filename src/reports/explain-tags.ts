// Which tags made a restriction apply, and which rule or label gave each.
import type { TableRules } from '../policy/resolve.ts'
import { matchesAny, type Rule, selectsByTag } from '../policy/rule.ts'
import { listed } from '../wording.ts'
import { type AskedColumn, isAskedFor, overlaps } from './asked-column.ts'
import type { TagReason } from './explanation.ts'
import { type GivenTag, givenTags } from './given-tags.ts'
import { tagSourceText } from './rule-text.ts'

export function tagReasons(
  resolved: TableRules,
  deciding: readonly Rule[],
  asked?: AskedColumn,
): TagReason[] {
  const selecting = [...new Set(deciding)].filter(selectsByTag)
  const given = selecting.length > 0 ? givenTags(resolved) : []
  return selecting.flatMap((rule) => {
    const isAsked = (column: string) =>
      !asked ||
      column.includes('*') ||
      (resolved.namesFor(asked.column).some((name) => overlaps(name, column)) &&
        (rule.kind !== 'mask' || isAskedFor(asked, column)))
    const isSelected = ({ tag, column }: GivenTag) =>
      column === undefined
        ? matchesAny(rule.tableTags ?? [], tag)
        : matchesAny(rule.columnTags ?? [], tag) && isAsked(column)
    const selected = given.filter(isSelected)
    // A rename leaves a tag on the old name too, which is only worth telling if nothing else has one.
    const hasPresent = selected.some(({ column, isFormer }) => column !== undefined && !isFormer)
    return selected
      .filter(({ isFormer }) => !(isFormer && hasPresent))
      .map(({ tag, column, rule: tagRule }) => ({ rule: rule.id, tag, column, tagRule }))
  })
}

export function tagSentences(reasons: readonly TagReason[]): string[] {
  return [...new Set(reasons.map(({ rule }) => rule))].map((id) => {
    const own = reasons.filter(({ rule }) => rule === id)
    return `Rule ${id} applies because of ${listed(own.map(tagSourceText))}.`
  })
}
