// Two processes on one embedded store would corrupt it. The lock file is a listening socket, because that
// stays held while its process is paused and is free the moment it dies; a timestamp does neither.
import { once } from 'node:events'
import { mkdir, mkdtemp, rm, symlink } from 'node:fs/promises'
import { connect, createServer } from 'node:net'
import { tmpdir } from 'node:os'
import { join, resolve } from 'node:path'
import { messageOf, unavailable } from '../errors.ts'

const LONGEST_SOCKET_PATH = 100

export async function lockFolder(folder: string): Promise<() => Promise<void>> {
  const server = createServer((probe) => probe.destroy()).unref()
  try {
    await mkdir(folder, { recursive: true, mode: 0o700 })
    await withShortPath(resolve(folder), async (path) => {
      const listen = () => once(server.listen(path), 'listening')
      await listen().catch(async (error: NodeJS.ErrnoException) => {
        if (error.code !== 'EADDRINUSE') throw error
        if (await isAnswered(path)) throw new Error('another Holdfast is using it')
        await rm(path)
        await listen()
      })
    })
  } catch (cause) {
    throw unavailable(`Cannot open dataDir ${folder}: ${messageOf(cause)}`, { cause })
  }
  return async () => void (await once(server.close(), 'close'))
}

async function withShortPath(folder: string, use: (socketPath: string) => Promise<void>): Promise<void> {
  if (Buffer.byteLength(join(folder, 'lock')) <= LONGEST_SOCKET_PATH) return use(join(folder, 'lock'))
  const shortcut = await mkdtemp(join(tmpdir(), 'holdfast-'))
  try {
    await symlink(folder, join(shortcut, 'data'))
    await use(join(shortcut, 'data', 'lock'))
  } finally {
    await rm(shortcut, { recursive: true })
  }
}

async function isAnswered(path: string): Promise<boolean> {
  const socket = connect(path)
  try {
    await once(socket, 'connect')
    return true
  } catch (error) {
    return (error as NodeJS.ErrnoException).code !== 'ECONNREFUSED'
  } finally {
    socket.destroy()
  }
}
