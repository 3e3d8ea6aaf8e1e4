// Trino runs a view as the user that one of its properties names. Whoever could set it, or change the
// query beneath it, could read anything as anyone.

import { isDeepStrictEqual } from 'node:util'
import { z } from 'zod'
import { type Commit, propertiesAfter } from '../iceberg/commit.ts'
import { readMember } from '../iceberg/json-scan.ts'
import { type LoadResult, metadataOf, propertiesOf } from '../iceberg/load-result.ts'
import type { NamedTable } from '../policy/hold.ts'
import { formatName } from '../policy/names.ts'
import { inspect } from '../upstream/fetch.ts'
import type { CatalogCall } from './requester.ts'

const RUN_AS_OWNER = 'trino.run-as-owner'

const NO_OWNER = { action: 'remove-properties', removals: [RUN_AS_OWNER] }

const versionSchema = z.object({
  'version-id': z.unknown(),
  'default-catalog': z.string().nullish(),
  'default-namespace': z.unknown(),
  representations: z.unknown(),
})

/** Trino sets it to its own user. Other engines pass on whatever properties their users give them. */
function mayNameOwner({ requester }: CatalogCall): boolean {
  const { engine } = requester.caller
  return engine !== undefined && engine.kind !== 'plan' && engine.dialect === 'trino'
}

export const hasForgedOwner = (call: CatalogCall, properties: unknown): boolean =>
  !mayNameOwner(call) && Object.hasOwn(properties ?? {}, RUN_AS_OWNER)

export function refuseForgedOwner(call: CatalogCall, { name }: NamedTable, properties: unknown): void {
  if (!hasForgedOwner(call, properties)) return
  const message = `Only a Trino engine may set or keep ${RUN_AS_OWNER} on ${formatName(name)}, which makes the view run as that user. Remove the property, or make the change in Trino.`
  call.requester.refuse('forbidden', message)
}

/** Returns updates to append: a view commit cannot require that no engine has set an owner since it was loaded. */
export async function guardViewOwner(call: CatalogCall, view: NamedTable, commit: Commit): Promise<object[]> {
  if (mayNameOwner(call)) return restateOwner(call, view, commit)
  const seen = await inspect(call.upstream, view)
  refuseForgedOwner(call, view, propertiesAfter(commit, seen && propertiesOf(seen)))
  return [NO_OWNER]
}

/**
 * Trino replaces a view as SECURITY INVOKER by naming no owner, and the catalog then keeps the old one. Only a
 * commit that leaves the query as it is, such as a comment on a column, may keep the owner of that query.
 */
async function restateOwner(call: CatalogCall, view: NamedTable, commit: Commit): Promise<object[]> {
  const setsVersion = commit.updates.some(({ action }) => action.endsWith('-view-version'))
  const isNeeded = setsVersion && !(RUN_AS_OWNER in propertiesAfter(commit, {}))
  if (!call.requester.enforcement.imposes(isNeeded, false)) return []
  const seen = await inspect(call.upstream, view)
  const owner = seen && keepsQuery(seen, commit) && propertiesAfter(commit, propertiesOf(seen))[RUN_AS_OWNER]
  return [owner ? { action: 'set-properties', updates: { [RUN_AS_OWNER]: owner } } : NO_OWNER]
}

function keepsQuery(seen: LoadResult, { updates }: Commit): boolean {
  const metadata = metadataOf(seen)
  const versions = z.array(versionSchema).parse(readMember(metadata, 'versions'))
  const withId = (id: unknown) => versions.filter((version) => version['version-id'] === id)
  const queryOf = (given: unknown) => {
    const version = versionSchema.safeParse(given).data
    return [version?.representations, version?.['default-catalog'] ?? null, version?.['default-namespace']]
  }
  const [current] = withId(readMember(metadata, 'current-version-id'))
  return updates
    .flatMap((update) => update['view-version'] ?? withId(update['view-version-id']))
    .every((version) => isDeepStrictEqual(queryOf(version), queryOf(current)))
}
