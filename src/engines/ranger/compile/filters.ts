// Ranger returns one filter for a reader, so those that apply to them are joined here.

import { BindError } from '../../../policy/bind-column.ts'
import { type BoundFilter, bindFilter } from '../../../policy/bind-filter.ts'
import { conditionsOf } from '../../../policy/filter/tree.ts'
import { formatName } from '../../../policy/names.ts'
import type { RowFilter } from '../../../policy/rule.ts'
import { EVERYONE, type Subjects } from '../../../policy/subjects.ts'
import { NO_COLUMNS } from '../../../policy/table/column-history.ts'
import { filterSql, whyFilterIsStricter } from '../../../sql/index.ts'
import type { Feed, Rewrite, RuleEntry } from './feed.ts'
import { type Effect, firstMatch } from './first-match.ts'
import type { KnownTable } from './known-tables.ts'
import { type Item, PRIORITY } from './model.ts'
import { overlapOf } from './subjects.ts'
import { selectorOf } from './values.ts'

/** For one table. Eight lists of subjects fit in full; of more, the combinations of fewest lists do. */
const MOST_POLICIES = 256
const NO_ROWS = 'FALSE'

const passOn = (subjects: readonly string[]): Item[] => (subjects.length > 0 ? [{ subjects }] : [])

const allOf = (sqls: readonly string[]): string =>
  sqls.includes(NO_ROWS) ? NO_ROWS : [...new Set(sqls)].join(' AND ')

/** Until a table's columns are known, its filtered readers see no rows. */
export function addFallbackFilter(feed: Feed, entry: RuleEntry<RowFilter>): void {
  const { rule, catalogs, to, except } = entry
  const items = [...passOn(except), { subjects: to, sql: NO_ROWS }]
  feed.addRewrite(rule.id, selectorOf(feed.dialect, catalogs, rule.scope), PRIORITY.fallback, { items })
}

export function addKnownFilters(feed: Feed, table: KnownTable): void {
  const filters = table.restrictions.filter(
    (entry): entry is RuleEntry<RowFilter> => entry.rule.kind === 'filter',
  )
  const name = filters[0]?.rule.id
  if (name === undefined || feed.mixesCatalogs) return
  const effects = filters.flatMap((entry) => effectsOf(feed, table, entry))
  const rewrite = feed.memoize('filters', effects, () => rewriteFor(effects))
  feed.addRewrite(name, table.selector, PRIORITY.known, rewrite)
  if (rewrite.isExact) return
  const why = `${formatName(table.name)} has too many filters for different groups, so a reader in several may get others' too`
  for (const { rule } of filters) feed.note(rule, why)
}

function rewriteFor(effects: readonly Effect[]): Rewrite {
  const ordered = firstMatch(effects, allOf)
  if (ordered.isExact) return ordered
  const { policies, isComplete } = byMembership(effects)
  const [items = [], ...lower] = isComplete ? policies : [...policies, ordered.items]
  return { items, lower, isExact: isComplete }
}

function effectsOf(feed: Feed, table: KnownTable, entry: RuleEntry<RowFilter>): Effect[] {
  const { rule, to, except } = entry
  const bound = bindFilter(rule.filter, table.rules.table ?? NO_COLUMNS)
  if (bound instanceof BindError) return [{ to, except, sql: NO_ROWS }]
  const why = whyFilterIsStricter(feed.engine.dialect, bound)
  if (why) feed.note(rule, `${why}, so that condition holds for no row`)
  const hidden = feed.dialect.filtersSeeMasks ? maskedReaders(table, entry, bound) : []
  if (hidden.length > 0)
    feed.note(
      rule,
      `it would test masked values of ${formatName(table.name)}, so readers with such a mask see no rows`,
    )
  const own = { to, except, sql: filterSql(feed.engine.dialect, bound) }
  return [own, ...hidden.map((subjects) => ({ ...subjects, sql: NO_ROWS }))]
}

/** At least those who are under both the filter and a mask on one of its columns. */
function maskedReaders(table: KnownTable, filter: Subjects, bound: BoundFilter): Subjects[] {
  const tested = conditionsOf(bound).map(({ column }) => column.name)
  return table.restrictions
    .filter(({ rule }) => rule.kind === 'mask' && tested.some((name) => table.rules.restricts(rule, name)))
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
    const applying = effects.filter(({ to, except }) => within.has(keyOf(to)) && !within.has(keyOf(except)))
    return [...passOn([...others]), { subjects: [EVERYONE], sql: allOf(applying.map(({ sql }) => sql)) }]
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
