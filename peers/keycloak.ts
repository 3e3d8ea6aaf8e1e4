import { rmSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { cached } from './cache.ts'
import { java, SHORT_LIVED, withJava } from './jdk.ts'
import { mavenFile } from './maven.ts'
import { Child, freePort, run, scratchFolder } from './process.ts'

export const KEYCLOAK_VERSION = '26.7.3'

const ADMIN = { username: 'admin', password: 'holdfast-test-secret' }
// With health and metrics off, there is no management port.
const BUILD_OPTIONS = ['--db=dev-mem', '--health-enabled=false', '--metrics-enabled=false']
const JVM_OPTIONS = ['-Xmx1g', ...SHORT_LIVED, '-Djava.net.preferIPv4Stack=true']
// What `kc.sh` passes. That script is not used to start the server, since killing it would leave Java running.
const LAUNCHER_OPTIONS = [
  ...['util', 'util.concurrent', 'security', 'lang'].map(
    (name) => `--add-opens=java.base/java.${name}=ALL-UNNAMED`,
  ),
  '-Djava.util.concurrent.ForkJoinPool.common.threadFactory=io.quarkus.bootstrap.forkjoin.QuarkusForkJoinWorkerThreadFactory',
  '-Djava.util.logging.manager=org.jboss.logmanager.LogManager',
]

export interface Keycloak {
  readonly url: string
  /** Calls the admin API, at a path under `/admin/realms`. A refusal rejects. */
  admin(method: string, path: string, body?: unknown): Promise<unknown>
  stop(): Promise<void>
}

/** An identity provider on loopback, with an empty database in memory. */
export async function startKeycloak(): Promise<Keycloak> {
  const home = await installKeycloak()
  const folder = scratchFolder('keycloak')
  const port = await freePort()
  const url = `http://127.0.0.1:${port}`
  const env = {
    ...process.env,
    KC_BOOTSTRAP_ADMIN_USERNAME: ADMIN.username,
    KC_BOOTSTRAP_ADMIN_PASSWORD: ADMIN.password,
  }
  const child = new Child(
    await java(),
    [
      ...JVM_OPTIONS,
      ...LAUNCHER_OPTIONS,
      ...[`-Dkc.home.dir=${home}`, `-Djava.io.tmpdir=${folder}`],
      ...['-cp', join(home, 'lib', 'quarkus-run.jar'), 'io.quarkus.bootstrap.runner.QuarkusEntryPoint'],
      ...['start', '--optimized', `--hostname=${url}`],
      ...['--http-enabled=true', '--http-host=127.0.0.1', `--http-port=${port}`],
      // A local cache opens no cluster port.
      ...['--cache=local', '--http-management-host=127.0.0.1'],
    ],
    { cwd: folder, env },
  )
  const stop = () => child.stop('SIGKILL').then(() => rmSync(folder, { recursive: true, force: true }))
  try {
    await child.waitFor(/Listening on: http/, 400_000)
    await untilReady(url)
  } catch (error) {
    await stop()
    throw error
  }
  return { url, admin: (method, path, body) => callAdmin(url, method, path, body), stop }
}

function installKeycloak(): Promise<string> {
  return cached('keycloak', [KEYCLOAK_VERSION, BUILD_OPTIONS], async (into) => {
    const archive = await mavenFile(`org.keycloak:keycloak-quarkus-dist:${KEYCLOAK_VERSION}:tar.gz`)
    await run('tar', ['--extract', '--gzip', '--strip-components=1', '--file', archive, '--directory', into])
    await run(join(into, 'bin', 'kc.sh'), ['build', ...BUILD_OPTIONS], {
      env: { ...(await withJava()), JAVA_OPTS: JVM_OPTIONS.join(' ') },
    })
  })
}

/** Keycloak listens while it is still setting up its database. */
async function untilReady(url: string): Promise<void> {
  for (let attempt = 0; ; attempt++, await sleep(500)) {
    try {
      return void (await callAdmin(url, 'GET', '/master'))
    } catch (error) {
      if (attempt === 600) throw error
    }
  }
}

async function callAdmin(url: string, method: string, path: string, body?: unknown): Promise<unknown> {
  // An admin's token lasts a minute, so each call has its own.
  const granted = await send(`${url}/realms/master/protocol/openid-connect/token`, {
    method: 'POST',
    body: new URLSearchParams({ grant_type: 'password', client_id: 'admin-cli', ...ADMIN }),
  })
  const { access_token: token } = granted as { access_token: string }
  const headers = { authorization: `Bearer ${token}`, 'content-type': 'application/json' }
  return send(`${url}/admin/realms${path}`, { method, headers, body: JSON.stringify(body) })
}

async function send(url: string, init: RequestInit): Promise<unknown> {
  const response = await fetch(url, init)
  const text = await response.text()
  if (!response.ok) throw new Error(`Keycloak answered ${response.status} to ${url}: ${text}`)
  return text ? JSON.parse(text) : undefined
}
