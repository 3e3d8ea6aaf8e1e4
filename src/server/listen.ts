// A listening socket, with the bounds that keep slow or greedy clients from taking the replica with them.
import { once } from 'node:events'
import { createServer, type RequestListener, type Server } from 'node:http'
import { createServer as createSecureServer, type Server as SecureServer } from 'node:https'
import type { AddressInfo } from 'node:net'
import { isDeepStrictEqual } from 'node:util'
import type { Context } from '../cluster/context.ts'
import { readTls, type TlsFiles } from '../config/tls.ts'
import { messageOf, unavailable } from '../errors.ts'
import { LIMITS } from '../limits.ts'
import { BodyBudget } from './body-budget.ts'
import { Lingering } from './linger.ts'
import { answerUnreadable } from './unreadable.ts'

// Longer than load balancers keep an idle connection, so that they are the side that closes it.
const KEEP_ALIVE_MS = 120_000
const CERTIFICATE_CHECK_MS = 2000
const NO_ROOM = JSON.stringify(unavailable('Too many large requests are under way. Try again.').toBody())

export interface Address {
  readonly host: string
  readonly port: number
  readonly tls?: TlsFiles | undefined
}

export interface Listening {
  readonly url: string
  /** Stops accepting, and resolves when every request has been answered or `giveUp` has aborted. */
  close(giveUp: AbortSignal): Promise<void>
}

export async function listen(
  context: Context,
  address: Address,
  listener: RequestListener,
): Promise<Listening> {
  const { host, port, tls } = address
  const { connections, slowClient } = context.config.limits
  const options = {
    maxHeaderSize: LIMITS.headerBytes,
    keepAliveTimeout: KEEP_ALIVE_MS,
    headersTimeout: slowClient,
    requestTimeout: slowClient,
    connectionsCheckingInterval: Math.min(slowClient, 1000),
  }
  const server: Server = tls
    ? reloading(context, tls, (pems) =>
        createSecureServer({ ...options, ...pems, handshakeTimeout: slowClient }),
      )
    : createServer(options)
  server.maxConnections = connections
  server.timeout = slowClient
  const lingering = new Lingering()
  server.on('request', bounded(context, lingering, listener))
  server.on('clientError', answerUnreadable)
  server.on('drop', () => context.metrics.shed.inc({ limit: 'connections' }))
  await once(server.listen(port, host), 'listening').catch((cause) => {
    throw unavailable(`Cannot listen on ${host}:${port}: ${messageOf(cause)}`, { cause })
  })
  const bound = (server.address() as AddressInfo).port
  return {
    url: `${tls ? 'https' : 'http'}://${host.includes(':') ? `[${host}]` : host}:${bound}`,
    async close(giveUp) {
      const sweep = () => {
        lingering.closeAll()
        if (giveUp.aborted) server.closeAllConnections()
        else server.closeIdleConnections()
      }
      const sweeping = setInterval(sweep, 20)
      await once(server.close(), 'close')
      clearInterval(sweeping)
    },
  }
}

function bounded(
  { config, metrics, draining }: Context,
  lingering: Lingering,
  listener: RequestListener,
): RequestListener {
  const bodies = new BodyBudget(config.limits.bodyMegabytes * 2 ** 20, () =>
    metrics.shed.inc({ limit: 'bodyMegabytes' }),
  )
  return (request, response) => {
    // Silence is the client's fault only once it has an answer to read: polls and holds are silent for long.
    response.on('timeout', () => {
      if (!response.writableEnded) return
      metrics.shed.inc({ limit: 'slowClient' })
      response.destroy()
    })
    // It was sent behind an answer that closed the connection, so it could take effect and never be answered.
    if (request.socket.writableEnded) return void request.socket.destroy()
    lingering.after(response, request)
    if (draining.aborted) response.setHeader('connection', 'close')
    if (bodies.admit(request, response)) return listener(request, response)
    response.writeHead(503, { 'content-type': 'application/json', 'retry-after': '1' }).end(NO_ROOM)
  }
}

/** Certificates are renewed in place, by cert-manager for one, so the files are read again now and then. */
function reloading(
  { log }: Context,
  files: TlsFiles,
  create: (pems: TlsFiles) => SecureServer,
): SecureServer {
  let pems = readTls(files, 'listen.tls')
  const server = create(pems)
  const reload = () => {
    try {
      const next = readTls(files, 'listen.tls')
      if (isDeepStrictEqual(next, pems)) return
      server.setSecureContext(next)
      pems = next
      log.info('loaded a new certificate')
    } catch (err) {
      log.warn({ err }, 'kept the old certificate')
    }
  }
  return server.once('listening', () => {
    const checking = setInterval(reload, CERTIFICATE_CHECK_MS)
    server.once('close', () => clearInterval(checking))
  })
}
