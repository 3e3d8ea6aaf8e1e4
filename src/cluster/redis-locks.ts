import { randomUUID } from 'node:crypto'
import type { Redis } from 'ioredis'
import type { Log } from '../log.ts'
import type { Metrics } from '../metrics.ts'
import type { Locks, Unlock } from './locks.ts'

const LIFETIME_MS = 3000
const ifOwner = (command: string) =>
  `if redis.call('get', KEYS[1]) == ARGV[1] then return redis.call(${command}) end`
const EXTEND = ifOwner(`'pexpire', KEYS[1], ${LIFETIME_MS}`)
const RELEASE = ifOwner("'del', KEYS[1]")

export class RedisLocks implements Locks {
  constructor(
    private readonly redis: Redis,
    private readonly log: Log,
    private readonly metrics: Metrics,
  ) {}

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
}
