// A writer and a replica that can be cut off from Postgres, with a Redis of their own to go wrong.
import { rmSync } from 'node:fs'
import { Redis } from 'ioredis'
import { expect, onTestFinished, vi } from 'vitest'
import { scratchFolder } from '../../peers/process.ts'
import { startRedis } from '../../peers/redis.ts'
import { startTcpRelay } from '../../peers/tcp-relay.ts'
import { startLab } from './lab.ts'

async function command({ url }, ...words) {
  const client = new Redis(url)
  return client.call(...words).finally(() => client.disconnect())
}

/**
 * What can happen to Redis around a write. Each is set up while `remote` has a ticket, and gives what happens before
 * the write and after it. The worst moment to bring back old data is after the revocation.
 */
export const REDIS_FATES = {
  up: async () => ({}),
  flushed: async ({ redis }) => ({ before: () => command(redis, 'flushall') }),
  async 'restarted from an old dump'({ redis }) {
    await command(redis, 'save')
    return { after: () => redis.stop().then(redis.start) }
  },
  async 'failed over for the writer alone'(partition) {
    const standby = await partition.promoteStandby()
    return { before: () => partition.moveRedis(standby, partition.writerToRedis) }
  },
  async 'failed over to a standby that missed the revocation'(partition) {
    const standby = await partition.promoteStandby()
    return { after: () => partition.moveRedis(standby, partition.writerToRedis, partition.remoteToRedis) }
  },
  async 'failed over and back'(partition) {
    const standby = await partition.promoteStandby()
    return { after: () => replicate(standby, partition.redis) }
  },
  'unreachable from the writer': async ({ writerToRedis }) => ({ before: writerToRedis.silence }),
}

/** `to` takes the data of `from`, and is then promoted. */
async function replicate(from, to) {
  await command(to, 'replicaof', '127.0.0.1', from.port)
  await expect.poll(() => command(to, 'info', 'replication')).toContain('master_link_status:up')
  await command(to, 'replicaof', 'no', 'one')
}

/** `lab` is the writer. `settings` are the lab's, and should have `replicas.outage`. `remote` also gets `overrides`. */
export async function startPartition(settings, overrides = {}) {
  const stops = []
  // Registered first, so that it runs after the lab has stopped.
  onTestFinished(async () => {
    for (const stop of stops.reverse()) await stop()
  })
  const started = async (starting) => {
    const service = await starting
    stops.push(service.stop)
    return service
  }
  const newRedis = () => {
    const folder = scratchFolder('dump')
    stops.push(() => rmSync(folder, { recursive: true, force: true }))
    return started(startRedis(() => [`dir ${folder}`, 'repl-diskless-sync no']))
  }

  const redis = await newRedis()
  const [writerToRedis, remoteToRedis] = [
    await started(startTcpRelay(redis.url)),
    await started(startTcpRelay(redis.url)),
  ]
  const lab = await startLab({ ...settings, redis: writerToRedis.url })
  const remoteToPostgres = await started(startTcpRelay(lab.settings.database))
  const remote = await lab.addReplica({
    ...overrides,
    database: remoteToPostgres.url,
    redis: remoteToRedis.url,
  })
  const { replica } = remote.context
  return {
    ...{ lab, remote, redis, writerToRedis, remoteToRedis, remoteToPostgres, newRedis },
    untilTicketed: () => expect.poll(() => replica.isInTouch && replica.ticketMs > 0).toBe(true),
    untilLeaseEnds: () => expect.poll(() => replica.hasLease).toBe(false),
    /** A second Redis with what the first has now, and nothing later. */
    async promoteStandby() {
      const standby = await newRedis()
      const newest = async () =>
        (await lab.context.replica.peers.read()).find(({ id }) => id === replica.id)?.ticket
      const ticket = await vi.waitUntil(newest, 30_000)
      await replicate(redis, standby)
      // A first standby gives its primary a new replication id, and so every replica a new ticket.
      if (!(await command(redis, 'info', 'replication')).includes(ticket.server.split('/')[1])) {
        await expect.poll(async () => (await newest())?.id ?? ticket.id).not.toBe(ticket.id)
        await replicate(redis, standby)
        await this.untilTicketed()
      }
      return standby
    },
    moveRedis(to, ...relays) {
      for (const relay of relays) {
        relay.refuse()
        relay.failOver(to.url)
      }
    },
  }
}
