// Gives each request an id and a context of its own, and counts it when it ends.
import { randomUUID } from 'node:crypto'
import { setMaxListeners } from 'node:events'
import type { IncomingMessage, RequestListener, ServerResponse } from 'node:http'
import type { Socket } from 'node:net'
import type { Context, RequestContext } from '../cluster/context.ts'
import { secondsSince } from '../metrics.ts'
import { sourceFinder } from './source.ts'

const REQUEST_ID = /^[\w.:=+/-]{1,128}$/
const TRACEPARENT = /^[\da-f]{2}-([\da-f]{32})-[\da-f]{16}-[\da-f]{2}/
const METHODS = new Set(['GET', 'HEAD', 'POST', 'PUT', 'PATCH', 'DELETE'])
/** As nginx reports a client that left before its answer. */
const HUNG_UP = 499

export type Serve = (context: RequestContext, request: IncomingMessage, response: ServerResponse) => unknown

export function observed(context: Context, serve: Serve): RequestListener {
  const findSource = sourceFinder(context.config.listen.trustedProxies)
  // A client hangs up by closing its connection, so one signal serves all the requests on it.
  const hangUps = new WeakMap<Socket, AbortSignal>()
  const hangUpOf = (socket: Socket): AbortSignal => {
    const known = hangUps.get(socket)
    if (known) return known
    const hangUp = new AbortController()
    socket.once('close', () => hangUp.abort())
    setMaxListeners(0, hangUp.signal)
    hangUps.set(socket, hangUp.signal)
    return hangUp.signal
  }

  // It has every member already. On Node 20, adding one to a spread object takes microseconds.
  const template = { ...context, trace: {}, labels: {}, source: {}, hangUp: {}, answers: undefined }
  return (request, response) => {
    const start = performance.now()
    const { headers } = request
    const offered = String(headers['x-request-id'] ?? '')
    const requestId = REQUEST_ID.test(offered) ? offered : randomUUID()
    response.setHeader('x-request-id', requestId)
    const trace: Record<string, string> = { 'x-request-id': requestId }
    if (headers.traceparent) trace.traceparent = String(headers.traceparent)
    if (headers.tracestate) trace.tracestate = String(headers.tracestate)
    const traceId = trace.traceparent && TRACEPARENT.exec(trace.traceparent)?.[1]
    const log = context.log.child({ requestId, traceId })
    // Read now: a socket that has closed no longer knows its peer.
    const peer = request.socket.remoteAddress ?? ''
    const source = () => findSource(peer, headers['x-forwarded-for']?.toString())
    const method = request.method && METHODS.has(request.method) ? request.method : 'other'
    const labels = { catalog: '', method, route: 'other', status: HUNG_UP }

    response.on('close', () => {
      if (response.writableEnded) labels.status = response.statusCode
      const seconds = secondsSince(start)
      context.metrics.requests.observe({ ...labels }, seconds)
      if (log.isLevelEnabled('debug')) log.debug({ ...labels, seconds, source: source() }, 'request')
    })
    serve({ ...template, log, trace, labels, source, hangUp: hangUpOf(request.socket) }, request, response)
  }
}
