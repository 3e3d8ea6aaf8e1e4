import { randomUUID } from 'node:crypto'
import { drizzle } from 'drizzle-orm/postgres-js'
import pLimit from 'p-limit'
import postgres, { type Sql, type TransactionSql } from 'postgres'

type Work = (tx: Sql) => Promise<unknown>

export const CONNECTION_OPTIONS = {
  connect_timeout: 5,
  keep_alive: 10,
  // After a failover, a name may still lead to the old primary, which is now a standby.
  target_session_attrs: 'read-write',
  onnotice: () => {},
  connection: { application_name: 'holdfast' },
} as const

const POOL_OPTIONS = {
  ...CONNECTION_OPTIONS,
  max: 10,
  query_timeout: 60,
  // Firewalls and load balancers forget an idle connection without closing it.
  idle_timeout: 60,
  backoff: () => 0.2,
}

// A replica that is paused inside a transaction must not keep the head row from the others.
const LONGEST_PAUSE = '10s'
const LIMIT_PAUSES = `set local idle_in_transaction_session_timeout = '${LONGEST_PAUSE}'`
// A large statement gets this long to reach Postgres before it counts as unanswered.
const SLOWEST_BYTES_PER_MS = 1000

const STANDBY = '25006'
// A broken connection, and a server that is stopping or starting.
const DISCONNECTED = /^(08|57P)/

/** Connections to Postgres that are given up together. It knows which statements are still without an answer. */
export class Pool {
  /** As much of a client as Drizzle uses. */
  readonly sql: Sql
  /** `suspect` once a statement has failed as if the server were gone. A `broken` pool must be replaced. */
  state: 'sound' | 'suspect' | 'broken' = 'sound'
  /** When Postgres last answered on any of its connections, on the `performance.now()` clock. */
  answeredAt = Number.NEGATIVE_INFINITY
  private readonly client: Sql
  // Statements queue here and not in the driver, so that one that waits its turn is not taken for lost.
  private readonly withConnection = pLimit(POOL_OPTIONS.max)
  /** Each with the time by which it should have arrived. */
  private readonly unanswered = new Map<object, number>()
  /** Starts each statement, so that Postgres can say which of them it is running. */
  private readonly tag = `/* ${randomUUID().slice(0, 8)} */`

  constructor(url: string) {
    this.client = postgres(url, POOL_OPTIONS)
    this.sql = this.forDrizzle(this.client)
    // This sets how the driver passes dates and JSON.
    drizzle(this.sql)
  }

  /** The result counts the statements that are unanswered now, and still are. */
  markUnanswered(): () => number {
    const marked = [...this.unanswered].flatMap(([each, due]) => (due <= performance.now() ? each : []))
    return () => marked.filter((each) => this.unanswered.has(each)).length
  }

  /** The most of this pool's statements that Postgres may be running, asked through another client. */
  async countRunning(probe: Sql): Promise<number> {
    const { count } = await probe`
      select 1 from pg_stat_activity
      where datname = current_database()
        and (state = 'disabled' or state = 'active' and wait_event is distinct from 'ClientRead'
          and (starts_with(query, ${this.tag}) or query = 'commit'))`
    return count
  }

  /**
   * Ends the sessions of paused or vanished replicas that keep a lock from this pool. Postgres's own limit misses one
   * that stopped halfway through a statement.
   */
  async endStalledBlockers(probe: Sql): Promise<void> {
    await probe`
      select pg_terminate_backend(pid) from pg_stat_activity
      where usename = current_user and application_name = current_setting('application_name')
        and wait_event_type = 'Client' and state_change < clock_timestamp() - ${LONGEST_PAUSE}::interval
        and pid in (
          select unnest(pg_blocking_pids(pid)) from pg_stat_activity
          where datname = current_database() and wait_event_type = 'Lock')`
  }

  /** Once the pool has ended. Postgres may never hear of that, and its sessions would keep their locks. */
  async endSessions(probe: Sql): Promise<void> {
    await probe`select pg_terminate_backend(pid) from pg_stat_activity where starts_with(query, ${this.tag})`
  }

  /** Calls back once it listens, and again whenever its connection has been replaced. */
  async listen(channel: string, callback: () => void): Promise<void> {
    await this.client.listen(channel, callback, callback)
  }

  /** What has not finished in that time fails, and so does every later statement. */
  end(seconds: number): Promise<void> {
    return this.client.end({ timeout: seconds })
  }

  private forDrizzle(client: Sql | TransactionSql): Sql {
    const unsafe = (text: string, parameters: (string | string[])[], options?: { prepare?: boolean }) => {
      const query = client.unsafe(`${this.tag} ${text}`, parameters, options)
      const bytes = parameters.flat().reduce((sum, value) => sum + (value?.length ?? 0), text.length)
      const send = (statement: () => PromiseLike<unknown>) => {
        const watch = () => this.watch(statement(), bytes)
        return client === this.client ? this.withConnection(watch) : watch()
      }
      return {
        // biome-ignore lint/suspicious/noThenProperty: like the driver's query, it is sent when it is awaited
        then: (...handlers: []) => send(() => query).then(...handlers),
        values: () => send(() => query.values()),
      }
    }
    const begin = (work: Work) => this.withConnection(() => this.transaction(work))
    return { options: this.client.options, unsafe, begin } as unknown as Sql
  }

  private async watch(statement: PromiseLike<unknown>, bytes: number): Promise<unknown> {
    this.unanswered.set(statement, performance.now() + bytes / SLOWEST_BYTES_PER_MS)
    try {
      const rows = await statement
      this.answeredAt = performance.now()
      return rows
    } catch (error) {
      const code = error instanceof postgres.PostgresError ? error.code : undefined
      if (code === STANDBY) this.state = 'broken'
      else if (this.state === 'sound' && (!code || DISCONNECTED.test(code))) this.state = 'suspect'
      throw error
    } finally {
      this.unanswered.delete(statement)
    }
  }

  private async transaction(work: Work): Promise<unknown> {
    const [begin, commit] = [{}, {}]
    let hasEnded = false
    this.unanswered.set(begin, 0)
    try {
      return await this.client.begin(async (client) => {
        this.unanswered.delete(begin)
        // If this fails, so does the next statement.
        client.unsafe(LIMIT_PAUSES).catch(() => {})
        // A lost connection ends the transaction before its work.
        return work(this.forDrizzle(client)).finally(() => hasEnded || this.unanswered.set(commit, 0))
      })
    } finally {
      hasEnded = true
      for (const each of [begin, commit]) this.unanswered.delete(each)
    }
  }
}
