// The folders in which one table's files do not keep another's out.
import { isInside, locationsOf, type Place, type Placed, placeOf } from '../policy/locations.ts'
import type { Name } from '../policy/names.ts'
import { type Context, findUpstream } from './context.ts'

export interface Sharing {
  /** Whether it is at or below one of the catalog's `sharedLocations`. */
  isShared(place: Place): boolean
  /** Whether it is a folder that a catalog shows as the data path of many tables, and that belongs to none. */
  isRoot(place: Place): boolean
}

/** For the catalog of this name. A root counts whichever catalog it is from, since locations span catalogs. */
export function sharingFor(context: Context, name: Name): Sharing {
  const folders = findUpstream(context, name)?.config.sharedLocations.map(placeOf) ?? []
  const roots = context.upstreams
    .flatMap(({ learned }) => learned.dialect?.objectStorageRoot ?? [])
    .map(placeOf)
  return {
    isShared: (place) => folders.some((folder) => isInside(place, folder)),
    isRoot: (place) => roots.some((root) => place.length === root.length && isInside(place, root)),
  }
}

/** The locations in which a table may have any file. */
export const ownLocations = ({ isRoot }: Sharing, table: Placed): string[] =>
  locationsOf(table).filter((location) => !isRoot(placeOf(location)))

/** Picks, of the places that overlap `wanted`, those whose tables have a say in it. */
export const rivalsFor =
  ({ isShared, isRoot }: Sharing, wanted: Place) =>
  (other: Place): boolean =>
    !isRoot(other) && !(isShared(wanted) && isShared(other))
