// A client chooses a Nessie branch or a SeaweedFS bucket by its `prefix`. One catalog here is one prefix there, so
// such a request is served by the catalog that has that prefix, or by none.
import { FIRST_SEGMENTS } from '../config/catalogs.ts'
import { HoldfastError } from '../errors.ts'
import { decodeSegment } from '../iceberg/names.ts'
import { isOwnPrefix } from '../upstream/dialect.ts'
import type { Upstream } from '../upstream/upstream.ts'
import { findRoute, type Match } from './routes.ts'

const MOST_PREFIX_SEGMENTS = 8

/** For a path that is no route below any of Holdfast's own prefixes. Undefined if it is none below any other. */
export async function findByUpstreamPrefix(
  upstreams: readonly Upstream[],
  method: string,
  path: string,
): Promise<Match | undefined> {
  const all = path.split('/')
  const start = all
    .slice(0, MOST_PREFIX_SEGMENTS + 1)
    .findIndex((segment) => FIRST_SEGMENTS.includes(segment))
  const rest = all.slice(start).join('/')
  const route = start > 0 ? findRoute(method, rest) : undefined
  if (!route) return undefined

  const asked = decodeSegment(all.slice(0, start).join('/'))
  const dialects = await Promise.all(upstreams.map((upstream) => upstream.dialect().catch(() => undefined)))
  const matches = upstreams.filter((_, index) => dialects[index] && isOwnPrefix(dialects[index], asked))
  // The request does not say which warehouse the client chose, and two servers may each have a `main`.
  const isOneServer = new Set(dialects.map((dialect) => dialect?.url)).size === 1
  const [upstream, rival] = matches
  if (upstream && !rival && isOneServer) return { upstream, route, rest }

  const names = (matches.length > 0 ? matches : upstreams).map(({ config }) => config.name).join(' or ')
  const another =
    matches.length > 0 ? '' : ' For another branch or bucket, an admin must add a catalog with that prefix.'
  // Not a 404, which clients would take for a missing table.
  throw new HoldfastError(
    'unknown_prefix',
    `Holdfast serves no prefix ${JSON.stringify(asked.slice(0, 200))}. Remove the client's prefix setting, and set warehouse to ${names}.${another}`,
  )
}
