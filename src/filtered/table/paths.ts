// Where a filtered table's objects seem to be.
import type { FilteredTable } from '../admit.ts'

/** AWS gives no new bucket an underscore, so a client that ignores the endpoint reaches nobody else's. */
const BUCKET = 'holdfast_filtered'

export type Address = { readonly tableId: string; readonly scope: string } & (
  | { readonly kind: 'metadata'; readonly version: string; readonly snapshotId: string | undefined }
  | { readonly kind: 'manifest list'; readonly snapshotId: string; readonly loadTime: number | undefined }
  /** A manifest or a data file, by its name in the cache. */
  | { readonly kind: 'cached'; readonly name: string }
)

export const locationOf = ({ table, scope }: FilteredTable): string => `s3://${BUCKET}/${table.id}/${scope}`

/** Java clients take new metadata only under a new path, which `version` gives it. */
export const metadataPath = (location: string, snapshotId: string | undefined, version: string): string =>
  `${location}/metadata/${version}_${snapshotId ?? ''}.metadata.json`

/** Only DuckDB's have a `loadTime`: see duckdb-client.ts. */
export const manifestListPath = (location: string, snapshotId: string, loadTime?: number): string =>
  `${location}/metadata/snap-${snapshotId}${loadTime === undefined ? '' : `-${loadTime}`}.avro`

export const manifestPath = (location: string, name: string): string => `${location}/metadata/${name}.avro`

/** Two source files may rewrite to the same bytes. `copy` keeps a client from reading them once. */
export const dataPath = (location: string, name: string, copy: number): string =>
  `${location}/data/${name}-${copy}.parquet`

const OBJECT = new RegExp(`^/${BUCKET}/([\\da-f-]{36})/([\\da-f]{64})/(.+)$`)
const METADATA = /^metadata\/([\da-f]{64})_(-?\d{1,19})?\.metadata\.json$/
const MANIFEST_LIST = /^metadata\/snap-(-?\d{1,19})(?:-(\d{1,15}))?\.avro$/
const CACHED = /^(?:metadata|data)\/([\da-f]{64})(?:\.avro|-\d{1,9}\.parquet)$/

/** `path` follows the endpoint. */
export function parseAddress(path: string): Address | undefined {
  const [, tableId = '', scope = '', rest = ''] = OBJECT.exec(path) ?? []
  const [, name] = CACHED.exec(rest) ?? []
  if (name) return { tableId, scope, kind: 'cached', name }
  const [, snapshotId, time] = MANIFEST_LIST.exec(rest) ?? []
  if (snapshotId)
    return { tableId, scope, kind: 'manifest list', snapshotId, loadTime: time ? Number(time) : undefined }
  const [, version, current] = METADATA.exec(rest) ?? []
  return version ? { tableId, scope, kind: 'metadata', version, snapshotId: current } : undefined
}
