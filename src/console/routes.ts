import { type Context as Exchange, Hono } from 'hono'
import { html } from 'hono/html'
import type { ContentfulStatusCode } from 'hono/utils/http-status'
import type { Authenticator } from '../auth/authenticate.ts'
import { matchSecret } from '../auth/secrets.ts'
import type { Context, InRequest } from '../cluster/context.ts'
import { asHoldfastError, HoldfastError } from '../errors.ts'
import { barePage, page } from './layout.ts'
import { changesPage } from './pages/changes.ts'
import { explainPage } from './pages/explain.ts'
import { findingsPage } from './pages/findings.ts'
import { overviewPage, reconcile, resolveHold } from './pages/overview.ts'
import { deleteRule, newRulePage, rulePage, saveRule } from './pages/rule.ts'
import { rulesPage } from './pages/rules.ts'
import { tablePage } from './pages/table.ts'
import { adopt, release, restore } from './pages/table-identity.ts'
import { tablesPage } from './pages/tables.ts'
import { notice } from './parts.ts'
import { SignIn } from './sign-in.ts'
import { ICON, STYLE } from './style.ts'
import { type Handler, readForm, rootOf, type View, Visit } from './visit.ts'

const PAGES: Record<string, Handler> = {
  '/': overviewPage,
  '/findings': findingsPage,
  '/tables': tablesPage,
  '/tables/:id': tablePage,
  '/rules': rulesPage,
  // No rule's id starts with a dash.
  '/rules/-/new': newRulePage,
  '/rules/:id': rulePage,
  '/changes': changesPage,
  '/explain': explainPage,
}

const ACTIONS: Record<string, Handler> = {
  '/holds/:id/resolve': resolveHold,
  '/catalogs/:name/reconcile': reconcile,
  '/tables/:id/adopt': adopt,
  '/tables/:id/release': release,
  '/tables/:id/restore': restore,
  '/rules': saveRule,
  '/rules/:id': saveRule,
  '/rules/:id/delete': deleteRule,
}

const HEADERS = {
  'content-security-policy':
    "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
  'x-content-type-options': 'nosniff',
  'referrer-policy': 'same-origin',
  'cache-control': 'no-store',
}

const ERROR_TITLES: Record<number, string> = { 401: 'Not signed in', 403: 'Not allowed', 404: 'Not found' }

export function consoleRoutes(context: Context, authenticator: Authenticator): Hono<InRequest> {
  const root = rootOf(context.config)
  const signIn = new SignIn(context, authenticator)

  const failure = (thrown: unknown, { env, req }: Exchange<InRequest>): View => {
    const error = asHoldfastError(thrown)
    if (error.status >= 500) env.log.error({ err: error, route: req.routePath }, 'request failed')
    return {
      title:
        ERROR_TITLES[error.status] ?? (error.status >= 500 ? 'Something went wrong' : 'That was not done'),
      status: error.status,
      body: html`${notice('error', error.message)}<p><a href="${root}">Back to the console</a></p>`,
    }
  }

  const signedIn =
    (handler: (visit: Visit, exchange: Exchange) => ReturnType<Handler>) =>
    async (exchange: Exchange<InRequest>) => {
      const isPost = exchange.req.method === 'POST'
      const session = await signIn.sessionOf(exchange)
      if (!session) {
        const { pathname, search } = new URL(exchange.req.url)
        const next = isPost ? root : pathname.replace(/^\/console/, () => root) + search
        return exchange.redirect(
          `${root}/sign-in${next === root ? '' : `?${new URLSearchParams({ next })}`}`,
          303,
        )
      }
      const form = isPost ? await readForm(exchange) : new URLSearchParams()
      if (isPost && !matchSecret([session.formToken], form.get('formToken') ?? '')) {
        throw new HoldfastError(
          'forbidden',
          'This form is not from the current session. Reload its page and try again.',
        )
      }
      const visit = new Visit(exchange.env, exchange, session.caller, session.formToken, form)
      const result = await handler(visit, exchange).catch((error) => failure(error, exchange))
      if (typeof result === 'string') return exchange.redirect(result, 303)
      return exchange.html(page(visit, result), (result.status ?? 200) as ContentfulStatusCode)
    }

  const asset = (type: string, content: string) => (exchange: Exchange) =>
    exchange.body(content, 200, { 'content-type': type, 'cache-control': 'public, max-age=604800' })

  const app = new Hono<InRequest>()
    .use((exchange, next) => {
      for (const [name, value] of Object.entries(HEADERS)) exchange.header(name, value)
      if (exchange.req.method === 'POST') requireSameOrigin(context, exchange)
      return next()
    })
    .get('/style.css', asset('text/css; charset=utf-8', STYLE))
    .get('/icon.svg', asset('image/svg+xml', ICON))
    .route('/', signIn.routes())
    .post(
      '/sign-out',
      signedIn(async (visit, exchange) => {
        signIn.signOut(exchange)
        return visit.link('/sign-in')
      }),
    )
  for (const [path, handler] of Object.entries(PAGES)) app.get(path, signedIn(handler))
  for (const [path, handler] of Object.entries(ACTIONS)) app.post(path, signedIn(handler))
  return app.get('/*', signedIn(noSuchPage)).onError((thrown, exchange) => {
    const { title, body, status } = failure(thrown, exchange)
    return exchange.html(barePage(root, title, body), status as ContentfulStatusCode)
  })
}

async function noSuchPage(visit: Visit): Promise<string> {
  if (visit.path.endsWith('/')) return visit.link(visit.path.slice(0, -1), visit.query)
  throw new HoldfastError('not_found', 'The console has no such page.')
}

/** The sign-in form has no session to hold a token, so this is its only guard. Other forms have both. */
function requireSameOrigin({ config }: Context, { req }: Exchange): void {
  const [site, origin] = [req.header('sec-fetch-site'), req.header('origin')]
  const ours = [req.url, config.publicUrl ?? req.url].map((url) => new URL(url).origin)
  if (site ? site === 'same-origin' : origin === undefined || ours.includes(origin)) return
  throw new HoldfastError('forbidden', 'This form was sent from another site.')
}
