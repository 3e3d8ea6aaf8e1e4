// The folders in which one table's files do not keep another's out.

import { type Context, findUpstream } from '../cluster/context.ts'
import type { Name } from '../policy/names.ts'
import {
  isInside,
  type Located,
  locationsOf,
  type NormalLocation,
  normalize,
} from '../policy/table/locations.ts'

export interface Sharing {
  /** Whether it is at or below one of the catalog's `sharedLocations`. */
  isShared(place: NormalLocation): boolean
  /** Whether it is a folder that the catalog shows as the data path of many tables, and that belongs to none. */
  isRoot(place: NormalLocation): boolean
}

/** For the catalog of this name. To any other catalog, these folders are simply taken. */
export function sharingFor(context: Context, name: Name): Sharing {
  const upstream = findUpstream(context, name)
  const folders = upstream?.config.sharedLocations.map(normalize) ?? []
  const given = upstream?.learned.dialect?.objectStorageRoot
  const root = given === undefined ? undefined : normalize(given)
  return {
    isShared: (place) => folders.some((folder) => isInside(place, folder)),
    isRoot: (place) => place.length === root?.length && isInside(place, root),
  }
}

/** The locations in which a table may have any file. */
export const ownLocations = ({ isRoot }: Sharing, table: Located): string[] =>
  locationsOf(table).filter((location) => !isRoot(normalize(location)))

/** Picks, of the places that overlap `wanted`, those whose tables have a say in it. */
export const rivalsFor =
  ({ isShared, isRoot }: Sharing, wanted: NormalLocation) =>
  (other: NormalLocation): boolean =>
    !isRoot(other) && !(isShared(wanted) && isShared(other))
