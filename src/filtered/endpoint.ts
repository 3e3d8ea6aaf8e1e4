import type { IncomingHttpHeaders } from 'node:http'
import type { Config } from '../config/config.ts'
import { badRequest } from '../errors.ts'

export const FILES_ROOT = '/files'

/** The S3 route as this client reaches it. S3 clients take no relative endpoint. */
export function endpointFor({ publicUrl, listen }: Config, { host }: IncomingHttpHeaders): string {
  const endpoint = `${publicUrl ?? `${listen.tls ? 'https' : 'http'}://${host}`}${FILES_ROOT}`
  if (!URL.canParse(endpoint)) throw badRequest('The Host header is not valid.')
  return endpoint
}
