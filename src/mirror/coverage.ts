// Where a policy applies, as Holdfast's scopes. What cannot be said exactly is narrowed for an allow and
// widened for a restriction.
import type { Area, Selector } from '../policy/guard.ts'
import { fold, formatLevel, formatName } from '../policy/names.ts'
import { standingOf } from '../policy/plan/guard-move.ts'
import { matchesWildcard } from '../policy/scope/wildcard.ts'
import type { PolicyContext, Purpose } from './context.ts'
import type { RangerLevel, RangerResources } from './ranger-policy.ts'
import { viewKeyOf } from './services.ts'

export type RuleScope = ({ readonly table: string } | { readonly namespace: string }) & {
  readonly columns?: string[]
}

export interface Coverage {
  readonly areas: readonly Area[]
  readonly scopes: readonly RuleScope[]
  /** For an allow: what its exclusion lists take back out of `scopes`. */
  readonly exclusions: readonly RuleScope[]
}

export const NOTHING: Coverage = { areas: [], scopes: [], exclusions: [] }
export const ANY: Selector = { values: ['*'], excludes: false }
const LONGEST = 120
// `{USER}` and scripts differ by reader, and a backslash may or may not escape what follows.
const VARIES = /\$?\{.*\}|\\.?|\p{Cc}/gsu

export const withoutMacros = (value: string): string => value.replace(VARIES, '*') || '*'
export const valuesOf = ({ values }: RangerLevel) => (values.length > 0 ? values : [''])
export const isFixed = (value: string) => withoutMacros(value) === value
export const isAny = (values: readonly string[]) => values.some((value) => /^\*+$/.test(value))

export const merged = (parts: readonly Coverage[]): Coverage => ({
  areas: parts.flatMap(({ areas }) => areas),
  scopes: parts.flatMap(({ scopes }) => scopes),
  exclusions: parts.flatMap(({ exclusions }) => exclusions),
})

export function coverageOf(context: PolicyContext, resources: RangerResources, purpose: Purpose): Coverage {
  const { service, mirror, note } = context
  if (!Object.keys(resources).every((key) => service.keys.includes(key))) return NOTHING
  const viewKey = viewKeyOf(resources)
  const [catalog, schema, table, column] = ['catalog', service.schemaKey, viewKey ?? 'table', 'column'].map(
    (key) => resources[key] && selectorOf(context, resources[key], purpose),
  )
  const catalogs = Object.entries(mirror.catalogs).filter(
    ([theirs]) =>
      !catalog ||
      catalog.values.some((value) => matchesWildcard(fold(value), fold(theirs))) !== catalog.excludes,
  )
  const areas = [...new Set(catalogs.map(([, ours]) => ours))].map(
    (ours): Area => ({ catalog: ours, schema: schema ?? ANY, table: table ?? ANY, column: column ?? ANY }),
  )
  if (areas.length === 0) return NOTHING
  if (purpose === 'restrict') {
    if (!table || viewKey)
      note('It restricts a catalog, schema or view, so it restricts every table that matches too.')
    return { areas, scopes: areas.flatMap((area) => widened(context, area)), exclusions: [] }
  }
  if (!schema || !table || viewKey || (!catalog && service.keys.includes('catalog'))) {
    note('An allow on a catalog, schema or view alone is not carried.')
    return NOTHING
  }
  return merged(areas.map((area) => narrowed(context, area)))
}

/** A selector whose values mean the same for every reader. */
function selectorOf({ note }: PolicyContext, resource: RangerLevel, purpose: Purpose): Selector {
  const { isExcludes: excludes } = resource
  const values = valuesOf(resource)
  if (values.every(isFixed)) return { values, excludes }
  note(
    `The name ${JSON.stringify(values.find((value) => !isFixed(value)))} is not fixed text, so it is read in the strictest way.`,
  )
  const isWidened = excludes === (purpose === 'allow')
  return { values: isWidened ? values.map(withoutMacros) : values.filter(isFixed), excludes }
}

/** A level of a scope that matches at least what the value does. */
function levelOf(value: string): { text: string; isExact: boolean } {
  if (!/[*?]/.test(value) && value.length <= LONGEST) return { text: formatLevel(value), isExact: true }
  const cut = value.length > LONGEST ? `${[...value].slice(0, LONGEST / 2).join('')}*` : value
  const text = cut.replace(/[?."]|^\s+|\s+$/g, '*')
  return { text, isExact: text === value }
}

const levelsOf = (values: readonly string[]) => values.map((value) => levelOf(value).text)
const exactLevelsOf = (selector: Selector) =>
  selector.excludes
    ? ['*']
    : selector.values.map(levelOf).flatMap(({ text, isExact }) => (isExact ? [text] : []))
const isExact = ({ values }: Selector) => values.every((value) => levelOf(value).isExact)

const tablesIn = (catalog: string, schemas: readonly string[], tables: readonly string[]) =>
  schemas.flatMap((schema) => tables.map((table) => `${formatLevel(catalog)}.${schema}.${table}`))

function widened(context: PolicyContext, area: Area): RuleScope[] {
  const selectors = [area.schema, area.table, area.column]
  if (selectors.some(({ excludes }) => excludes))
    context.note('A restriction cannot have an exclusion list, so it applies to the excluded names too.')
  else if (!selectors.every(isExact))
    context.note('One of its patterns cannot be written exactly, so it is widened.')
  const [schemas = [], tables = [], columns = []] = selectors.map((each) =>
    each.excludes ? ['*'] : levelsOf(each.values),
  )
  const limit = columns.includes('*') ? {} : { columns }
  if (limit.columns?.some((column) => column.includes('.')))
    context.note("A column's name has a dot, so it restricts a field at that path too.")
  // Only a namespace scope applies to nested namespaces that are not known yet, as a final star does in Ranger.
  const whole = tables.includes('*') ? schemas.filter((schema) => schema.endsWith('*')) : []
  const nested = (area.schema.excludes ? [] : area.schema.values)
    .filter((value) => /^[^*?.]+(\.[^*?.]+){1,15}$/.test(value))
    .map((value) => levelsOf(value.split('.')).join('.'))
  const levels = [...schemas.filter((schema) => !whole.includes(schema)), ...nested]
  const names = new Set([...tablesIn(area.catalog, levels, tables), ...knownIn(context, area, false)])
  return [
    ...whole.map((schema) => ({ namespace: `${formatLevel(area.catalog)}.${schema}`, ...limit })),
    ...[...names].map((table) => ({ table, ...limit })),
  ]
}

function narrowed(context: PolicyContext, area: Area): Coverage {
  const { catalog, schema, table, column } = area
  const isInexact = (selector: Selector) => !selector.excludes && !isExact(selector)
  if ([schema, table, column].some(isInexact))
    context.note(
      'One of its patterns cannot be written exactly, so it allows only known tables and exact columns.',
    )
  const [schemas, tables, columns] = [exactLevelsOf(schema), exactLevelsOf(table), exactLevelsOf(column)]
  const excludesAll = ({ values, excludes }: Selector) => excludes && values.includes('*')
  if (columns.length === 0 || [schema, table, column].some(excludesAll)) return { ...NOTHING, areas: [area] }
  const limit = !column.excludes && isAny(column.values) ? {} : { columns }
  const known = knownIn(context, area, [schema, table].some(isInexact))
  const names = [...new Set([...tablesIn(catalog, schemas, tables), ...known])]
  const excluded = [
    ...tablesIn(catalog, schema.excludes ? levelsOf(schema.values) : [], tables),
    ...tablesIn(catalog, schemas, table.excludes ? levelsOf(table.values) : []),
  ]
  return {
    areas: [area],
    scopes: names.map((name) => ({ table: name, ...limit })),
    exclusions: [
      ...excluded.map((name) => ({ table: name })),
      ...(column.excludes ? names.map((name) => ({ table: name, columns: levelsOf(column.values) })) : []),
    ],
  }
}

/** Known tables that the area covers and patterns may miss. A star in a schema's name spans nested levels. */
function knownIn({ tables, nestedTables }: PolicyContext, area: Area, isAnyMissed: boolean): string[] {
  const mayNest = area.schema.excludes || area.schema.values.some((value) => /[*?.]/.test(value))
  return (isAnyMissed ? tables : mayNest ? nestedTables : [])
    .filter(({ name }) => standingOf([area], { table: name }) === 'covered')
    .map(({ name }) => formatName(name))
}
