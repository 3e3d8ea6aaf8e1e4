// Five names in two namespaces, two of which differ only by case, the model of what is at them, and one step at a time.
import { expect } from 'vitest'
import { ok } from '../support/client.ts'
import { unique } from '../support/lab.ts'
import { KINDS, look } from './catalog.ts'
import { Model } from './model.ts'
import { checkAllows, checkSafety } from './promises.ts'

/** A `pause` is short. In a `stall`, another replica recovers the hold before the request goes on. */
export const FAULTS = ['pause', 'stall', 'crash']

export class World {
  history = []

  constructor(rig, random = undefined) {
    const [open, vault] = [unique('open'), unique('vault')]
    Object.assign(this, { rig, random, open, vault, direct: rig.lab.direct })
    this.names = [`${open}.a`, `${open}.b`, `${open}.c`, `${vault}.a`, `${open}.A`]
    this.model = new Model(vault)
  }

  async start() {
    for (const namespace of [this.open, this.vault]) await ok(this.direct.createNamespace(namespace))
    await this.rig.lab.rule({ deny: 'select', namespace: `lake.${this.vault}`, to: 'user:carl' })
    return this
  }

  /** Runs an action without faults or checks, to set a scene. */
  async arrange(action) {
    await ok(action.run(this.rig.witness, this))
    await this.observe(false)
  }

  /**
   * Runs an action through the driver, and checks the promises during its fault and after it. `rival` chooses
   * what the witness is asked meanwhile. Returns the status, and whether the action got as far as `step`.
   */
  async step(action, { fault = undefined, step = 0, rival = undefined, isEngineLagging = false } = {}) {
    this.history.push(`${action.label}${isEngineLagging ? ', engine lagging' : ''}`)
    return this.explaining(async () => {
      const before = await this.state()
      const outcome = await this.rig.withEngine(isEngineLagging, () =>
        this.perform(action, fault, step, rival),
      )
      const { status, wasInterrupted } = outcome
      this.history.push(`  answered ${status} ${outcome.reason ?? ''}`)
      await this.rig.recover(this.rig.driver, this.rig.witness)
      // A change that lands after its hold was released is, by design, one behind the proxy.
      const isLate =
        wasInterrupted && fault === 'stall' && !(action.isRename && status < 300 && !outcome.hadRival)
      await this.observe(action.isBehindProxy || isLate)

      expect(await this.rig.lab.holds(), 'P4: a hold was left open').toEqual([])
      const isAlone = !wasInterrupted || (fault === 'pause' && !outcome.hadRival)
      if (action.isRename && status >= 400 && status < 500 && isAlone)
        expect(await this.state(), 'P4: a refused rename changed something').toEqual(before)
      if (action.to && status === 204 && !outcome.hadRival)
        expect(this.model.at(action.to), 'P4: the rename did not happen').toBeDefined()
      if (action.arrivesAt && status < 300 && isAlone)
        expect(this.model.inAnyCaseAt(action.arrivesAt), 'two names differ only by case').toHaveLength(1)
      await checkSafety(this, this.history.length % 4 < 2 ? this.rig.driver : this.rig.witness)
      for (const replica of [this.rig.driver, this.rig.witness]) await checkAllows(this, replica)
      return outcome
    })
  }

  /** Adds the steps so far to any failure of `work`. */
  async explaining(work) {
    try {
      return await work()
    } catch (error) {
      error.message += `\n\nafter:\n${this.history.join('\n')}\n`
      throw error
    }
  }

  async perform(action, fault, step, rival) {
    const { rig } = this
    const outcome = { wasInterrupted: false, hadRival: false }
    const interrupt = async () => {
      outcome.wasInterrupted = true
      this.history.push(`  ${fault} before step ${step}`)
      if (fault === 'crash') await rig.crash()
      await checkSafety(this, rig.witness)
      if (fault !== 'pause') await rig.recoverFromDriver()
      await this.observe(false)
      const other = rival?.(this)
      if (!other) return
      outcome.hadRival = true
      this.history.push(`  meanwhile ${other.label}: ${(await other.run(rig.witness, this)).status}`)
      await this.observe(false)
      await checkSafety(this, rig.witness)
    }
    let interruption = Promise.resolve()
    rig.stopAt(
      step,
      fault &&
        (() => {
          interruption = interrupt()
          const resumed = interruption.catch(() => {})
          return fault === 'crash' ? new Promise(() => {}) : resumed
        }),
    )
    const response = await action.run(rig.driver, this).catch((error) => {
      if (fault !== 'crash' || !outcome.wasInterrupted) throw error
    })
    rig.stopAt(0, undefined)
    await interruption
    return { ...outcome, status: response?.status ?? 'nothing', reason: response?.error?.reason }
  }

  async observe(isBehindProxy) {
    const looks = this.names.flatMap((name) => KINDS.map((kind) => look(this.direct, name, kind)))
    this.model.observe((await Promise.all(looks)).filter(Boolean), isBehindProxy)
  }

  /** The tables and their rules. Allows on an empty name are left out: any look at it may sweep them away. */
  async state() {
    const isOurs = ({ table = '', allow }) =>
      this.names.some(
        (name) => table === `lake.${name}` && (!allow || this.model.inAnyCaseAt(name).length > 0),
      )
    return {
      tables: this.model.present.map(({ uuid, name, fields }) => ({ uuid, name, fields })),
      rules: (await this.rig.lab.policy()).rules.filter(isOurs),
    }
  }
}
