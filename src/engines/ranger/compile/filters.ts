// Ranger returns one filter for a reader, so those that reach them are joined here.

import { BindError, type BoundFilter, bindFilter } from '../../../policy/bind.ts'
import { conditionsOf } from '../../../policy/filter/tree.ts'
import { formatName } from '../../../policy/names.ts'
import { coversColumn, type RowFilter } from '../../../policy/rule.ts'
import { filterSql, whyFilterIsStricter } from '../../../sql/index.ts'
import type { Entry, Feed } from './feed.ts'
import { type Effect, firstMatch } from './first-match.ts'
import type { KnownTable } from './known-tables.ts'
import { type Item, PRIORITY } from './model.ts'
import { type Audience, EVERYONE, itemFor, overlapOf } from './subjects.ts'
import { placeOf } from './values.ts'

/** For one table. Eight lists of subjects fit in full; of more, the combinations of fewest lists do. */
const MOST_POLICIES = 256
const NO_ROWS = 'FALSE'

export const filterItem = (subjects: readonly string[], filterExpr: string): Item => ({
  rowFilterInfo: { filterExpr },
  ...itemFor(subjects),
})

const passOn = (subjects: readonly string[]): Item[] =>
  subjects.length > 0 ? [{ rowFilterInfo: {}, ...itemFor(subjects) }] : []

const allOf = (sqls: readonly string[]): string =>
  sqls.includes(NO_ROWS) ? NO_ROWS : [...new Set(sqls)].join(' AND ')

/** Until a table's columns are known, its filtered readers see no rows. */
export function addFallbackFilter(feed: Feed, entry: Entry<RowFilter>): void {
  const { rule, catalogs, to, except } = entry
  feed.sharing.once('no rows', placeOf(feed.dialect, catalogs, rule.scope), [entry], (place) =>
    feed.addRewrite(rule.id, place, PRIORITY.fallback, [...passOn(except), filterItem(to, NO_ROWS)]),
  )
}

export function addKnownFilters(feed: Feed, table: KnownTable): void {
  const filters = table.restrictions.filter(
    (entry): entry is Entry<RowFilter> => entry.rule.kind === 'filter',
  )
  const name = filters[0]?.rule.id
  if (name === undefined) return
  const effects = filters.flatMap((entry) => effectsOf(feed, table, entry))
  const isExact = feed.sharing.once('filters', table.place, effects, (place) => {
    const { policies, isExact } = policiesFor(effects)
    for (const [index, items] of policies.entries())
      feed.addRewrite(name, place, PRIORITY.known - index, items)
    return isExact
  })
  if (isExact) return
  const why = `${formatName(table.name)} has too many filters for different groups, so a reader in several may get others' too`
  for (const { rule } of filters) feed.note(rule, why)
}

/** From the highest priority down. */
function policiesFor(effects: readonly Effect[]): { policies: Item[][]; isExact: boolean } {
  const { steps, isExact } = firstMatch(effects, allOf)
  const ordered = steps.map(({ subjects, sql }) => filterItem(subjects, sql))
  if (isExact) return { policies: [ordered], isExact }
  const { policies, isComplete } = byMembership(effects)
  return { policies: isComplete ? policies : [...policies, ordered], isExact: isComplete }
}

function effectsOf(feed: Feed, table: KnownTable, entry: Entry<RowFilter>): Effect[] {
  const { rule, to, except } = entry
  const fitted = bindFilter(rule.filter, table)
  if (fitted instanceof BindError) return [{ to, except, sql: NO_ROWS }]
  const why = whyFilterIsStricter(feed.engine.dialect, fitted)
  if (why) feed.note(rule, `${why}, so that condition holds for no row`)
  const hidden = feed.dialect.filtersSeeMasks ? maskedReaders(table, entry, fitted) : []
  if (hidden.length > 0)
    feed.note(
      rule,
      `it would test masked values of ${formatName(table.name)}, so readers with such a mask see no rows`,
    )
  const own = { to, except, sql: filterSql(feed.engine.dialect, fitted) }
  return [own, ...hidden.map((audience) => ({ ...audience, sql: NO_ROWS }))]
}

/** At least those whom both the filter and a mask on one of its columns reach. */
function maskedReaders(table: KnownTable, filter: Audience, fitted: BoundFilter): Audience[] {
  const tested = table.names.filter(({ name }) =>
    conditionsOf(fitted).some(({ column }) => column.name === name),
  )
  const names = tested.flatMap(({ name, aliases }) => [name, ...aliases])
  return table.restrictions
    .filter(({ rule }) => rule.kind === 'mask' && names.some((name) => coversColumn(rule, name)))
    .flatMap((mask) => overlapOf(filter, mask) ?? [])
}

/**
 * One policy for each combination of the `to` and `except` lists, smallest first. Each passes on anyone who
 * is in another list, so whoever is left is in exactly these.
 */
function byMembership(effects: readonly Effect[]): { policies: Item[][]; isComplete: boolean } {
  const keyOf = (list: readonly string[]) => list.join('\n')
  const lists = new Map(effects.flatMap(({ to, except }) => [to, except]).map((list) => [keyOf(list), list]))
  for (const trivial of ['', EVERYONE]) lists.delete(trivial)
  const keys = [...lists.keys()]
  const policyFor = (indexes: readonly number[]): Item[] => {
    const within = new Set([EVERYONE, ...indexes.map((index) => keys[index])])
    const others = new Set([...lists].flatMap(([key, list]) => (within.has(key) ? [] : list)))
    const reaching = effects.filter(({ to, except }) => within.has(keyOf(to)) && !within.has(keyOf(except)))
    return [...passOn([...others]), filterItem([EVERYONE], allOf(reaching.map(({ sql }) => sql)))]
  }

  const policies: Item[][] = []
  let combinations: number[][] = [[]]
  while (combinations.length > 0 && policies.length + combinations.length <= MOST_POLICIES) {
    policies.push(...combinations.map(policyFor))
    combinations = combinations.flatMap((indexes) =>
      keys.flatMap((_, index) => (index > (indexes.at(-1) ?? -1) ? [[...indexes, index]] : [])),
    )
  }
  return { policies, isComplete: combinations.length === 0 }
}
