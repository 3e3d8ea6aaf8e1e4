// Closing a connection on which a body is still arriving resets it, and the client loses the answer it was sent
// (RFC 9112, section 9.6). So the rest of the body is read and dropped first, as in nginx's lingering close.
import type { IncomingMessage, ServerResponse } from 'node:http'
import { Socket } from 'node:net'
import { LIMITS } from '../limits.ts'

// More than any route takes, so that a 413 arrives too.
const MOST_DROPPED_BYTES = 2 * LIMITS.bodyBytes

/** It needs no timer while the server listens, since `requestTimeout` runs until a body ends. */
export class Lingering {
  private readonly sockets = new Set<Socket>()

  /** Lets an answer that is sent before the end of its request's body reach the client. */
  after(response: ServerResponse, request: IncomingMessage): void {
    if (!request.headers['content-length'] && !request.headers['transfer-encoding']) return
    // Ahead of Node's own listener, which closes the connection.
    response.prependListener('finish', () => request.complete || this.dropRest(request))
  }

  closeAll(): void {
    for (const socket of this.sockets) socket.destroy()
  }

  private dropRest(request: IncomingMessage): void {
    const { socket } = request
    if (socket.destroyed) return
    const forget = () => this.sockets.delete(socket.off('close', forget))
    this.sockets.add(socket.on('close', forget))
    // Node calls this after an answer with `Connection: close`, and hono when a body takes 500 ms more to arrive.
    socket.destroySoon = () => void socket.end()
    request.once('end', () => {
      forget()
      socket.destroySoon = Socket.prototype.destroySoon
      if (socket.writableEnded) socket.destroySoon()
    })
    let dropped = 0
    // A reader that gave up part way would go on buffering.
    request.removeAllListeners('data')
    request.on('data', ({ length }: Buffer) => {
      dropped += length
      if (dropped > MOST_DROPPED_BYTES) socket.destroy()
    })
    request.resume()
  }
}
