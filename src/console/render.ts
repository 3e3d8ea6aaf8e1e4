import type { Context as Exchange } from 'hono'
import { type Child, isValidElement } from 'hono/jsx'
import type { ContentfulStatusCode } from 'hono/utils/http-status'

/**
 * An element's own `toString` starts an AsyncLocalStorage, which on Node 20 slows every promise in the process from
 * then on, the proxy's too. So do contexts, async components and a `<head>` in JSX, and pages use none of them.
 */
export function render(exchange: Exchange, page: Child, status = 200): Response {
  if (!isValidElement(page)) throw new Error('a page is one element')
  const buffer = Object.assign(['<!doctype html>'], { callbacks: [] })
  page.toStringToBuffer(buffer)
  return exchange.html(buffer.join(''), status as ContentfulStatusCode)
}
