import { randomBytes } from 'node:crypto'
import { cpSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import postgres from 'postgres'
import { afterAll, afterEach, beforeAll, expect, inject, onTestFinished } from 'vitest'
import { Child, scratchFolder } from '../../peers/process.ts'
import { startHoldfast } from '../../src/app.ts'
import { configSchema } from '../../src/config/config.ts'
import { createLog } from '../../src/log.ts'
import { Client, ok } from './client.ts'
import { startRelay } from './relay.ts'

/** The built-in clients of every lab, with their groups. Each one's secret is `ID-secret`. */
export const PEOPLE = {
  admin: ['platform'],
  auditor: ['auditors'],
  steward: ['stewards'],
  etl: ['loaders'],
  ada: ['analysts'],
  carl: ['analysts', 'contractors'],
  eve: [],
  trino: [],
  reports: ['analysts'],
}

export const unique = (stem) => `${stem}_${randomBytes(4).toString('hex')}`

/** The command line of the real program, run from source. */
export const HOLDFAST = ['--import', 'tsx', join(import.meta.dirname, '../../src/cli/main.ts')]

/**
 * Holdfast, on a store of its own, in front of the real catalog with a fault relay between them.
 * `catalog` is merged into the one catalog, `lake`; other keys replace those of the configuration.
 * A `profile` makes the catalog play another. `directOptions` are for `direct`, the client that goes round Holdfast.
 */
export class Lab {
  logs = []
  stops = []

  async start(settings = {}) {
    const services = inject('services')
    const {
      catalog = {},
      upstream = services.catalog,
      profile = undefined,
      directOptions = profile?.clientOptions,
      postgresUrl = services.postgres,
      ...overrides
    } = settings
    this.folder = scratchFolder('lab')
    if (services.emptyDataDir) cpSync(services.emptyDataDir, join(this.folder, 'data'), { recursive: true })
    this.relay = await startRelay(upstream, profile)
    // A relay of its own, so that what a test does directly meets no fault and is not recorded.
    this.directRelay = profile && (await startRelay(upstream, profile))
    this.direct = new Client(this.directRelay?.url ?? upstream, directOptions)
    this.settings = {
      listen: { port: 0 },
      dataDir: join(this.folder, 'data'),
      ...(postgresUrl && { database: await createDatabase(postgresUrl), redis: services.redis }),
      access: { admin: 'group:platform', policyRead: 'group:auditors', catalogRead: 'group:stewards' },
      ...overrides,
      catalogs: (overrides.catalogs ?? [{ name: 'lake', ...catalog }]).map((each) => ({
        url: this.relay.url,
        ...profile?.settings,
        ...each,
      })),
      auth: {
        clients: Object.entries(PEOPLE).map(([id, groups]) => ({ id, secret: `${id}-secret`, groups })),
        ...overrides.auth,
      },
      // The catalog is shared, and tests count the requests that reach it.
      reconcile: { every: 0, ...overrides.reconcile },
      holds: { cooldown: '0s', ...overrides.holds },
    }
    return Object.assign(this, await this.addReplica())
  }

  /** A replica in this process: its `url`, `context` and `close`, and a client for each of `PEOPLE`. */
  async addReplica(overrides = {}) {
    const config = configSchema.parse({ ...this.settings, ...overrides })
    const holdfast = await startHoldfast(
      config,
      createLog('info', { write: (line) => this.logs.push(JSON.parse(line)) }),
    )
    this.stops.push(holdfast.close)
    return { ...holdfast, ...(await signInAll(holdfast.url, config)) }
  }

  /** A replica in a process of its own, which can be paused or killed through its `child`. */
  async spawnReplica(overrides = {}) {
    const settings = { ...this.settings, ...overrides }
    const child = this.launch(settings)
    const [, url] = await child.waitFor(/"url":"([^"]+)".*"listening"/)
    return { url, child, ...(await signInAll(url, configSchema.parse(settings))) }
  }

  /** The same, without waiting for it to start. */
  launch(settings = this.settings) {
    const file = join(this.folder, `${unique('config')}.json`)
    writeFileSync(file, JSON.stringify(settings))
    const child = new Child(process.execPath, [...HOLDFAST, 'serve', '--config', file])
    this.stops.push(() => child.stop('SIGKILL'))
    return child
  }

  async restart(overrides = {}) {
    await this.close()
    Object.assign(this, await this.addReplica(overrides))
  }

  /** A new namespace with these tables, made directly in the catalog. `etl` may do everything in it. */
  async namespace(...tables) {
    const name = unique('ns')
    await ok(this.direct.createNamespace(name))
    for (const table of tables) await ok(this.direct.create(`${name}.${table}`))
    await this.rule({ allow: 'all', namespace: `lake.${name}`, to: 'user:etl' })
    return name
  }

  /** Writes a rule, and gives it as it is stored. */
  rule = async (rule) => {
    const { warnings: _warnings, ...stored } = (await ok(this.admin.api('POST', '/rules', rule))).body
    return stored
  }

  /** The rules whose scope is exactly this `namespace.table`. */
  async rulesOn(name) {
    const table = `lake.${name}`
    const { items } = (
      await ok(this.admin.api('GET', `/rules?limit=1000&table=${encodeURIComponent(table)}`))
    ).body
    return items.filter((rule) => rule.table?.toLowerCase() === table.toLowerCase())
  }

  policy = async () => (await ok(this.admin.api('GET', '/policy'))).body
  holds = async () => (await ok(this.admin.api('GET', '/holds'))).body.items

  /** The findings of one kind that mention this `namespace.table`. */
  async findings(kind, name) {
    const { items } = (await ok(this.admin.api('GET', `/findings?kind=${kind}&limit=1000`))).body
    return items.filter((finding) => JSON.stringify(finding).includes(`lake.${name}`))
  }

  /** What renames and drops did in a namespace, oldest first. */
  async changesIn(namespace) {
    const { items } = (await ok(this.admin.api('GET', '/changes?limit=1000'))).body
    return items
      .filter(({ kind, table }) => !kind.startsWith('policy:') && table?.startsWith(`lake.${namespace}.`))
      .reverse()
  }

  /** The log lines that tell of a bug. Any that a test has not taken fail it when the lab stops. */
  takeBugs() {
    const isBug = (err) =>
      err && (['TypeError', 'ReferenceError'].includes(err.type) ? !err.cause : isBug(err.cause))
    const bugs = this.logs.filter(({ level, err }) => level === 'error' && isBug(err))
    this.logs = this.logs.filter((line) => !bugs.includes(line))
    return bugs
  }

  async stop() {
    await this.relay?.stop()
    await this.directRelay?.stop()
    for (const stop of this.stops.reverse()) await stop()
    if (this.folder) rmSync(this.folder, { recursive: true, force: true })
    expect(this.takeBugs()).toEqual([])
  }
}

/** One lab for the enclosing file or `describe`. `settings` may be an async function. Faults last one test. */
export function useLab(settings = {}) {
  const lab = new Lab()
  beforeAll(async () => void (await lab.start(typeof settings === 'function' ? await settings() : settings)))
  afterEach(() => lab.relay.reset())
  afterAll(() => lab.stop())
  return lab
}

/** A lab for the running test alone. */
export function startLab(settings = {}) {
  const lab = new Lab()
  onTestFinished(() => lab.stop(), 60_000)
  return lab.start(settings)
}

export async function signIn(url, id, secret = `${id}-secret`) {
  const form = new URLSearchParams({ grant_type: 'client_credentials', client_id: id, client_secret: secret })
  return (await ok(new Client(url).post('/v1/oauth/tokens', form.toString()))).body.access_token
}

async function signInAll(url, { auth, catalogs }) {
  const clients = {}
  for (const { id, secret } of auth.clients) {
    clients[id] = new Client(url, { prefix: catalogs[0].name, token: await signIn(url, id, secret[0]) })
  }
  return clients
}

async function createDatabase(serverUrl) {
  const name = unique('holdfast')
  const sql = postgres(serverUrl, { max: 1 })
  await sql`create database ${sql(name)}`
  await sql.end()
  return serverUrl.replace(/\/postgres$/, `/${name}`)
}
