// Closing a connection on which a body is still arriving resets it, and the client loses the answer it was sent
// (RFC 9112, section 9.6). So the rest of the body is read and dropped first, as in nginx's lingering close.
import type { IncomingMessage, ServerResponse } from 'node:http'
import { Socket } from 'node:net'
import { LIMITS } from '../limits.ts'

// More than any route takes, so that a 413 arrives too.
const MOST_DROPPED_BYTES = 2 * LIMITS.bodyBytes

/** Lets an answer that is sent before the end of its request's body reach the client. */
export function lingerAfter(response: ServerResponse, request: IncomingMessage): void {
  if (!request.headers['content-length'] && !request.headers['transfer-encoding']) return
  // Ahead of Node's own listener, which closes the connection.
  response.prependListener('finish', () => request.complete || dropRest(request))
}

/** It needs no timer: the server's `requestTimeout` runs until the body ends. */
function dropRest(request: IncomingMessage): void {
  const { socket } = request
  // Node calls this after an answer with `Connection: close`, and hono when a body takes 500 ms more to arrive.
  socket.destroySoon = () => void socket.end()
  request.once('end', () => {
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
