// Which policy version each `ranger` engine has. A plugin's poll names the version it is running, so the
// poll that follows a download is its confirmation.
import { and, desc, eq, lt, ne, sql } from 'drizzle-orm'
import type { RangerEngine } from '../config/engines.ts'
import { updateIf } from '../store/bulk.ts'
import { engineInstances as instances } from '../store/schema/cluster.ts'
import { type Database, fromNow } from '../store/store.ts'

const FORGET_AFTER_MS = 24 * 3_600_000

export interface Poll {
  readonly engine: RangerEngine
  /** Two processes on one host have the same plugin id. The time of their last activation tells them apart. */
  readonly plugin: string
  readonly activation: string
  readonly version: number
}

export class Confirmations {
  private readonly highest = new Map<string, number>()

  constructor(private readonly db: Database) {}

  async pollArrived(poll: Poll): Promise<void> {
    const { engine, plugin, activation } = poll
    const liveUntil = fromNow(engine.pollHold + engine.liveFor)
    const state = { confirmed: poll.version, polling: true, liveUntil }
    if (!(await updateIf(this.db, instances, rowOf(poll), state))) {
      await this.db
        .insert(instances)
        .values({ engine: engine.name, plugin, activation, ...state })
        .onConflictDoNothing()
      await this.forgetPredecessor(poll)
    }
    // The store may be away by the time that a load needs this confirmation.
    await this.hasConfirmed(engine, poll.version)
  }

  async pollAnswered(poll: Poll, served: number | null): Promise<void> {
    const state = { served, polling: false, liveUntil: fromNow(poll.engine.liveFor) }
    await updateIf(this.db, instances, and(rowOf(poll), eq(instances.confirmed, poll.version)), state)
  }

  /** Most recently seen first. What they have confirmed is remembered, so it still counts while the store is away. */
  async instancesOf(engine: RangerEngine) {
    const seen = await this.db
      .select({
        plugin: instances.plugin,
        version: instances.confirmed,
        live: sql<boolean>`${instances.liveUntil} > clock_timestamp()`,
        liveUntil: instances.liveUntil,
      })
      .from(instances)
      .where(eq(instances.engine, engine.name))
      .orderBy(desc(instances.liveUntil))
    this.highest.set(engine.name, Math.max(this.highestOf(engine), lowestLive(seen) ?? seen[0]?.version ?? 0))
    return seen
  }

  /** The version that all live instances have, or undefined if the engine is silent. */
  async liveVersion(engine: RangerEngine): Promise<number | undefined> {
    return lowestLive(await this.instancesOf(engine))
  }

  /** Whether the engine has ever confirmed this version. Once it has, the store is not asked again. */
  async hasConfirmed(engine: RangerEngine, version: number): Promise<boolean> {
    if (version > this.highestOf(engine)) await this.instancesOf(engine)
    return version <= this.highestOf(engine)
  }

  private highestOf(engine: RangerEngine): number {
    return this.highest.get(engine.name) ?? 0
  }

  /** A process that activates a version, or restarts, comes back under a new activation time. */
  private async forgetPredecessor({ engine, plugin, activation, version }: Poll): Promise<void> {
    const ofEngine = eq(instances.engine, engine.name)
    const siblings = and(ofEngine, eq(instances.plugin, plugin), ne(instances.activation, activation))
    const predecessor = this.db
      .select({ activation: instances.activation })
      .from(instances)
      .where(and(siblings, sql`(not ${instances.polling} or ${instances.confirmed} < ${version})`))
      .orderBy(
        sql`${instances.served} = ${version} desc nulls last`,
        instances.polling,
        desc(instances.liveUntil),
      )
      .limit(1)
    await this.db.delete(instances).where(and(siblings, sql`${instances.activation} = (${predecessor})`))
    await this.db.delete(instances).where(and(ofEngine, lt(instances.liveUntil, fromNow(-FORGET_AFTER_MS))))
  }
}

const rowOf = ({ engine, plugin, activation }: Poll) =>
  and(eq(instances.engine, engine.name), eq(instances.plugin, plugin), eq(instances.activation, activation))

function lowestLive(seen: readonly { version: number; live: boolean }[]): number | undefined {
  const versions = seen.filter(({ live }) => live).map(({ version }) => version)
  return versions.length > 0 ? Math.min(...versions) : undefined
}
