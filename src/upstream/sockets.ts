// A server may close an idle connection just as a request is sent on it. The client then cannot tell whether the
// request arrived. So a read is sent again, and a write never goes on a connection that has been used.
import type { Dispatcher } from 'undici'
import { outboundPool, type PoolOptions } from '../outbound.ts'

// Whatever a server offers: firewalls forget idle connections without a word, and a read on one would hang.
const LONGEST_IDLE_MS = 30_000
const CLOSED_BY_PEER: readonly unknown[] = ['UND_ERR_SOCKET', 'ECONNRESET', 'EPIPE']

/** No connection was made, so no byte of the request left. */
export class ConnectError extends Error {
  readonly code: string | undefined

  constructor(cause: NodeJS.ErrnoException) {
    super('could not connect', { cause })
    this.code = cause.code
  }
}

/** The connections to one origin. */
export class Sockets {
  private readonly kept: Dispatcher
  /** Opens a connection for each request. */
  readonly fresh: Dispatcher

  constructor(url: URL, options: PoolOptions) {
    this.kept = outboundPool(url, { ...options, keepAliveMaxTimeout: LONGEST_IDLE_MS })
    this.fresh = outboundPool(url, { ...options, pipelining: 0 }).compose(markConnectErrors)
  }

  /** For a request that may arrive twice. The second try is on a new connection, as the other idle ones may be stale too. */
  repeatable<Result>(send: (dispatcher: Dispatcher) => Promise<Result>): Promise<Result> {
    return send(this.kept).catch((error) => {
      if (!CLOSED_BY_PEER.includes(error?.code)) throw error
      return send(this.fresh)
    })
  }

  async close(): Promise<void> {
    await Promise.all([this.kept.destroy(), this.fresh.destroy()])
  }
}

/** undici calls `onRequestStart` once it has a connection, just before it writes the request. */
const markConnectErrors: Dispatcher.DispatcherComposeInterceptor = (dispatch) => (request, handler) => {
  let hasStarted = false
  return dispatch(request, {
    onRequestStart(...given) {
      hasStarted = true
      handler.onRequestStart?.(...given)
    },
    onResponseStart: (...given) => handler.onResponseStart?.(...given),
    onResponseData: (...given) => handler.onResponseData?.(...given),
    onResponseEnd: (...given) => handler.onResponseEnd?.(...given),
    onResponseError: (controller, error) =>
      handler.onResponseError?.(controller, hasStarted ? error : new ConnectError(error)),
  })
}
