// What the benchmarks share: the built program on real Postgres and Redis, in front of the reference catalog.
import { readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { type Postgres, startPostgres } from '../peers/postgres.ts'
import { Child, scratchFolder } from '../peers/process.ts'
import { startRedis } from '../peers/redis.ts'
import { startOptimizedCatalog } from '../peers/reference-catalog.ts'

const PROGRAM = join(import.meta.dirname, '../dist/cli/main.js')

export const BENCH_COLUMNS = [
  { id: 1, name: 'id', type: 'long', required: false },
  { id: 2, name: 'email', type: 'string', required: false },
  { id: 3, name: 'region', type: 'string', required: false },
]

/** Sends JSON, and throws unless the answer is a success. */
export type Send = <Result = unknown>(method: string, path: string, body?: unknown) => Promise<Result>

export interface Stage {
  readonly url: string
  readonly catalogUrl: string
  readonly postgres: Postgres
  readonly server: Child
  readonly token: string
  /** To Holdfast, as `user:bench`, who is an admin and may do everything in the catalog `lake`. */
  readonly send: Send
  /** To the catalog, round Holdfast. */
  readonly direct: Send
  /** Another process on the same store. `overrides` replace top-level keys of its configuration. */
  addReplica(overrides: object, nodeFlags?: readonly string[]): Promise<{ url: string; server: Child }>
}

export function sender(url: string, token = ''): Send {
  return async (method, path, body) => {
    const headers = { 'content-type': 'application/json', authorization: `Bearer ${token}` }
    const response = await fetch(url + path, { method, headers, body: JSON.stringify(body) })
    const text = await response.text()
    if (!response.ok) throw new Error(`${method} ${path} answered ${response.status}: ${text.slice(0, 500)}`)
    return text ? JSON.parse(text) : undefined
  }
}

/** `settings` replace top-level keys of the configuration. Postgres syncs its commits, as in production. */
export async function onStage<Result>(
  settings: object | ((catalogUrl: string) => object),
  measure: (stage: Stage) => Promise<Result>,
): Promise<Result> {
  const [catalog, postgres, redis] = [
    await startOptimizedCatalog(),
    await startPostgres([]),
    await startRedis(),
  ]
  const folder = scratchFolder('bench')
  const defaults = {
    listen: { port: 0 },
    database: postgres.url,
    redis: redis.url,
    catalogs: [{ name: 'lake', url: catalog.url }],
    auth: { clients: [{ id: 'bench', secret: 'bench' }] },
    access: { admin: 'user:bench' },
    reconcile: { every: 0 },
    log: { decisions: 'denied' },
  }
  const chosen = { ...defaults, ...(typeof settings === 'function' ? settings(catalog.url) : settings) }
  const servers: Child[] = []
  const addReplica = async (overrides: object, nodeFlags: readonly string[] = []) => {
    const file = join(folder, `holdfast-${servers.length}.json`)
    writeFileSync(file, JSON.stringify({ ...chosen, ...overrides }))
    const server = new Child(process.execPath, [...nodeFlags, PROGRAM, 'serve', '--config', file])
    servers.push(server)
    const [, url = ''] = await server.waitFor(/"url":"([^"]+)".*"listening"/)
    // From here on its log is read and thrown away, as a collector would have it off its hands.
    server.process.stdout?.removeAllListeners('data').resume()
    return { url, server }
  }
  try {
    const { url, server } = await addReplica({})
    const form = new URLSearchParams({
      grant_type: 'client_credentials',
      client_id: 'bench',
      client_secret: 'bench',
    })
    const granted = await fetch(`${url}/v1/oauth/tokens`, { method: 'POST', body: form })
    const { access_token: token } = (await granted.json()) as { access_token: string }
    const send = sender(url, token)
    await send('POST', '/api/v1/rules', { id: 'bench', allow: 'all', namespace: 'lake', to: 'user:bench' })
    return await measure({
      url,
      catalogUrl: catalog.url,
      postgres,
      server,
      token,
      send,
      direct: sender(catalog.url),
      addReplica,
    })
  } finally {
    await Promise.all(servers.map((server) => server.stop()))
    await Promise.all([catalog.stop(), postgres.stop(), redis.stop()])
    rmSync(folder, { recursive: true, force: true })
  }
}

/** In milliseconds. */
export async function timed(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now()
  await work()
  return performance.now() - start
}

export const median = (values: readonly number[]): number =>
  values.toSorted((a, b) => a - b)[values.length >> 1] ?? Number.NaN

/** Resident memory now, or at its peak. It reads /proc: Linux only. */
export function megabytes({ process }: { process: { pid?: number } }, field: 'VmRSS' | 'VmHWM'): number {
  const status = readFileSync(`/proc/${process.pid}/status`, 'utf8')
  return Math.round((Number(new RegExp(`${field}:\\s*(\\d+)`).exec(status)?.[1]) * 1024) / 1e6)
}
