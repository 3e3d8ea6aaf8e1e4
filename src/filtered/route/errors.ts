// Failures as S3 clients understand them. They try a 5xx again, and show the message of anything else.
import type { ServerResponse } from 'node:http'
import { html } from 'hono/html'
import type { HoldfastError } from '../../errors.ts'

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
  response.writeHead(status, { 'content-type': 'application/xml', 'x-amz-request-id': id }).end(String(body))
}
