import type { Context as Exchange } from 'hono'
import { html } from 'hono/html'
import { mayUse, type Operation, type Permission, perform, Reply, type Request } from '../admin/operation.ts'
import { OPERATIONS } from '../admin/operations.ts'
import type { Caller } from '../auth/authenticate.ts'
import type { Context } from '../cluster/context.ts'
import type { Config } from '../config/config.ts'
import { HoldfastError } from '../errors.ts'
import { readBody } from '../iceberg/request-body.ts'
import type { Html } from './parts.ts'

// Room for the longest filter, with every character escaped.
const FORM_BYTES = 1024 * 1024

type Values = Readonly<Record<string, string | null | undefined>>

export interface View {
  readonly title: string
  readonly subtitle?: Html | string
  readonly actions?: Html
  readonly body: Html
  readonly status?: number
}

/** A page to show, or the link to go to. */
export type Handler = (visit: Visit) => Promise<View | string>

/** Where browsers reach the console. */
export const rootOf = ({ publicUrl }: Config): string =>
  `${new URL(publicUrl ?? 'http://console').pathname.replace(/\/$/, '')}/console`

export async function readForm({ req }: Exchange): Promise<URLSearchParams> {
  return new URLSearchParams(String(await readBody(req.raw.body, req.header('content-length'), FORM_BYTES)))
}

/** One request by someone who has signed in. Pages read and write only through the admin API's operations. */
export class Visit {
  readonly root: string
  /** The part after the console's root. */
  readonly path: string
  readonly params: Readonly<Record<string, string>>
  readonly query: Values

  constructor(
    private readonly context: Context,
    { req }: Exchange,
    readonly caller: Caller,
    private readonly formToken: string,
    readonly form: URLSearchParams,
  ) {
    this.root = rootOf(context.config)
    this.path = new URL(req.url).pathname.replace(/^\/console/, '')
    this.params = req.param()
    this.query = filled(req.query())
  }

  may(permission: Permission): boolean {
    return mayUse(this.context, this.caller, permission)
  }

  /** `path` is the operation's own, such as `/rules/{id}`. Its parameters are this request's. */
  get<Result>(path: string, query: Values = {}): Promise<Result> {
    return this.call('get', path, { query: filled(query) })
  }

  send<Result>(
    method: Operation['method'],
    path: string,
    body?: unknown,
    headers?: Record<string, string>,
  ): Promise<Result> {
    return this.call(method, path, { headers, body: () => body })
  }

  link(path: string, query: Values = {}): string {
    const search = String(new URLSearchParams(filled(query)))
    return `${this.root}${path}${search && `?${search}`}`
  }

  /** Every form that changes something is made here, so none lacks its token. */
  postForm(path: string, content: Html, className = ''): Html {
    return html`<form method="post" action="${this.link(path)}" class="${className}">
      <input type="hidden" name="formToken" value="${this.formToken}">${content}</form>`
  }

  private async call<Result>(method: Operation['method'], path: string, request: Request) {
    const operation = OPERATIONS.find((each) => each.method === method && each.path === path)
    if (!operation) throw new Error(`the admin API has no ${method} ${path}`)
    const result = await perform(this.context, this.caller, operation, { params: this.params, ...request })
    const body = result instanceof Reply ? result.body : result
    // As a client of the API would get it, so that its schemas are true here too.
    return JSON.parse(JSON.stringify(body ?? null)) as Result
  }
}

/** A mistake in what was typed belongs beside the form, not on an error page. */
export const orMistake = <Result>(pending: Promise<Result>): Promise<Result | HoldfastError> =>
  pending.catch((error) => {
    if (error instanceof HoldfastError && error.status !== 403 && error.status < 500) return error
    throw error
  })

/** A browser sends the fields that were left empty too. */
function filled(values: Values): Record<string, string> {
  return Object.fromEntries(
    Object.entries(values).flatMap(([name, value]) => (value?.trim() ? [[name, value.trim()]] : [])),
  )
}
