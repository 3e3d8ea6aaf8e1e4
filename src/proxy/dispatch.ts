// The Iceberg REST API, on Node's own request and response: every query passes through here.

import type { IncomingMessage } from 'node:http'
import { admitsStrangers } from '../access/enforcement.ts'
import { Denied, Requester, type Resource } from '../access/requester.ts'
import { ANONYMOUS, type Authenticator, type Caller } from '../auth/authenticate.ts'
import { grantToken } from '../auth/token-endpoint.ts'
import { type Context, type RequestContext, upstreamOf } from '../cluster/context.ts'
import { HoldfastError } from '../errors.ts'
import type { Answer } from '../iceberg/answer.ts'
import { checkLevel, decodeSegment, noSuch } from '../iceberg/names.ts'
import { readBody } from '../iceberg/request-body.ts'
import { parseSignRequest } from '../iceberg/sign-request.ts'
import { LIMITS } from '../limits.ts'
import { leafOf, parentOf } from '../policy/names.ts'
import { checkSpelling, isSpelledPlainly } from '../tables/spelling.ts'
import { findFacts, namespaceExists } from '../upstream/fetch.ts'
import type { Upstream } from '../upstream/upstream.ts'
import { type Call, namespaceOf, tableOf } from './call.ts'
import { getConfig, noSuchWarehouse } from './config.ts'
import type { Destination } from './destination.ts'
import { findByUpstreamPrefix } from './foreign-prefix.ts'
import { splitNamespace } from './path.ts'
import type { Route } from './routes.ts'
import { inNoTable, isSharedSigner, signForNoTable, tablesToSign } from './shared-signer.ts'
import { signRequest } from './sign.ts'
import { createSigners } from './signer-cache.ts'

export interface Incoming {
  readonly context: RequestContext
  readonly message: IncomingMessage
  /** What follows `/v1/`, still encoded. */
  readonly path: string
  readonly query: URLSearchParams
  readonly destination: Destination
  readonly signal: AbortSignal
}

const NO_BODY = Buffer.alloc(0)

export class Dispatcher {
  private readonly signers = createSigners()

  constructor(private readonly authenticator: Authenticator) {}

  async dispatch(incoming: Incoming): Promise<Answer> {
    const { context, message, path, query, destination } = incoming
    const upstream = destination.upstream?.tracing(context.trace)
    const { upstreams, config } = context
    if (path === 'oauth/tokens' && message.method === 'POST') {
      const form = new URLSearchParams((await bodyOf(message, LIMITS.formBytes)).toString())
      return grantToken(this.authenticator.clients, config.auth.tokenUrl, {
        form,
        authorization: message.headers.authorization,
        source: context.source(),
      })
    }
    if (path === 'config' && message.method === 'GET') {
      await this.identify(message, upstream)
      if (!upstream) throw noSuchWarehouse(upstreams, query.get('warehouse'))
      return getConfig(context, upstream, message.headers)
    }

    if (message.method === 'POST' && isSharedSigner(destination.segments.join('/')))
      return this.sign(incoming, upstream)
    const caller = await this.identify(message, upstream)
    if (upstream && destination.route) return this.serve(incoming, caller, upstream, destination.route)
    const found = await findByUpstreamPrefix(upstreams, message.method, path)
    if (!found) {
      throw new HoldfastError(
        'unknown_route',
        `Holdfast serves no route ${message.method} /v1/${path.slice(0, 200)}. Check the catalog's prefix.`,
      )
    }
    // A caller without a token was let in for the catalog of the path, which may not be this one.
    const served = found.upstream.tracing(context.trace)
    const redirected = { ...incoming, destination: { ...destination, ...found } }
    return this.serve(redirected, await this.identify(message, served), served, found.route)
  }

  private async serve(incoming: Incoming, caller: Caller, upstream: Upstream, route: Route): Promise<Answer> {
    const { context } = incoming
    const requester = new Requester(context, caller, upstream.config, incoming.signal)
    try {
      const call = await this.decode(incoming, route, upstream, requester)
      const resource = resourceOf(call)
      if (resource && !isSpelledPlainly(context, resource)) await checkSpelling(call, resource)
      return await route.handle(call)
    } catch (error) {
      const presumed = error instanceof Denied ? error.presumed : undefined
      throw presumed && (await this.isAbsent(context, upstream, presumed))
        ? noSuch(presumed.kind, presumed.name)
        : error
    } finally {
      requester.logDecisions()
    }
  }

  /** These routes name no table, and perhaps no catalog: both are found from the object to be signed. */
  private async sign({ context, message, signal }: Incoming, named: Upstream | undefined): Promise<Answer> {
    const { signers } = this
    const caller = await this.identify(message, named)
    const body = await bodyOf(message)
    const request = parseSignRequest(body, () => {})
    const [table] = tablesToSign(context, caller, named, request)
    const upstream = table ? upstreamOf(context, table.name) : named
    if (!upstream) throw inNoTable(caller)
    const requester = new Requester(context, caller, upstream.config, signal)
    const call: Call = {
      context,
      requester,
      upstream,
      dialect: await upstream.dialect(),
      signers,
      method: 'POST',
      namespace: table ? parentOf(table.name) : [upstream.config.name],
      segments: table ? ['tables', leafOf(table.name), 'sign'] : [],
      query: new URLSearchParams(),
      headers: message.headers,
      body,
    }
    try {
      return await (table ? signRequest(call) : signForNoTable(call, request))
    } finally {
      requester.logDecisions()
    }
  }

  private async identify({ headers }: IncomingMessage, upstream: Upstream | undefined): Promise<Caller> {
    try {
      return await this.authenticator.authenticate(headers.authorization)
    } catch (error) {
      if (upstream && admitsStrangers(upstream.config)) return ANONYMOUS
      throw error
    }
  }

  private async decode(
    { context, message, query, destination }: Incoming,
    route: Route,
    upstream: Upstream,
    requester: Requester,
  ): Promise<Call> {
    const decoded = destination.segments.map(decodeSegment)
    const body = route.method === 'POST' ? await bodyOf(message) : NO_BODY
    const hasNamespace = route.template.includes('{namespace}')
    const segments = hasNamespace ? decoded.slice(2) : decoded
    for (const segment of segments) checkLevel(segment)

    const dialect = await upstream.dialect()
    const isCheckedByName = requester.enforcement.imposes(requester.caller.engine !== undefined, false)
    const namespace = hasNamespace
      ? namespaceOf({ upstream, dialect }, splitNamespace(decoded[1] ?? '', dialect, isCheckedByName))
      : [upstream.config.name]
    const { method } = route
    return {
      context,
      requester,
      upstream,
      dialect,
      signers: this.signers,
      method,
      namespace,
      segments,
      query,
      headers: message.headers,
      body,
    }
  }

  /** Clients probe names that do not exist, such as `ns.t.snapshots` or a table as a view, and need a 404. */
  private async isAbsent(context: Context, upstream: Upstream, resource: Resource): Promise<boolean> {
    try {
      if (resource.kind === 'namespace') return !(await namespaceExists(upstream, resource.name))
      const isBound = context.ledger.snapshot.tables.at(resource.name)?.kind === resource.kind
      return !isBound && !(await findFacts(upstream, resource))
    } catch {
      return false
    }
  }
}

/** What the path names, if anything. */
function resourceOf(call: Call): Resource | undefined {
  if (call.namespace.length === 1) return undefined
  return call.segments.length > 1 ? tableOf(call) : { kind: 'namespace', name: call.namespace }
}

function bodyOf(message: IncomingMessage, limit?: number): Promise<Buffer> {
  if ((message.headers['content-encoding'] ?? 'identity') !== 'identity') {
    throw new HoldfastError('bad_request', 'A request body must not be compressed.')
  }
  // The socket has to outlive a refusal, or the client would never read it.
  return readBody(message.iterator({ destroyOnReturn: false }), message.headers['content-length'], limit)
}
