// What restrictions with tags or paths come to on one table: ordinary rules that list its top-level columns.
import { fold } from './names.ts'
import { matchesAny, pathsOf, type Rule, selectsByTag } from './rule.ts'
import { type Glob, globOf } from './scope/glob.ts'
import { type ColumnHistory, everyName } from './table/column-history.ts'
import { fieldHistory, fieldIdOf } from './table/schema-history.ts'
import type { TableTags } from './tags.ts'

/** Tag rules are left out, and so is a restriction by tag that selects nothing here. */
export function selectOn(
  rules: readonly Rule[],
  tags: () => TableTags,
  history: ColumnHistory | undefined,
): Rule[] {
  let parentsOf: ((paths: readonly Glob[]) => Glob[]) | undefined
  return rules.flatMap((rule) => {
    if (rule.isPlain || rule.kind === 'allow') return rule
    if (rule.kind === 'tag' || (rule.tableTags && !tags().hasAny(rule.tableTags))) return []
    const columns = rule.columnTags ? tags().columnsWith(rule.columnTags) : rule.columns
    if (columns?.length === 0) return []
    const selecting = selectsByTag(rule) ? { ...rule, columns, written: rule } : rule
    const paths = pathsOf(selecting)
    if (!columns || paths.length === 0) return selecting
    parentsOf ??= history ? knownParents(history) : (each) => each.map(possibleParent)
    const parents = parentsOf(paths)
    return parents.length > 0
      ? { ...rule, columns: [...columns, ...parents], selected: columns, written: rule }
      : selecting
  })
}

/** The top-level columns that a path could start with. A star may stand for dots too. */
export function possibleParent({ folded }: Glob): Glob {
  const [start = ''] = folded
  const dot = start.indexOf('.')
  return globOf(dot < 0 ? [start, ''] : [start.slice(0, dot)])
}

/** `a` and `a.b` of `a.b.c`. */
export function* prefixesOf(path: string): Generator<string> {
  for (let dot = path.indexOf('.'); dot >= 0; dot = path.indexOf('.', dot + 1)) yield path.slice(0, dot)
}

/** Every name of the columns that have, or ever had, a field at one of the paths. */
function knownParents(history: ColumnHistory): (paths: readonly Glob[]) => Glob[] {
  const [columns, fields] = [everyName(history), everyName(fieldHistory(history))]
  return (paths) => {
    // By id, since a field may have been inside another column before its table was first seen.
    const named = new Set(fields.filter(({ name }) => matchesAny(paths, name)).map(({ id }) => fieldIdOf(id)))
    const starts = new Set(
      fields.filter(({ id }) => named.has(id)).flatMap(({ name }) => [...prefixesOf(fold(name))]),
    )
    const ids = new Set(columns.filter(({ name }) => starts.has(fold(name))).map(({ id }) => id))
    return columns.filter(({ id }) => ids.has(id)).map(({ name }) => globOf([name]))
  }
}
