import type { IncomingHttpHeaders } from 'node:http'
import { Enforcement } from '../access/enforcement.ts'
import type { Context } from '../cluster/context.ts'
import { HoldfastError } from '../errors.ts'
import { type Answer, isSuccess, jsonAnswer } from '../iceberg/answer.ts'
import { upstreamConfigSchema } from '../upstream/dialect.ts'
import { takesPrefix } from '../upstream/probes.ts'
import type { Upstream } from '../upstream/upstream.ts'
import { onBehalfOf } from './call.ts'
import { rewriteSettings } from './client-settings.ts'
import { FILTERED_ENDPOINTS, isServed } from './routes.ts'

/** With one catalog, any warehouse or none selects it, so that a client changes only its URL. */
export function catalogFor(upstreams: readonly Upstream[], warehouse: string | null): Upstream | undefined {
  if (upstreams.length === 1) return upstreams[0]
  const named = upstreams.find(({ config }) => [config.name, ...config.aliases].includes(warehouse ?? ''))
  const [byWarehouse, ambiguous] = upstreams.filter(({ config }) => config.warehouse === warehouse)
  return named ?? (ambiguous ? undefined : byWarehouse)
}

export function noSuchWarehouse(upstreams: readonly Upstream[], warehouse: string | null): HoldfastError {
  const problem = warehouse
    ? `${JSON.stringify(warehouse)} does not select one catalog`
    : 'There are several catalogs'
  return new HoldfastError(
    'no_such_warehouse',
    `${problem}. Set warehouse to ${upstreams.map(({ config }) => config.name).join(' or ')}.`,
  )
}

export async function getConfig(
  { config, log }: Context,
  upstream: Upstream,
  headers: IncomingHttpHeaders,
): Promise<Answer> {
  const answer = await upstream.fetchConfig(onBehalfOf(headers))
  if (!isSuccess(answer)) return answer
  const { defaults, overrides, endpoints } = upstream.parse(upstreamConfigSchema, answer, 'its configuration')
  const { publicUrl } = config
  // Everyone who can sign in gets these, so they hold no storage secret.
  const audience = {
    upstreamUrl: (await upstream.dialect()).url,
    publicUrl,
    mayHaveSecrets: new Enforcement(upstream.config, log).permits(false),
  }
  // An override would silently replace the branch or bucket that a client chose.
  const prefix = { prefix: upstream.config.name }
  const isClients = await takesPrefix(upstream)
  // Where the catalog declares none, clients assume the usual ones, and a list would take those away.
  const own = config.filteredReads && upstream.config.storage && endpoints?.length ? FILTERED_ENDPOINTS : []
  return jsonAnswer({
    defaults: { ...rewriteSettings(defaults ?? {}, audience), ...(isClients && prefix) },
    overrides: {
      ...rewriteSettings(overrides ?? {}, audience),
      uri: overrides?.uri ? publicUrl : undefined,
      ...(!isClients && prefix),
    },
    endpoints: endpoints && [...new Set([...endpoints.filter(isServed), ...own])],
  })
}
