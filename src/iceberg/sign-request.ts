// What an S3 request that a client wants signed would touch.

import { createHash } from 'node:crypto'
import { isIP } from 'node:net'
import { z } from 'zod'
import { badRequest, HoldfastError, orRefusal } from '../errors.ts'
import { LIMITS } from '../limits.ts'
import { listOf, recordOf } from '../validation.ts'
import { parseBody } from './request-body.ts'

const LONGEST_URI = 8192
const LONGEST_HOST = 253
// S3's own limit is 1,024.
const LONGEST_KEY = 2048

const requestSchema = z.object({
  region: z.string().nullish(),
  uri: z.string().max(LONGEST_URI),
  method: z.enum(['GET', 'HEAD', 'PUT', 'POST', 'DELETE']),
  headers: recordOf(z.string(), listOf(z.string())).default({}),
  properties: recordOf(z.string(), z.string()).nullish(),
  body: z.string().nullish(),
  provider: z.literal('s3').nullish(),
})

/** An object, or with `isPrefix` every object whose key starts so. */
export interface S3Path {
  readonly bucket: string
  readonly key: string
  readonly isPrefix?: boolean
}

export interface SignRequest {
  /** What goes to the signer: only the members that were checked. */
  readonly members: z.output<typeof requestSchema>
  readonly isWrite: boolean
  /** What it touches, for each way in which a store could read its address. */
  readonly readings: readonly (readonly S3Path[])[]
  /** A header that the signature must cover, or the client could send something else under it. */
  readonly binding?: string
}

const ADDRESS = /^https?:\/\/(([\w.-]+|\[[\da-f:]+\])(?::\d+)?)(\/[^?#\s]*)?(?:\?([^#\s]*))?$/i
const AWS_HOST = /^(?:(.+)\.)?s3(?:[.-][a-z\d-]+){0,2}(?<!\.vpce)\.amazonaws\.com(?:\.cn)?$/
const OBJECT_PARAMETER =
  /^(x-id|uploads|uploadId|partNumber|versionId|tagging|attributes|max-parts|part-number-marker|response-[a-z-]+)$/
const LIST_PARAMETER =
  /^(x-id|list-type|prefix|delimiter|encoding-type|max-keys|marker|continuation-token|start-after|fetch-owner)$/

/** If `refuse` returns, a request that cannot be understood comes back with no reading. */
export function parseSignRequest(body: Buffer, refuse: (why: HoldfastError) => void): SignRequest {
  const members = parseBody(requestSchema, body)
  const request = orRefusal(() => interpret(members))
  if (!(request instanceof HoldfastError)) return request
  refuse(request)
  return { members, isWrite: true, readings: [] }
}

function interpret(members: SignRequest['members']): SignRequest {
  const [, authority = '', host = '', path = '/', search = ''] = ADDRESS.exec(members.uri) ?? []
  if (!host || host.length > LONGEST_HOST) throw unsignable('its uri is not a plain http or https address')
  if (host.split('.').length > LIMITS.hostLabels)
    throw unsignable(`its host has over ${LIMITS.hostLabels} labels`)
  if (
    Object.entries(members.headers).flatMap(([name, values]) => [name, ...values.slice(1)]).length >
    LIMITS.headersToSign
  )
    throw unsignable(`it has over ${LIMITS.headersToSign} headers`)
  const header = (wanted: string) =>
    Object.entries(members.headers).flatMap(([name, values]) =>
      name.trim().toLowerCase() === wanted ? values : [],
    )
  const withoutPort = (text: string) => text.toLowerCase().replace(/:(80|443)$/, '')
  if (header('host').some((given) => withoutPort(given) !== withoutPort(authority)))
    throw unsignable('its Host header is not the host of its uri')

  const query = new URLSearchParams(search)
  const isBulkDelete = members.method === 'POST' && query.has('delete')
  const keys = isBulkDelete ? keysToDelete(members.body ?? '') : []
  const sources = header('x-amz-copy-source').map((source) =>
    splitBucket(decode(source.replace(/\?.*/s, ''))),
  )
  const readings = addressesOf(host.toLowerCase(), decode(path)).map((address) => [
    ...touchedAt(address, members.method, query, keys),
    ...sources,
  ])
  if (readings[0]?.some(({ key }) => key.length > LONGEST_KEY))
    throw unsignable(`a key is over ${LONGEST_KEY} characters`)
  const isWrite = members.method !== 'GET' && members.method !== 'HEAD'
  if (!isBulkDelete) return { members, isWrite, readings }

  // The keys are in the body, which S3 clients leave unsigned or cover with a checksum that is easy to forge.
  const others = Object.entries(members.headers).filter(([name]) => name.toLowerCase() !== 'content-md5')
  const digest = createHash('md5')
    .update(members.body ?? '')
    .digest('base64')
  const headers = { ...Object.fromEntries(others), 'Content-MD5': [digest] }
  return { members: { ...members, headers }, isWrite, readings, binding: 'content-md5' }
}

/** The bucket is either the first segment of the path or the start of the host, and only AWS's hosts say which. */
function addressesOf(host: string, path: string): S3Path[] {
  const inHost = (bucket: string) => ({ bucket, key: path.slice(1) })
  const aws = AWS_HOST.exec(host)
  if (aws) return [aws[1] ? inHost(aws[1]) : splitBucket(path)]
  const labels = isIP(host) ? [] : host.split('.')
  return [
    splitBucket(path),
    ...labels.slice(1).map((_, index) => inHost(labels.slice(0, index + 1).join('.'))),
  ]
}

function splitBucket(path: string): S3Path {
  const [bucket = '', ...segments] = path.replace(/^\//, '').split('/')
  return { bucket, key: segments.join('/') }
}

/** Anything on a bucket but a list or a delete of keys is taken to touch all of it. */
function touchedAt(
  { bucket, key }: S3Path,
  method: string,
  query: URLSearchParams,
  keys: string[],
): S3Path[] {
  const names = [...query.keys()]
  const hasOnly = (known: RegExp) =>
    names.every((name, index) => known.test(name) && names.indexOf(name) === index)
  if (key !== '' && hasOnly(OBJECT_PARAMETER)) return [{ bucket, key }]
  if (key === '' && keys.length > 0 && hasOnly(/^(delete|x-id)$/))
    return keys.map((each) => ({ bucket, key: each }))
  const isList = key === '' && method === 'GET' && hasOnly(LIST_PARAMETER)
  return [{ bucket, key: isList ? (query.get('prefix') ?? '') : '', isPrefix: true }]
}

const DELETION =
  /^(?:<\?xml version="1\.0"(?: encoding="utf-8")?\?>)?\s*<Delete(?: xmlns="[\w:/.-]+")?>(.*)<\/Delete>\s*$/is
const ENTRY =
  /\s*(?:<Quiet>\w+<\/Quiet>|<Object>\s*<Key>([^<]+)<\/Key>\s*(?:<VersionId>[^<]*<\/VersionId>\s*)?<\/Object>)\s*/gy
const ENTITIES: Record<string, string> = { amp: '&', lt: '<', gt: '>', quot: '"', apos: "'" }

/** Takes only the plain form that S3 clients write, in which no XML parser could find another key. */
function keysToDelete(xml: string): string[] {
  const inner = DELETION.exec(xml)?.[1] ?? ''
  const entries = [...inner.matchAll(ENTRY)]
  const isWhole = entries.reduce((length, [text]) => length + text.length, 0) === inner.length
  const keys = entries.flatMap(([, key]) => key ?? [])
  if (!isWhole || keys.length === 0 || /&(?!(amp|lt|gt|quot|apos);)/.test(inner))
    throw unsignable('its body is not a plain list of keys to delete')
  if (keys.length > LIMITS.keysToDelete) throw unsignable(`it deletes over ${LIMITS.keysToDelete} keys`)
  return keys.map((key) => key.replace(/&(\w+);/g, (_, name: string) => ENTITIES[name] ?? ''))
}

function decode(text: string): string {
  try {
    return decodeURIComponent(text)
  } catch {
    throw unsignable('its path is not percent-encoded UTF-8')
  }
}

/** Whether the path lies in the location, letter for letter, as the store will compare it. */
export function liesIn({ bucket, key }: S3Path, location: string): boolean {
  const folder = /^(?!file:)[a-z\d]+:\/\/(.+?)\/*$/i.exec(location)?.[1]
  // Some stores, and proxies before them, resolve `..` segments.
  const climbs = /(^|[/\\])(\.|%2e){2}([/\\]|$)/i.test(key)
  // A whole bucket is never a table's, even one that lies at its root: its policy is not a file.
  if (folder === undefined || key === '' || climbs || bucket.includes('/')) return false
  return `${bucket}/${key}`.startsWith(`${folder}/`)
}

export const uriOf = ({ bucket, key }: S3Path): string => `s3://${bucket}/${key}`

const unsignable = (why: string) => badRequest(`The request cannot be signed: ${why}.`)
