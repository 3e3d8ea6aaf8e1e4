// What an id had in a folder before Holdfast gave it anything. An ACL has one entry for an id and does not say
// who made it, so this is all that can tell the two apart. Only paths that differ from what they inherit are listed.
import { isDeepStrictEqual } from 'node:util'
import type { EarlierEntries } from '../store/schema/acls.ts'
import { ancestorsOf, both, DEFAULT, effective, type PathAcl } from './permissions.ts'

/** By `user:ID` or `group:ID`. An id that had nothing is absent. */
export type HandMade = Readonly<Record<string, EarlierEntries>>

type Pair = EarlierEntries['paths'][string]
type StoredPath = Pick<PathAcl, 'path' | 'isFolder'>

/** For one folder, over all its ids. */
export const MOST_LISTED = 2000
const NOTHING: Pair = [null, null]
// Different names that are not UTF-8 can decode to the same text, so an entry kept for one could be left on another.
const UNREADABLE = '\ufffd'

/** The access entry and the default entry that a path had, or would have inherited had it existed. */
export function handMadeAt(handMade: HandMade, key: string, at: StoredPath): Pair {
  const earlier = handMade[key]
  if (!earlier) return NOTHING
  return earlier.paths[`/${at.path}`] ?? (earlier.extent === 'whole' ? inherited(earlier, at) : NOTHING)
}

/** Adds what these ids have on some paths, each of which comes after its folder. The same object if nothing is new. */
export function withFound(handMade: HandMade, keys: readonly string[], found: readonly PathAcl[]): HandMade {
  let spaceLeft = MOST_LISTED - Object.values(handMade).flatMap(({ paths }) => Object.keys(paths)).length
  let result = handMade
  for (const key of keys) {
    const earlier = { paths: { ...handMade[key]?.paths }, extent: handMade[key]?.extent ?? 'reading' }
    let isChanged = false
    for (const { acl, ...at } of earlier.extent === 'part' ? [] : found) {
      // Holdfast may widen the mask, so what counts is what an entry gave through it.
      const given = (scope: string) => (acl.has(scope + key) ? effective(acl, scope, key) : null)
      const pair: Pair = [given(''), given(DEFAULT)]
      const expected = inherited(earlier, at)
      if (isDeepStrictEqual(at.isFolder ? pair : asFile(pair[0]), expected)) continue
      isChanged = true
      if (spaceLeft-- <= 0 || at.path.includes(UNREADABLE)) {
        earlier.extent = 'part'
        break
      }
      earlier.paths[`/${at.path}`] = pair
    }
    if (isChanged) result = { ...result, [key]: earlier }
  }
  return result
}

/** Ends the survey of these ids, and records whether it read every path. */
export const withExtent = (handMade: HandMade, keys: readonly string[], isWhole: boolean): HandMade =>
  Object.fromEntries(
    Object.entries(handMade).map(([key, earlier]) => [
      key,
      keys.includes(key) && earlier.extent === 'reading'
        ? { ...earlier, extent: isWhole ? 'whole' : 'part' }
        : earlier,
    ]),
  )

export const without = (handMade: HandMade, keys: readonly string[]): HandMade =>
  Object.fromEntries(Object.entries(handMade).filter(([key]) => !keys.includes(key)))

/** Whether a file has `x` depends on how its entry was made, and means nothing for data. */
const asFile = (given: string | null): Pair => [given && both(given, 'rw-'), null]

function inherited({ paths }: EarlierEntries, { path, isFolder }: StoredPath): Pair {
  const nearest = ancestorsOf(path).findLast((above) => paths[`/${above}`])
  const given = nearest === undefined ? null : (paths[`/${nearest}`]?.[1] ?? null)
  return isFolder ? [given, given] : asFile(given)
}
