// The updates through which a commit could give a table another table's identity or files.

import type { CatalogCall } from '../access/requester.ts'
import { assignedUuids, type Commit, filesIn, locationsSetBy } from '../iceberg/commit.ts'
import { overlapRefusal, overlapsOf } from '../locations/overlaps.ts'
import { rivalsFor, sharingFor } from '../locations/shared.ts'
import type { NamedTable } from '../policy/hold.ts'
import { formatName, sameName } from '../policy/names.ts'
import { lacksUuid } from '../policy/table/fingerprint.ts'
import { hasParentStep, isInside, isRelative, normalize, resolvePath } from '../policy/table/locations.ts'
import type { Table } from '../policy/table/tables.ts'

export function refuseNewUuid(call: CatalogCall, table: Table, commit: Commit): void {
  const { requester } = call
  if (lacksUuid(table)) {
    refuseTakenUuid(call, table, commit)
    return
  }
  if (assignedUuids(commit).every((uuid) => uuid === table.uuid)) return
  const message = `The uuid of ${formatName(table.name)} cannot be changed: it is how its rules know the ${table.kind}.`
  requester.refuse('forbidden', message)
}

/** The client chooses the uuid of a staged create, and catalogs do not check that it is new. */
export function refuseTakenUuid(
  { context, requester }: CatalogCall,
  { name }: NamedTable,
  commit: Commit,
): void {
  const { tables } = context.replica.current()
  const taken = assignedUuids(commit).find((uuid) =>
    context.config.catalogs.some((catalog) =>
      tables.withUuid(catalog.name, uuid).some((other) => !sameName(other.name, name)),
    ),
  )
  if (!taken) return
  const message = `${formatName(name)} cannot have the uuid ${taken}, which belongs to another table.`
  requester.refuse('forbidden', message)
}

/**
 * An engine would read another table's snapshot under this table's rules. Only memory is asked: every write does this.
 * `claimed` are the locations that the commit sets, which are checked by themselves.
 */
export function refuseBorrowedFiles(
  call: CatalogCall,
  named: NamedTable,
  commit: Commit,
  claimed: readonly string[],
  table?: Table,
): void {
  const { name } = named
  refuseClimbingPaths(call, commit)
  const bases = [...locationsSetBy(commit), ...(table ? [table.location] : [])]
  // Version 4 reads a relative path from the table's location, and a file system from its own root.
  const files = filesIn(commit).flatMap((path) =>
    isRelative(path) ? [path, ...bases.map((base) => resolvePath(base, path))] : path,
  )
  requireRawAccessToPredecessors(call, named, files)
  const checked = claimed.map(normalize)
  const unchecked = files.filter((path) => !checked.some((place) => isInside(normalize(path), place)))
  const [overlap] = overlapsOf(call.context, { name, table, isCreated: !table }, unchecked)
  if (overlap) call.requester.refuseWith(overlapRefusal(call.requester, name, overlap))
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
): void {
  const sharing = sharingFor(context, named.name)
  const { locations } = context.replica.current().tables
  const around = files.map(normalize).flatMap((place) => locations.around(place, rivalsFor(sharing, place)))
  for (const table of around) if (table.state === 'deleted') requester.requireRawAccess(named, table)
}
