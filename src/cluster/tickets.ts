// Redis as a second witness. Postgres alone cannot tell a replica that crashed from one that is cut off from it.
import { createHash, randomUUID } from 'node:crypto'
import type { Redis } from 'ioredis'
import type { Ticket } from '../store/schema/cluster.ts'

const KEPT_MS = 24 * 3_600_000

// A ticket's value is the end of its last extension on Redis's clock, negated once it is revoked. The server's ids
// change when it restarts or is promoted, either of which can bring back a ticket that was revoked.
const PRELUDE = `
  local info = redis.call('info', 'server') .. redis.call('info', 'replication')
  local server = info:match('run_id:(%x+)') .. '/' .. info:match('master_replid:(%x+)')
  local time = redis.call('time')
  local now = time[1] * 1000 + math.floor(time[2] / 1000)
  local function get(id) return tonumber(redis.call('hget', KEYS[1], id)) end
  local function set(id, value)
    redis.call('hset', KEYS[1], id, value)
    redis.call('pexpire', KEYS[1], ${KEPT_MS})
  end
  local function revoke(id)
    local ends = math.abs(get(id))
    set(id, -ends)
    return math.max(0, ends - now)
  end`

const CREATE = `set(ARGV[1], now) return server`
const EXTEND = `
  local ends = server == ARGV[2] and get(ARGV[1])
  if not ends or ends < 0 then return 0 end
  set(ARGV[1], math.max(ends, now + ARGV[3]))
  return 1`
// One that is missing may have been extended just before a flush.
const REVOKE = `
  if server ~= ARGV[2] then return nil end
  return get(ARGV[1]) and revoke(ARGV[1]) or tonumber(ARGV[3])`
const SURRENDER = `set(ARGV[1], -now)`
const REVOKE_ALL_BUT = `
  local kept, longest = {}, 0
  for _, id in ipairs(ARGV) do kept[id] = true end
  for _, id in ipairs(redis.call('hkeys', KEYS[1])) do
    if math.abs(get(id)) < now - ${KEPT_MS} then redis.call('hdel', KEYS[1], id)
    elseif not kept[id] then longest = math.max(longest, revoke(id)) end
  end
  return longest`

/** The tickets of one deployment. Every method throws if Redis does not answer. */
export class Tickets {
  /** When this replica last found another server answering, on the `performance.now()` clock. */
  serverChangedAt = Number.NEGATIVE_INFINITY
  private server: string | undefined
  private readonly key: string

  /** `storeSecret` tells apart deployments that share a Redis. */
  constructor(
    private readonly redis: Redis,
    storeSecret: Buffer,
  ) {
    this.key = `holdfast:tickets:${createHash('sha256').update(storeSecret).digest('hex').slice(0, 16)}`
  }

  async create(leaseMs: number): Promise<Ticket> {
    const id = randomUUID()
    return { id, server: (await this.run(CREATE, id)) as string, leaseMs }
  }

  /** For one more lease. False if it is revoked or gone, or this is not the server that made it. */
  async extend({ id, server, leaseMs }: Ticket): Promise<boolean> {
    return (await this.run(EXTEND, id, server, leaseMs)) === 1
  }

  /** How long its holder may still decide. Null if this is not the server that made it. */
  async revoke({ id, server, leaseMs }: Ticket): Promise<number | null> {
    return (await this.run(REVOKE, id, server, leaseMs)) as number | null
  }

  /** For a holder that has stopped deciding, so that nobody waits out its last extension. */
  async surrender({ id }: Ticket): Promise<void> {
    await this.run(SURRENDER, id)
  }

  /** How long any of their holders may still decide. */
  async revokeAllBut(kept: readonly Ticket[]): Promise<number> {
    return (await this.run(REVOKE_ALL_BUT, ...kept.map(({ id }) => id))) as number
  }

  private async run(script: string, ...values: (string | number)[]): Promise<unknown> {
    const whole = `${PRELUDE}\nlocal function main() ${script} end\nreturn { server, main() or false }`
    const [server, result] = (await this.redis.eval(whole, 1, this.key, ...values)) as [string, unknown]
    if (server !== (this.server ?? server)) this.serverChangedAt = performance.now()
    this.server = server
    return result
  }
}
