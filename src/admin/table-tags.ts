// Adding and removing single tags through `PATCH /tables/{id}`, which sets whole lists. The CLI loads this file.
import { badRequest } from '../errors.ts'
import { fold } from '../policy/names.ts'
import { closest, namedRules } from '../wording.ts'
import type { TableView } from './table-view.ts'

/** One tag on a table, a column or a field. Without a rule, it is a label. */
export interface ShownTag {
  readonly tag: string
  readonly column: string | null
  readonly rule?: string
}

export interface TagEdit {
  /** Without it, the table itself. */
  readonly column?: string
  readonly tags: readonly string[]
}

export function tagsOf({ tags, columnTags, ruleTags = [] }: TableView): ShownTag[] {
  return [
    ...tags.map((tag) => ({ tag, column: null })),
    ...Object.entries(columnTags).flatMap(([column, labels]) => labels.map((tag) => ({ tag, column }))),
    ...ruleTags,
  ]
}

/** Every tag on the table or in it, once. */
export const tagsText = (table: TableView): string =>
  [...new Set(tagsOf(table).map(({ tag }) => tag))].join(', ')

export function tagPatch(table: TableView, edit: TagEdit) {
  const { column, labels } = labelsAt(table, edit.column)
  return patchOf(column, [...labels, ...edit.tags.filter((tag) => !has(labels, tag))])
}

/** Refuses a tag that is not there, so that a slip does not pass for a removal. */
export function untagPatch(table: TableView, edit: TagEdit) {
  const { column, labels } = labelsAt(table, edit.column)
  const present = tagsOf(table).flatMap((each) => (each.column === column ? each.tag : []))
  const absent = edit.tags.find((tag) => !has(present, tag))
  if (absent !== undefined) throw badRequest(`${placeText(table, column)} has no tag ${absent}.`)
  return patchOf(
    column,
    labels.filter((label) => !has(edit.tags, label)),
  )
}

/** A sentence for each of these tags that a rule gives, whatever the labels are. */
export function stillTagged(table: TableView, edit: TagEdit): string[] {
  const { column } = labelsAt(table, edit.column)
  return edit.tags.flatMap((tag) => {
    const giving = (table.ruleTags ?? []).filter((each) => each.column === column && has([tag], each.tag))
    if (giving.length === 0) return []
    const rules = namedRules(giving.map(({ rule }) => ({ id: rule })))
    return `${placeText(table, column)} still has the tag ${tag}, from ${rules}. To remove it, edit or delete ${rules}.`
  })
}

const has = (tags: readonly string[], tag: string): boolean => tags.some((each) => fold(each) === fold(tag))

const placeText = ({ name }: TableView, column: string | null): string =>
  column === null ? name : `Column ${column} of ${name}`

const patchOf = (column: string | null, tags: string[]) =>
  column === null ? { tags } : { columnTags: { [column]: tags } }

/** The name is looked up here: a list sent under another spelling would replace labels that were never read. */
function labelsAt(table: TableView, asked: string | undefined): { column: string | null; labels: string[] } {
  if (asked === undefined) return { column: null, labels: table.tags }
  const all = [...table.columns.map((column) => ({ ...column, shortName: column.name })), ...table.fields]
  const found =
    all.find(({ name }) => name === asked) ?? all.find(({ name, shortName }) => has([name, shortName], asked))
  if (found)
    return { column: found.name, labels: all.flatMap(({ name, tags }) => (name === found.name ? tags : [])) }
  const isPath = asked.includes('.')
  const likely = closest(
    asked,
    all.flatMap(({ name }) => (name.includes('.') === isPath ? name : [])),
  )
  throw badRequest(`${table.name} has no column ${asked}.${likely ? ` Did you mean ${likely}?` : ''}`)
}
