import { rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { ensureProgram } from './install.ts'
import { Child, freePort, scratchFolder } from './process.ts'

export interface Redis {
  readonly url: string
  readonly port: number
  /** Starts it again, empty, on the same port. */
  start(): Promise<void>
  stop(): Promise<void>
}

/** `settings` gives lines of a configuration file for the chosen port. With `sentinel` lines, it is a Sentinel. */
export async function startRedis(settings = (_port: number): string[] => []): Promise<Redis> {
  const program = await ensureProgram({ name: 'redis-server', conda: ['redis-server'] })
  const port = await freePort()
  const lines = ['bind 127.0.0.1', `port ${port}`, ...settings(port)]
  const isSentinel = lines.some((line) => line.startsWith('sentinel '))
  let stop = async () => {}
  const start = async () => {
    const folder = scratchFolder('redis')
    const file = join(folder, 'redis.conf')
    writeFileSync(file, lines.join('\n'))
    const server = new Child(program, [file, ...(isSentinel ? ['--sentinel'] : ['--save', ''])], {
      cwd: folder,
    })
    stop = () => server.stop().then(() => rmSync(folder, { recursive: true, force: true }))
    await server.waitFor(/ready to accept connections|\+monitor/i)
  }
  await start()
  return { url: `redis://127.0.0.1:${port}`, port, start, stop: () => stop() }
}
