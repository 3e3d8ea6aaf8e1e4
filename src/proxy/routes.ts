// Every route below a catalog's prefix. What is not here is refused.
import { RegExpRouter } from 'hono/router/reg-exp-router'
import { HoldfastError } from '../errors.ts'
import type { Upstream } from '../upstream/upstream.ts'
import type { Call, Handler } from './call.ts'
import { commitTable, commitTransaction } from './commit.ts'
import { create, register } from './create.ts'
import { drop, rename, unregister } from './lifecycle.ts'
import { listNamespaces, listTables } from './lists.ts'
import { loadTable, reportMetrics, tableExists } from './load.ts'
import { createNamespace, describeNamespace, dropNamespace, updateProperties } from './namespaces.ts'
import { authorizeQuery } from './query-auth.ts'
import { signRequest } from './sign.ts'
import { loadCredentials, planScan } from './storage.ts'

interface Route {
  readonly method: Call['method']
  readonly template: string
  readonly handle: Handler
}

export interface Match {
  readonly upstream: Upstream
  readonly route: Route
  /** What follows the catalog's prefix, still encoded. */
  readonly rest: string
}

const NAMESPACE = 'namespaces/{namespace}'
const TABLE = `${NAMESPACE}/tables/{table}`
const VIEW = `${NAMESPACE}/views/{view}`

const refuseFunctions: Handler = async () => {
  throw new HoldfastError(
    'unsupported_operation',
    'Holdfast has no rules for functions, so it does not serve them.',
  )
}

const route = (method: Route['method'], template: string, handle: Handler): Route => ({
  method,
  template,
  handle,
})

const ROUTES = [
  route('GET', TABLE, loadTable),
  route('POST', TABLE, commitTable),
  route('HEAD', TABLE, tableExists),
  route('DELETE', TABLE, drop),
  route('GET', `${NAMESPACE}/tables`, listTables),
  route('POST', `${NAMESPACE}/tables`, (call) => create(call, 'table')),
  route('POST', `${NAMESPACE}/register`, (call) => register(call, 'table')),
  route('POST', `${TABLE}/unregister`, unregister),
  route('POST', `${TABLE}/metrics`, reportMetrics),
  route('POST', 'tables/rename', (call) => rename(call, 'table')),
  route('POST', 'transactions/commit', commitTransaction),

  route('GET', `${TABLE}/credentials`, loadCredentials),
  route('POST', `${TABLE}/sign`, signRequest),
  route('POST', `${TABLE}/plan`, planScan),
  route('GET', `${TABLE}/plan/{plan-id}`, planScan),
  route('DELETE', `${TABLE}/plan/{plan-id}`, planScan),
  route('POST', `${TABLE}/tasks`, planScan),

  route('POST', `${TABLE}/auth`, authorizeQuery),
  route('POST', 'databases/{namespace}/tables/{table}/auth', authorizeQuery),

  route('GET', 'namespaces', listNamespaces),
  route('POST', 'namespaces', createNamespace),
  route('GET', NAMESPACE, describeNamespace),
  route('HEAD', NAMESPACE, describeNamespace),
  route('DELETE', NAMESPACE, dropNamespace),
  route('POST', `${NAMESPACE}/properties`, updateProperties),

  route('GET', VIEW, loadTable),
  route('POST', VIEW, commitTable),
  route('HEAD', VIEW, tableExists),
  route('DELETE', VIEW, drop),
  route('GET', `${NAMESPACE}/views`, listTables),
  route('POST', `${NAMESPACE}/views`, (call) => create(call, 'view')),
  route('POST', `${NAMESPACE}/register-view`, (call) => register(call, 'view')),
  route('POST', 'views/rename', (call) => rename(call, 'view')),

  route('GET', `${NAMESPACE}/functions`, refuseFunctions),
  route('GET', `${NAMESPACE}/functions/{function}`, refuseFunctions),
]

const SERVED = new Set(
  ROUTES.filter(({ handle }) => handle !== refuseFunctions).map(
    ({ method, template }) => `${method} /v1/{prefix}/${template}`,
  ),
)

const router = new RegExpRouter<Route>()
for (const each of ROUTES) router.add(each.method, `/${each.template.replace(/\{(.+?)\}/g, ':$1')}`, each)

/** `path` is still encoded, so a fixed part of a route has exactly one spelling. */
export function findRoute(method: string, path: string): Route | undefined {
  // The router matches no empty name, and clients would take its 404 for a missing table. The route refuses it.
  const [matches] = router.match(method, `/${path}`.replace(/\/(?=\/|$)/g, '/-'))
  return matches[0]?.[0]
}

/** Whether an entry of a catalog's `endpoints` works through Holdfast. */
export const isServed = (endpoint: string): boolean => SERVED.has(endpoint)
