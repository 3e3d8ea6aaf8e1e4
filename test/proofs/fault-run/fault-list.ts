// What can go wrong. Each fault has been mended by the time it resolves.
import { setTimeout as sleep } from 'node:timers/promises'
import { Redis } from 'ioredis'
import { LEASE_MS } from './cluster.ts'

const OUTAGE_MS = 2000
const PAST_THE_LEASE_MS = LEASE_MS * 1.5
const PAST_THE_TICKET_MS = LEASE_MS * 3

export function faultsOf({ anyReplica, replicas, postgres, redis, relay, provider }, plugin, random) {
  const replace = async (signal) => {
    const replica = anyReplica()
    await replica.stop(signal)
    await replica.start()
  }
  const interrupt = async (stop, start, milliseconds = OUTAGE_MS) => {
    await stop()
    await sleep(milliseconds)
    await start()
  }
  const disturbCatalog = (handle) => interrupt(() => relay.on(/./, handle), relay.reset)

  return {
    'kill -9 of a replica': () => replace('SIGKILL'),
    'SIGTERM of a replica': () => replace('SIGTERM'),
    'SIGSTOP of a replica, past its lease'() {
      const { process } = anyReplica().child
      return interrupt(
        () => process.kill('SIGSTOP'),
        () => process.kill('SIGCONT'),
        PAST_THE_LEASE_MS,
      )
    },
    'a replica cut off from Postgres alone, past its lease and its ticket'() {
      const { toPostgres } = anyReplica()
      return interrupt(toPostgres.silence, toPostgres.restore, PAST_THE_TICKET_MS)
    },
    'Postgres failed over, leaving silent connections'() {
      for (const { toPostgres } of replicas) toPostgres.failOver()
    },
    async 'Redis flushed'() {
      const client = new Redis(redis.url)
      for (let flushes = 0; flushes < 50; flushes++) await client.flushall().then(() => sleep(20))
      client.disconnect()
    },
    'Redis stopped': () => interrupt(redis.stop, redis.start),
    'Postgres restarted': () => interrupt(postgres.halt, postgres.start),
    'catalog slow': () => disturbCatalog(({ forward }) => sleep(random.below(500)).then(() => forward())),
    'catalog dropping connections': () =>
      disturbCatalog(async ({ forward }) => {
        const fate = random.pick(['lost', 'applied', 'answered', 'answered', 'answered', 'answered'])
        const answer = fate === 'lost' ? undefined : await forward()
        return fate === 'answered' ? answer : 'hang up'
      }),
    'Ranger plugin stalled': () => interrupt(plugin.stall, plugin.resume),
    async 'identity provider down, with new keys'() {
      provider.isDown = true
      await interrupt(provider.rotate, () => (provider.isDown = false))
    },
    'identity provider rotating keys': provider.rotate,
  }
}
