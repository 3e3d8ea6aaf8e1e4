import { Hono } from 'hono'
import type { Context } from '../cluster/context.ts'

/** An upstream that is down does not make a replica unready: it still serves the other catalogs, and the feeds. */
export function healthRoutes({ replica, draining }: Context): Hono {
  return new Hono()
    .get('/healthz', ({ json }) => json({ status: 'ok' }))
    .get('/readyz', ({ json }) => {
      if (draining.aborted) return json({ status: 'shutting down' }, 503)
      return replica.mayDecide ? json({ status: 'ready' }) : json({ status: 'no lease' }, 503)
    })
}
