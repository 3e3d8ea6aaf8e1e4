// The locations that a create or a commit asks for, as they must be checked against other tables'.

import type { CatalogCall } from '../access/requester.ts'
import { type Commit, locationsSetBy, propertiesAfter, writePathsSetBy } from '../iceberg/commit.ts'
import { readMember } from '../iceberg/json-scan.ts'
import { metadataOf } from '../iceberg/load-result.ts'
import { holdsHashes } from '../iceberg/object-storage.ts'
import {
  FIRST_WITH_RELATIVE_PATHS,
  hasParentStep,
  isInside,
  isRelative,
  locationsOf,
  normalize,
  writePathsIn,
} from '../policy/table/locations.ts'
import type { Table } from '../policy/table/tables.ts'
import { inspect } from '../upstream/fetch.ts'

const DATA_PATH = 'write.data.path'

export function locationsOfCreate(
  call: CatalogCall,
  location: string | null | undefined,
  properties: Record<string, unknown> | null | undefined,
): string[] {
  const paths = writePathsIn(properties)
  const takesRelative = Number(properties?.['format-version']) >= FIRST_WITH_RELATIVE_PATHS
  return refuseRoot(call, [...(location ? [location] : []), ...(takesRelative ? outside(paths) : paths)])
}

/** `updates` are to be appended to the commit. `table` is absent for one that creates it. */
export async function locationsOfCommit(
  call: CatalogCall,
  commit: Commit,
  table?: Table,
): Promise<{ locations: string[]; updates: object[] }> {
  const isEcho = echoesRoot(call, commit, table)
  const given = writePathsSetBy(commit).filter((path) => !(isEcho && path === call.dialect.objectStorageRoot))
  const takesRelative = given.some(isRelative) && (await hasRelativePaths(call, commit, table))
  return {
    locations: refuseRoot(call, [...locationsSetBy(commit), ...(takesRelative ? outside(given) : given)]),
    updates: isEcho ? [{ action: 'remove-properties', removals: [DATA_PATH] }] : [],
  }
}

/** A relative path lies in the table's own location, so it claims nothing more. */
const outside = (paths: readonly string[]): string[] =>
  paths.filter((path) => !isRelative(path) || hasParentStep(path))

async function hasRelativePaths(
  call: CatalogCall,
  { updates }: Commit,
  table: Table | undefined,
): Promise<boolean> {
  const isRecent = (version: unknown) => Number(version) >= FIRST_WITH_RELATIVE_PATHS
  const upgrades = updates.filter(({ action }) => action === 'upgrade-format-version')
  if (upgrades.some((update) => isRecent(update['format-version']))) return true
  const seen = table && (await inspect(call.upstream, table))
  return seen !== undefined && isRecent(readMember(metadataOf(seen), 'format-version'))
}

/**
 * Clients commit the data path that Nessie showed them, which it shows again by itself. Once stored, it would get
 * credentials for the whole warehouse as soon as the layout was turned off, so it is taken out.
 */
function echoesRoot(
  { dialect: { objectStorageRoot: root } }: CatalogCall,
  commit: Commit,
  table?: Table,
): boolean {
  if (!root) return false
  const set = propertiesAfter(commit, {})
  const isSpread =
    /^true$/i.test(String(set['write.object-storage.enabled'])) ||
    (table && locationsOf(table).includes(root))
  const roots = writePathsSetBy(commit).filter((path) => path === root)
  return Boolean(isSpread) && set[DATA_PATH] === root && roots.length === 1
}

function refuseRoot({ dialect, requester }: CatalogCall, locations: string[]): string[] {
  if (!dialect.objectStorageRoot) return locations
  const root = normalize(dialect.objectStorageRoot)
  const taken = locations.find((location) => {
    const place = normalize(location)
    return isInside(root, place) || (isInside(place, root) && holdsHashes(place.slice(root.length)))
  })
  if (taken) {
    const message = `${JSON.stringify(taken.slice(0, 500))} cannot be a table's location: the catalog spreads every table's files there. Leave it out, or choose a folder of the table's own.`
    requester.refuse('location_taken', message)
  }
  return locations
}
