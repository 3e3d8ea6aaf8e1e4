// Counts reads and refusals in memory, and writes them in batches. No request waits for it, or fails with it.
import pLimit from 'p-limit'
import type { Config } from '../config/config.ts'
import type { Log } from '../log.ts'
import type { Metrics } from '../metrics.ts'
import type { Rule } from '../policy/rule.ts'
import type { Database } from '../store/store.ts'
import { type Counted, type Read, type Refusal, Tally } from './tally.ts'
import { type Batch, writeBatch } from './write.ts'

export class Recorder {
  readonly isOn: boolean
  private tally: Tally
  /** A batch is sent again, unchanged, until the store has said that it has it. */
  private unconfirmed: Batch | undefined
  private batches = 0
  private hurried: Tally | undefined
  private readonly inTurn = pLimit(1)
  private readonly startedAt = Date.now()
  private sealedAt = this.startedAt
  private confirmedAt = this.startedAt
  private hasFailed = false

  constructor(
    private readonly db: Database,
    private readonly replica: string,
    private readonly config: Config['reads'],
    private readonly metrics: Metrics,
    private readonly log: Log,
  ) {
    this.isOn = config.record
    this.tally = this.newTally()
  }

  /** While its batches fail, the time from which the store lacks its reads. */
  get behindSince(): Date | undefined {
    return this.hasFailed ? new Date(this.confirmedAt) : undefined
  }

  /** `count` is 0 for a request that only goes on with a read, such as a byte range. */
  addRead(read: Read, count: 0 | 1): void {
    const now = Date.now()
    this.added(this.tally.addRead(read, count, now), 'reads', now)
  }

  addRefusal(refusal: Refusal): void {
    const now = Date.now()
    this.added(this.tally.addRefusal(refusal, now), 'refusals', now)
  }

  /** `rules` allowed someone to select. */
  addUses(rules: readonly Rule[]): void {
    const now = Date.now()
    for (const { kind, id } of rules) if (kind === 'allow') this.tally.allowUses.set(id, now)
  }

  /** Notes that some replica has served without recording, since the last batch. */
  addUnrecorded(): void {
    this.tally.addGap('unrecorded', { count: 0, first: this.sealedAt, last: Date.now() })
  }

  /** Writes even if nothing was counted, which shows that this replica still runs. */
  write(): Promise<void> {
    return this.inTurn(() => this.send(false))
  }

  /** For a report, which should have what this replica has counted. A failure is left to the next `write`. */
  flush(): Promise<void> {
    const sendAny = () => (this.unconfirmed || !this.tally.isEmpty ? this.send(false) : undefined)
    return this.inTurn(sendAny).catch(() => {})
  }

  /** Call it once the last request has ended. */
  async close(): Promise<void> {
    if (!this.isOn) this.addUnrecorded()
    try {
      await this.inTurn(() => this.send(true))
    } catch (err) {
      const tallies = [this.tally, ...(this.unconfirmed ? [this.unconfirmed.tally] : [])]
      const total = (pick: (tally: Tally) => Iterable<Counted>) =>
        tallies.flatMap((tally) => [...pick(tally)]).reduce((sum, { count }) => sum + count, 0)
      this.log.warn(
        { err, reads: total((tally) => tally.reads()), refusals: total((tally) => tally.refusals.values()) },
        'stopped with reads unrecorded',
      )
    }
  }

  private added(hadRoom: boolean, kind: 'reads' | 'refusals', now: number): void {
    const { tally } = this
    if (!hadRoom) {
      tally.addGap(kind, { count: 1, first: now, last: now })
      this.metrics.lostReads.inc({ kind })
    }
    if (!tally.isFilling || this.hurried === tally) return
    this.hurried = tally
    void this.flush()
  }

  private async send(isClosed: boolean): Promise<void> {
    if (this.unconfirmed) await this.confirm(this.unconfirmed)
    const { replica, tally, startedAt: first } = this
    this.tally = this.newTally()
    this.sealedAt = Date.now()
    await this.confirm({ replica, number: ++this.batches, tally, first, last: this.sealedAt, isClosed })
  }

  private async confirm(batch: Batch): Promise<void> {
    this.unconfirmed = batch
    const unkept = await writeBatch(this.db, batch).catch((error) => {
      this.hasFailed = true
      throw error
    })
    this.unconfirmed = undefined
    this.hasFailed = false
    this.confirmedAt = batch.last
    if (unkept > 0) this.metrics.lostReads.inc({ kind: 'refusals' }, unkept)
  }

  /** One fills while another is being written. */
  private newTally(): Tally {
    return new Tally(this.config.memory / 2)
  }
}
