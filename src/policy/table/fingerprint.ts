// How Holdfast tells one table from the next at a name: by its uuid or, since format version 1 need not have one,
// by its location.
import { createHash } from 'node:crypto'
import { type Located, locationsOf } from './locations.ts'

const BY_LOCATION = 'location:'

export interface Fingerprinted extends Partial<Located> {
  readonly uuid: string
}

/** Stands where the uuid would. */
export const fingerprintOf = (location: string): string =>
  BY_LOCATION + createHash('sha256').update(location).digest('hex').slice(0, 32)

export const lacksUuid = ({ uuid }: Fingerprinted): boolean => uuid.startsWith(BY_LOCATION)

/** A table without a uuid is still itself after a commit has given it one, or moved it to a place that it claimed. */
export function isSameTable(known: Fingerprinted, seen: Fingerprinted): boolean {
  if (known.uuid === seen.uuid) return true
  const places = locationsOf({ location: '', ...known })
  return (lacksUuid(known) || lacksUuid(seen)) && places.includes(seen.location ?? '')
}
