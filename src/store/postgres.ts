import { setTimeout as sleep } from 'node:timers/promises'
import { drizzle } from 'drizzle-orm/postgres-js'
import postgres, { type Sql } from 'postgres'
import type { Log } from '../log.ts'
import { migrateAlone, requireSessions } from './migrate.ts'
import { CONNECTION_OPTIONS, Pool } from './pool.ts'
import { type Database, type Store, WRITES_CHANNEL } from './store.ts'

const PROBE = { ...CONNECTION_OPTIONS, max: 1, query_timeout: 5, cancel_timeout: 1, fetch_types: false }
// A replica renews its lease at least once a second.
const RECENT_MS = 2000

export async function openPostgres(
  url: string,
  leaseMs = Number.POSITIVE_INFINITY,
  log?: Log,
): Promise<Store> {
  await requireSessions(url)
  await migrateAlone(url)
  return new PostgresStore(url, Math.min(Math.max(leaseMs / 20, 250), 1000), log)
}

/**
 * After a failover or in a partition, connections go silent, and TCP takes many minutes to give up. So a statement
 * that stays unanswered is looked for through a new connection. If Postgres is not running it, the pool is replaced.
 * If Postgres cannot be asked, the pool is ended, and statements fail at once until it can.
 */
class PostgresStore implements Store {
  readonly isShared = true
  readonly db: Database
  isReachable = true
  private pool: Pool
  private onWrite: (() => void) | undefined
  private isClosed = false
  private lastAnswerAt = 0

  constructor(
    private readonly url: string,
    /** How long a statement may be unanswered before it is looked for. */
    private readonly patienceMs: number,
    private readonly log?: Log,
  ) {
    this.pool = new Pool(url)
    // Each statement goes to the pool that is in use by then.
    this.db = drizzle(new Proxy(this.pool.sql, { get: (_, member) => Reflect.get(this.pool.sql, member) }))
    void this.watch()
  }

  listen(onWrite: () => void): Promise<void> {
    this.onWrite = onWrite
    return this.pool.listen(WRITES_CHANNEL, onWrite)
  }

  close(): Promise<void> {
    this.isClosed = true
    return this.pool.end(2)
  }

  private async watch(): Promise<void> {
    while (!this.isClosed) {
      const { pool } = this
      const countStalled = pool.markUnanswered()
      await sleep(this.patienceMs, undefined, { ref: false })
      if (this.isClosed || (this.isReachable && pool.state === 'sound' && countStalled() === 0)) continue
      if (pool.state === 'suspect') pool.state = 'sound'
      // Not awaited: a probe that went out during a partition must not hold back the one that finds it over.
      void this.probe(pool, countStalled)
    }
  }

  private async probe(pool: Pool, countStalled: () => number): Promise<void> {
    const start = performance.now()
    const probe = postgres(this.url, PROBE)
    const isInUse = () => pool === this.pool && !this.isClosed
    try {
      if (!(await this.mustReplace(pool, probe, countStalled))) return await pool.endStalledBlockers(probe)
      if (!isInUse()) return
      this.replacePool()
      await pool.endSessions(probe)
    } catch (err) {
      // Old connections go on working when new ones are refused, as by a full pooler or after a change of password.
      const isAnswering = this.lastAnswerAt > start || pool.answeredAt > performance.now() - RECENT_MS
      if (isAnswering || !isInUse() || !this.isReachable) return
      this.log?.warn({ err }, 'Postgres is not reachable')
      this.isReachable = false
      void pool.end(0)
    } finally {
      await probe.end({ timeout: 0 })
    }
  }

  private async mustReplace(pool: Pool, probe: Sql, countStalled: () => number): Promise<boolean> {
    const running = await pool.countRunning(probe)
    this.lastAnswerAt = performance.now()
    if (!this.isReachable || pool.state === 'broken') return true
    if (countStalled() <= running) return false
    // The statement or its answer may have been on its way.
    await sleep(this.patienceMs, undefined, { ref: false })
    return countStalled() > (await pool.countRunning(probe)) && countStalled() > running
  }

  private replacePool(): void {
    this.log?.warn(
      this.isReachable ? 'replaced connections to Postgres that went silent' : 'Postgres is back',
    )
    void this.pool.end(0)
    const pool = new Pool(this.url)
    this.pool = pool
    this.isReachable = true
    if (this.onWrite) pool.listen(WRITES_CHANNEL, this.onWrite).catch(() => (pool.state = 'broken'))
  }
}
