// The tables that two scopes share. A Ranger policy cannot require a name to match two patterns.
import { endsOf, type Glob, globOf, includesGlob, mayMatchAlike } from '../../../policy/scope/glob.ts'
import type { Scope } from '../../../policy/scope/scope.ts'

const MOST_SCOPES = 16

export interface Intersection {
  readonly scopes: readonly Scope[]
  /** Otherwise they cover more of the first scope. */
  readonly isExact: boolean
}

const DISJOINT: Intersection = { scopes: [], isExact: true }

/** The catalog's level stays that of the deeper scope, since an engine's catalogs are listed by name. */
export function intersect(a: Scope, b: Scope): Intersection {
  const [outer, inner] = a.levels.length <= b.levels.length ? [a, b] : [b, a]
  const isAsDeep = outer.levels.length === inner.levels.length
  if (isAsDeep ? outer.type !== inner.type : outer.type === 'table') return DISJOINT

  let paths: Glob[][] = [[]]
  let isExact = true
  for (const [depth, level] of inner.levels.entries()) {
    const other = depth > 0 && outer.levels[depth]
    const shared = other ? sharedGlobs(level, other) : [level]
    const fits = shared !== undefined && shared.length * paths.length <= MOST_SCOPES
    isExact &&= fits
    paths = paths.flatMap((path) =>
      (fits ? shared : [a.levels[depth] ?? level]).map((glob) => [...path, glob]),
    )
  }
  return paths.length > 0 ? { scopes: paths.map((levels) => ({ ...inner, levels })), isExact } : DISJOINT
}

/** Globs for just the names that match both, unless that would take weaving several stars together. */
function sharedGlobs(a: Glob, b: Glob): Glob[] | undefined {
  if (includesGlob(b, a)) return [a]
  if (includesGlob(a, b)) return [b]
  if (!mayMatchAlike(a, b)) return []
  if (a.pieces.length > 2 || b.pieces.length > 2) return undefined
  const longer = (x: string, y: string) => (x.length > y.length ? x : y)
  const [[startA, endA], [startB, endB]] = [endsOf(a), endsOf(b)]
  const [start, end] = [longer(startA, startB), longer(endA, endB)]
  // `ab*` and `*ba` also share `aba`.
  const overlapping = Array.from({ length: end.length }, (_, index) => globOf([start + end.slice(index + 1)]))
  return [
    globOf([start, end]),
    ...overlapping.filter((name) => includesGlob(a, name) && includesGlob(b, name)),
  ]
}
