// An HDFS policy is about paths. It applies to the known tables whose files are there.
import { catalogOf, formatName, leafOf } from '../policy/names.ts'
import { matchesWildcard } from '../policy/scope/wildcard.ts'
import { parseLocation } from '../policy/table/exact-location.ts'
import { locationsOf } from '../policy/table/locations.ts'
import type { PolicyContext, Purpose } from './context.ts'
import { ANY, type Coverage, isFixed, NOTHING, valuesOf, withoutMacros } from './coverage.ts'
import type { RangerResources } from './ranger-policy.ts'

const HADOOP_FILESYSTEM = /^(hdfs|viewfs|s?webhdfs|file):/

export function pathCoverageOf(
  context: PolicyContext,
  { path }: RangerResources,
  purpose: Purpose,
): Coverage {
  if (!path) return NOTHING
  const { isExcludes, isRecursive } = path
  const values = valuesOf(path)
  const fixed = values.filter(isFixed)
  if (fixed.length < values.length)
    context.note('One of its paths is not fixed text, so it is read in the strictest way.')

  const tables = context.tables.filter((table) => {
    const folders = table.kind === 'table' ? locationsOf(table).map((each) => folderOf(context, each)) : []
    if (!folders.some(Boolean)) return false
    const isWhollyMatched = (folder?: string) =>
      !!folder && fixed.some((value) => matchesAllOf(value, isRecursive, folder))
    const isPartlyMatched = (folder?: string) =>
      !!folder && values.some((value) => mayMatchInside(withoutMacros(value), folder))
    const isWhole = folders.every(isWhollyMatched)
    const isTouched = folders.some((folder) => isWhollyMatched(folder) || isPartlyMatched(folder))
    if (isTouched && !isWhole) {
      context.note(
        "It covers only part of a table's files, so there it gives nothing, and restricts the whole table.",
      )
    }
    if (isExcludes) return purpose === 'allow' ? folders.every(Boolean) && !isTouched : !isWhole
    return purpose === 'allow' ? isWhole : isTouched
  })
  const only = (value: string) => ({ values: [value], excludes: false })
  return {
    areas: tables.map(({ name }) => ({
      catalog: catalogOf(name),
      schema: only(name.slice(1, -1).join('.')),
      table: only(leafOf(name)),
      column: ANY,
    })),
    scopes: tables.map(({ name }) => ({ table: formatName(name) })),
    exclusions: [],
  }
}

/** A location's path, ending in a slash, if it is on the mirrored file system. */
function folderOf({ mirror }: PolicyContext, text: string): string | undefined {
  const location = parseLocation(text)
  if (!location) return undefined
  const isMirrored = mirror.filesystem
    ? location.filesystem === parseLocation(mirror.filesystem)?.filesystem
    : HADOOP_FILESYSTEM.test(location.filesystem)
  return isMirrored ? ['', ...location.segments, ''].join('/') : undefined
}

/** Ranger's stars match slashes, and its paths are case-sensitive. */
function matchesAllOf(pattern: string, isRecursive: boolean, folder: string): boolean {
  const below = isRecursive && !pattern.endsWith('*') ? `${pattern.replace(/\/$/, '')}/*` : pattern
  return below.endsWith('*') && matchesWildcard(below, folder)
}

function mayMatchInside(pattern: string, folder: string): boolean {
  const [start = ''] = pattern.split(/[*?]/, 1)
  return `${start}/`.startsWith(folder) || (start !== pattern && folder.startsWith(start))
}
