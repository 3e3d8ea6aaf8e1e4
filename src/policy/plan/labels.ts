// The tags that were set on a record go where the record goes. Names need them as rules: the new one until the
// record is there, and the old one for good.
import { fold, formatName } from '../names.ts'
import type { Policy } from '../policy.ts'
import type { TableRules } from '../resolve.ts'
import { lineageOf, matchesAny, parseRule, type Rule, type Tag } from '../rule.ts'
import type { Table } from '../table/tables.ts'
import { type Labelled, labelledNames } from '../tags.ts'
import { uncoveredPart } from './cover.ts'
import { quoteColumn } from './rename-in-rule.ts'

export type LabelledTable = Labelled & Pick<Table, 'id' | 'name'>

const LINEAGE = 'tags-of-'
const lineageOfLabels = ({ id }: LabelledTable): string => LINEAGE + id

/** A label that stayed as a tag rule when its table or column lost the name. Nobody wrote it, so it is no mistake. */
export const isKeptLabel = (rule: Rule): boolean => rule.kind === 'tag' && lineageOf(rule).startsWith(LINEAGE)

/** Whether a rule is a copy that a newer one of its lineage replaces. All of a record's tags share one, and none does. */
export const canBeOutdated = (rule: Rule): boolean => rule.stored.origin === 'copy' && !isKeptLabel(rule)

/** A record's tags as rules on its name, one for each tag. With `rules`, only those that one of them selects. */
export function labelRules(table: LabelledTable | undefined, rules?: readonly Rule[]): Tag[] {
  if (!table) return []
  const isSelected = (by: 'tableTags' | 'columnTags', tag: string) =>
    rules?.some((rule) => matchesAny(rule[by] ?? [], tag)) ?? true
  // Two spellings of one tag would give copies with the same id.
  const spellings = new Map<string, string>()
  const spell = (tag: string) => {
    if (!spellings.has(fold(tag))) spellings.set(fold(tag), tag)
    return spellings.get(fold(tag)) ?? tag
  }
  const columnsByTag = new Map<string, Set<string>>()
  for (const { name, tags } of labelledNames(table))
    for (const tag of tags.map(spell))
      columnsByTag.set(tag, (columnsByTag.get(tag) ?? new Set()).add(quoteColumn(name)))
  const common = {
    id: lineageOfLabels(table),
    table: formatName(table.name),
    follow: 'table',
    origin: 'api',
  } as const
  return [
    ...[...new Set(table.tags.map(spell))]
      .filter((tag) => isSelected('tableTags', tag))
      .map((tag) => ({ tag: [tag] })),
    ...[...columnsByTag]
      .filter(([tag]) => isSelected('columnTags', tag))
      .map(([tag, columns]) => ({ tag: [tag], columns: [...columns] })),
  ].map((fields) => parseRule({ ...common, ...fields }) as Tag)
}

/** A tombstone's tags that came to be selected after its drop, and so were not left on its name. */
export function unkeptLabels({ known, table, written }: TableRules): Tag[] {
  if (!table?.tombstone) return []
  return labelRules(table, written).filter((rule) => uncoveredPart(known.policy, rule, written))
}

/** The copies that only stood in for the tags which this record has. */
export function standInsAmong<Of extends Rule>(
  policy: Policy,
  copies: readonly Of[],
  table: LabelledTable,
): Of[] {
  const candidates = copies.filter((copy) => lineageOf(copy) === lineageOfLabels(table))
  const labels = candidates.length > 0 ? labelRules(table) : []
  return candidates.filter((copy) => !uncoveredPart(policy, copy, labels))
}
