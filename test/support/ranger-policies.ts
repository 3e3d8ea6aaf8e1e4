// Builders for Ranger's JSON, and a stand-in for the routes of Ranger Admin that a mirror reads.
import { once } from 'node:events'
import { createServer } from 'node:http'

/** `who` is `{users, groups, roles}`. */
export const item = (who, accesses = ['select'], extra = {}) => ({
  ...who,
  accesses: accesses.map((type) => ({ type, isAllowed: true })),
  ...extra,
})
export const masking = (who, dataMaskType, valueExpr = undefined) =>
  item(who, ['select'], { dataMaskInfo: { dataMaskType, valueExpr } })
export const filtering = (who, filterExpr) => item(who, ['select'], { rowFilterInfo: { filterExpr } })
export const allBut = (...values) => ({ values, isExcludes: true })

export const PUBLIC = { groups: ['public'] }
export const ANALYSTS = { groups: ['analysts'] }
export const CONTRACTORS = { groups: ['contractors'] }

/** A level is a name, a list of names, or a whole resource. The type follows from the items. */
export function policy(id, levels, fields) {
  const resource = (level) =>
    typeof level === 'string' || Array.isArray(level) ? { values: [level].flat() } : level
  return {
    id,
    name: `policy ${id}`,
    service: 'trino',
    isEnabled: true,
    policyType: fields.dataMaskPolicyItems ? 1 : fields.rowFilterPolicyItems ? 2 : 0,
    resources: Object.fromEntries(Object.entries(levels).map(([key, level]) => [key, resource(level)])),
    ...fields,
  }
}

export const trino = (schema, table, column = '*') => ({
  catalog: 'iceberg',
  schema,
  table,
  ...(column && { column }),
})

/** A policy of the tag service, with the service's type before each access and mask, as Ranger writes them. */
export function onTag(id, tag, fields, type = 'trino') {
  const typed = (name) => (/^_|:/.test(name) ? name : `${type}:${name}`)
  const rewrite = (key, value) => {
    if (key === 'accesses') return value.map((access) => ({ ...access, type: typed(access.type) }))
    return key === 'dataMaskType' ? typed(value) : value
  }
  return { ...policy(id, { tag }, JSON.parse(JSON.stringify(fields, rewrite))), service: 'tags' }
}

/** Ranger's ServiceTags, from `[tag, levels]` pairs. A third member has more of the tag's fields. */
export const serviceTags = (...assignments) => ({
  op: 'add_or_update',
  serviceName: 'trino',
  tagVersion: 1,
  tags: Object.fromEntries(assignments.map(([type, , more], id) => [id, { id, type, ...more }])),
  serviceResources: assignments.map(([, levels], id) => ({
    id,
    resourceElements: policy(id, levels, {}).resources,
  })),
  resourceToTagIds: Object.fromEntries(assignments.map((_, id) => [id, [id]])),
})

/** A plugin's cache. `zones` gives each zone's resources, as in `{hr: [{schema: ['hr']}]}`. */
export function pluginCache(policies, zones) {
  const policiesIn = (name) => policies.filter(({ zoneName }) => zoneName === name)
  const securityZones = Object.entries(zones).map(([zoneName, resources]) => [
    zoneName,
    { zoneName, resources, policies: policiesIn(zoneName) },
  ])
  return { policies: policiesIn(undefined), securityZones: Object.fromEntries(securityZones) }
}

/**
 * Like Ranger, it caps the page size, gives no total, lists one zone's policies at a time, and does not page the
 * zones. `intercept` may answer a request for a page itself. Without `tags`, their download is forbidden.
 */
export async function startRangerAdmin() {
  const admin = {
    policies: [],
    roles: [],
    zones: [],
    onTags: undefined,
    tags: undefined,
    intercept: undefined,
  }
  const lists = {
    '/service/public/v2/api/service/trino/policy': 'policies',
    '/service/public/v2/api/service/tags/policy': 'onTags',
    '/service/public/v2/api/roles': 'roles',
  }
  const server = createServer((request, response) => {
    const { pathname, searchParams } = new URL(request.url, 'http://localhost')
    const start = Number(searchParams.get('startIndex'))
    if (request.headers.authorization !== `Basic ${btoa('mirror:secret')}`)
      return response.writeHead(401).end()
    if (pathname === '/service/public/v2/api/service/name/trino')
      return response
        .writeHead(admin.serviceStatus ?? 200)
        .end(
          JSON.stringify({ name: 'trino', type: admin.type ?? 'trino', tagService: admin.onTags && 'tags' }),
        )
    if (pathname === '/service/public/v2/api/zones')
      return response.writeHead(admin.zonesStatus ?? 200).end(JSON.stringify(admin.zones))
    if (pathname === '/service/tags/secure/download/trino')
      return response.writeHead(admin.tags ? 200 : 403).end(JSON.stringify(admin.tags))
    if (!lists[pathname]) return response.writeHead(404).end()
    if (admin.intercept?.(start, response)) return
    const size = Math.min(3, Number(searchParams.get('pageSize')))
    const listed = admin[lists[pathname]].filter(
      ({ zoneName = null }) => zoneName === searchParams.get('zoneName'),
    )
    response.end(JSON.stringify(listed.slice(start, start + size)))
  }).listen(0, '127.0.0.1')
  await once(server, 'listening')
  const url = `http://127.0.0.1:${server.address().port}`
  return Object.assign(admin, {
    settings: { url, username: 'mirror', password: 'secret', service: 'trino' },
    stop: () => server.close().closeAllConnections(),
  })
}
