import { once } from 'node:events'
import { connect, createServer } from 'node:net'

/**
 * Plays a server whose idle timeout always strikes at the worst moment: it ends each connection, by `close` or
 * `reset`, as its second request arrives. `cut` has the first line of each such request, which goes no further.
 */
export async function startClosingRelay(target: string, how = 'close') {
  const { hostname: host, port } = new URL(target)
  const sockets = new Set()
  const cut = []

  const server = createServer({ noDelay: true }, (client) => {
    const onward = connect({ host, port, noDelay: true })
    let wasAnswered = false
    for (const socket of [client, onward]) sockets.add(socket.on('error', () => {}))
    client.on('close', () => onward.destroy())
    client.on('data', (bytes) => {
      if (!wasAnswered) return onward.write(bytes)
      cut.push(String(bytes).split('\r\n')[0])
      return how === 'reset' ? client.resetAndDestroy() : client.end()
    })
    onward.on('data', () => (wasAnswered = true)).pipe(client)
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')

  return {
    url: `http://127.0.0.1:${server.address().port}`,
    cut,
    /** From this moment, connections are refused. */
    stop() {
      server.close()
      for (const socket of sockets) socket.destroy()
    },
  }
}
