// An HDFS policy is about paths. It reaches the known tables whose files are there.

import { catalogOf, formatName, leafOf } from '../policy/names.ts'
import { matchesWildcard } from '../policy/scope/wildcard.ts'
import { parseLocation } from '../policy/table/exact-location.ts'
import { locationsOf } from '../policy/table/locations.ts'
import type { RangerResources } from './ranger-policy.ts'
import { ANY, type Reach, withoutMacros } from './reach.ts'
import type { Setting, Side } from './setting.ts'

const HADOOP_FILESYSTEM = /^(hdfs|viewfs|s?webhdfs|file):/

export function pathReachOf(setting: Setting, { path }: RangerResources, side: Side): Reach {
  if (!path) return { areas: [], places: [], holes: [] }
  const { isExcludes, isRecursive } = path
  const values = path.values.length > 0 ? path.values : ['']
  const fixed = values.filter((value) => withoutMacros(value) === value)
  if (fixed.length < values.length)
    setting.note('One of its paths is not fixed text, so it is read in the strictest way.')

  const tables = setting.tables.filter((table) => {
    const folders = table.kind === 'table' ? locationsOf(table).map((each) => folderOf(setting, each)) : []
    if (!folders.some(Boolean)) return false
    const isHeld = (folder?: string) =>
      !!folder && fixed.some((value) => holdsAllOf(value, isRecursive, folder))
    const isReached = (folder?: string) =>
      !!folder && values.some((value) => mayReachInto(withoutMacros(value), folder))
    const isWhole = folders.every(isHeld)
    const isTouched = folders.some((folder) => isHeld(folder) || isReached(folder))
    if (isTouched && !isWhole) {
      setting.note(
        "It covers only part of a table's files, so there it gives nothing, and restricts the whole table.",
      )
    }
    if (isExcludes) return side === 'opens' ? folders.every(Boolean) && !isTouched : !isWhole
    return side === 'opens' ? isWhole : isTouched
  })
  const only = (value: string) => ({ values: [value], excludes: false })
  return {
    areas: tables.map(({ name }) => ({
      catalog: catalogOf(name),
      schema: only(name.slice(1, -1).join('.')),
      table: only(leafOf(name)),
      column: ANY,
    })),
    places: tables.map(({ name }) => ({ table: formatName(name) })),
    holes: [],
  }
}

/** A location's path, ending in a slash, if it is on the mirrored file system. */
function folderOf({ mirror }: Setting, text: string): string | undefined {
  const location = parseLocation(text)
  if (!location) return undefined
  const isMirrored = mirror.filesystem
    ? location.filesystem === parseLocation(mirror.filesystem)?.filesystem
    : HADOOP_FILESYSTEM.test(location.filesystem)
  return isMirrored ? ['', ...location.segments, ''].join('/') : undefined
}

/** Ranger's stars match slashes, and its paths are case-sensitive. */
function holdsAllOf(pattern: string, isRecursive: boolean, folder: string): boolean {
  const below = isRecursive && !pattern.endsWith('*') ? `${pattern.replace(/\/$/, '')}/*` : pattern
  return below.endsWith('*') && matchesWildcard(below, folder)
}

function mayReachInto(pattern: string, folder: string): boolean {
  const [start = ''] = pattern.split(/[*?]/, 1)
  return `${start}/`.startsWith(folder) || (start !== pattern && folder.startsWith(start))
}
