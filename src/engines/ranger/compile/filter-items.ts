// The items of a filter policy, with attributes filled in.
import type { BoundFilter } from '../../../policy/bind-filter.ts'
import { EVERYONE } from '../../../policy/subjects.ts'
import { allOf, type Holders, joinValues, sqlWith, type Values } from './attributes.ts'
import type { Feed } from './feed.ts'
import type { Effect } from './first-match.ts'
import type { Item } from './model.ts'

export interface FilterEffect extends Effect {
  /** Set if the filter reads attributes. Then `sql` only tells it from other filters. */
  readonly template?: BoundFilter
}

export const hasTemplate = (effects: readonly FilterEffect[]): boolean =>
  effects.some(({ template }) => template)

export const sqlOf = (effects: readonly FilterEffect[], fill: (template: BoundFilter) => string): string =>
  allOf(filled(effects, fill).map(({ sql }) => sql))

export const filled = (effects: readonly FilterEffect[], fill: (template: BoundFilter) => string): Effect[] =>
  effects.map(({ to, except, sql, template }) => ({ to, except, sql: template ? fill(template) : sql }))

/** For readers who are under these filters, and have at least the `shared` values. */
export function itemsFor(
  feed: Feed,
  effects: readonly FilterEffect[],
  shared: Values,
  holders: readonly Holders[],
): Item[] {
  const sqlFor = (values: Values) => sqlOf(effects, (template) => sqlWith(feed, template, values))
  const rest = sqlFor(shared)
  const own = (hasTemplate(effects) ? holders : [])
    .map(({ subjects, values }) => ({ subjects, sql: sqlFor(joinValues([shared, values])) }))
    .filter(({ sql }) => sql !== rest)
  return [...own, { subjects: [EVERYONE], sql: rest }]
}
