// Checks an AWS Signature Version 4, by signing the same request again.
import { timingSafeEqual } from 'node:crypto'
import type { IncomingMessage } from 'node:http'
import { Hash } from '@smithy/hash-node'
import { SignatureV4 } from '@smithy/signature-v4'
import { unauthenticated } from '../../errors.ts'
import type { Credential } from '../credentials.ts'

const AUTHORIZATION =
  /^AWS4-HMAC-SHA256 Credential=(\w+)\/\d{8}\/([\w-]{1,64})\/s3\/aws4_request, ?SignedHeaders=([^,]+), ?Signature=([\da-f]{64})$/
const DATE = /^(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)Z$/
/** As S3 allows. */
const MOST_SKEW_MS = 15 * 60_000

/** `url` is the one that the client asked for, before any ingress changed its host or path. */
export async function requireSignature(
  { method = '', headers }: IncomingMessage,
  url: URL,
  credentials: Credential,
): Promise<void> {
  const [, keyId, region = '', names = '', given = ''] = AUTHORIZATION.exec(headers.authorization ?? '') ?? []
  const signableHeaders = new Set(names.split(';'))
  if (keyId !== credentials.accessKeyId || !signableHeaders.has('host'))
    throw unauthenticated('The request is not signed with the credential that the load of this table gave.')
  const signingDate = new Date(String(headers['x-amz-date']).replace(DATE, '$1-$2-$3T$4:$5:$6Z'))
  if (!(Math.abs(Date.now() - signingDate.getTime()) <= MOST_SKEW_MS))
    throw unauthenticated("The request's date is over 15 minutes from Holdfast's. Check the client's clock.")

  const signed = [...signableHeaders].map((name) => [
    name,
    String(name === 'host' ? url.host : headers[name]),
  ])
  const request = {
    method,
    protocol: url.protocol,
    hostname: url.hostname,
    path: url.pathname,
    query: Object.fromEntries(url.searchParams),
    headers: Object.fromEntries(signed),
  }
  const sha256 = Hash.bind(null, 'sha256')
  const options = { service: 's3', region, credentials, sha256, uriEscapePath: false, applyChecksum: false }
  const again = await new SignatureV4(options).sign(request, { signingDate, signableHeaders })
  const expected = again.headers.authorization?.slice(-given.length) ?? ''
  if (!timingSafeEqual(Buffer.from(expected), Buffer.from(given)))
    throw unauthenticated("The request's signature is wrong. Behind a proxy, Holdfast needs publicUrl set.")
}
