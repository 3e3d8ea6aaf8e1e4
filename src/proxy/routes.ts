// Every route below a catalog's prefix. What is not here is refused.

import { RegExpRouter } from 'hono/router/reg-exp-router'
import { HoldfastError } from '../errors.ts'
import type { Upstream } from '../upstream/upstream.ts'
import { BODIES, type BodyRule } from './body.ts'
import type { Call, Handler } from './call.ts'
import { commitTable, commitTransaction } from './commit.ts'
import { create, register } from './create.ts'
import { FILTERED, orFiltered, relayPlan } from './filtered.ts'
import { drop, rename, unregister } from './lifecycle.ts'
import { listNamespaces, listTables } from './lists.ts'
import { loadTable, reportMetrics, tableExists } from './load.ts'
import { createNamespace, describeNamespace, dropNamespace, updateProperties } from './namespaces.ts'
import { authorizeQuery } from './query-auth.ts'
import { signRequest } from './sign.ts'
import { loadCredentials, relayRead } from './storage.ts'

interface Route {
  readonly method: Call['method']
  readonly template: string
  readonly handle: Handler
  readonly body: BodyRule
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

export const ROUTES: readonly (readonly [Route['method'], string, Handler, BodyRule?])[] = [
  ['GET', TABLE, orFiltered(loadTable, FILTERED.load)],
  ['POST', TABLE, commitTable, BODIES.commit],
  ['HEAD', TABLE, tableExists],
  ['DELETE', TABLE, drop],
  ['GET', `${NAMESPACE}/tables`, listTables],
  ['POST', `${NAMESPACE}/tables`, (call) => create(call, 'table'), BODIES.long],
  ['POST', `${NAMESPACE}/register`, (call) => register(call, 'table')],
  ['POST', `${TABLE}/unregister`, unregister],
  ['POST', `${TABLE}/metrics`, reportMetrics, BODIES.scan],
  ['POST', 'tables/rename', (call) => rename(call, 'table')],
  ['POST', 'transactions/commit', commitTransaction, BODIES.long],

  ['GET', `${TABLE}/credentials`, orFiltered(loadCredentials, FILTERED.credentials)],
  ['POST', `${TABLE}/sign`, signRequest],
  ['POST', `${TABLE}/plan`, orFiltered(relayPlan, FILTERED.plan), BODIES.scan],
  ['GET', `${TABLE}/plan/{plan-id}`, orFiltered(relayRead, FILTERED.poll)],
  ['DELETE', `${TABLE}/plan/{plan-id}`, orFiltered(relayRead, FILTERED.cancel)],
  ['POST', `${TABLE}/tasks`, orFiltered(relayRead, FILTERED.tasks), BODIES.scan],

  ['POST', `${TABLE}/auth`, authorizeQuery],
  ['POST', 'databases/{namespace}/tables/{table}/auth', authorizeQuery],

  ['GET', 'namespaces', listNamespaces],
  ['POST', 'namespaces', createNamespace],
  ['GET', NAMESPACE, describeNamespace],
  ['HEAD', NAMESPACE, describeNamespace],
  ['DELETE', NAMESPACE, dropNamespace],
  ['POST', `${NAMESPACE}/properties`, updateProperties],

  ['GET', VIEW, loadTable],
  ['POST', VIEW, commitTable, BODIES.commit],
  ['HEAD', VIEW, tableExists],
  ['DELETE', VIEW, drop],
  ['GET', `${NAMESPACE}/views`, listTables],
  ['POST', `${NAMESPACE}/views`, (call) => create(call, 'view'), BODIES.long],
  ['POST', `${NAMESPACE}/register-view`, (call) => register(call, 'view')],
  ['POST', 'views/rename', (call) => rename(call, 'view')],

  ['GET', `${NAMESPACE}/functions`, refuseFunctions],
  ['GET', `${NAMESPACE}/functions/{function}`, refuseFunctions],
]

const router = new RegExpRouter<Route>()
const served = new Set<string>()
for (const [method, template, handle, body = BODIES.short] of ROUTES) {
  router.add(method, `/${template.replace(/\{(.+?)\}/g, ':$1')}`, { method, template, handle, body })
  if (handle !== refuseFunctions) served.add(`${method} /v1/{prefix}/${template}`)
}

/** `path` is still encoded, so a fixed part of a route has exactly one spelling. */
export function findRoute(method: string, path: string): Route | undefined {
  // The router matches no empty name, and clients would take its 404 for a missing table. The route refuses it.
  const [matches] = router.match(method, `/${path}`.replace(/\/(?=\/|$)/g, '/-'))
  return matches[0]?.[0]
}

/** Whether an entry of a catalog's `endpoints` works through Holdfast. */
export const isServed = (endpoint: string): boolean => served.has(endpoint)

/** What Holdfast answers itself for a filtered table, whether or not the catalog has it. */
export const FILTERED_ENDPOINTS = [...served].filter((endpoint) =>
  /\{table\}\/(credentials|plan|tasks)/.test(endpoint),
)
