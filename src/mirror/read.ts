// Reads a service's whole set of policies, or fails. Part of a set could lack a deny, so none is returned.
import { isDeepStrictEqual } from 'node:util'
import { z } from 'zod'
import type { MirrorConfig } from '../config/mirrors.ts'
import { HoldfastError, messageOf } from '../errors.ts'
import { outboundFetch } from '../outbound.ts'
import { text } from '../policy/rule-spec.ts'
import { check, parseJson, policiesSchema, rolesSchema, unreadable } from './parse.ts'
import {
  isOnTags,
  itemsOf,
  list,
  type RangerPolicy,
  type RangerSet,
  restricts,
  withRead,
  zoneEntry,
  zoneResourcesSchema,
} from './ranger-policy.ts'
import { readExport, readJson, readRoles } from './read-export.ts'
import { withTags } from './service-tags.ts'
import { stateOf } from './translate.ts'

const API = '/service/public/v2/api'
const MOST_ITEMS = 1_000_000
const MOST_READS = 4

const serviceSchema = z.object({ name: z.string(), type: text.nullish(), tagService: z.string().nullish() })
const zonesSchema = z.array(
  z.object({
    name: text,
    services: z.record(z.string(), z.object({ resources: zoneResourcesSchema })).nullish(),
    tagServices: list(z.string()),
  }),
)

/** Pages are counted from the start, so a deletion between two of them hides an item. Two reads must agree. */
export async function readRanger(mirror: MirrorConfig, signal: AbortSignal): Promise<RangerSet> {
  if (mirror.file !== undefined) return readExport(mirror.file, mirror)
  const admin = new RangerAdmin(mirror, signal)
  let previous: RangerSet | undefined
  for (let reads = 0; reads < MOST_READS; reads++) {
    const set = await readOnce(mirror, admin)
    if (isDeepStrictEqual(set, previous)) return readTags(mirror, admin, distinct(set))
    previous = set
  }
  throw unreadable('the list kept changing while it was being read')
}

async function readOnce(mirror: MirrorConfig, admin: RangerAdmin): Promise<RangerSet> {
  const { service, rolesFile } = mirror
  // Without `zoneName`, Ranger lists only the policies that are in no zone.
  const policiesOf = (name: string, query = {}) =>
    admin.readPages(`/service/${encodeURIComponent(name)}/policy`, policiesSchema, query)
  const lists: RangerPolicy[][] = [await policiesOf(service)]
  const { type: serviceType, tagService } =
    (await admin.readOptional(`/service/name/${encodeURIComponent(service)}`, serviceSchema)) ?? {}
  if (tagService) lists.push(await policiesOf(tagService))
  const zones = (await admin.readOptional('/zones', zonesSchema)) ?? []
  for (const { name: zoneName, services, tagServices } of zones) {
    const resources = services?.[service]?.resources
    if (!resources) continue
    lists.push([zoneEntry(zoneName, resources)], await policiesOf(service, { zoneName }))
    if (tagService && tagServices.includes(tagService)) lists.push(await policiesOf(tagService, { zoneName }))
  }
  const policies = lists.flat().map((policy) => withRead(policy, serviceType ? { serviceType } : {}))
  if (rolesFile) return { policies, roles: await readRoles(rolesFile) }
  const namesRoles = policies.flatMap(itemsOf).some(({ roles }) => roles.length > 0)
  return { policies, roles: namesRoles ? await admin.readPages('/roles', rolesSchema) : [] }
}

/**
 * The tags come in one answer, and only if a policy needs them. A gateway or an account may not reach that route. The
 * policies then say so, and `syncMirror` decides whether the mirror can do without.
 */
async function readTags(mirror: MirrorConfig, admin: RangerAdmin, set: RangerSet): Promise<RangerSet> {
  const { tagsFile, service } = mirror
  if (tagsFile) return withTags(set, await readJson(tagsFile), tagsFile, service)
  if (!set.policies.some((each) => isOnTags(each) && restricts(each) && stateOf(mirror, each) === 'enabled'))
    return set
  // Ranger lists whoever downloads tags among its plugins, under the name before the @.
  const query = new URLSearchParams({
    lastKnownVersion: '-1',
    pluginId: `holdfast@${mirror.name}-${service}`,
  })
  const url = `${mirror.url}/service/tags/secure/download/${encodeURIComponent(service)}?${query}`
  try {
    return withTags(set, parseJson(await admin.get(url), url), url, service)
  } catch (error) {
    if (!(error instanceof HoldfastError)) throw error
    return { ...set, policies: set.policies.map((each) => withRead(each, { tagsFailure: error.message })) }
  }
}

/** Ranger repeats no id, so something on the way dropped a parameter, and other policies may be missing. */
function distinct(set: RangerSet): RangerSet {
  const seen = new Set<string>()
  const twice = set.policies.find(({ id }) => seen.size === seen.add(id).size)
  if (twice) throw unreadable(`policy ${twice.id} is listed twice`)
  return set
}

/** The GET routes of Ranger Admin's public API. */
class RangerAdmin {
  constructor(
    private readonly mirror: MirrorConfig,
    private readonly closing: AbortSignal,
  ) {}

  /** Ranger gives no total and may shorten a page, so only an empty one ends the list. */
  async readPages<Item>(path: string, schema: z.ZodType<Item[]>, query: Record<string, string> = {}) {
    const pages: Item[][] = []
    const base = `${this.mirror.url}${API}${path}`
    for (let startIndex = 0; startIndex < MOST_ITEMS; ) {
      const range = { startIndex: String(startIndex), pageSize: String(this.mirror.pageSize) }
      const url = `${base}?${new URLSearchParams({ ...range, ...query })}`
      const page = check(schema, parseJson(await this.get(url), url), url)
      if (page.length === 0) return pages.flat()
      if (isDeepStrictEqual(page, pages.at(-1))) throw unreadable(`${url} repeats the page before it`)
      pages.push(page)
      startIndex += page.length
    }
    throw unreadable(`${base} lists more than ${MOST_ITEMS} items`)
  }

  /** The service has just listed its policies, so a 404 means no such route, as for zones in Ranger 1. */
  async readOptional<Parsed>(path: string, schema: z.ZodType<Parsed>) {
    const url = `${this.mirror.url}${API}${path}`
    const body = await this.get(url).catch((error) => {
      if (error.cause?.status !== 404) throw error
    })
    return body ? check(schema, parseJson(body, url), url) : undefined
  }

  async get(url: string): Promise<Buffer> {
    const { username, password, timeout } = this.mirror
    const basic = username && {
      authorization: `Basic ${Buffer.from(`${username}:${password}`).toString('base64')}`,
    }
    const abort = new AbortController()
    const stop = () => abort.abort(new Error('this replica is shutting down'))
    const timer = setTimeout(() => abort.abort(new Error(`no answer within ${timeout}ms`)), timeout)
    this.closing.addEventListener('abort', stop)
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
      this.closing.removeEventListener('abort', stop)
    }
  }
}
