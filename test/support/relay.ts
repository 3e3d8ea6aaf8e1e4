import { once } from 'node:events'
import { createServer } from 'node:http'
import { buffer } from 'node:stream/consumers'
import { Pool } from 'undici'
import { splitUrl } from './client.ts'

// A catalog builds the URLs that it advertises from `Host`, so with it they lead back to the relay.
const PASSED_HEADERS = ['host', 'x-iceberg-access-delegation']

/**
 * Stands in front of a real catalog, records what it is asked, and injects faults. With a `profile` (see
 * profiles/) it plays another catalog, and faults come before that. Its `url` ends in the base path of the
 * profile or the catalog, which the URLs of recorded and forwarded requests leave out.
 */
export async function startRelay(upstreamUrl, profile = undefined) {
  const upstream = splitUrl(upstreamUrl)
  const base = profile?.base ?? upstream.base
  const pool = new Pool(upstream.origin)
  const requests = []
  let faults = []

  async function send({ method, url, headers: given, body }) {
    const passed = Object.entries(given).filter(([name]) => PASSED_HEADERS.includes(name))
    const headers = { 'content-type': 'application/json; charset=utf-8', ...Object.fromEntries(passed) }
    const path = upstream.base + url
    const answer = await pool.request({ method, path, headers, body: body?.length ? body : undefined })
    return { status: answer.statusCode, body: await answer.body.text() }
  }

  const server = createServer(async (incoming, response) => {
    if (base && !incoming.url.startsWith(`${base}/`)) return response.writeHead(404).end()
    const request = {
      method: incoming.method,
      url: incoming.url.slice(base.length),
      headers: incoming.headers,
      body: await buffer(incoming).catch(() => ''),
    }
    requests.push(request)
    const forward = async ({ method = request.method, url = request.url, body = request.body } = {}) => {
      const onward = { method, url, headers: request.headers, body }
      return profile ? profile.answer(onward, send) : send(onward)
    }
    const fault = faults.find(
      ({ pattern, times }) => times > 0 && pattern.test(`${request.method} ${request.url}`),
    )
    if (fault) fault.times--
    const answer = await (async () => (fault ? fault.handle({ request, forward }) : forward()))().catch(
      () => 'hang up',
    )
    if (answer === 'hang up') return response.destroy()
    const body =
      typeof answer.body === 'string' || Buffer.isBuffer(answer.body)
        ? answer.body
        : JSON.stringify(answer.body)
    response.writeHead(answer.status, { 'content-type': 'application/json', ...answer.headers }).end(body)
  })
  server.keepAliveTimeout = 120_000
  await once(server.listen(0, '127.0.0.1'), 'listening')

  const relay = {
    url: `http://127.0.0.1:${server.address().port}${base}`,
    requests,
    /** `pattern` is tried on `METHOD /path?query`. `handle` returns `{status, body, headers}` or 'hang up'. */
    on: (pattern, handle, times = Number.POSITIVE_INFINITY) =>
      void faults.unshift({ pattern, handle, times }),
    once: (pattern, handle) => relay.on(pattern, handle, 1),
    /** Stops the next matching request, `before` or `after` the catalog has had it, until it is released. */
    pause(pattern, when = 'before') {
      let arrive = () => {}
      let release = () => {}
      const reached = new Promise((resolve) => (arrive = resolve))
      const released = new Promise((resolve) => (release = resolve))
      relay.once(pattern, async ({ forward }) => {
        const answer = when === 'after' ? await forward() : undefined
        arrive()
        return (await released) ?? answer ?? forward()
      })
      return { reached, release }
    },
    seen: (pattern) => requests.filter(({ method, url }) => pattern.test(`${method} ${url}`)),
    /** The name in each staged create that it was sent. */
    stagedCreates: () =>
      relay
        .seen(/^POST .*\/tables$/)
        .map(({ body }) => JSON.parse(body))
        .filter((body) => body['stage-create'])
        .map(({ name }) => name),
    reset() {
      faults = []
      requests.length = 0
    },
    async stop() {
      server.closeAllConnections()
      server.close()
      await pool.destroy()
    },
  }
  return relay
}

export const failure = (code, message = 'injected') => ({
  status: code,
  body: { error: { code, type: 'Injected', message } },
})
