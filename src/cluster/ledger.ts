import { EventEmitter } from 'node:events'
import pLimit from 'p-limit'
import { asHoldfastError, HoldfastError, storeFailed } from '../errors.ts'
import type { Cause } from '../policy/change.ts'
import type { Delta, Head } from '../store/delta.ts'
import { hasRevision, readEverything, readHead, readSince } from '../store/read.ts'
import type { Database, Store } from '../store/store.ts'
import { isPruned } from '../store/watermark.ts'
import { writeChanges, writeDelta } from '../store/write.ts'
import { Draft } from './draft.ts'
import { NeedsTombstones, recall, requireTombstones } from './recall.ts'
import { Snapshot } from './snapshot.ts'
import { type Deadline, timeLeft } from './wait.ts'

const CONSISTENT_READ = { isolationLevel: 'repeatable read', accessMode: 'read only' } as const

interface WriteOptions extends Cause {
  /** A number that the new revision must pass. */
  readonly above?: number
}

type Edit<Result> = (draft: Draft, tx: Database) => Result | Promise<Result>

/** Keeps this replica's snapshot in step with the store, and is the only way to change either. */
export class Ledger {
  /** When this replica last found the store restored from a backup, on the `performance.now()` clock. */
  restoredAt = Number.NEGATIVE_INFINITY
  private state = new Snapshot()
  private readonly events = new EventEmitter().setMaxListeners(0)
  // Writers queue here and not on the head row, where each would keep a connection from the readers.
  private readonly oneWriter = pLimit(1)

  /** `cooldownMs` is how long its snapshot must remember that a table has left a name. */
  constructor(
    private readonly store: Store,
    private readonly cooldownMs = 0,
  ) {}

  /** What this replica knows. To decide a request, use `Replica.current`, which checks the lease. */
  get snapshot(): Snapshot {
    return this.state
  }

  /**
   * Runs `edit` with the head row locked and the snapshot exactly at it, then stores the draft in the same
   * transaction. Whatever `edit` checks therefore still holds at commit, on every replica: each write is a
   * compare-and-set. It may await only statements on `tx`, as the embedded store has one connection.
   * It is run again if archived tombstones turn out to bear on its draft.
   */
  write<Result>(options: WriteOptions, edit: Edit<Result>): Promise<Result> {
    return this.writeOnce(options, edit).catch(async (error) => {
      if (!(error instanceof NeedsTombstones)) throw error
      await this.writeOnce(options, (draft, tx) => recall(tx, draft, error.ids))
      return this.write(options, edit)
    })
  }

  private writeOnce<Result>(options: WriteOptions, edit: Edit<Result>): Promise<Result> {
    return this.oneWriter(async () => {
      const { result, delta } = await this.transaction(async (tx) => {
        const head = await readHead(tx, 'update')
        await this.advance(tx, head)
        const draft = new Draft(this.state, head.now, options.above, head.format)
        const result = await edit(draft, tx)
        await requireTombstones(tx, draft)
        const delta = draft.toDelta()
        const stamp = { actor: options.actor, trigger: options.trigger, at: new Date(head.now) }
        if (delta) await writeDelta(tx, delta, this.state, stamp)
        await writeChanges(tx, draft.changes, (delta ?? head).version, stamp)
        return { result, delta }
      })
      if (delta) this.apply(delta)
      return result
    })
  }

  /** Brings the snapshot to at least the revision that the store had when this was called. */
  async catchUp(): Promise<void> {
    const snapshot = this.state
    const from = { revision: snapshot.revision, version: snapshot.version }
    const { revision } = await readHead(this.store.db).catch(rethrowUnavailable)
    if (revision === from.revision) return
    const delta = await this.transaction(
      async (tx) =>
        (await hasRevision(tx, from.revision)) ? readSince(tx, from, await readHead(tx)) : undefined,
      CONSISTENT_READ,
    )
    if (delta && snapshot === this.state) return this.apply(delta)
    await this.oneWriter(async () => {
      // Once reloaded, the snapshot can overtake this read, which would then pass for a restore and undo it.
      if (snapshot !== this.state) return
      await this.transaction(async (tx) => this.advance(tx, await readHead(tx)), CONSISTENT_READ)
    })
    await this.catchUp()
  }

  onChange(listener: () => void): void {
    this.events.on('change', listener)
  }

  /** Resolves when the snapshot next changes, or the deadline passes. */
  nextChange(limit: Deadline): Promise<void> {
    return new Promise((resolve) => {
      const finish = () => {
        clearTimeout(timer)
        this.events.off('change', finish)
        for (const signal of limit.signals) signal.removeEventListener('abort', finish)
        resolve()
      }
      const timer = setTimeout(finish, timeLeft(limit))
      this.events.on('change', finish)
      for (const signal of limit.signals) signal.addEventListener('abort', finish)
    })
  }

  private async advance(tx: Database, head: Head): Promise<void> {
    const from = { revision: this.state.revision, version: this.state.version }
    if (head.revision === from.revision) return
    if (await hasRevision(tx, from.revision)) return this.apply(await readSince(tx, from, head))
    // This replica is new, or so far behind that its revision is pruned, or the store was restored from a backup
    // and has lost what it remembers. An empty store's revision, 0, is in no log either.
    if (from.revision > 0 && !(await isPruned(tx, from.revision))) this.restoredAt = performance.now()
    this.state = await Snapshot.from(head, readEverything(tx, head, this.cooldownMs), this.cooldownMs)
    this.events.emit('change')
  }

  private apply(delta: Delta): void {
    this.state.apply(delta)
    this.events.emit('change')
  }

  private transaction<Result>(work: (tx: Database) => Promise<Result>, mode?: typeof CONSISTENT_READ) {
    // What `work` throws is a bug, unless a statement failed through the store's fault. The rest is the driver's.
    const run = (tx: Database) => work(tx).catch((error) => Promise.reject(asHoldfastError(error)))
    return this.store.db.transaction(run, mode).catch(rethrowUnavailable)
  }
}

function rethrowUnavailable(cause: unknown): never {
  throw cause instanceof HoldfastError ? cause : storeFailed(cause)
}
