import { once } from 'node:events'
import { createServer, request as send } from 'node:http'
import { pipeline } from 'node:stream'
import { setTimeout as sleep } from 'node:timers/promises'

/**
 * Passes requests to its targets in turn, as they are, `Host` included, so signatures hold.
 * Patterns are tried on `METHOD /path?query`.
 */
export async function startWatchingProxy(...targets) {
  const lines = []
  let stall = { pattern: /^$/, over: Promise.resolve() }

  const server = createServer(async (request, response) => {
    const { method, url: path, headers } = request
    const { hostname, port } = new URL(targets[lines.length % targets.length])
    lines.push(`${method} ${path}`)
    if (stall.pattern.test(`${method} ${path}`)) await stall.over
    const onward = send({ hostname, port, method, path, headers, agent: false }, (answer) =>
      pipeline(answer, response.writeHead(answer.statusCode, answer.headers), () => {}),
    )
    request.pipe(onward.on('error', () => response.destroy()))
  })
  server.keepAliveTimeout = 120_000
  await once(server.listen(0, '127.0.0.1'), 'listening')

  return {
    url: `http://127.0.0.1:${server.address().port}`,
    seen: (pattern) => lines.filter((line) => pattern.test(line)),
    /** Matching requests wait until `ms` from now. */
    stall(pattern, ms) {
      stall = { pattern, over: sleep(ms) }
    },
    async stop() {
      server.closeAllConnections()
      await once(server.close(), 'close')
    },
  }
}
