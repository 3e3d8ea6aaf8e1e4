// A request as a profile sees it: the spec's `operation`, with its `namespace`, `name`, `query` and `body`.
const NAMESPACE = 'namespaces/{namespace}'
const TABLE = `${NAMESPACE}/tables/{name}`
const VIEW = `${NAMESPACE}/views/{name}`

const OPERATIONS = {
  getConfig: ['GET', 'config'],
  listNamespaces: ['GET', 'namespaces'],
  createNamespace: ['POST', 'namespaces'],
  loadNamespace: ['GET', NAMESPACE],
  namespaceExists: ['HEAD', NAMESPACE],
  dropNamespace: ['DELETE', NAMESPACE],
  updateProperties: ['POST', `${NAMESPACE}/properties`],
  listTables: ['GET', `${NAMESPACE}/tables`],
  createTable: ['POST', `${NAMESPACE}/tables`],
  registerTable: ['POST', `${NAMESPACE}/register`],
  loadTable: ['GET', TABLE],
  tableExists: ['HEAD', TABLE],
  updateTable: ['POST', TABLE],
  dropTable: ['DELETE', TABLE],
  loadCredentials: ['GET', `${TABLE}/credentials`],
  reportMetrics: ['POST', `${TABLE}/metrics`],
  renameTable: ['POST', 'tables/rename'],
  commitTransaction: ['POST', 'transactions/commit'],
  listViews: ['GET', `${NAMESPACE}/views`],
  createView: ['POST', `${NAMESPACE}/views`],
  loadView: ['GET', VIEW],
  viewExists: ['HEAD', VIEW],
  replaceView: ['POST', VIEW],
  dropView: ['DELETE', VIEW],
  renameView: ['POST', 'views/rename'],
}

export const SEPARATOR = '\x1f'

export const isAboutViews = ({ operation = '' }) => /view/i.test(operation)

const decode = (step) => decodeURIComponent(step.replaceAll('+', ' '))

/** A route that the spec lacks, or one under another prefix, has only its `path` and no `operation`. */
export function readCall({ method, url, headers, body }, prefix) {
  const [path, search] = url.split('?')
  const call = {
    path,
    headers,
    query: Object.fromEntries(new URLSearchParams(search)),
    body: String(body).startsWith('{') ? JSON.parse(body) : undefined,
  }
  for (const [operation, [verb, template]] of Object.entries(OPERATIONS)) {
    const root = prefix && operation !== 'getConfig' ? `/v1/${prefix}` : '/v1'
    const match = verb === method && path.match(`^${root}/${template.replace(/{(\w+)}/g, '(?<$1>[^/]+)')}$`)
    if (!match) continue
    const { namespace, name } = match.groups ?? {}
    return {
      ...call,
      operation,
      namespace: namespace && decode(namespace).split(SEPARATOR),
      name: name && decode(name),
    }
  }
  return call
}

/** The request for a call to the reference catalog, which has no prefix. */
export function writeCall({ operation, namespace = [], name = '', query = {}, body = undefined }) {
  const [method, template] = OPERATIONS[operation]
  const path = template
    .replace('{namespace}', encodeURIComponent(namespace.join(SEPARATOR)))
    .replace('{name}', encodeURIComponent(name))
  const search = String(new URLSearchParams(query))
  return { method, url: `/v1/${path}${search && `?${search}`}`, headers: {}, body: JSON.stringify(body) }
}
