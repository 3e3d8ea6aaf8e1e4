// Ranger returns one filter for a reader, so those that apply to them are joined here.
import type { BoundFilter } from '../../../policy/bind-filter.ts'
import { EVERYONE } from '../../../policy/subjects.ts'
import {
  type Holders,
  type Holdings,
  joinValues,
  NO_ROWS,
  sqlForAnyone,
  sqlWith,
  type Values,
} from './attributes.ts'
import type { Feed, Rewrite } from './feed.ts'
import { type Effect, firstMatch } from './first-match.ts'
import { byMembership, distinctLists, type IsIn, type List, MOST_POLICIES } from './membership.ts'
import type { Item } from './model.ts'

export interface FilterEffect extends Effect {
  /** Set if the filter reads attributes. Then `sql` only tells it from other filters. */
  readonly template?: BoundFilter
}

/** Each of a table's policies may repeat every subject, so the more there are, the fewer policies it gets. */
const MOST_SUBJECTS = 8192
const FEWEST_POLICIES = 8

const allOf = (sqls: readonly string[]): string =>
  sqls.includes(NO_ROWS) ? NO_ROWS : [...new Set(sqls)].join(' AND ')

const listsOf = (effects: readonly Effect[]) => effects.flatMap(({ to, except }) => [to, except])

const applying = <Of extends Effect>(effects: readonly Of[], isIn: IsIn) =>
  effects.filter(({ to, except }) => isIn(to) && !isIn(except))

export function joinFilters(effects: readonly Effect[]): Rewrite {
  const ordered = firstMatch(effects, allOf)
  if (ordered.isExact) return ordered
  const { policies, isComplete } = byMembership(listsOf(effects), (isIn) => [
    { subjects: [EVERYONE], sql: allOf(applying(effects, isIn).map(({ sql }) => sql)) },
  ])
  const [items = [], ...lower] = isComplete ? policies : [...policies, ordered.items]
  return { items, lower, isExact: isComplete }
}

/**
 * Values are written out for each user and each combination of groups, if those fit. Otherwise the engine looks up
 * the reader in SQL or, if it cannot, a reader gets the values of just one of their subjects.
 */
export function joinWithAttributes(
  feed: Feed,
  effects: readonly FilterEffect[],
  holdings: Holdings,
): Rewrite {
  const { everyone, users, groups } = holdings
  const forEveryone = filled(effects, (template) => sqlWith(feed, template, everyone))
  if (users.length + groups.length === 0) return joinFilters(forEveryone)

  const [ruleLists, groupLists] = [listsOf(effects), groups.map(({ subjects }) => subjects)]
  const size = [...distinctLists(ruleLists), ...groupLists, ...users.map(({ subjects }) => subjects)].flat()
    .length
  const most = Math.min(Math.max(MOST_SUBJECTS / size, FEWEST_POLICIES), MOST_POLICIES)
  const exactly = (lists: readonly List[], itemsOf: (isIn: IsIn) => Item[]): Rewrite | undefined => {
    const all = distinctLists([...ruleLists, ...lists])
    if (2 ** all.length > most) return undefined
    const [items = [], ...lower] = byMembership(all, itemsOf).policies
    return { items, lower, isExact: true }
  }
  const writtenOut = exactly(groupLists, (isIn) => {
    const shared = groups.filter(({ subjects }) => isIn(subjects)).map(({ values }) => values)
    return itemsFor(feed, applying(effects, isIn), joinValues([everyone, ...shared]), users)
  })
  if (writtenOut) return writtenOut

  const { isReader } = feed.dialect
  if (isReader) {
    const lookedUp = filled(effects, (template) => sqlForAnyone(feed, template, holdings, isReader))
    // In a definer's view, Ranger is asked about the owner and the SQL about the invoker. So only readers who need
    // the lookup get it.
    const inGroups = groupLists.flat()
    const itemsOf = (isIn: IsIn) =>
      isIn(inGroups)
        ? itemsFor(feed, applying(lookedUp, isIn), everyone, [])
        : itemsFor(feed, applying(effects, isIn), everyone, users)
    return exactly([inGroups], itemsOf) ?? joinFilters(lookedUp)
  }

  const itemsOf = (isIn: IsIn) => itemsFor(feed, applying(effects, isIn), everyone, [...users, ...groups])
  const { policies, isComplete } = byMembership(ruleLists, itemsOf, most)
  const [items = [], ...lower] = isComplete ? policies : [...policies, firstMatch(forEveryone, allOf).items]
  return { items, lower, isExact: false }
}

const filled = (effects: readonly FilterEffect[], fill: (template: BoundFilter) => string): Effect[] =>
  effects.map(({ to, except, sql, template }) => ({ to, except, sql: template ? fill(template) : sql }))

/** For readers who are under these filters, and have at least the `shared` values. */
function itemsFor(
  feed: Feed,
  effects: readonly FilterEffect[],
  shared: Values,
  holders: readonly Holders[],
): Item[] {
  const sqlFor = (values: Values) =>
    allOf(effects.map(({ sql, template }) => (template ? sqlWith(feed, template, values) : sql)))
  const rest = sqlFor(shared)
  const own = (effects.some(({ template }) => template) ? holders : [])
    .map(({ subjects, values }) => ({ subjects, sql: sqlFor(joinValues([shared, values])) }))
    .filter(({ sql }) => sql !== rest)
  return [...own, { subjects: [EVERYONE], sql: rest }]
}
