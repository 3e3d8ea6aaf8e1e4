// Whether a name can be given to a table.

import type { CatalogCall, Resource } from '../access/requester.ts'
import { type Context, upstreamOf } from '../cluster/context.ts'
import type { Draft } from '../cluster/draft.ts'
import { enginesOf } from '../config/engines.ts'
import { HoldfastError } from '../errors.ts'
import { Busy } from '../holds/busy.ts'
import { titleOf, upstreamSpelling } from '../iceberg/names.ts'
import type { NamedTable } from '../policy/hold.ts'
import { catalogOf, formatName, type Name, parentOf, sameName, sameSpelling } from '../policy/names.ts'
import type { Table } from '../policy/table/tables.ts'
import { listNamespaces, listTables } from '../upstream/list.ts'
import { hasLeftItsName } from './bind.ts'

/** The records at a name whose tables a new one would replace. `own` is the table being renamed. */
export async function formerOccupants(context: Context, name: Name, own?: Name): Promise<Table[]> {
  const former: Table[] = []
  for (const table of context.ledger.snapshot.tables.named(name)) {
    if (own && sameSpelling(table.name, own)) continue
    if (sameSpelling(table.name, name) || (await hasLeftItsName(context, table))) former.push(table)
  }
  return former
}

/**
 * Refuses a name that differs only by case from another table's, and says whether the name itself is listed. It
 * concludes nothing about the tables that had the name: the catalog has yet to show that it is free.
 */
export async function refuseCaseCollision(
  { context, requester }: CatalogCall,
  name: Name,
  own?: Name,
): Promise<boolean> {
  const isOthers = (other: NamedTable) =>
    collidesByCase(other.name, name) && !(own && sameSpelling(other.name, own))
  const former = await formerOccupants(context, name, own)
  const bound = context.ledger.snapshot.tables.named(name).filter((table) => !former.includes(table))
  // One page bounds the cost. A collision beyond it that was never bound is quarantined when it is first loaded.
  const listed = await listTables(upstreamOf(context, name), parentOf(name), 1)
  const rival = [...bound, ...listed].find(isOthers)
  if (rival) requester.refuseWith(collisionRefusal(rival, name))
  return listed.some((other) => sameName(other.name, name))
}

export async function refuseNamespaceCollision(
  { context, requester }: CatalogCall,
  name: Name,
): Promise<void> {
  for (let depth = 2; depth <= name.length; depth++) {
    const wanted = name.slice(0, depth)
    const siblings = await listNamespaces(upstreamOf(context, name), parentOf(wanted))
    if (siblings.some((other) => sameSpelling(other, wanted))) continue
    const rival = siblings.find((other) => collidesByCase(other, wanted))
    return rival && requester.refuseWith(collisionRefusal({ kind: 'namespace', name: rival }, name))
  }
}

/**
 * An engine loads a table and checks its name a moment later. So for a while after a table leaves a name,
 * the name must not become more open. `loosens` says whether this write would open a given name.
 */
export function requireCooledDown({ config }: Context, draft: Draft, loosens: (name: Name) => boolean): void {
  const { cooldown } = config.holds
  const checksLater = (name: Name) =>
    enginesOf(config.engines, catalogOf(name)).some(({ kind }) => kind !== 'plan')
  const since = performance.now() - cooldown
  const vacancy = draft.snapshot
    .vacatedSince(since)
    .findLast(({ name }) => checksLater(name) && loosens(name))
  if (!vacancy || cooldown === 0) return
  const message = `A table has only just left ${formatName(vacancy.name)}. Try again in a moment.`
  throw new Busy(message, undefined, vacancy.at - since + 1)
}

const collidesByCase = (a: Name, b: Name): boolean => sameName(a, b) && !sameSpelling(a, b)

function collisionRefusal(rival: Resource, name: Name): HoldfastError {
  return new HoldfastError(
    'already_exists',
    `${titleOf(rival.kind)} already exists: ${upstreamSpelling(rival.name)}. ${upstreamSpelling(name)} differs only by case, which rules and engines ignore.`,
  )
}
