// Answers a request that Node could not read, and so never passed to a route.
import { type ServerResponse, STATUS_CODES } from 'node:http'
import type { Duplex } from 'node:stream'
import { HoldfastError } from '../errors.ts'
import { LIMITS } from '../limits.ts'

const OVERFLOW = 'HPE_HEADER_OVERFLOW'
const TOO_LARGE = JSON.stringify(
  new HoldfastError(
    'headers_too_large',
    `The request's headers are over ${LIMITS.headerBytes / 1024} KiB. If its token is the cause, have the identity provider put fewer groups or roles in it.`,
  ).toBody(),
)

/** Listening for `clientError` turns off all of Node's own answers, so the others are given here as it would. */
export function answerUnreadable({ code = '' }: NodeJS.ErrnoException, socket: Duplex): void {
  // The rest of the request is read and dropped, until `limits.slowClient`. Closing on it would reset the
  // connection, and the client would lose the answer.
  if (code === OVERFLOW && socket.writableEnded) return
  const { _httpMessage: earlier } = socket as { _httpMessage?: ServerResponse }
  const status = socket.writable && !earlier?.headersSent ? statusFor(code) : undefined
  if (status === 431) return void socket.end(rawAnswer(status, TOO_LARGE))
  if (status) socket.write(rawAnswer(status))
  socket.destroy()
}

/** Undefined for a failure of the connection or of TLS. */
function statusFor(code: string): number | undefined {
  if (code === OVERFLOW) return 431
  if (code === 'HPE_CHUNK_EXTENSIONS_OVERFLOW') return 413
  if (code === 'ERR_HTTP_REQUEST_TIMEOUT') return 408
  return code.startsWith('HPE_') ? 400 : undefined
}

function rawAnswer(status: number, json = ''): string {
  const about = json && `Content-Type: application/json\r\nContent-Length: ${Buffer.byteLength(json)}\r\n`
  return `HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\nConnection: close\r\n${about}\r\n${json}`
}
