// DuckDB 1.5 hangs for good when the download of a manifest list fails: it refreshes its secret, opens the file again,
// and waits for a lock that it holds itself. So a refusal of a list comes as a file that no Avro reader accepts, and
// whose message DuckDB shows. It keeps what it has downloaded, so each load names new lists.
import type { IncomingHttpHeaders, ServerResponse } from 'node:http'
import type { HoldfastError } from '../errors.ts'
import { encodeUnreadable } from './table/manifests.ts'
import { FIRST_ANSWER_MS } from './table/settings.ts'

// By default it tries four times, for 30 seconds each.
const BEFORE_LAST_TRY_MS = 75_000
const WITHIN_ONE_TRY_MS = 20_000

/** What goes into the paths of a load's manifest lists, if its client is DuckDB. */
export const loadTimeFor = (headers: IncomingHttpHeaders): number | undefined =>
  headers['user-agent']?.startsWith('duckdb/v1.') ? Date.now() : undefined

/** How long a request waits for a manifest list. DuckDB's last try is answered before it runs out. */
export const waitForList = (loadTime: number | undefined): number =>
  loadTime !== undefined && Date.now() - loadTime > BEFORE_LAST_TRY_MS ? WITHIN_ONE_TRY_MS : FIRST_ANSWER_MS

export function sendAsManifestList(response: ServerResponse, error: HoldfastError): void {
  response
    .writeHead(200, { 'content-type': 'application/octet-stream', 'cache-control': 'no-store' })
    .end(encodeUnreadable(`Holdfast could not serve the table. ${error.toBody().error.message}`))
}
