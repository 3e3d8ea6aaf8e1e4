import { randomUUID } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import { Redis } from 'ioredis'
import type { RedisConfig } from '../config/server.ts'
import { readTls } from '../config/tls.ts'
import type { Log } from '../log.ts'
import type { Metrics } from '../metrics.ts'
import type { Locks, Unlock } from './locks.ts'

const LIFETIME_MS = 3000
const CONNECT_MS = 2000
const ifOwner = (command: string) =>
  `if redis.call('get', KEYS[1]) == ARGV[1] then return redis.call(${command}) end`
const EXTEND = ifOwner(`'pexpire', KEYS[1], ${LIFETIME_MS}`)
const RELEASE = ifOwner("'del', KEYS[1]")

export class RedisLocks implements Locks {
  private constructor(
    private readonly redis: Redis,
    private readonly log: Log,
    private readonly metrics: Metrics,
  ) {}

  /** Succeeds while Redis is down, and keeps trying to connect. */
  static async open(config: RedisConfig, log: Log, metrics: Metrics): Promise<RedisLocks> {
    const redis = clientFor(config)
    redis.on('error', (err) => log.debug({ err }, 'Redis connection failed'))
    const connected = redis.connect().catch((err) => log.warn({ err }, 'Redis is not reachable'))
    // With no sentinel in reach, `connect` neither succeeds nor fails.
    await Promise.race([connected, sleep(CONNECT_MS, undefined, { ref: false })])
    return new RedisLocks(redis, log, metrics)
  }

  async tryLock(name: string): Promise<Unlock | undefined> {
    const key = `holdfast:lock:${name}`
    const owner = randomUUID()
    try {
      if (!(await this.redis.set(key, owner, 'PX', LIFETIME_MS, 'NX'))) return undefined
    } catch (err) {
      this.metrics.lockFailures.inc()
      this.log.warn({ err }, 'Redis is not answering; the journal alone orders this change')
      return async () => {}
    }
    // If either script fails, the lock runs out by itself.
    const run = (script: string) => this.redis.eval(script, 1, key, owner).catch(() => {})
    const extending = setInterval(run, LIFETIME_MS / 3, EXTEND)
    return async () => {
      clearInterval(extending)
      await run(RELEASE)
    }
  }

  async close(): Promise<void> {
    this.redis.disconnect()
  }
}

function clientFor({ url, sentinel, tls: files, ...login }: RedisConfig): Redis {
  const tls = files && readTls(files, 'redis.tls')
  const options = {
    ...login,
    ...(tls && { tls }),
    lazyConnect: true,
    enableOfflineQueue: false,
    commandTimeout: 1000,
    connectTimeout: CONNECT_MS,
  }
  if (!sentinel) return new Redis(url ?? '', options)
  return new Redis({
    ...options,
    name: sentinel.master,
    sentinels: sentinel.addresses,
    sentinelUsername: sentinel.username,
    sentinelPassword: sentinel.password,
    sentinelCommandTimeout: 1000,
    sentinelTLS: tls,
    enableTLSForSentinelMode: tls !== undefined,
    // A master that has been demoted keeps its connections, and refuses their writes.
    reconnectOnError: ({ message }) => message.startsWith('READONLY'),
    failoverDetector: true,
  })
}
