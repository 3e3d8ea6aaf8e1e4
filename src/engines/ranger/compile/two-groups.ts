// Of too many groups for every combination, each pair can still be written out.
import { attributeOf, conditionsOf } from '../../../policy/filter/tree.ts'
import { type Holdings, joinValues, sqlWith } from './attributes.ts'
import type { Feed } from './feed.ts'
import { type FilterEffect, itemsFor, sqlOf } from './filter-items.ts'
import { lookupFor } from './lookup.ts'
import { type List, passOn } from './membership.ts'
import type { Item } from './model.ts'

/** About the bytes of JSON or SQL around a group's name and values. */
const PADDING = 40

/**
 * The first policy is for users with values of their own, and for readers in none of the groups. Each of the others
 * passes on the members of later groups, so whoever is left is in its group, and an item can ask for a second.
 */
export function byTwoGroups(feed: Feed, effects: readonly FilterEffect[], holdings: Holdings): Item[][] {
  const { everyone, users, groups } = holdings
  const passOnFrom = (index: number) => passOn(groups.slice(index).flatMap(({ subjects }) => subjects))
  const lookUp = lookupFor(feed, groups)
  const named = users.flatMap(({ subjects, values }) => {
    const own = joinValues([everyone, values])
    if (!lookUp) return [{ subjects, sql: sqlOf(effects, (template) => sqlWith(feed, template, own)) }]
    return subjects.map((user) => ({
      subjects: [user],
      sql: sqlOf(effects, (template) => lookUp(template, user, own)),
    }))
  })
  return [
    [...named, ...passOnFrom(0), ...itemsFor(feed, effects, everyone, [])],
    ...groups.map(({ values }, index) => [
      ...passOnFrom(index + 1),
      ...itemsFor(feed, effects, joinValues([everyone, values]), groups.slice(0, index)),
    ]),
  ]
}

/** About the bytes that `byTwoGroups` takes for each of `cases`, in policies that also pass on `lists`. */
export function sizeByTwoGroups(
  feed: Feed,
  cases: readonly (readonly FilterEffect[])[],
  { everyone, users, groups }: Holdings,
  lists: readonly List[],
): number {
  const lookups = feed.dialect.isReader ? sum(users.map(({ subjects }) => subjects.length)) : 0
  const ofGroups = sum(
    groups.map(({ subjects, values }) => JSON.stringify([subjects, ...values]).length + PADDING),
  )
  const sizeOf = (effects: readonly FilterEffect[]) => {
    const conditions = effects
      .flatMap(({ template }) => (template ? conditionsOf(template) : []))
      .filter(attributeOf)
    const shared = JSON.stringify([effects.map(({ sql }) => sql), ...everyone])
    // A group is written once for every other group, and once in each user's lookup.
    const own = conditions.length * (groups.length + lookups) * ofGroups
    return own + (groups.length ** 2 / 2) * shared.length + groups.length * JSON.stringify(lists).length
  }
  return sum(cases.map(sizeOf))
}

const sum = (numbers: readonly number[]) => numbers.reduce((total, each) => total + each, 0)
