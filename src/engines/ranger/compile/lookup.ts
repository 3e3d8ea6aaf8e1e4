// A filter that finds a user's groups in SQL, for when there are too many combinations to write out.
import { attributeLiterals, type BoundFilter } from '../../../policy/bind-filter.ts'
import { attributeOf } from '../../../policy/filter/tree.ts'
import { type Holders, NO_ROWS, sqlWith, type Values } from './attributes.ts'
import type { Feed } from './feed.ts'

type Lookup = (filter: BoundFilter, user: string, own: Values) => string

/**
 * Undefined if the engine's SQL cannot tell who reads. In a definer's view, Ranger picks the filter for the owner,
 * while the SQL describes the invoker. So a lookup is for one user, and counts only while that user runs the query.
 */
export function lookupFor(feed: Feed, groups: readonly Holders[]): Lookup | undefined {
  const { isReader } = feed.dialect
  if (!isReader) return undefined
  const byCondition = new Map<BoundFilter, string>()
  const lookUp: Lookup = (filter, user, own) => {
    if ('operands' in filter)
      return `(${filter.operands.map((operand) => lookUp(operand, user, own)).join(` ${filter.op.toUpperCase()} `)})`
    const attribute = attributeOf(filter)
    if (attribute === undefined) return sqlWith(feed, filter, own)
    const ofGroups =
      byCondition.get(filter) ??
      anyOf(
        groups
          .filter(({ values }) => attributeLiterals(values.get(attribute) ?? [], filter.column).length > 0)
          .map(
            ({ subjects, values }) =>
              `(${anyOf(subjects.map(isReader))} AND ${sqlWith(feed, filter, values)})`,
          ),
      )
    byCondition.set(filter, ofGroups)
    return `(${sqlWith(feed, filter, own)} OR (${isReader(user)} AND ${ofGroups}))`
  }
  return lookUp
}

/** In halves, since a parser recurses once for each OR in a row. */
function anyOf(sqls: readonly string[]): string {
  if (sqls.length < 2) return sqls[0] ?? NO_ROWS
  const half = Math.ceil(sqls.length / 2)
  return `(${anyOf(sqls.slice(0, half))} OR ${anyOf(sqls.slice(half))})`
}
