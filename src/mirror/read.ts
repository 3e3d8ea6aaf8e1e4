// Reads a service's whole set of policies, or fails. Part of a set could lack a deny, so none is returned.
import { readFile } from 'node:fs/promises'
import { isDeepStrictEqual } from 'node:util'
import { z } from 'zod'
import type { MirrorConfig } from '../config/mirrors.ts'
import { HoldfastError, messageOf } from '../errors.ts'
import { outboundFetch } from '../outbound.ts'
import { describeIssues } from '../validation.ts'
import { isOnTags, itemsOf, type RangerSet, rangerPolicySchema, rangerRoleSchema } from './ranger-policy.ts'

const API = '/service/public/v2/api'
const MOST_ITEMS = 1_000_000
const MOST_READS = 4

const unreadable = (why: string, cause?: unknown) => new HoldfastError('upstream_failed', why, { cause })

/** An export, a plugin's cache file, or a bare array as the REST API gives it. */
const listUnder = <Item extends z.ZodType>(keys: readonly string[], item: Item) =>
  z.preprocess(
    (json) => (Array.isArray(json) ? json : keys.map((key) => Object(json)[key]).find(Boolean)),
    z.array(item, `must be a list, or hold one under ${keys[0]}`),
  )

const policiesSchema = listUnder(['policies'], rangerPolicySchema)
const serviceSchema = z.object({ name: z.string(), tagService: z.string().nullish() })
const rolesSchema = listUnder(['roles', 'rangerRoles'], rangerRoleSchema)

export async function readRanger(mirror: MirrorConfig, signal: AbortSignal): Promise<RangerSet> {
  if (mirror.file !== undefined) return readExport(mirror.file, mirror)
  const list = <Item>(path: string, schema: z.ZodType<Item[]>) =>
    readSteadily(() => readPages(mirror, path, schema, signal))
  const policiesOf = (service: string) =>
    list(`${API}/service/${encodeURIComponent(service)}/policy`, policiesSchema)
  const policies = await policiesOf(mirror.service)
  const tagService = await readTagService(mirror, signal)
  const onTags = tagService ? await policiesOf(tagService) : []
  const namesRoles = policies.flatMap(itemsOf).some(({ roles }) => roles.length > 0)
  const roles = mirror.rolesFile
    ? await readRoles(mirror.rolesFile)
    : namesRoles
      ? await list(`${API}/roles`, rolesSchema)
      : []
  return distinct({ policies: [...policies, ...onTags], roles })
}

/** The service has just listed its policies, so a 404 is from a server that offers only the lists. */
async function readTagService(mirror: MirrorConfig, signal: AbortSignal) {
  const url = `${mirror.url}${API}/service/name/${encodeURIComponent(mirror.service)}`
  const body = await get(mirror, url, signal).catch((error) => {
    if (error.cause?.status !== 404) throw error
  })
  return body && check(serviceSchema, parseJson(body, url), url).tagService
}

export async function readExport(
  file: string,
  options: { service?: string; rolesFile?: string },
): Promise<RangerSet> {
  const json = await readJson(file)
  const listed = check(policiesSchema, json, file)
  const { totalCount, roles: ownRoles, tagPolicies } = Object(json)
  if (totalCount > listed.length) throw unreadable(`${file} holds ${listed.length} of ${totalCount} policies`)
  // An export does not say which tag service goes with which service, so all of them count.
  const onTags = [...listed.filter(isOnTags), ...check(policiesSchema, tagPolicies?.policies ?? [], file)]
  const all = listed.filter((policy) => !isOnTags(policy))
  const services = [...new Set(all.flatMap(({ service }) => service ?? []))]
  const { service = services[0], rolesFile } = options
  if (options.service === undefined && services.length > 1)
    throw unreadable(`${file} holds the services ${services.join(', ')}; choose one`)
  const policies = all.filter((policy) => (policy.service ?? service) === service)
  if (policies.length === 0 && all.length > 0)
    throw unreadable(`${file} has no policy of service ${service}, only of ${services.join(', ')}`)
  return distinct({
    policies: [...policies, ...onTags],
    roles: rolesFile ? await readRoles(rolesFile) : check(rolesSchema, ownRoles ?? [], file),
  })
}

const readRoles = async (file: string) => check(rolesSchema, await readJson(file), file)

async function readJson(file: string): Promise<unknown> {
  const bytes = await readFile(file).catch((cause) => {
    throw unreadable(`cannot read ${file}: ${messageOf(cause)}`, cause)
  })
  return parseJson(bytes, file)
}

/** Windows tools save UTF-16, with a byte order mark. */
function parseJson(bytes: Buffer, source: string): unknown {
  const encoding = { fffe: 'utf-16le', feff: 'utf-16be' }[bytes.toString('hex', 0, 2)] ?? 'utf-8'
  try {
    return JSON.parse(new TextDecoder(encoding, { fatal: true }).decode(bytes))
  } catch (cause) {
    throw unreadable(`${source} is not whole, valid JSON`, cause)
  }
}

function check<Parsed>(schema: z.ZodType<Parsed>, json: unknown, source: string): Parsed {
  const result = schema.safeParse(json, { reportInput: true })
  if (result.success) return result.data
  throw unreadable(`${source} is not what Ranger writes: ${describeIssues(result.error)[0]?.text}`)
}

function distinct(set: RangerSet): RangerSet {
  const seen = new Set<string>()
  const twice = set.policies.find(({ id }) => seen.size === seen.add(id).size)
  if (twice) throw unreadable(`policy ${twice.id} is listed twice`)
  return set
}

/** Pages are counted from the start, so a deletion between two of them hides an item that still exists. */
async function readSteadily<Item>(read: () => Promise<Item[][]>): Promise<Item[]> {
  let previous: Item[][] | undefined
  for (let reads = 0; reads < MOST_READS; reads++) {
    const pages = await read()
    if (isDeepStrictEqual(pages, previous)) return pages.flat()
    previous = pages
  }
  throw unreadable('the list kept changing while it was being read')
}

/** Ranger gives no total and may shorten a page, so only an empty one ends the list. */
async function readPages<Item>(
  mirror: MirrorConfig,
  path: string,
  schema: z.ZodType<Item[]>,
  signal: AbortSignal,
) {
  const pages: Item[][] = []
  for (let startIndex = 0; startIndex < MOST_ITEMS; ) {
    const url = `${mirror.url}${path}?startIndex=${startIndex}&pageSize=${mirror.pageSize}`
    const page = check(schema, parseJson(await get(mirror, url, signal), url), url)
    if (page.length === 0) return pages
    if (isDeepStrictEqual(page, pages.at(-1))) throw unreadable(`${url} repeats the page before it`)
    pages.push(page)
    startIndex += page.length
  }
  throw unreadable(`${mirror.url}${path} lists more than ${MOST_ITEMS} items`)
}

async function get(
  { username, password, timeout }: MirrorConfig,
  url: string,
  closing: AbortSignal,
): Promise<Buffer> {
  const basic = username && {
    authorization: `Basic ${Buffer.from(`${username}:${password}`).toString('base64')}`,
  }
  const abort = new AbortController()
  const stop = () => abort.abort(new Error('this replica is shutting down'))
  const timer = setTimeout(() => abort.abort(new Error(`no answer within ${timeout}ms`)), timeout)
  closing.addEventListener('abort', stop)
  try {
    // A redirect is Ranger's login page, or would take the password somewhere else.
    const response = await outboundFetch(url, {
      headers: { accept: 'application/json', ...basic },
      redirect: 'manual',
      signal: abort.signal,
    })
    const body = Buffer.from(await response.arrayBuffer())
    if (response.status === 200) return body
    throw Object.assign(new Error(`it answered ${response.status}`), { status: response.status })
  } catch (error) {
    throw unreadable(`cannot read ${url}: ${messageOf((error as Error).cause ?? error)}`, error)
  } finally {
    clearTimeout(timer)
    closing.removeEventListener('abort', stop)
  }
}
