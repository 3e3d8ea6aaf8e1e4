// Paths are matched as they arrived: a URL parser would resolve `%2E%2E` before any name was checked.
import { RegExpRouter } from 'hono/router/reg-exp-router'
import { TrieRouter } from 'hono/router/trie-router'
import type { Upstream } from '../upstream/upstream.ts'
import { catalogFor } from './config.ts'
import { type Serve, serveConfig, serveRoute, serveSigner, serveToken, serveUnmatched } from './dispatch.ts'
import { findRoute } from './routes.ts'

const unprefixed = new RegExpRouter<Serve>()
unprefixed.add('POST', '/oauth/tokens', serveToken)
unprefixed.add('GET', '/config', serveConfig)
for (const path of ['/oauth/tokens', '/config']) unprefixed.add('ALL', path, serveUnmatched)

// These overlap, which only the slower router allows. Their ids are not trusted: the object says whose it is.
const signers = new TrieRouter<Serve>()
export const SIGNER_PATHS = ['', '/:prefix', '/signer/:prefix/tabular-id/:id'].flatMap((start) =>
  ['', '/v1'].map((version) => `${start}${version}/aws/s3/sign`),
)
for (const path of SIGNER_PATHS) signers.add('POST', path, serveSigner)

/** What a request is for, as far as its method and URL say. */
interface Destination {
  /** The route's pattern, for metrics. */
  readonly pattern: string
  readonly upstream: Upstream | undefined
  readonly serve: Serve
}

/** `path` is what follows `/v1/`. */
export function destinationFinder(upstreams: readonly Upstream[]) {
  // An alias may hold `:` or `*`, so it cannot be part of a router's pattern.
  const prefixes = upstreams
    .flatMap((upstream) => {
      // Jobs that were started against a catalog without a prefix have none.
      const all = [upstream.config.name, ...upstream.config.aliases, ...(upstreams.length === 1 ? [''] : [])]
      return all.map((prefix) => ({ upstream, start: prefix && `${prefix}/` }))
    })
    .sort((a, b) => b.start.length - a.start.length)

  return (method: string, path: string, query: URLSearchParams): Destination => {
    const [[own]] = unprefixed.match(method, `/${path}`)
    if (own) {
      const upstream = path === 'config' ? catalogFor(upstreams, query.get('warehouse')) : undefined
      return { pattern: path, upstream, serve: own[0] }
    }
    const { upstream, start = '' } = prefixes.find((each) => path.startsWith(each.start)) ?? {}
    const rest = path.slice(start.length)
    const route = upstream && findRoute(method, rest)
    if (route) {
      const serve: Serve = (incoming) => serveRoute(incoming, { upstream, route, rest })
      return { pattern: `{catalog}/${route.template}`, upstream, serve }
    }
    const [[signer]] = signers.match(method, `/${rest}`)
    return { pattern: '*', upstream, serve: signer?.[0] ?? serveUnmatched }
  }
}
