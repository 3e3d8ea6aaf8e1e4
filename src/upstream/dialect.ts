// What varies between catalogs. The rest of Holdfast asks a `Dialect`, and never which product it is talking to.
import { z } from 'zod'
import type { CatalogConfig } from '../config/catalogs.ts'
import type { Answer } from '../iceberg/answer.ts'
import { encodeSegment, UNIT_SEPARATOR } from '../iceberg/names.ts'

const properties = z.record(z.string(), z.unknown()).nullish()
export const upstreamConfigSchema = z.object({
  defaults: properties,
  overrides: properties,
  endpoints: z.array(z.string()).nullish(),
})

/** How to talk to one catalog, from its `/v1/config` and Holdfast's own settings. */
export interface Dialect {
  /** The base of its routes, which is the configured URL without any Nessie branch. */
  readonly url: string
  readonly basePath: string
  /** Already encoded, and empty if there is none. */
  readonly prefix: string
  /** Clients may replace a `default` prefix, and so choose a branch or a warehouse. An `override` they may not. */
  readonly prefixFrom: 'setting' | 'default' | 'override' | 'nowhere'
  readonly separator: string
  /** Empty if it declares none, which says nothing of what it serves. */
  readonly endpoints: readonly string[]
  /** Whether it reads `t@branch`, `t#commit` and `'t'` as the table `t`. */
  readonly hasTableReferences: boolean
  /** The folder that it shows as the data path of every table that has the object-storage layout. */
  readonly objectStorageRoot: string | undefined
  /** A catalog that can register files keeps them apart from its entries. In SeaweedFS a table is its folder. */
  readonly dropKeepsFiles: boolean
}

export function dialectOf(config: CatalogConfig, given: z.output<typeof upstreamConfigSchema>): Dialect {
  const settings = { ...given.defaults, ...given.overrides }
  const endpoints = given.endpoints ?? []
  const isNessie = String(settings['nessie.is-nessie-catalog']) === 'true'
  const url = isNessie ? withoutBranch(config.url, settings['nessie.default-branch.name']) : config.url
  const offered = String(settings.prefix ?? '').replace(/^\/+|\/+$/g, '')
  const offeredAs = given.overrides?.prefix ? 'override' : offered ? 'default' : 'nowhere'
  return {
    url,
    basePath: new URL(url).pathname.replace(/\/$/, ''),
    prefix: config.prefix ? encodePrefix(config.prefix, isNessie, config.warehouse) : offered,
    prefixFrom: config.prefix ? 'setting' : offeredAs,
    separator: decodeURIComponent(String(settings['namespace-separator'] || UNIT_SEPARATOR)),
    endpoints,
    hasTableReferences: isNessie,
    objectStorageRoot: isNessie && settings.warehouse ? String(settings.warehouse) : undefined,
    dropKeepsFiles: isNessie || endpoints.some((endpoint) => endpoint.endsWith('/register')),
  }
}

/** Nessie serves its configuration below `/iceberg/BRANCH`, and everything else below `/iceberg`. */
function withoutBranch(url: string, branch: unknown): string {
  const [, base = url, last = ''] = /^(.*\/iceberg)\/(.+)$/.exec(url) ?? []
  return decodeURIComponent(last) === branch ? base : url
}

/** Nessie's prefix is one segment, `branch|warehouse`. Glue's and others' span several. */
function encodePrefix(prefix: string, isNessie: boolean, warehouse: string | undefined): string {
  if (!isNessie) return prefix.split('/').map(encodeSegment).join('/')
  return encodeSegment(warehouse && !prefix.includes('|') ? `${prefix}|${warehouse}` : prefix)
}

/** Whether a client that set this prefix, here decoded, asked for what the catalog serves. */
export function isOwnPrefix({ prefix, hasTableReferences }: Dialect, asked: string): boolean {
  const own = decodeURIComponent(prefix)
  return asked === own || (hasTableReferences && asked === own.split('|')[0])
}

/**
 * Whether this is how a catalog says that it has no views, or no namespaces inside others. Glue answers 400, and
 * Horizon 403 on routes that it declares. It never shows that something is gone.
 */
export const isUnsupported = ({ status }: Answer): boolean => [400, 403, 405, 406, 501].includes(status)

/** Whether the catalog asks for the same request again, later. */
export const isThrottled = ({ status, headers }: Answer): boolean =>
  status === 429 || (status === 503 && headers?.['retry-after'] !== undefined)
