// What a rule about columns does depends on a table's schemas, so it is compiled for each table that Holdfast has seen.

import { catalogOf, keyOf, leafOf, type Name } from '../../../policy/names.ts'
import { Policy } from '../../../policy/policy.ts'
import { resolve, type TableRules } from '../../../policy/resolve.ts'
import { type Allow, dependsOnColumns, type Restriction, type Rule } from '../../../policy/rule.ts'
import { globOf, isLiteralGlob } from '../../../policy/scope/glob.ts'
import { literalName } from '../../../policy/scope/scope.ts'
import type { Table } from '../../../policy/table/tables.ts'
import { eachInSlices } from '../../../slices.ts'
import { whyInexpressible } from '../../../sql/names.ts'
import type { Feed, RuleEntry } from './feed.ts'
import { type Selector, schemaValuesOf } from './values.ts'

export interface KnownTable {
  readonly name: Name
  readonly selector: Selector
  readonly rules: TableRules
  /** Its filters, its masks and its denies of columns. */
  readonly restrictions: readonly RuleEntry<Restriction>[]
  /** Only if some allow names columns. */
  readonly allows: readonly RuleEntry<Allow>[]
}

export const byText =
  <Of>(text: (item: Of) => string) =>
  (a: Of, b: Of) => {
    const first = text(a)
    const second = text(b)
    return first < second ? -1 : Number(first > second)
  }

export const isAllowEntry = (entry: RuleEntry): entry is RuleEntry<Allow> => entry.rule.kind === 'allow'
export const isRestrictionEntry = (entry: RuleEntry): entry is RuleEntry<Restriction> =>
  entry.rule.kind !== 'allow'
export const isServed = ({ state }: Table): boolean => state === 'active' || state === 'missing'

/** Visits the tables under rules about columns. A name with a mask but no table counts as one without columns. */
export async function eachKnownTable(
  feed: Feed,
  entries: readonly RuleEntry[],
  tables: readonly Table[],
  visit: (table: KnownTable, cause: Rule) => void,
): Promise<void> {
  if (!entries.some(({ rule }) => dependsOnColumns(rule))) return
  const hasColumnAllows = entries.some(({ rule }) => rule.kind === 'allow' && rule.columns)
  // The snapshot's own policy changes between slices.
  const policy = new Policy()
  const entriesByRule = new Map<Rule, RuleEntry>()
  const subjects = new Map<string, Table | Name>()
  await eachInSlices(entries, (entry) => {
    const { rule } = entry
    if (!(rule.kind === 'allow' ? hasColumnAllows : dependsOnColumns(rule))) return
    policy.putRule(rule)
    entriesByRule.set(rule, entry)
    const name = rule.kind === 'mask' && literalName(rule.scope)
    if (name) subjects.set(keyOf(name), name)
  })
  await eachInSlices(tables.filter(isServed), (table) => subjects.set(keyOf(table.name), table))

  await eachInSlices([...subjects].sort(byText(([key]) => key)), ([, subject]) => {
    const rules = resolve({ policy }, subject)
    const { name } = rules.target
    const covering = rules.all
      .toSorted(byText(({ id }) => id))
      .flatMap((rule) => entriesByRule.get(rule) ?? [])
    const cause = covering.find(({ rule }) => dependsOnColumns(rule))?.rule
    if (!cause) return
    const catalogs = feed.catalogsFor(catalogOf(name))
    if (catalogs.length === 0 || whyInexpressible(feed.engine, name)) return
    const schema = name.slice(1, -1).map((level) => globOf([level]))
    const selector = { catalogs, schemas: schemaValuesOf(feed.dialect, schema), tables: [leafOf(name)] }
    const [restrictions, allows] = [covering.filter(isRestrictionEntry), covering.filter(isAllowEntry)]
    visit({ name, selector, rules, restrictions, allows }, cause)
  })
}

/** What a query can call the table's columns or, without a table, the columns that its masks name. */
export function columnNamesOf({ rules }: KnownTable): string[] {
  if (rules.table) return rules.namesInQueries
  const masked = rules.all.flatMap((rule) => (rule.kind === 'mask' ? (rule.columns ?? []) : []))
  return [...new Set(masked.filter(isLiteralGlob).flatMap(({ pieces }) => pieces))].sort()
}
