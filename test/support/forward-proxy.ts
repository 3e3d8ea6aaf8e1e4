import { once } from 'node:events'
import { createServer, request } from 'node:http'
import { connect } from 'node:net'

/**
 * A forward proxy, which takes every `.test` name for loopback and refuses all others. `seen` has what it was
 * asked for. It wants `login` (`user:password`) once that is set, and answers nothing while `isStalled`.
 */
export async function startForwardProxy() {
  const sockets = new Set()
  const proxy = { seen: [], login: undefined, isStalled: false }

  function refusalOf({ method, url, headers }, { hostname }) {
    proxy.seen.push(`${method} ${url}`)
    if (proxy.login && headers['proxy-authorization'] !== `Basic ${btoa(proxy.login)}`) return 407
    return hostname.endsWith('.test') ? undefined : 403
  }

  const server = createServer((incoming, response) => {
    const url = new URL(incoming.url)
    const refusal = refusalOf(incoming, url)
    if (proxy.isStalled) return
    if (refusal) return void response.writeHead(refusal).end('refused by the proxy')
    const { 'proxy-authorization': _, ...headers } = incoming.headers
    const target = { host: '127.0.0.1', port: url.port, path: url.pathname + url.search, agent: false }
    const onward = request({ ...target, method: incoming.method, headers }, (answer) =>
      answer.pipe(response.writeHead(answer.statusCode, answer.headers)),
    )
    incoming.pipe(onward).on('error', () => response.destroy())
  })
  server.on('connection', (socket) => sockets.add(socket.on('error', () => {})))
  server.on('connect', (incoming, socket) => {
    const url = new URL(`http://${incoming.url}`)
    const refusal = refusalOf(incoming, url)
    if (proxy.isStalled) return
    if (refusal) return void socket.end(`HTTP/1.1 ${refusal} Refused\r\n\r\n`)
    const onward = connect(url.port, '127.0.0.1', () => {
      socket.write('HTTP/1.1 200 OK\r\n\r\n')
      socket.pipe(onward).pipe(socket)
    })
    sockets.add(onward.on('error', () => socket.destroy()))
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')

  return Object.assign(proxy, {
    url: `http://127.0.0.1:${server.address().port}`,
    stop() {
      for (const socket of sockets) socket.destroy()
      server.close()
    },
  })
}
