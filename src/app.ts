// The one place that wires the parts together.
import type { RequestListener } from 'node:http'
import { aclJobs } from './acls/jobs.ts'
import { Authenticator } from './auth/authenticate.ts'
import { Clients } from './auth/clients.ts'
import { Guesses } from './auth/guesses.ts'
import { Confirmations } from './cluster/confirmations.ts'
import type { Context } from './cluster/context.ts'
import { Ledger } from './cluster/ledger.ts'
import { MemoryLocks } from './cluster/locks.ts'
import { RedisLocks } from './cluster/redis-locks.ts'
import { Replica } from './cluster/replica.ts'
import { repeat } from './cluster/wait.ts'
import type { Config } from './config/config.ts'
import { isRangerEngine } from './config/engines.ts'
import { timeHolds } from './holds/timing.ts'
import { ParseBudget } from './iceberg/parse-budget.ts'
import type { Log } from './log.ts'
import { Metrics } from './metrics.ts'
import { mirrorJobs } from './mirror/jobs.ts'
import { noticed } from './policy/change.ts'
import { identityJobs } from './reconcile/jobs.ts'
import { recoverHolds } from './reconcile/recover-holds.ts'
import { type Address, listen } from './server/listen.ts'
import { mainRoutes, monitoringRoutes } from './server/routes.ts'
import { Shutdown } from './server/shutdown.ts'
import { openStore, sharedSecret } from './store/open.ts'
import { Connection } from './upstream/connection.ts'
import { Upstream } from './upstream/upstream.ts'

export interface Holdfast {
  readonly url: string
  /** Where `/metrics` is, which is `url` unless it has a port of its own. */
  readonly metricsUrl: string
  readonly context: Context
  close(): Promise<void>
}

const RECOVERY_INTERVAL_MS = 500

export async function startHoldfast(config: Config, log: Log): Promise<Holdfast> {
  const shutdown = new Shutdown(config.shutdown.grace, log)
  try {
    const context = await openContext(config, log, shutdown)
    const guesses = new Guesses(config.limits.guessesPerMinute)
    const clients = new Clients(config.auth, await sharedSecret(context.db, 'tokens'), guesses)
    startJobs(context, shutdown)

    const open = async (address: Address, routes: RequestListener) => {
      const { url, close } = await listen(context, address, routes)
      shutdown.defer(() => close(shutdown.overdue))
      return url
    }
    const { metrics } = config
    const metricsUrl =
      metrics &&
      (await open({ ...metrics, host: metrics.host ?? config.listen.host }, monitoringRoutes(context)))
    const url = await open(config.listen, mainRoutes(context, new Authenticator(config, clients), guesses))
    return { url, metricsUrl: metricsUrl ?? url, context, close: () => shutdown.run(config.shutdown.delay) }
  } catch (error) {
    await shutdown.run(0)
    throw error
  }
}

async function openContext(config: Config, log: Log, shutdown: Shutdown): Promise<Context> {
  const { defer } = shutdown
  const metrics = new Metrics()
  const store = await openStore(config)
  defer(() => store.close())
  const locks = config.redis ? await RedisLocks.open(config.redis, log, metrics) : new MemoryLocks()
  defer(() => locks.close())
  const upstreams = config.catalogs.map((catalog) => new Upstream(new Connection(catalog, metrics)))
  const closeUpstreams = () => Promise.all(upstreams.map(({ connection }) => connection.close()))
  defer(closeUpstreams)
  // A stalled catalog must not keep the replica alive. Its holds pass to the others along with the lease.
  shutdown.overdue.addEventListener('abort', closeUpstreams)

  const ledger = new Ledger(store)
  const replica = new Replica(store, ledger, config.replicas.lease, log)
  timeHolds(ledger, replica, metrics)
  await replica.join()
  defer(() => replica.leave())
  if (config.engines.some(isRangerEngine)) {
    // A feed depends on the configuration too, which changes as replicas come and go.
    const refreshFeeds = (trigger: string) => ledger.write(noticed(trigger), (draft) => draft.takeVersion())
    await refreshFeeds('start')
    if (store.isShared) defer(() => refreshFeeds('stop'))
  }
  return {
    config,
    log,
    db: store.db,
    ledger,
    replica,
    confirmations: new Confirmations(store.db),
    locks,
    drivenHolds: new Set(),
    upstreams,
    metrics,
    parsing: new ParseBudget(config.limits.memoryQueue, () => metrics.shed.inc({ limit: 'heap' })),
    draining: shutdown.draining,
    closing: shutdown.closing,
  }
}

function startJobs(context: Context, { defer }: Shutdown): void {
  const recovery = { name: 'recovery', everyMs: RECOVERY_INTERVAL_MS, run: recoverHolds }
  for (const job of [recovery, ...identityJobs(context), ...mirrorJobs(context), ...aclJobs(context)]) {
    const onError = (err: unknown) => {
      context.metrics.jobFailures.inc({ task: job.name })
      context.log.warn({ err, job: job.name }, 'a background job failed')
    }
    defer(repeat(job.everyMs, () => job.run(context), onError))
  }
}
