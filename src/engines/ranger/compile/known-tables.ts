// Masks and filters depend on column types, so they are compiled for each table that Holdfast has seen.

import { catalogOf, fold, keyOf, leafOf, type Name, tableTarget } from '../../../policy/names.ts'
import { type Allow, coversColumn, type Restriction, type Rule } from '../../../policy/rule.ts'
import { globOf, isLiteralGlob } from '../../../policy/scope/glob.ts'
import { literalName } from '../../../policy/scope/scope.ts'
import { ScopeIndex } from '../../../policy/scope/scope-index.ts'
import type { ColumnHistory } from '../../../policy/table/column-history.ts'
import type { Column } from '../../../policy/table/columns.ts'
import type { Table, TableFacts } from '../../../policy/table/tables.ts'
import type { Entry, Feed } from './feed.ts'
import { whyInexpressible } from './names.ts'
import { eachInSlices } from './slices.ts'
import { type Place, schemaValuesOf } from './values.ts'

/** A name under which a query can read a column, now or by time travel. */
export interface ColumnName {
  readonly name: string
  /** The column that has it now. */
  readonly column: Column | undefined
  /** The columns that had it before, as they are now. */
  readonly formerly: readonly Column[]
  /** The other names of the columns that had it before. */
  readonly aliases: readonly string[]
}

export interface KnownTable extends ColumnHistory {
  readonly name: Name
  readonly place: Place
  readonly names: readonly ColumnName[]
  /** Its filters, its masks and its denies of columns. */
  readonly restrictions: readonly Entry<Restriction>[]
  readonly columnAllows: readonly Entry<Allow>[]
}

export const reachesName = (rule: Rule, { name, aliases }: ColumnName): boolean =>
  coversColumn(rule, name) || aliases.some((alias) => coversColumn(rule, alias))

export const byText =
  <Of>(text: (item: Of) => string) =>
  (a: Of, b: Of) => {
    const first = text(a)
    const second = text(b)
    return first < second ? -1 : Number(first > second)
  }

/** The tables that rules about columns restrict. A name with a mask but no table counts as one without columns. */
export async function knownTables(
  feed: Feed,
  entries: readonly Entry[],
  tables: readonly Table[],
): Promise<KnownTable[]> {
  const relevant = entries.filter(({ rule }) => rule.kind === 'filter' || rule.columns)
  if (feed.mixesCatalogs || relevant.every(({ rule }) => rule.kind === 'allow')) return []
  const index = new ScopeIndex<Entry>()
  await eachInSlices(relevant, (entry) => index.add(entry.rule.scope, entry))

  const found = new Map<string, KnownTable>()
  const add = (name: Name, table?: Table) => {
    const covering = index.covering(tableTarget(name)).sort(byText(({ rule }) => rule.id))
    const restrictions = covering.filter((entry): entry is Entry<Restriction> => entry.rule.kind !== 'allow')
    if (restrictions.length === 0) return
    const catalogs = feed.namesFor(catalogOf(name))
    if (catalogs.length === 0 || whyInexpressible(feed.engine, name)) return
    const schema = name.slice(1, -1).map((level) => globOf([level]))
    found.set(keyOf(name), {
      name,
      place: { catalogs, schemas: schemaValuesOf(feed.dialect, schema), tables: [leafOf(name)] },
      columns: table?.columns ?? [],
      formerColumns: table?.formerColumns ?? [],
      names: table ? namesOf(table) : maskedNames(restrictions),
      restrictions,
      columnAllows: covering.filter((entry): entry is Entry<Allow> => entry.rule.kind === 'allow'),
    })
  }
  await eachInSlices(tables.filter(isServed), (table) => add(table.name, table))
  await eachInSlices(relevant, ({ rule }) => {
    const name = rule.kind === 'mask' ? literalName(rule.scope) : undefined
    if (name && !found.has(keyOf(name))) add(name)
  })
  return [...found].sort(byText(([key]) => key)).map(([, table]) => table)
}

export const isServed = ({ state }: Table): boolean => state === 'active' || state === 'missing'

function namesOf({ columns, formerColumns }: TableFacts): ColumnName[] {
  if (formerColumns.length === 0)
    return columns.map((column) => ({ name: column.name, column, formerly: [], aliases: [] }))
  const all = [...columns, ...formerColumns]
  const describe = (name: string, column?: Column): ColumnName => {
    const ids = formerColumns.filter((former) => fold(former.name) === fold(name)).map(({ id }) => id)
    const hadIt = ({ id }: { id: number }) => ids.includes(id)
    return {
      name,
      column,
      formerly: columns.filter(hadIt),
      aliases: all.filter(hadIt).map((each) => each.name),
    }
  }
  const current = new Set(columns.map(({ name }) => name.toLowerCase()))
  const gone = new Set(
    formerColumns.map(({ name }) => name).filter((name) => !current.has(name.toLowerCase())),
  )
  return [
    ...columns.map((column) => describe(column.name, column)),
    ...[...gone].map((name) => describe(name)),
  ]
}

function maskedNames(restrictions: readonly Entry<Restriction>[]): ColumnName[] {
  const names = restrictions
    .flatMap(({ rule }) => (rule.kind === 'mask' ? (rule.columns ?? []) : []))
    .filter(isLiteralGlob)
    .flatMap(({ pieces }) => pieces)
  return [...new Set(names)].map((name) => ({ name, column: undefined, formerly: [], aliases: [] }))
}
