// Stands between a program and Postgres or Redis, and plays a network that fails.
import { once } from 'node:events'
import { connect, createServer } from 'node:net'

/** `target` is a URL with a port. The relay's `url` is the same, but for the port. */
export async function startTcpRelay(target: string) {
  let destination = new URL(target)
  let state: 'open' | 'silent' | 'closed' = 'open'
  const links = new Set()

  const server = createServer({ noDelay: true }, (client) => {
    if (state === 'closed') return client.resetAndDestroy()
    const link = { sockets: [client], isSilent: state === 'silent' }
    links.add(link)
    if (!link.isSilent)
      link.sockets.push(connect({ host: destination.hostname, port: destination.port, noDelay: true }))
    for (const [index, socket] of link.sockets.entries()) {
      const other = link.sockets[1 - index]
      socket.on('error', () => {})
      socket.on('data', (bytes) => link.isSilent || other.write(bytes))
      socket.on('close', () => {
        // Across a partition, neither end learns that the other has gone.
        if (!link.isSilent) other.end()
        if (link.sockets.every(({ destroyed }) => destroyed)) links.delete(link)
      })
    }
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')

  const dropPackets = () => {
    for (const link of links) link.isSilent = true
  }
  const closeAll = () => {
    for (const { sockets } of links) for (const socket of sockets) socket.destroy()
  }
  return {
    url: Object.assign(new URL(target), { port: server.address().port }).href,
    /** A partition: nothing gets through, on old connections or new ones, and nothing is closed. */
    silence() {
      state = 'silent'
      dropPackets()
    },
    /** A server that has stopped: connections are closed, and new ones refused. */
    refuse() {
      state = 'closed'
      closeAll()
    },
    /** New connections work again. Those that were silenced stay so. */
    restore() {
      state = 'open'
    },
    /** An address that moves at once: old connections go silent, and new ones reach `next`. */
    failOver(next = destination.href) {
      dropPackets()
      destination = new URL(next)
      state = 'open'
    },
    async stop() {
      closeAll()
      await once(server.close(), 'close')
    },
  }
}
