// Two replicas that can each run an earlier commit or this build, with the services that they depend on.
import { mkdirSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import postgres from 'postgres'
import { startPostgres } from '../../peers/postgres.ts'
import { Child, freePort, run, scratchFolder } from '../../peers/process.ts'
import { startRedis } from '../../peers/redis.ts'
import { startReferenceCatalog } from '../../peers/reference-catalog.ts'
import { startTcpRelay } from '../../peers/tcp-relay.ts'
import { Client, ok } from '../support/client.ts'

export const LEASE_MS = 5000
const ROOT = join(import.meta.dirname, '../..')
const USERS = ['admin', 'etl', 'ada', 'bob', 'carl', 'eve']
const PATIENCE_MS = 60_000

export async function until(what, condition) {
  for (const deadline = Date.now() + PATIENCE_MS; !(await condition()); await sleep(50))
    if (Date.now() > deadline) throw new Error(`gave up waiting until ${what}`)
}

async function buildCommit(ref, folder) {
  const [archive, tree] = [join(folder, 'old.tar'), join(folder, 'old')]
  mkdirSync(tree)
  await run('git', ['archive', '--output', archive, '--end-of-options', ref], { cwd: ROOT })
  await run('tar', ['-xf', archive, '-C', tree])
  // Its `prepare` script builds it.
  await run('npm', ['ci', '--no-audit', '--no-fund'], { cwd: tree })
  return tree
}

async function signIn(url, id) {
  const form = `grant_type=client_credentials&client_id=${id}&client_secret=${id}-secret`
  const { body } = await ok(new Client(url).post('/v1/oauth/tokens', form))
  return new Client(url, { prefix: 'lake', token: body.access_token })
}

/** One place behind a load balancer, which sends requests only while `isUp`. */
class Replica {
  isUp = false
  inFlight = 0

  constructor(trees, file, settings, toPostgres) {
    Object.assign(this, { trees, file, settings, toPostgres })
    this.url = `http://127.0.0.1:${settings.listen.port}`
  }

  /** `release` is `old` or `new`. Users keep the tokens that the first one gave them. */
  async start(release) {
    const replicas = { lease: `${LEASE_MS}ms`, ...(release === 'new' && { outage: '10m' }) }
    writeFileSync(this.file, JSON.stringify({ ...this.settings, replicas }))
    const program = join(this.trees[release], 'dist/cli/main.js')
    this.release = release
    this.child = new Child(process.execPath, [program, 'serve', '--config', this.file])
    await this.child.waitFor(/"listening"/)
    this.clients ??= Object.fromEntries(
      await Promise.all(USERS.map(async (id) => [id, await signIn(this.url, id)])),
    )
    await this.admit()
  }

  /** The answer to `call`, which is given the user's client. Its status is 0 if there was none. */
  async ask(user, call) {
    this.inFlight++
    const answer = await call(this.clients[user]).catch((error) => ({ status: 0, text: String(error) }))
    this.inFlight--
    return answer
  }

  async admit() {
    const isReady = async () => (await this.ask('ada', (ada) => ada.get('/readyz'))).status === 200
    await until('the replica is ready', isReady)
    this.isUp = true
  }

  async drain() {
    this.isUp = false
    await until('the replica is idle', () => this.inFlight === 0)
  }

  async upgrade() {
    await this.drain()
    await this.child.stop()
    await this.start('new')
  }
}

/** Both replicas start on `ref`. `stops` is filled with what the caller must run afterwards, in reverse. */
export async function startCluster(ref, stops) {
  const started = async (starting) => {
    const service = await starting
    stops.push(service.stop)
    return service
  }
  const folder = scratchFolder('upgrade')
  stops.push(() => rmSync(folder, { recursive: true, force: true }))
  const trees = { old: await buildCommit(ref, folder), new: ROOT }
  const catalog = await started(startReferenceCatalog())
  const database = await started(startPostgres())
  const redis = await started(startRedis())

  const replicas = []
  for (const name of ['first', 'second']) {
    const toPostgres = await started(startTcpRelay(database.url))
    const settings = {
      listen: { port: await freePort() },
      database: toPostgres.url,
      redis: redis.url,
      catalogs: [{ name: 'lake', url: catalog.url }],
      auth: { clients: USERS.map((id) => ({ id, secret: `${id}-secret` })) },
      access: { admin: 'user:admin' },
      holds: { deadline: `${2 * LEASE_MS}ms` },
      log: { decisions: 'none' },
    }
    const replica = new Replica(trees, join(folder, `${name}.json`), settings, toPostgres)
    stops.push(() => replica.child?.stop('SIGKILL'))
    await replica.start('old')
    replicas.push(replica)
  }

  const sql = postgres(database.url, { max: 1 })
  stops.push(() => sql.end())
  return {
    replicas,
    direct: new Client(catalog.url),
    /** For each replica that writers wait for: whether it is old, has a ticket, and has nothing else. */
    rows: () => sql`
      select format = 0 as "isOld", ticket is not null as "hasTicket", ticket_from < now() as "isOnTicket"
      from replicas where lease_until > now()`,
  }
}
