import { mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { cached } from './cache.ts'
import { condaBin } from './install.ts'
import { SHORT_LIVED } from './jdk.ts'
import { mavenFile } from './maven.ts'
import { Child, freePort, run, scratchFolder } from './process.ts'
import { queryTrino, type TrinoSession } from './trino-client.ts'

/** The last server release on Maven Central. */
export const TRINO_VERSION = '476'

// The file group provider is in password-authenticators. The memory connector stands for another catalog.
const PLUGINS = ['iceberg', 'opa', 'ranger', 'password-authenticators', 'memory']

// Tuned for a short life on a small machine.
const JVM_OPTIONS = [
  '-Xmx3g',
  ...SHORT_LIVED,
  '-XX:ReservedCodeCacheSize=256M',
  '-XX:+UnlockDiagnosticVMOptions',
  '-XX:-BytecodeVerificationRemote',
  '-XX:+EnableDynamicAgentLoading',
  '-Djdk.attach.allowAttachSelf=true',
  '-Dfile.encoding=UTF-8',
]

export interface TrinoOptions {
  /** Contents by path, such as `etc/catalog/iceberg.properties`. */
  readonly files: Readonly<Record<string, string>>
  readonly env?: Readonly<Record<string, string>>
  /** Each user's groups. Trino takes them from a provider, never from the client. */
  readonly groups?: Readonly<Record<string, readonly string[]>>
}

export interface Trino {
  readonly url: string
  readonly child: Child
  /** The rows of a statement. A failed one rejects with Trino's message. */
  query(user: string, sql: string, session?: TrinoSession): Promise<unknown[][]>
  stop(): Promise<void>
}

/** What a catalog file needs to reach a warehouse of `file://` paths. */
export const LOCAL_STORAGE = 'fs.native-local.enabled=true\nlocal.location=/\n'

export async function startTrino({ files, env, groups = {} }: TrinoOptions): Promise<Trino> {
  const [home, jdk] = await Promise.all([installTrino(), condaBin('jdk24', ['openjdk=24'])])
  const folder = scratchFolder('trino')
  const port = await freePort()
  const url = `http://127.0.0.1:${port}`
  for (const [path, text] of Object.entries({ ...serverFiles(home, port, groups), ...files })) {
    mkdirSync(dirname(join(folder, path)), { recursive: true })
    writeFileSync(join(folder, path), text)
  }
  const child = new Child(
    join(jdk, 'java'),
    [
      ...JVM_OPTIONS,
      '-Dconfig=etc/config.properties',
      ...['-cp', join(home, 'lib', '*'), 'io.trino.server.TrinoServer'],
    ],
    { cwd: folder, env: { ...process.env, ...env } },
  )
  const stop = () => child.stop('SIGKILL').then(() => rmSync(folder, { recursive: true, force: true }))
  try {
    await child.waitFor(/SERVER STARTED/, 400_000)
    await untilReady(url)
  } catch (error) {
    await stop()
    throw error
  }
  return {
    url,
    child,
    query: (user, sql, session) => onceAnnounced(() => queryTrino(url, user, sql, session)),
    stop,
  }
}

/** For a few seconds after it starts, Trino's scheduler has not heard which catalogs its own node has. */
async function onceAnnounced(query: () => Promise<unknown[][]>): Promise<unknown[][]> {
  for (let attempt = 0; ; attempt++, await sleep(500)) {
    try {
      return await query()
    } catch (error) {
      if (attempt === 40 || !String(error).includes('No nodes available')) throw error
    }
  }
}

async function installTrino(): Promise<string> {
  return cached('trino', [TRINO_VERSION, PLUGINS], async (into) => {
    const archive = await mavenFile(`io.trino:trino-server:${TRINO_VERSION}:tar.gz`)
    // Plugins share jars through hard links, so all are unpacked before some are deleted.
    await run('tar', ['--extract', '--gzip', '--strip-components=1', '--file', archive, '--directory', into])
    for (const plugin of readdirSync(join(into, 'plugin'))) {
      if (!PLUGINS.includes(plugin)) rmSync(join(into, 'plugin', plugin), { recursive: true })
    }
  })
}

function serverFiles(
  home: string,
  port: number,
  groups: NonNullable<TrinoOptions['groups']>,
): Record<string, string> {
  const memberships = Object.entries(groups).flatMap(([user, own]) => own.map((group) => ({ user, group })))
  const membersOf = (name: string) =>
    memberships.filter(({ group }) => group === name).map(({ user }) => user)
  return {
    'etc/config.properties': [
      'node.environment=test',
      'node.bind-ip=127.0.0.1',
      'node.internal-address=127.0.0.1',
      `http-server.http.port=${port}`,
      'http-server.log.enabled=false',
      `discovery.uri=http://127.0.0.1:${port}`,
      `plugin.dir=${join(home, 'plugin')}`,
      'web-ui.enabled=false',
      'task.concurrency=1',
      'task.min-writer-count=1',
      'task.max-writer-count=1',
      'query.max-history=20',
    ].join('\n'),
    'etc/group-provider.properties': 'group-provider.name=file\nfile.group-file=etc/groups.txt\n',
    'etc/groups.txt': [...new Set(memberships.map(({ group }) => group))]
      .map((group) => `${group}:${membersOf(group).join(',')}\n`)
      .join(''),
  }
}

async function untilReady(url: string): Promise<void> {
  for (let attempt = 0; attempt < 600; attempt++, await sleep(100)) {
    const { starting } = (await (await fetch(`${url}/v1/info`)).json()) as { starting: boolean }
    if (!starting) return
  }
  throw new Error('Trino said that it had started, but never became ready.')
}
