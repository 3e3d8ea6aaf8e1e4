// What every admin route has in common: who may call it, how its input is read, and how it fails.
import { isDeepStrictEqual } from 'node:util'
import { createRoute, OpenAPIHono, type RouteConfig } from '@hono/zod-openapi'
import type { MiddlewareHandler } from 'hono'
import { z } from 'zod'
import type { Caller } from '../auth/authenticate.ts'
import type { InRequest } from '../cluster/context.ts'
import { badRequest } from '../errors.ts'
import { checkShape, parseJson, readBody } from '../iceberg/request-body.ts'
import { rowsSchema } from '../validation.ts'
import { type Permission, requireAccess } from './access.ts'

export interface AdminEnv extends InRequest {
  Variables: { authenticate(): Promise<Caller>; caller: Caller; checkBody(): void }
}

export const jsonContent = <Schema extends z.ZodType>(schema: Schema) => ({
  content: { 'application/json': { schema } },
})
export const done = <Schema extends z.ZodType>(schema: Schema) => ({
  description: 'Done',
  ...jsonContent(schema),
})
export const NO_CONTENT = { 204: { description: 'Done' } }

const errorSchema = z.object({
  error: z.object({
    code: z.int(),
    type: z.string(),
    reason: z.string(),
    message: z.string(),
    rows: rowsSchema,
  }),
})
const FAILED = { description: 'Refused or failed', ...jsonContent(errorSchema) }

type Definition = Pick<RouteConfig, 'summary' | 'responses' | 'security'> & {
  /** Who may call it besides admins. With `anyone`, nothing is checked before the handler. */
  openTo?: readonly Permission[] | 'anyone'
  request?: { query?: z.ZodObject; body?: ReturnType<typeof jsonContent> }
}

/** A sub-app for one resource. Hono's zod errors leave out the input, so a bad body is checked again to word them. */
export const resource = () =>
  new OpenAPIHono<AdminEnv>({ defaultHook: ({ success }, c) => (success ? undefined : c.var.checkBody()) })

/** `createRoute`, behind the guard. Failures are thrown, so they are in the document and not in a handler's type. */
export function route<
  Method extends RouteConfig['method'],
  Path extends string,
  const Route extends Definition,
>(method: Method, path: Path, defined: Route): Route & { method: Method; path: Path } {
  const { openTo = [], request, responses } = defined
  const names = [...path.matchAll(/\{(\w+)\}/g)].map(([, name]) => [name, z.string()])
  return createRoute({
    ...defined,
    method,
    path,
    openTo: undefined,
    middleware: openTo === 'anyone' ? [] : guard(`${method.toUpperCase()} ${path}`, openTo, request),
    request: { params: z.object(Object.fromEntries(names)), ...request },
    responses: { ...responses, default: FAILED },
  })
}

function guard(
  name: string,
  openTo: readonly Permission[],
  { query = z.strictObject({}), body }: Definition['request'] = {},
): MiddlewareHandler<AdminEnv> {
  const schema = body?.content['application/json'].schema
  return async ({ env: context, req, set, var: { authenticate } }, next) => {
    const caller = await authenticate()
    requireAccess(context, caller, openTo)
    set('caller', caller)
    checkShape(query, req.query(), 'query')
    const bytes = await readBody(req.raw.body, req.header('content-length'))
    if (!schema) refuseBody(name, query, bytes)
    const isLeftOut = bytes.length === 0 && (!schema || schema.safeParse(undefined).success)
    const given = isLeftOut ? undefined : parseJson(bytes)
    set('checkBody', () => schema && checkShape(schema, given))

    // Hono's validators get what was read here. Its own reader has no size limit, takes duplicate keys, and
    // refuses `curl -d` for its content type. Of a repeated query parameter, the first counts.
    const queries = Object.fromEntries(Object.entries(req.query()).map(([name, first]) => [name, [first]]))
    req.raw.headers.set('content-type', 'application/json')
    Object.assign(req, { json: async () => given, queries: () => queries })
    await next()
  }
}

/** Ignoring a body would turn `{"dryRun": true}` into a real run. Some clients always send `{}` or `null`. */
function refuseBody(name: string, query: z.ZodObject, bytes: Buffer): void {
  if (bytes.length === 0 || [{}, null].some((nothing) => isDeepStrictEqual(parseJson(bytes), nothing))) return
  const names = Object.keys(query.shape).join(', ')
  const options = names && ` Its options go in the query: ${names}.`
  throw badRequest(`${name} takes no request body.${options}`)
}
