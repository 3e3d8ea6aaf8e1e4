// The CLI loads this file, so it takes only types from the server.
import { type ClientResponse, hc } from 'hono/client'
import { notFound } from '../errors.ts'
import type { AdminApi } from './api.ts'

/** Hono's client, with each call giving the answer's body in place of its `Response`. */
type Bodies<Node> = Node extends (...args: infer Args) => Promise<ClientResponse<infer Body, number, string>>
  ? (...args: Args) => Promise<Body>
  : { readonly [Key in keyof Node]: Bodies<Node[Key]> }

export type AdminClient = Bodies<ReturnType<typeof hc<AdminApi>>>

/** What a call answers, as in `Answer<AdminClient['holds']['$get']>`. */
export type Answer<Call> = Call extends (...args: never) => Promise<infer Body> ? Body : never

/** Is given a path below `/api/v1`. It answers with the parsed body, and throws on a refusal. */
type Send = (path: string, init: RequestInit) => Promise<unknown>

// Hono hands back whatever its `fetch` does.
export const adminClient = (send: Send) =>
  encodingParams(hc('/', { fetch: send as typeof fetch })) as AdminClient

const encodingParams = (node: object): unknown =>
  new Proxy(node, {
    get: (target, key) => {
      const child = Reflect.get(target, key)
      return child && encodingParams(child)
    },
    async apply(call: (...args: unknown[]) => unknown, _, [input, options]) {
      const param = Object.entries<string>(input?.param ?? {}).map(([name, value]) => [name, segment(value)])
      return call({ ...input, param: Object.fromEntries(param) }, options)
    },
  })

/** Hono puts a parameter in the path as it is. URLs drop `.` and `..` even when encoded, so no id is one of them. */
function segment(value: string): string {
  if (/^\.{0,2}$/.test(value)) throw notFound(`Nothing has the name or id "${value}".`)
  return encodeURIComponent(value)
}
