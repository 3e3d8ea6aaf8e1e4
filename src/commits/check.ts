// The updates through which a commit could give a table another table's identity or files.

import type { CatalogCall } from '../access/requester.ts'
import { findUpstream } from '../cluster/context.ts'
import { assignedUuids, type Commit, filesIn, locationsSetBy } from '../iceberg/commit.ts'
import { LIMITS } from '../limits.ts'
import { archivedAt } from '../locations/archived.ts'
import { overlapRefusal, overlapsOf } from '../locations/overlaps.ts'
import { rivalsFor, sharingFor } from '../locations/shared.ts'
import type { NamedTable } from '../policy/hold.ts'
import { formatName, sameName } from '../policy/names.ts'
import { byUuid } from '../policy/table/archive-keys.ts'
import { lacksUuid } from '../policy/table/fingerprint.ts'
import type { Locations } from '../policy/table/location-index.ts'
import {
  hasParentStep,
  insideHomesOf,
  isInside,
  isRelative,
  normalize,
  resolvePath,
} from '../policy/table/locations.ts'
import type { Table } from '../policy/table/tables.ts'
import { findArchived } from '../store/archive.ts'
import { requireAtMost } from '../validation.ts'

/** What the tables of one request have used of a limit that they share. */
export interface Tally {
  outsideSteps: number
}

export async function refuseNewUuid(call: CatalogCall, table: Table, commit: Commit): Promise<void> {
  const { requester } = call
  if (lacksUuid(table)) {
    refuseTakenUuid(call, table, commit)
    return refuseArchivedUuid(call, table, commit)
  }
  if (assignedUuids(commit).every((uuid) => uuid === table.uuid)) return
  const message = `The uuid of ${formatName(table.name)} cannot be changed: it is how its rules know the ${table.kind}.`
  requester.refuse('forbidden', message)
}

/** The client chooses the uuid of a staged create, and catalogs do not check that it is new. */
export function refuseTakenUuid(call: CatalogCall, named: NamedTable, commit: Commit): void {
  const { config, replica } = call.context
  const { tables } = replica.current()
  for (const uuid of assignedUuids(commit))
    for (const catalog of config.catalogs) refuseUuidOf(call, named, tables.withUuid(catalog.name, uuid))
}

/** The same for the tombstones that only the store has. */
export async function refuseArchivedUuid(
  call: CatalogCall,
  named: NamedTable,
  commit: Commit,
): Promise<void> {
  const { context } = call
  for await (const batch of findArchived(context.db, assignedUuids(commit).map(byUuid)))
    refuseUuidOf(
      call,
      named,
      batch.filter(({ name }) => findUpstream(context, name)),
    )
}

function refuseUuidOf({ requester }: CatalogCall, { name }: NamedTable, owners: readonly Table[]): void {
  const owner = owners.find((other) => !sameName(other.name, name))
  if (!owner) return
  const message = `${formatName(name)} cannot have the uuid ${owner.uuid}, which belongs to another table.`
  requester.refuse('forbidden', message)
}

/**
 * An engine would read another table's snapshot under this table's rules. Every write does this, so for files in
 * the table's own folders only memory is asked. `claimed` are the locations that the commit sets, which are checked
 * by themselves.
 */
export async function refuseBorrowedFiles(
  call: CatalogCall,
  named: NamedTable,
  commit: Commit,
  claimed: readonly string[],
  tally: Tally,
  table?: Table,
): Promise<void> {
  const { context, requester } = call
  const { name } = named
  refuseClimbingPaths(call, commit)
  const bases = [...locationsSetBy(commit), ...(table ? [table.location] : [])]
  // Version 4 reads a relative path from the table's location, and a file system from its own root.
  const files = filesIn(commit).flatMap((path) =>
    isRelative(path) ? [path, ...bases.map((base) => resolvePath(base, path))] : path,
  )
  limitOutsideSteps(files, table, tally)
  const checked = claimed.map(normalize)
  const unchecked = files.filter((path) => !checked.some((place) => isInside(normalize(path), place)))
  const refuseAmong = (index: Locations<Table>) => {
    requireRawAccessToPredecessors(call, named, files, index)
    const [overlap] = overlapsOf(context, { name, table, isCreated: !table }, unchecked, undefined, index)
    if (overlap) requester.refuseWith(overlapRefusal(requester, name, overlap))
  }
  refuseAmong(context.replica.current().tables.locations)
  for await (const index of archivedAt(context, files, table)) refuseAmong(index)
}

function limitOutsideSteps(files: readonly string[], table: Table | undefined, tally: Tally): void {
  const isAtHome = insideHomesOf(table)
  for (const file of files) {
    const place = normalize(file)
    if (!isAtHome(place)) tally.outsideSteps += place.length
    requireAtMost(LIMITS.outsideSteps, "steps in file paths outside the table's folders", tally.outsideSteps)
  }
}

/** After a `#` or a `?`, some file systems follow such a step and others do not. */
function refuseClimbingPaths({ requester }: CatalogCall, commit: Commit): void {
  const path = filesIn(commit).find(hasParentStep)
  if (!path) return
  const message = `The file ${JSON.stringify(path.slice(0, 500))} is refused: it has a ".." step.`
  requester.refuse('bad_request', message)
}

/** A table may reuse the folder of a dropped one, whose files a new schema could read under other columns. */
function requireRawAccessToPredecessors(
  { context, requester }: CatalogCall,
  named: NamedTable,
  files: readonly string[],
  locations: Locations<Table>,
): void {
  const sharing = sharingFor(context, named.name)
  // One at a time: the steps of 20,000 long paths would fill the old generation.
  for (const file of files) {
    const place = normalize(file)
    for (const table of locations.around(place, rivalsFor(sharing, place)))
      if (table.state === 'deleted') requester.requireRawAccess(named, table)
  }
}
