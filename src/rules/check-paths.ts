// Paths at which no field can be. A dot may also be part of a column's name, and such a column is never refused.
import type { Snapshot } from '../cluster/snapshot.ts'
import { conditionsOf } from '../policy/filter/tree.ts'
import { formatName, tableTarget } from '../policy/names.ts'
import { pathsOf, type Rule } from '../policy/rule.ts'
import { type Glob, globOf, matchesGlob } from '../policy/scope/glob.ts'
import { covers, isLiteral, isPath } from '../policy/scope/scope.ts'
import { prefixesOf } from '../policy/select.ts'
import { type ColumnHistory, everyName } from '../policy/table/column-history.ts'
import { typeName } from '../policy/table/columns.ts'
import { findAllCalled } from '../policy/table/fields.ts'
import { fieldHistory } from '../policy/table/schema-history.ts'
import type { Table } from '../policy/table/tables.ts'

const EMPTY_STEP = /^\.|\.\.|\.$/

/** Finding them reads every schema, and a document may ask for each of its rules. */
const oddlyNamed = new WeakMap<Snapshot, { revision: number; tables: Table[] }>()

/**
 * Says what is wrong and how to mend it. `table` is the one that the rule names. A column may be called `No.`, and be
 * guarded before it exists, so only a bare `..` is refused without a table that has what was meant.
 */
export function emptyStepIn(snapshot: Snapshot, rule: Rule, table: Table | undefined): string | undefined {
  for (const path of pathsNamedBy(rule)) {
    const text = path.pieces.join('*')
    if (!EMPTY_STEP.test(text)) continue
    const hasColumn = (each: Table) => covers(rule.scope, tableTarget(each.name)) && hasMatch(each, path)
    const mended = text.split('.').filter(Boolean).join('.')
    const fix = `${text} has an empty step. ${mended ? `Write ${mended}` : 'Name a column'}`
    if (table && hasColumn(table)) continue
    if (text.includes('..') && rule.stored.columns?.includes(text)) {
      if (!isLiteral(rule.scope) && withEmptySteps(snapshot).some(hasColumn)) continue
      return `${fix} or, if a column has that very name, '"${text}"'`
    }
    if (table && findAllCalled(table.columns, mended).length > 0) return fix
  }
  return undefined
}

export function stepBeneathValue(rule: Rule, table: Table): string | undefined {
  for (const path of pathsNamedBy(rule)) {
    const why = whyNoFieldAt(path, table)
    if (why) return why
  }
  return undefined
}

export function whyNoFieldAt(path: Glob, table: Table): string | undefined {
  if (hasMatch(table, path) || hasMatch(fieldHistory(table), path)) return undefined
  const parents = [...prefixesOf(path.pieces[0] ?? '')]
    .map((prefix) => findAllCalled(table.columns, prefix))
    .findLast((called) => called.length > 0)
  const [parent] = parents ?? []
  if (!parent || parents?.some(({ type }) => typeof type !== 'string')) return undefined
  return `${path.pieces.join('*')} is beneath ${parent.name}, which has type ${typeName(parent.type)} in ${formatName(table.name)}, and so no fields. Name ${parent.name} itself`
}

function pathsNamedBy(rule: Rule): Glob[] {
  if (rule.kind !== 'filter') return pathsOf(rule)
  return conditionsOf(rule.filter)
    .map(({ column }) => globOf([column]))
    .filter(isPath)
}

const hasMatch = (history: ColumnHistory, path: Glob): boolean =>
  everyName(history).some(({ name }) => matchesGlob(path, name))

function withEmptySteps(snapshot: Snapshot): Table[] {
  const { revision } = snapshot
  const known = oddlyNamed.get(snapshot)
  if (known?.revision === revision) return known.tables
  const tables = [...snapshot.tables.all()].filter(
    (table) => !table.tombstone && everyName(table).some(({ name }) => EMPTY_STEP.test(name)),
  )
  oddlyNamed.set(snapshot, { revision, tables })
  return tables
}
