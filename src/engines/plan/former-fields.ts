// These doors bind by field id, so time travel reads a dropped field under whatever its parents are called now.
import type { Decision } from '../../policy/decide.ts'
import { matchesAny, pathsOf } from '../../policy/rule.ts'
import { type ColumnHistory, type FieldName, NO_COLUMNS } from '../../policy/table/column-history.ts'
import type { Column } from '../../policy/table/columns.ts'
import { fieldsOf } from '../../policy/table/fields.ts'
import { everyField, presentFields } from '../../policy/table/schema-history.ts'

/** Where a masked field once was: the field or column that is still there, and its child that is not. */
export interface FormerPlace {
  readonly parent: Column
  readonly childId: number
}

/** Leaves out the fields of a dropped column, which is hidden whole. */
export function maskedFormerFields({ masks, rules }: Pick<Decision, 'masks' | 'rules'>): FormerPlace[] {
  const table = rules.table ?? NO_COLUMNS
  const { columns, formerFields = [] } = table
  const paths = formerFields.length > 0 ? masks.flatMap(pathsOf) : []
  if (paths.length === 0) return []

  const present = new Map([...columns, ...fieldsOf(columns)].map((each) => [each.id, each]))
  const ruled = [...presentFields(table), ...formerFields.filter(({ id }) => !present.has(id))]
  const isNamed = ({ name, shortName }: FieldName) => matchesAny(paths, name) || matchesAny(paths, shortName)
  const gone = new Set(ruled.filter(isNamed).map(({ id }) => id))
  const presentParents = new Map(presentFields(table).map(({ id, parentId }) => [id, parentId]))
  const parents = parentIds(table)
  const places: FormerPlace[] = []
  for (const childId of gone) {
    for (const parentId of parents.get(childId) ?? []) {
      const parent = present.get(parentId)
      if (!parent) gone.add(parentId)
      else if (presentParents.get(childId) !== parentId) places.push({ parent, childId })
    }
  }
  return places
}

/** By a field's id: its parent in every schema. Iceberg's clients never give it a second one. */
export function parentIds(table: ColumnHistory): Map<number, Set<number>> {
  const parents = new Map<number, Set<number>>()
  for (const { id, parentId } of everyField(table))
    parents.set(id, (parents.get(id) ?? new Set()).add(parentId))
  return parents
}
