// Failures as S3 clients understand them. They try a 5xx again, and show the message of anything else.
import type { ServerResponse } from 'node:http'
import { html } from 'hono/html'
import type { HoldfastError } from '../../errors.ts'

const MOST_PADDED_BYTES = 65_536

function s3Error({ reason, status }: HoldfastError): [status: number, code: string] {
  if (status === 401 || status === 403) return [403, 'AccessDenied']
  if (status === 404) return [404, 'NoSuchKey']
  if (status === 429 || status === 502 || status === 503) return [503, 'ServiceUnavailable']
  return reason === 'internal' ? [500, 'InternalError'] : [400, 'InvalidRequest']
}

export function sendError(response: ServerResponse, error: HoldfastError): void {
  const [status, code] = s3Error(error)
  sendXmlError(response, status, code, error.toBody().error.message)
}

export function sendXmlError(response: ServerResponse, status: number, code: string, message: string): void {
  const id = String(response.getHeader('x-request-id'))
  const body = html`<?xml version="1.0" encoding="UTF-8"?><Error><Code>${code}</Code><Message>${message}</Message><RequestId>${id}</RequestId></Error>`
  response
    .writeHead(status, { 'content-type': 'application/xml', 'x-amz-request-id': id })
    .end(padded(String(body), response.req.headers.range))
}

/** PyArrow parses the whole buffer that it made for the range, and loses the message if stray bytes follow it. */
function padded(xml: string, range = ''): Buffer {
  const [, start = 0, end = 0] = /^bytes=(\d+)-(\d+)$/.exec(range) ?? []
  const wanted = Math.min(Number(end) - Number(start) + 1, MOST_PADDED_BYTES)
  return Buffer.from(xml + ' '.repeat(Math.max(0, wanted - Buffer.byteLength(xml) || 0)))
}
