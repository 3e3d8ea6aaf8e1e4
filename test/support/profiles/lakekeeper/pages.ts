import { edited } from '../profile.ts'

// Far below a real server's limit, so that a handful of tables fill several pages.
const LARGEST_PAGE = 2

/** A list is whole without `pageToken`. With one, every full page has a token, even the last. */
export async function pages(call, next) {
  if (!call.operation?.startsWith('list')) return next(call)
  const { pageToken, pageSize = LARGEST_PAGE, ...query } = call.query
  const whole = await next({ ...call, query })
  if (pageToken === undefined) return whole
  const key = call.operation === 'listNamespaces' ? 'namespaces' : 'identifiers'
  const start = Number(pageToken)
  const end = start + Math.min(Number(pageSize), LARGEST_PAGE)
  return edited(whole, ({ [key]: items }) => ({
    [key]: items.slice(start, end),
    'next-page-token': end <= items.length ? String(end) : null,
  }))
}
