// Each tag of a table, with what has it and where it came from.
import { fold } from '../policy/names.ts'
import type { TableRules } from '../policy/resolve.ts'
import { isTag, matchesAny } from '../policy/rule.ts'
import { type Glob, globOf } from '../policy/scope/glob.ts'
import { fieldsOf } from '../policy/table/fields.ts'
import { TableTags } from '../policy/tags.ts'

export interface GivenTag {
  readonly tag: string
  /** The column or path, or a pattern while the columns are not known. Absent for the table itself. */
  readonly column?: string
  /** The tag rule that gives it. Absent if it was set on the table's record. */
  readonly rule?: string
  /** Only old snapshots have a column of that name. */
  readonly isFormer: boolean
}

/** With `wanted`, only the tags that match one of those. */
export function givenTags({ table, target, written }: TableRules, wanted?: readonly Glob[]): GivenTag[] {
  const isWanted = (tag: string) => !wanted || matchesAny(wanted, tag)
  const rules = target.type === 'table' ? written.filter(isTag).filter(({ tags }) => tags.some(isWanted)) : []
  const labels = table ? [...table.tags, ...Object.values(table.columnTags).flat()].filter(isWanted) : []
  if (rules.length + labels.length === 0) return []

  const columns = table?.columns ?? []
  const present = new Map([
    ...fieldsOf(columns).flatMap(({ name, shortName }) => [
      [shortName, name] as const,
      [name, name] as const,
    ]),
    ...columns.map(({ name }) => [name, name] as const),
  ])
  const spelledOut = (found: TableTags, tags: readonly string[], rule?: string): GivenTag[] => [
    ...found.tags.map((tag) => ({ tag, rule, isFormer: false })),
    ...[...new Map(tags.map((tag) => [fold(tag), tag])).values()].flatMap((tag) => {
      const names = found.columnsWith([globOf([tag])]).map(({ pieces }) => pieces.join('*'))
      return [...new Set(names.map((name) => present.get(name) ?? name))].map((column) => ({
        tag,
        column,
        rule,
        isFormer: table !== undefined && !present.has(column),
      }))
    }),
  ]
  return [
    ...spelledOut(new TableTags([], table), labels),
    ...rules.flatMap((rule) => spelledOut(new TableTags([rule], undefined, table), rule.tags, rule.id)),
  ].filter(({ tag }) => isWanted(tag))
}
