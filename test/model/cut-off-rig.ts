// A writer, and a `remote` replica that can be cut off from Postgres alone. An `opa` engine loads tables through
// either, and always asks the remote one about its users.
import { setTimeout as sleep } from 'node:timers/promises'
import { expect } from 'vitest'
import { ok } from '../support/client.ts'
import { TRINO } from '../support/engine.ts'
import { opaClient, tableAt } from '../support/opa.ts'
import { REDIS_FATES, startPartition } from '../support/partition.ts'
import { checkOpaAnswers } from './engines.ts'
import { allowEveryone } from './promises.ts'

const LEASE_MS = 500
const MOST_ATTEMPTS = 10

/** The writer cannot revoke the ticket, and waits for the outage to end. */
const WAITED_OUT = ['failed over for the writer alone', 'unreachable from the writer']

// Only the remote replica has a short lease, so that a busy machine cannot cost the writer its own.
const SETTINGS = {
  engines: [{ ...TRINO, kind: 'opa' }],
  replicas: { lease: '5m', outage: '10m' },
  shutdown: { grace: '0s' },
  log: { decisions: 'none' },
}

export class CutOffRig {
  /** `fate` is one of `REDIS_FATES`. */
  constructor(fate) {
    this.fate = fate
  }

  async start() {
    const replicas = { lease: `${LEASE_MS}ms`, outage: WAITED_OUT.includes(this.fate) ? '4s' : '10m' }
    this.partition = await startPartition(SETTINGS, { replicas })
    const { lab, remote } = this.partition
    Object.assign(this, { lab, witness: lab, remote, opa: opaClient(remote) })
    await allowEveryone(lab)
    this.untouched = `${await lab.namespace('untouched')}.untouched`
    await ok(lab.etl.load(this.untouched))
    return this
  }

  checkEngine(table, name) {
    return checkOpaAnswers(this.opa, table, name)
  }

  /** Returns once the remote replica has been seen to serve on its ticket, with what is still to happen to Redis. */
  async cutOff() {
    const { partition } = this
    // A busy machine can cost it the ticket first, which is safe but shows nothing.
    for (let attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
      await this.reconnect()
      const events = await REDIS_FATES[this.fate](partition)
      partition.remoteToPostgres.refuse()
      await partition.untilLeaseEnds()
      if (await this.isServingOnTicket()) return events
    }
    throw new Error('the replica never served on its ticket')
  }

  /** Returns once the remote replica has a lease, and a ticket in the Redis that both replicas started with. */
  async reconnect() {
    const { partition } = this
    const { redis, writerToRedis, remoteToRedis, remoteToPostgres } = partition
    partition.moveRedis(redis, writerToRedis, remoteToRedis)
    remoteToPostgres.restore()
    await this.untilRedisAnswers()
    const { id } = this.remote.context.replica
    const { peers } = this.lab.context.replica
    // Redis extends only a ticket that it made and still has.
    const hasTicket = async () => {
      const ticket = (await peers.read()).find((row) => row.id === id && row.hasLease)?.ticket
      return Boolean(ticket) && (await peers.tickets.extend(ticket).catch(() => false))
    }
    await expect.poll(hasTicket).toBe(true)
    await expect.poll(() => this.remote.context.replica.outage.isValid).toBe(true)
    await partition.untilTicketed()
  }

  async isServingOnTicket() {
    const load = await this.remote.etl.load(this.untouched)
    const action = { operation: 'SelectFromColumns', resource: tableAt(this.untouched, { columns: ['id'] }) }
    const { body } = await this.opa.post('allow', 'eve', action)
    return !this.remote.context.replica.hasLease && load.status === 200 && body.result === true
  }

  /** Returns once the remote replica has put its ticket to Redis as it is now, and had time to act on the answer. */
  async untilRedisAnswers() {
    const { outage } = this.remote.context.replica
    await sleep(LEASE_MS / 2)
    await expect.poll(() => outage.held?.isFailing).toBe(false)
  }
}
