// Which part of Holdfast answers which path.
import type { RequestListener } from 'node:http'
import { getRequestListener } from '@hono/node-server'
import { Hono, type MiddlewareHandler } from 'hono'
import { routePath } from 'hono/route'
import type { ContentfulStatusCode } from 'hono/utils/http-status'
import { adminApi } from '../admin/api.ts'
import { healthRoutes } from '../admin/health.ts'
import { metricsRoutes } from '../admin/metrics.ts'
import type { Authenticator } from '../auth/authenticate.ts'
import type { Guesses } from '../auth/guesses.ts'
import type { Context, InRequest, RequestContext } from '../cluster/context.ts'
import { consoleRoutes } from '../console/routes.tsx'
import { opaFeed } from '../engines/opa/routes.ts'
import { rangerFeed } from '../engines/ranger/routes.ts'
import { asHoldfastError, HoldfastError } from '../errors.ts'
import { FILES_ROOT } from '../filtered/endpoint.ts'
import type { FilteredReads } from '../filtered/service.ts'
import { retryAfterOf } from '../iceberg/answer.ts'
import { ICEBERG_ROOT, icebergListener } from '../proxy/listener.ts'
import { observed, type Serve } from './observe.ts'

export const FEED_PATHS = [
  '/service/plugins/policies/download/:engine',
  '/service/plugins/secure/policies/download/:engine',
  '/service/roles/download/:engine',
  '/service/roles/secure/download/:engine',
  '/opa/:engine/*',
]

export function mainRoutes(
  context: Context,
  authenticator: Authenticator,
  guesses: Guesses,
  filteredReads: FilteredReads | undefined,
): RequestListener {
  const others = serve(context, (app) => {
    if (!context.config.metrics) app.route('/', metricsRoutes(context))
    for (const path of FEED_PATHS) app.use(path, limitGuesses(guesses))
    app
      .route('/api/v1', adminApi(authenticator))
      .route('/service', rangerFeed(context))
      .route('/opa', opaFeed())
      .route('/console', consoleRoutes(context, authenticator))
  })
  const iceberg = icebergListener(context, authenticator, filteredReads)
  const basePath = new URL(context.config.publicUrl ?? 'http://localhost').pathname.replace(/\/$/, '')

  return observed(context, (scoped, request, response) => {
    // An ingress may or may not have taken the public path off.
    const url = request.url ?? ''
    if (basePath && url.startsWith(`${basePath}/`)) request.url = url.slice(basePath.length)
    if (request.url?.startsWith(ICEBERG_ROOT)) void iceberg(scoped, request, response)
    else if (filteredReads && request.url?.startsWith(`${FILES_ROOT}/`))
      void filteredReads.route.serve(scoped, request, response)
    else void others(scoped, request, response)
  })
}

/** What the port in `metrics` serves. */
export const monitoringRoutes = (context: Context): RequestListener =>
  observed(
    context,
    serve(context, (app) => app.route('/', metricsRoutes(context))),
  )

function serve(context: Context, mount: (app: Hono<InRequest>) => void): Serve {
  const app = new Hono<InRequest>()
    .use(async (c, next) => {
      c.env.labels.route = routePath(c, -1)
      await next()
    })
    .route('/', healthRoutes(context))
    .notFound(({ json }) =>
      json(new HoldfastError('unknown_route', 'Holdfast serves no such route.').toBody(), 404),
    )
    .onError((thrown, { env, json, req }) => {
      const error = asHoldfastError(thrown)
      if (error.status >= 500) env.log.error({ err: error, route: req.routePath }, 'request failed')
      return json(error.toBody(), error.status as ContentfulStatusCode, retryAfterOf(error))
    })
  mount(app)
  const contexts = new WeakMap<object, RequestContext>()
  const listener = getRequestListener((request, { incoming }) => app.fetch(request, contexts.get(incoming)), {
    overrideGlobalObjects: false,
  })
  return (scoped, request, response) => {
    contexts.set(request, scoped)
    return listener(request, response)
  }
}

/** A feed answers 401 only when its engine's name or secret is wrong. */
function limitGuesses(guesses: Guesses): MiddlewareHandler<InRequest> {
  return async (c, next) => {
    const guesser = { source: c.env.source(), account: `engine ${c.req.param('engine')}` }
    guesses.requireAllowance(guesser)
    await next()
    if (c.res.status === 401) guesses.countWrong(guesser)
  }
}
