// Catalogs that put a table in warehouse/namespace/name leave it there when it is renamed or dropped, and would put
// the next table of that name among its files. Only a create makes a catalog say where, so this goes by convention.

import { randomBytes } from 'node:crypto'
import type { CatalogCall } from '../access/requester.ts'
import { fold, leafOf, parentOf } from '../policy/names.ts'
import { endingOf, locationsOf, normalize } from '../policy/table/locations.ts'
import { fetchNamespace } from '../upstream/fetch.ts'
import { archivedWithEnding } from './archived.ts'
import { type Claimant, findOverlap, overlapRefusal } from './overlaps.ts'

/** For a create that names no location: a free one, if the catalog's own choice would be taken. */
export async function insteadOfDefault(call: CatalogCall, claimant: Claimant): Promise<string | undefined> {
  const { context, requester } = call
  const { name } = claimant
  const folder = (await fetchNamespace(call.upstream, parentOf(name)))?.location
  const expected =
    typeof folder === 'string' && folder ? `${folder.replace(/\/+$/, '')}/${leafOf(name)}` : undefined
  const overlap = await findOverlap(context, claimant, expected ? [expected] : await suspects(call, claimant))
  if (!overlap) return undefined
  const beside = expected && (await freeSibling(call, claimant, expected))
  if (!beside) requester.refuseWith(overlapRefusal(requester, name, overlap))
  return beside
}

/** A free location next to one that the catalog made of the table's name. */
export async function freeSibling(
  call: CatalogCall,
  claimant: Claimant,
  taken: string,
): Promise<string | undefined> {
  if (normalize(taken).at(-1) !== normalize(`/${leafOf(claimant.name)}`).at(-1)) return undefined
  // The random part comes first: a storage policy that matches `orders*` must not match the new folder.
  const sibling = taken.replace(/([^/]+)\/*$/, `${randomBytes(6).toString('hex')}-$1`)
  return (await findOverlap(call.context, claimant, [sibling])) ? undefined : sibling
}

/**
 * Where a misplaced table cannot be taken back, any folder that looks like its default is a reason to refuse it.
 * A client may have chosen that folder, so no table is ever sent next to it.
 */
async function suspects({ context, dialect }: CatalogCall, { name }: Claimant): Promise<string[]> {
  if (dialect.dropKeepsFiles) return []
  const ending = [leafOf(parentOf(name)), leafOf(name)].map(fold).join('/')
  const strays = [...context.replica.current().tables.locations.strayedInto(leafOf(name))]
  return [...strays, ...(await archivedWithEnding(context, ending))]
    .flatMap(locationsOf)
    .filter((location) => endingOf(location) === ending)
}
