import { chownSync, existsSync, readdirSync, realpathSync, rmSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { ensureProgram } from './install.ts'
import { Child, freePort, run, scratchFolder } from './process.ts'

const DEBIAN_HOME = '/usr/lib/postgresql'
const NOBODY = 65_534
/** Root's own cache is in a home folder that `nobody` may not enter. */
const SYSTEM_CACHE = '/var/cache/holdfast'

export interface Postgres {
  /** Of the `postgres` database, as a superuser. */
  readonly url: string
  /** The folder with `pg_dump` and the other tools. */
  readonly bin: string
  /** Stops the server and keeps its data. */
  halt(): Promise<void>
  start(): Promise<void>
  stop(): Promise<void>
}

/** `settings` are `name=value`. By default it does not sync, which only power loss could show. */
export async function startPostgres(settings: readonly string[] = ['fsync=off']): Promise<Postgres> {
  // Postgres refuses to run as root.
  const user = process.getuid?.() === 0 ? { uid: NOBODY, gid: NOBODY } : undefined
  const initdb = await ensureProgram({
    name: 'initdb',
    title: 'Postgres',
    conda: ['postgresql=18'],
    folders: existsSync(DEBIAN_HOME)
      ? readdirSync(DEBIAN_HOME).map((major) => join(DEBIAN_HOME, major, 'bin'))
      : [],
    cache: user && SYSTEM_CACHE,
  })
  const bin = dirname(realpathSync(initdb))
  const folder = scratchFolder('postgres')
  if (user) chownSync(folder, user.uid, user.gid)
  const options = { ...user, cwd: folder }
  await run(
    initdb,
    ['-D', folder, '-U', 'postgres', '-A', 'trust', '-E', 'UTF8', '--locale=C', '--no-sync'],
    options,
  )

  const port = await freePort()
  const all = [
    `port=${port}`,
    'listen_addresses=127.0.0.1',
    'unix_socket_directories=',
    'max_connections=300',
    ...settings,
  ]
  let server: Child | undefined
  const start = async () => {
    server = new Child(
      join(bin, 'postgres'),
      ['-D', folder, ...all.flatMap((setting) => ['-c', setting])],
      options,
    )
    await server.waitFor(/ready to accept connections/)
  }
  const halt = async () => server?.stop('SIGINT')
  await start()
  const stop = () => halt().then(() => rmSync(folder, { recursive: true, force: true }))
  return { url: `postgres://postgres@127.0.0.1:${port}/postgres`, bin, start, halt, stop }
}
