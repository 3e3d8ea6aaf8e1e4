// One definition gives each admin route its checks, its handler and its entry in the OpenAPI file.
import { isDeepStrictEqual } from 'node:util'
import type { OpenAPIHono } from '@hono/zod-openapi'
import { z } from 'zod'
import type { Authenticator, Caller } from '../auth/authenticate.ts'
import type { Context, InRequest } from '../cluster/context.ts'
import type { Config } from '../config/config.ts'
import { HoldfastError } from '../errors.ts'
import { checkShape, parseJson, readBody } from '../iceberg/request-body.ts'

export type Permission = keyof Config['access']

export const READERS: readonly Permission[] = ['policyRead', 'catalogRead']

export interface Input<Query, Body> {
  readonly context: Context
  readonly caller: Caller
  readonly params: Readonly<Record<string, string>>
  readonly headers: Readonly<Record<string, string>>
  readonly query: Query
  readonly body: Body
}

/** Lets a handler choose its status and headers. */
export class Reply {
  constructor(
    readonly status: 200 | 201,
    readonly body: unknown,
    readonly headers: Record<string, string> = {},
  ) {}
}

export interface Operation<Query extends z.ZodObject = z.ZodObject, Body extends z.ZodType = z.ZodType> {
  readonly method: 'get' | 'post' | 'put' | 'patch' | 'delete'
  /** With `{name}` for each parameter. */
  readonly path: string
  readonly summary: string
  /** Who may call it besides admins. */
  readonly openTo?: readonly Permission[]
  readonly query?: Query
  readonly body?: Body
  /** Without one, the answer is 204. */
  readonly response?: z.ZodType
  readonly status?: 200 | 201
  handle(input: Input<z.output<Query>, z.output<Body>>): unknown
}

/** Only there to infer the types of `query` and `body`. */
export const operation = <Query extends z.ZodObject, Body extends z.ZodType>(
  defined: Operation<Query, Body>,
): Operation => defined

const errorSchema = z.object({
  error: z.object({
    code: z.int(),
    type: z.string(),
    reason: z.string(),
    message: z.string(),
    rows: z.array(
      z.object({ id: z.string(), kind: z.string(), scope: z.string(), missing: z.string().optional() }),
    ),
  }),
})

export const jsonContent = <Schema extends z.ZodType>(schema: Schema) => ({
  content: { 'application/json': { schema } },
})

export const FAILED = { description: 'Refused or failed', ...jsonContent(errorSchema) }

export function mayUse({ config, replica }: Context, caller: Caller, permission: Permission): boolean {
  const subjects = replica.current().policy.subjectsOf(caller.principal)
  return [...config.access.admin, ...config.access[permission]].some((subject) => subjects.has(subject))
}

/** Sorts the kinds of a report into those that the caller may see, and those they must be told were left out. */
export function splitByAccess<Kind>(
  context: Context,
  caller: Caller,
  kinds: readonly Kind[],
  openTo: (kind: Kind) => readonly Permission[],
): { shown: Kind[]; notChecked: Kind[] } {
  const shown = kinds.filter((kind) => openTo(kind).some((permission) => mayUse(context, caller, permission)))
  return { shown, notChecked: kinds.filter((kind) => !shown.includes(kind)) }
}

export interface Request {
  readonly params?: Readonly<Record<string, string>>
  readonly headers?: Readonly<Record<string, string>>
  readonly query?: Readonly<Record<string, unknown>>
  /** Called only once the caller is known to be allowed. */
  body?(): unknown
}

/** Checks and runs an operation. The API and the console both come through here. */
export async function perform(
  context: Context,
  caller: Caller,
  defined: Operation,
  request: Request,
): Promise<unknown> {
  const permissions = ['admin', ...(defined.openTo ?? [])] as const
  if (!permissions.some((permission) => mayUse(context, caller, permission))) {
    throw new HoldfastError(
      'forbidden',
      `${caller.actor} is not in ${permissions.map((name) => `access.${name}`).join(' or ')}.`,
    )
  }
  const query = checkShape(defined.query ?? z.strictObject({}), request.query ?? {}, 'query')
  const given = await request.body?.()
  const body = defined.body && checkShape(defined.body, given)
  const { params = {}, headers = {} } = request
  return defined.handle({ context, caller, params, headers, query, body })
}

export function mount(api: OpenAPIHono<InRequest>, authenticator: Authenticator, defined: Operation): void {
  const { method, path, status = 200 } = defined
  api.on(method, path.replace(/\{(\w+)\}/g, ':$1'), async ({ env: context, req, json, body: empty }) => {
    const caller = await authenticator.authenticate(req.header('authorization'))
    const result = await perform(context, caller, defined, {
      params: req.param(),
      query: req.query(),
      headers: req.header(),
      async body() {
        const bytes = await readBody(req.raw.body, req.header('content-length'))
        if (!defined.body) return refuseBody(defined, bytes)
        return bytes.length === 0 && defined.body.safeParse(undefined).success ? undefined : parseJson(bytes)
      },
    })
    if (!defined.response) return empty(null, 204)
    return result instanceof Reply
      ? json(result.body as object, result.status, result.headers)
      : json(result as object, status)
  })
}

/** Ignoring a body would turn `{"dryRun": true}` into a real run. Some clients always send `{}` or `null`. */
function refuseBody({ method, path, query }: Operation, bytes: Buffer): void {
  if (bytes.length === 0 || [{}, null].some((nothing) => isDeepStrictEqual(parseJson(bytes), nothing))) return
  const options = query ? ` Its options go in the query: ${Object.keys(query.shape).join(', ')}.` : ''
  throw new HoldfastError('bad_request', `${method.toUpperCase()} ${path} takes no request body.${options}`)
}

export function document(
  api: OpenAPIHono,
  { method, path, summary, query, body, response, status = 200 }: Operation,
): void {
  const names = [...path.matchAll(/\{(\w+)\}/g)].map(([, name]) => [name, z.string()])
  api.openAPIRegistry.registerPath({
    method,
    path,
    summary,
    request: { params: z.object(Object.fromEntries(names)), query, body: body && jsonContent(body) },
    responses: {
      ...(response
        ? { [status]: { description: 'Done', ...jsonContent(response) } }
        : { 204: { description: 'Done' } }),
      default: FAILED,
    },
  })
}
