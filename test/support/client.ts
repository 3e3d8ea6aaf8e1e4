import { Agent } from 'undici'

export const COLUMNS = [
  { id: 1, name: 'id', type: 'long', required: false },
  { id: 2, name: 'email', type: 'string', required: false },
  { id: 3, name: 'region', type: 'string', required: false },
  { id: 4, name: 'amount', type: 'int', required: false },
]

const agent = new Agent()

const levelsOf = (name) => (Array.isArray(name) ? name : name.split('.'))
export const identifier = (name) => ({ namespace: levelsOf(name).slice(0, -1), name: levelsOf(name).at(-1) })
export const namespacePath = (name) => `namespaces/${levelsOf(name).map(encodeURIComponent).join('%1F')}`
export const tablePath = (name, kind = 'table') =>
  `${namespacePath(identifier(name).namespace)}/${kind}s/${encodeURIComponent(identifier(name).name)}`

export function splitUrl(url) {
  const { origin, pathname } = new URL(url)
  return { origin, base: pathname.replace(/\/$/, '') }
}

/** A plain HTTP client for a catalog. Names are `namespace.table`, or arrays of levels. Paths go as written. */
export class Client {
  constructor(url, { prefix = '', token = undefined, headers = {} } = {}) {
    this.url = url
    this.root = prefix ? `/v1/${prefix}` : '/v1'
    this.token = token
    this.headers = headers
  }

  /** A path that starts with a slash is taken from `url`, any other from the catalog's. */
  async request(method, path, body = undefined, { headers = {}, signal = undefined } = {}) {
    const isRaw = body === undefined || typeof body === 'string' || Buffer.isBuffer(body)
    const { origin, base } = splitUrl(this.url)
    const response = await agent.request({
      origin,
      path: base + (path.startsWith('/') ? path : `${this.root}/${path}`),
      method,
      headers: {
        'content-type': 'application/json',
        ...(this.token && { authorization: `Bearer ${this.token}` }),
        ...this.headers,
        ...headers,
      },
      body: isRaw ? body : JSON.stringify(body),
      signal,
    })
    const text = await response.body.text()
    const json = /^[[{]/.test(text) ? JSON.parse(text) : undefined
    return { status: response.statusCode, headers: response.headers, text, body: json, error: json?.error }
  }

  get = (path, options) => this.request('GET', path, undefined, options)
  post = (path, body, options) => this.request('POST', path, body, options)
  api = (method, path, body) => this.request(method, `/api/v1${path}`, body)

  withHeaders = (headers) =>
    Object.assign(new Client(this.url, { token: this.token, headers }), { root: this.root })

  /** The same caller, under the prefix that an Iceberg client with these properties takes from `/v1/config`. */
  async configured(properties) {
    const { defaults, overrides } = (await ok(this.get('/v1/config'))).body
    return new Client(this.url, {
      token: this.token,
      prefix: { ...defaults, ...properties, ...overrides }.prefix,
    })
  }

  createNamespace = (name) => this.post('namespaces', { namespace: levelsOf(name) })
  load = (name, kind = 'table') => this.get(tablePath(name, kind))
  drop = (name, kind = 'table') => this.request('DELETE', tablePath(name, kind))
  commit = (name, updates, requirements = []) => this.post(tablePath(name), { requirements, updates })
  uuidAt = async (name) => (await this.load(name)).body.metadata?.['table-uuid']

  create(name, { columns = COLUMNS, ...extra } = {}) {
    const { namespace, name: table } = identifier(name)
    return this.post(`${namespacePath(namespace)}/tables`, {
      name: table,
      schema: { type: 'struct', fields: columns },
      // Optional in the spec, but Nessie insists on it.
      'stage-create': false,
      ...extra,
    })
  }

  stage = (name, extra = {}) => this.create(name, { 'stage-create': true, ...extra })

  /** Ends a staged create, as Iceberg's clients do, given the `metadata` of its answer. */
  commitStaged(name, metadata, more = []) {
    const updates = [
      { action: 'assign-uuid', uuid: metadata['table-uuid'] },
      { action: 'upgrade-format-version', 'format-version': metadata['format-version'] },
      { action: 'add-schema', schema: metadata.schemas[0], 'last-column-id': metadata['last-column-id'] },
      { action: 'set-current-schema', 'schema-id': -1 },
      { action: 'add-spec', spec: metadata['partition-specs'][0] },
      { action: 'set-default-spec', 'spec-id': -1 },
      { action: 'add-sort-order', 'sort-order': metadata['sort-orders'][0] },
      { action: 'set-default-sort-order', 'sort-order-id': -1 },
      { action: 'set-location', location: metadata.location },
    ]
    return this.commit(name, [...updates, ...more], [{ type: 'assert-create' }])
  }

  /** The names of a namespace's tables or views, from a list that the catalog gives whole. */
  async namesIn(namespace, kind = 'table') {
    const { identifiers } = (await ok(this.get(`${namespacePath(namespace)}/${kind}s`))).body
    return identifiers.map(({ name }) => name).sort()
  }

  createView(name, extra = {}) {
    const { namespace, name: view } = identifier(name)
    const version = {
      'version-id': 1,
      'timestamp-ms': Date.now(),
      'schema-id': 0,
      summary: {},
      'default-namespace': namespace,
      representations: [{ type: 'sql', sql: 'select 1', dialect: 'trino' }],
    }
    const schema = { type: 'struct', 'schema-id': 0, fields: COLUMNS }
    return this.post(`${namespacePath(namespace)}/views`, {
      name: view,
      schema,
      'view-version': version,
      properties: {},
      ...extra,
    })
  }

  rename(from, to, { kind = 'table', ...options } = {}) {
    return this.post(`${kind}s/rename`, { source: identifier(from), destination: identifier(to) }, options)
  }
}

/** The response, or a failure that shows it. For steps that only set a test up. */
export async function ok(pending) {
  const response = await pending
  if (response.status >= 300)
    throw new Error(`expected success, got ${response.status}: ${response.text.slice(0, 600)}`)
  return response
}
