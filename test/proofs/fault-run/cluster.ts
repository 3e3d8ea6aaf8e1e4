// Three replicas of the built program, with every service that they depend on.
import { rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { startPostgres } from '../../../peers/postgres.ts'
import { Child, freePorts, run, scratchFolder } from '../../../peers/process.ts'
import { startRedis } from '../../../peers/redis.ts'
import { startReferenceCatalog } from '../../../peers/reference-catalog.ts'
import { startTcpRelay } from '../../../peers/tcp-relay.ts'
import { Client } from '../../support/client.ts'
import { startRelay } from '../../support/relay.ts'
import { startProvider } from './provider.ts'

const PROGRAM = join(import.meta.dirname, '../../../dist/cli/main.js')
export const LEASE_MS = 4000
export const COOLDOWN_MS = 3000
export const FEED_SECRET = 'feed-secret'

function settingsFor({ redis, relay, provider: { issuer } }) {
  // Each engine is named for its kind, and signs in under that name.
  const engine = (kind) => ({
    name: kind,
    kind,
    identity: { iss: issuer, sub: kind },
    secret: FEED_SECRET,
    catalogs: { iceberg: 'lake' },
  })
  return {
    redis: redis.url,
    catalogs: [{ name: 'lake', url: relay.url, timeout: '5s' }],
    auth: { issuers: [{ issuer, audience: 'holdfast', jwksUri: issuer }] },
    access: { admin: 'user:admin' },
    engines: [engine('opa'), { ...engine('ranger'), pollHold: '1s', liveFor: '3s' }],
    replicas: { lease: `${LEASE_MS}ms`, outage: `${5 * LEASE_MS}ms` },
    // Longer than any fault: a rename that lands after its hold was released needs an admin.
    holds: { doubt: `${2 * LEASE_MS}ms`, cooldown: `${COOLDOWN_MS}ms` },
    log: { decisions: 'none' },
  }
}

export async function startCluster(random) {
  const [catalog, postgres, redis] = [
    await startReferenceCatalog(),
    await startPostgres(),
    await startRedis(),
  ]
  const [relay, provider] = [await startRelay(catalog.url), await startProvider()]
  const folder = scratchFolder('faults')
  const settings = settingsFor({ redis, relay, provider })

  async function startReplica(port) {
    const [file, toPostgres] = [join(folder, `${port}.json`), await startTcpRelay(postgres.url)]
    writeFileSync(file, JSON.stringify({ ...settings, database: toPostgres.url, listen: { port } }))
    const replica = {
      url: `http://127.0.0.1:${port}`,
      toPostgres,
      async start() {
        replica.child = new Child(process.execPath, [PROGRAM, 'serve', '--config', file])
        await replica.child.waitFor(/"listening"/)
        replica.isUp = true
      },
      stop(signal) {
        replica.isUp = false
        return replica.child.stop(signal)
      },
    }
    await replica.start()
    return replica
  }
  const replicas = await Promise.all(Object.values(await freePorts('a', 'b', 'c')).map(startReplica))
  const anyReplica = () => random.pick(replicas.filter(({ isUp }) => isUp))

  const backup = join(folder, 'backup.sql')
  const withBackup = (tool, ...flags) =>
    run(join(postgres.bin, tool), [...flags, '--file', backup, postgres.url])
  return {
    replicas,
    anyReplica,
    postgres,
    redis,
    relay,
    provider,
    direct: new Client(catalog.url),
    as: async (user, replica = anyReplica()) =>
      new Client(replica.url, { prefix: 'lake', token: await provider.tokenOf(user) }),
    backUp: () => withBackup('pg_dump', '--clean', '--if-exists'),
    restore: () => withBackup('psql', '-v', 'ON_ERROR_STOP=1', '--single-transaction'),
    /** What the replicas printed last, for those that ended without being told to. */
    crashes: () =>
      replicas
        .filter(({ isUp, child }) => isUp && (child.process.exitCode ?? child.process.signalCode) !== null)
        .map(({ child }) => child.output.slice(-3000)),
    async stop() {
      await Promise.all(replicas.map(({ child, toPostgres }) => child.stop('SIGKILL').then(toPostgres.stop)))
      await Promise.all([relay, provider, catalog, postgres, redis].map((service) => service.stop()))
      rmSync(folder, { recursive: true, force: true })
    },
  }
}
