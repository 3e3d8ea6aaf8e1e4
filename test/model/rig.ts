// Two real replicas and a Ranger poller. The `driver` can be stopped before any step of a request that writes to
// the store or the catalog. They share no locks, as if Redis were lost: the journal alone must keep the promises.
import { AsyncLocalStorage } from 'node:async_hooks'
import { subscribe } from 'node:diagnostics_channel'
import { recoverHolds } from '../../src/reconcile/recover-holds.ts'
import { SteppedEngine, TRINO } from '../support/engine.ts'
import { checkRangerFeed } from './engines.ts'
import { allowEveryone } from './promises.ts'

const PATIENT_MS = 60_000
const IMPATIENT_MS = 50

const inRequest = new AsyncLocalStorage()
subscribe('http.server.request.start', () => inRequest.enterWith(true))

export const RIG_SETTINGS = {
  redis: undefined,
  engines: [{ ...TRINO, pollHold: '5ms', liveFor: '1h' }],
  holds: { queue: '20ms', doubt: '0s' },
  replicas: { lease: '10m' },
  shutdown: { grace: '0s' },
  log: { decisions: 'none' },
}

export class Rig {
  constructor(lab) {
    this.lab = lab
    this.witness = lab
    this.engine = new SteppedEngine(lab.url)
  }

  async start() {
    await allowEveryone(this.lab)
    await this.engine.catchUp()
    await this.startDriver()
    return this
  }

  checkEngine(table, name) {
    checkRangerFeed(this.engine.document, table, name)
  }

  /** Runs `work` while the engine polls or, if it lags, while nothing waits long for it. */
  async withEngine(isLagging, work) {
    this.setDeadline(isLagging ? IMPATIENT_MS : PATIENT_MS)
    let isPolling = !isLagging
    const polling = (async () => {
      while (isPolling) await this.engine.poll()
    })()
    return work().finally(() => {
      isPolling = false
      this.setDeadline(PATIENT_MS)
      return polling
    })
  }

  /** Calls `interrupt` before that step of the next change through the driver, which waits for it. */
  stopAt(step, interrupt) {
    this.trap = interrupt && { left: step, interrupt }
  }

  /** The driver's request never goes on, and the replica is replaced. */
  async crash() {
    await this.driver.close()
    await this.startDriver()
  }

  /** The witness takes the driver for dead, as it would once a paused process's lease had ended. */
  async recoverFromDriver() {
    const { replica } = this.witness.context
    replica.liveIds = async () => new Set([replica.id])
    await this.recover(this.witness).finally(() => delete replica.liveIds)
  }

  async recover(...replicas) {
    for (let round = 0; round < 10; round++) {
      for (const { context } of [this.driver, this.witness]) await context.ledger.catchUp()
      if (this.witness.context.ledger.snapshot.holds.length === 0) return
      for (const { context } of replicas) await recoverHolds(context)
    }
  }

  setDeadline(milliseconds) {
    for (const { context } of [this.driver, this.witness]) context.config.holds.deadline = milliseconds
  }

  async startDriver() {
    this.driver = await this.lab.addReplica()
    const { ledger, replica, upstreams } = this.driver.context
    const gate = (target, method, isStep = (..._) => true) => {
      const original = target[method].bind(target)
      target[method] = async (...args) => {
        const { trap } = this
        // Background jobs have no request.
        if (trap && inRequest.getStore() && isStep(...args) && trap.left-- === 0) {
          this.trap = undefined
          await trap.interrupt()
        }
        return original(...args)
      }
    }
    gate(ledger, 'write')
    gate(replica, 'publish')
    gate(upstreams[0].connection, 'send', (_, { method }) => method !== 'GET')
  }
}
