import { BindError } from '../../../policy/bind-column.ts'
import { type BoundFilter, bindFilter } from '../../../policy/bind-filter.ts'
import { attributesIn, conditionsOf, filterKey } from '../../../policy/filter/tree.ts'
import { formatName } from '../../../policy/names.ts'
import type { RowFilter } from '../../../policy/rule.ts'
import type { Subjects } from '../../../policy/subjects.ts'
import { NO_COLUMNS } from '../../../policy/table/column-history.ts'
import { pathOf, rootOf } from '../../../policy/table/fields.ts'
import { filterSql, whyFilterIsStricter } from '../../../sql/index.ts'
import { filledIn, holdingsOf, joinValues, NO_ROWS } from './attributes.ts'
import type { Feed, Rewrite, RuleEntry } from './feed.ts'
import type { FilterEffect } from './filter-items.ts'
import { joinFilters, joinWithAttributes } from './join-filters.ts'
import type { KnownTable } from './known-tables.ts'
import { passOn } from './membership.ts'
import { PRIORITY } from './model.ts'
import { overlapOf } from './subjects.ts'
import { selectorFor } from './values.ts'

/** In one document. A plugin loads all of it for each version. */
const ROOM_FOR_FINER = 20_000_000

/** Until a table's columns are known, its filtered readers see no rows. */
export function addFallbackFilter(feed: Feed, entry: RuleEntry<RowFilter>): void {
  const { rule, to, except } = entry
  const items = [...passOn(except), { subjects: to, sql: NO_ROWS }]
  feed.addRewrite(rule.id, selectorFor(feed.dialect, entry), PRIORITY.fallback, { items })
}

export function addKnownFilters(feed: Feed, table: KnownTable): void {
  const filters = table.restrictions.filter(
    (entry): entry is RuleEntry<RowFilter> => entry.rule.kind === 'filter',
  )
  const name = filters[0]?.rule.id
  if (name === undefined || feed.mixesCatalogs) return
  const effects = filters.flatMap((entry) => effectsOf(feed, table, entry))
  const attributes = [...new Set(effects.flatMap(({ template }) => (template ? attributesIn(template) : [])))]
  const rewrite =
    attributes.length > 0
      ? withAttributes(feed, table, effects, attributes)
      : feed.memoize('filters', effects, () => joinFilters(effects))
  feed.addRewrite(name, table.selector, PRIORITY.known, rewrite)
  if (rewrite.isExact) return
  const why =
    attributes.length > 0
      ? 'has filters and attributes for too many different groups, so a reader in several may see fewer rows'
      : "has too many filters for different groups, so a reader in several may get others' too"
  for (const { rule } of filters) feed.note(rule, `${formatName(table.name)} ${why}`)
}

/** Tables share a policy only within a schema, so each schema pays for a finer rewrite, while there is room. */
function withAttributes(
  feed: Feed,
  { selector }: KnownTable,
  effects: readonly FilterEffect[],
  attributes: readonly string[],
): Rewrite {
  return feed.memoize(`filters in ${JSON.stringify([selector.catalogs, selector.schemas])}`, effects, () => {
    const coarse = feed.memoize('filters', effects, () =>
      joinWithAttributes(feed, effects, holdings(feed, attributes)),
    )
    const room = feed.once('room for finer filters', () => ({ bytes: ROOM_FOR_FINER }))
    if (!coarse.finer || coarse.finer.size > room.bytes) return coarse
    room.bytes -= coarse.finer.size
    return feed.memoize('finer filters', effects, coarse.finer.build)
  })
}

const holdings = (feed: Feed, names: readonly string[]) =>
  feed.once(`holders of ${names}`, () => holdingsOf(feed, names))

function effectsOf(feed: Feed, table: KnownTable, entry: RuleEntry<RowFilter>): FilterEffect[] {
  const { rule, to, except } = entry
  const bound = bindFilter(rule.filter, table.rules.table ?? NO_COLUMNS)
  if (bound instanceof BindError) return [{ to, except, sql: NO_ROWS }]
  const own =
    attributesIn(bound).length > 0 ? templateOf(feed, entry, bound) : plainEffect(feed, entry, bound)
  const hidden = feed.dialect.filtersSeeMasks ? maskedReaders(table, entry, bound) : []
  if (hidden.length > 0)
    feed.note(
      rule,
      `it would test masked values of ${formatName(table.name)}, so readers with such a mask see no rows`,
    )
  return [own, ...hidden.map((subjects) => ({ ...subjects, sql: NO_ROWS }))]
}

function plainEffect(
  feed: Feed,
  { rule, to, except }: RuleEntry<RowFilter>,
  bound: BoundFilter,
): FilterEffect {
  const why = whyFilterIsStricter(feed.engine.dialect, bound)
  if (why) feed.note(rule, `${why}, so that condition holds for no row`)
  return { to, except, sql: filterSql(feed.engine.dialect, bound) }
}

function templateOf(
  feed: Feed,
  { rule, to, except }: RuleEntry<RowFilter>,
  template: BoundFilter,
): FilterEffect {
  // Whether a field can be written in SQL depends on the fields beside it too.
  const columns = conditionsOf(template).map(({ column }) => [
    pathOf(column),
    column.type,
    whyFilterIsStricter(feed.engine.dialect, { op: 'is null', column }),
  ])
  const key = JSON.stringify([filterKey(rule.filter), columns])
  const { everyone, users, groups, reserved } = holdings(feed, attributesIn(template))
  if (reserved)
    feed.note(rule, `Ranger gives ${reserved} a meaning of its own, so its attributes do not count`)
  const why = feed.once(key, () => {
    const all = joinValues([everyone, ...[...users, ...groups].map(({ values }) => values)])
    const widest = filledIn(template, all)
    return widest && whyFilterIsStricter(feed.engine.dialect, widest)
  })
  if (why) feed.note(rule, `${why}, so that condition holds for no row`)
  return { to, except, sql: key, template }
}

/** At least those who are under both the filter and a mask on one of its columns, or on any field inside one. */
function maskedReaders(table: KnownTable, filter: Subjects, bound: BoundFilter): Subjects[] {
  const tested = conditionsOf(bound).map(({ column }) => rootOf(column).name)
  return table.restrictions
    .filter(({ rule }) => rule.kind === 'mask' && tested.some((name) => table.rules.restricts(rule, name)))
    .flatMap((mask) => overlapOf(filter, mask) ?? [])
}
