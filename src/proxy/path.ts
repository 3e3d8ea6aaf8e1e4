// Paths are read as they arrived: a URL parser would resolve `%2E%2E` before any name was checked.
import { UNIT_SEPARATOR } from '../iceberg/names.ts'
import type { Dialect } from '../upstream/dialect.ts'
import type { Upstream } from '../upstream/upstream.ts'

/** Finds the catalog that a path below `/v1/` is for, and what is left of the path. */
export function catalogRouter(upstreams: readonly Upstream[]) {
  const prefixes = upstreams
    .flatMap((upstream) =>
      [upstream.config.name, ...upstream.config.aliases].map((prefix) => ({ upstream, prefix })),
    )
    // Jobs that were started against a catalog without a prefix have none.
    .concat(upstreams.length === 1 ? upstreams.map((upstream) => ({ upstream, prefix: '' })) : [])
    .map(({ upstream, prefix }) => ({ upstream, start: prefix && `${prefix}/` }))
    .sort((a, b) => b.start.length - a.start.length)

  return (path: string): { upstream: Upstream; rest: string } | undefined => {
    const found = prefixes.find(({ start }) => path.startsWith(start))
    return found && { upstream: found.upstream, rest: path.slice(found.start.length) }
  }
}

/**
 * Holdfast advertises no separator, but a running job may have the upstream's, which the upstream honours too.
 * An engine that has checked its user against a name gets no such reading of it, unless it sees the same levels.
 */
export function splitNamespace(decoded: string, { separator }: Dialect, isCheckedByName = false): string[] {
  const isHonoured = !decoded.includes(UNIT_SEPARATOR) && (!isCheckedByName || separator === '.')
  return decoded.split(isHonoured ? separator : UNIT_SEPARATOR)
}
