import type { Context } from '../cluster/context.ts'
import type { Dialect } from '../upstream/dialect.ts'
import type { Upstream } from '../upstream/upstream.ts'
import type { Requester } from './requester.ts'

/** Who is asking what of which catalog: a client's request as the layers beneath the proxy see it. */
export interface CatalogCall {
  readonly context: Context
  readonly requester: Requester
  readonly upstream: Upstream
  readonly dialect: Dialect
}
