// Which tags a table and its columns have: those of `tag` rules, and the labels that were set on its record.
import { fold } from './names.ts'
import { matchesAny, pathsOf, type Tag } from './rule.ts'
import { type Glob, globOf, matchesFolded } from './scope/glob.ts'
import { type ColumnHistory, everyName, ruledNames } from './table/column-history.ts'
import { findAllCalled } from './table/fields.ts'
import { fieldHistory, fieldIdOf, typeTest } from './table/schema-history.ts'
import type { Labels } from './table/tables.ts'

export type Labelled = Pick<Labels, 'tags' | 'columnTags'> & ColumnHistory

/** The names under which rules speak of each labelled column or field, with its tags. */
export function labelledNames(record: Labelled): { id: number; name: string; tags: readonly string[] }[] {
  const labels = Object.entries(record.columnTags)
  if (labels.length === 0) return []
  const names = new Map([...ruledNames(record), ...ruledNames(fieldHistory(record))])
  return labels.flatMap(([key, tags]) =>
    (names.get(Number(key)) ?? []).map((name) => ({ id: Number(key), name, tags })),
  )
}

/** The column tags of both records. Ids mean the same only within one table; otherwise columns pair by name. */
export function joinColumnTags(from: Labelled, onto: Labelled, by: 'id' | 'name'): Labels['columnTags'] {
  const joined = { ...onto.columnTags }
  for (const { id, name, tags } of labelledNames(from)) {
    for (const target of by === 'id' ? [{ id }] : findAllCalled(onto.columns, name))
      joined[target.id] = [...new Set([...(joined[target.id] ?? []), ...tags])]
  }
  return joined
}

/** A tag on a name that a column has given up guards time travel, but the column does not have it. */
function namesIn(history: ColumnHistory): { id: number; name: string; isRuled: boolean }[] {
  const ruled = ruledNames(history)
  return everyName(history).map(({ id, name }) => ({
    id,
    name,
    isRuled: ruled.get(id)?.includes(name) ?? false,
  }))
}

export class TableTags {
  /** The table's own. */
  readonly tags: readonly string[]
  /** The tags of each column and field, by id. Empty unless the columns are known. */
  readonly byField = new Map<number, Set<string>>()
  /** By folded tag: the names that have it or, while the columns are not known, the patterns that may. */
  private readonly byTag = new Map<string, Glob[]>()

  constructor(
    rules: readonly Tag[],
    record: Labelled | undefined,
    history: ColumnHistory | undefined = record,
  ) {
    const ofTable = rules.flatMap(({ tags, columns }) => (columns ? [] : tags))
    this.tags = [...new Set([...(record?.tags ?? []), ...ofTable])]
    for (const { id, name, tags } of record ? labelledNames(record) : []) this.add(tags, globOf([name]), id)
    const onColumns = rules.filter(({ columns }) => columns)
    if (history) this.addKnown(onColumns, history)
    else for (const { tags, columns = [] } of onColumns) for (const column of columns) this.add(tags, column)
  }

  hasAny(wanted: readonly Glob[]): boolean {
    return this.tags.some((tag) => matchesAny(wanted, tag))
  }

  /** The columns and paths that have any of these tags. */
  columnsWith(wanted: readonly Glob[]): Glob[] {
    const found: Glob[] = []
    for (const [tag, columns] of this.byTag)
      if (wanted.some((glob) => matchesFolded(glob, tag))) for (const column of columns) found.push(column)
    return found
  }

  private addKnown(rules: readonly Tag[], history: ColumnHistory): void {
    if (rules.length === 0) return
    const columns = namesIn(history)
    const fields = rules.some((rule) => pathsOf(rule).length > 0) ? namesIn(fieldHistory(history)) : []
    const hasType = rules.some(({ types }) => types) ? typeTest(history) : undefined
    for (const rule of rules) {
      const { tags, types } = rule
      const addAll = (names: typeof columns, patterns: readonly Glob[] = []) => {
        for (const { id, name, isRuled } of patterns.length > 0 ? names : [])
          if (matchesAny(patterns, name) && (!types || hasType?.(id, types)))
            this.add(tags, globOf([name]), isRuled ? fieldIdOf(id) : undefined)
      }
      addAll(columns, rule.columns)
      addAll(fields, pathsOf(rule))
    }
  }

  private add(tags: readonly string[], column: Glob, id?: number): void {
    for (const tag of tags) {
      if (!this.byTag.get(fold(tag))?.push(column)) this.byTag.set(fold(tag), [column])
      if (id !== undefined) this.byField.set(id, (this.byField.get(id) ?? new Set()).add(tag))
    }
  }
}
