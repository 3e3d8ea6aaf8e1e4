// Compares the scopes of translated rules, which may be patterns.
import { tableTarget } from '../policy/names.ts'
import { type Glob, globKey, includesGlob, mayMatchAlike } from '../policy/scope/glob.ts'
import { isLiteral, parseColumn, parseScope, type Scope } from '../policy/scope/scope.ts'
import { ScopeIndex } from '../policy/scope/scope-index.ts'
import type { RuleScope } from './coverage.ts'

export const scopeOf = (where: RuleScope): Scope =>
  'table' in where ? parseScope('table', where.table) : parseScope('namespace', where.namespace)

/** A name that exactly those scopes cover which hold all of this one: no literal matches a glob's key. */
export const sampleTargetOf = ({ type, levels }: Scope) =>
  tableTarget([...levels.map(globKey), ...(type === 'namespace' ? ['\x1e'] : [])])

/** It may say yes of two patterns that share no name, and never says no of two that do. */
export function mayOverlap(a: Scope, b: Scope): boolean {
  const [shorter, longer] = a.levels.length <= b.levels.length ? [a, b] : [b, a]
  if (shorter.type === 'table' && shorter.levels.length !== longer.levels.length) return false
  return shorter.levels.every((level, index) => mayMatchAlike(level, longer.levels[index] as Glob))
}

/** Finds those of `all` that may share a table with a scope. */
export function overlapFinder<Item extends { readonly scope: Scope }>(
  all: readonly Item[],
): (where: RuleScope) => readonly Item[] {
  const index = new ScopeIndex<Item>()
  for (const each of all) index.add(each.scope, each)
  return (where) => {
    const scope = scopeOf(where)
    return isLiteral(scope)
      ? index.covering(sampleTargetOf(scope))
      : all.filter((each) => mayOverlap(scope, each.scope))
  }
}

export const mayShareColumn = (a: RuleScope, b: RuleScope): boolean =>
  columnsOf(a).some((one) => columnsOf(b).some((other) => mayMatchAlike(one, other)))

export const hasColumnsOf = (outer: RuleScope, inner: RuleScope): boolean =>
  !outer.columns ||
  (!!inner.columns &&
    columnsOf(inner).every((one) => columnsOf(outer).some((other) => includesGlob(other, one))))

const columnsOf = ({ columns = ['*'] }: RuleScope) => columns.map(parseColumn)
