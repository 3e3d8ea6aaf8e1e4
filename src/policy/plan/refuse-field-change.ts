// The changes inside a column that no copy or rewrite of a rule can make safe. Each rule here has only its paths.

import { coversColumn, describeRules, type Rule } from '../rule.ts'
import { prefixesOf } from '../select.ts'
import {
  everyName,
  newlySharedNames,
  ruledNames,
  type SharedName,
  sameColumn,
} from '../table/column-history.ts'
import { everyField } from '../table/schema-history.ts'
import { type Refusal, refusalBy } from './refusal.ts'
import type { Change } from './refuse-column-change.ts'
import { columnsReadBy } from './rename-in-rule.ts'

type Schemas = Omit<Change, 'rewritten'>

const names = (rule: Rule, path: string): boolean =>
  rule.kind === 'filter'
    ? columnsReadBy(rule).some((read) => sameColumn(read, path))
    : coversColumn(rule, path)

/** Engines reach a field by its path, which in an old snapshot would be another's. The schemas are `fieldHistory`s. */
export function refuseSharedPaths(rules: readonly Rule[], { before, after }: Schemas): Refusal | undefined {
  const known = ruledNames(before)
  const confuses = (rule: Rule, { name, ids }: SharedName) =>
    // A new field at an old path only comes under that path's masks, as a new column does.
    (rule.kind === 'filter' || known.has(ids[0])) &&
    [name, ...ids.flatMap((id) => known.get(id) ?? [])].some((path) => names(rule, path))
  for (const shared of newlySharedNames(before, after)) {
    const offenders = rules.filter((rule) => confuses(rule, shared))
    if (offenders.length === 0) continue
    const explanation = `two fields would have had the path ${shared.name}, so time travel would apply ${describeRules(offenders)} to the wrong data. Choose a name that this table has never used.`
    return refusalBy(
      offenders,
      offenders[0]?.kind === 'filter' ? 'filter_column' : 'mask_conflict',
      explanation,
    )
  }
  return undefined
}

/** Iceberg has no such change, but a commit can give a field's id to a child of another parent, or to a column. */
export function refuseMovedFields(rules: readonly Rule[], { before, after }: Schemas): Refusal | undefined {
  if (rules.length === 0) return undefined
  const earlier = everyField(before)
  const pairs = new Set(earlier.map(({ id, parentId }) => `${id}:${parentId}`))
  const columns = new Set(everyName(before).map(({ id }) => id))
  const moved = new Set([
    ...everyField(after).flatMap(({ id, parentId }) => (pairs.has(`${id}:${parentId}`) ? [] : id)),
    ...everyName(after).flatMap(({ id }) => (columns.has(id) ? [] : id)),
  ])
  for (const { name, shortName } of earlier.filter(({ id }) => moved.has(id))) {
    const paths = [name, shortName].flatMap((path) => [path, ...prefixesOf(path)])
    const offenders = rules.filter((rule) => paths.some((path) => names(rule, path)))
    if (offenders.length === 0) continue
    const explanation = `field ${name} would move to another parent, where ${describeRules(offenders)} cannot follow it. Add a new field instead.`
    return refusalBy(offenders, 'restriction_would_escape', explanation)
  }
  return undefined
}
