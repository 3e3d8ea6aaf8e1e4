// Pins keep entries from eviction. A replica has one record for each holder, which nobody else writes.
import { LRUCache } from 'lru-cache'
import pLimit from 'p-limit'
import { listPins, newId, pinPrefix } from './layout.ts'
import { getJson, mapLimited, type Store } from './store.ts'

export interface Pin {
  readonly scope: string
  readonly holder: string
  /** In epoch milliseconds. */
  readonly until: number
}

const LONGEST_EXTENSION = 24 * 3_600_000
/** How far the replicas' clocks may differ. */
const SKEW = 30_000
/** A lapsed key stays in its record until a sweep has noted when it was used. */
const KEPT_LAPSED = 15 * 60_000
const REMEMBERED_KEYS = 200_000

type Row = readonly [key: string, found: number, until: number]

const lastUntil = (rows: readonly Row[]) => rows.reduce((last, [, , until]) => Math.max(last, until), 0)

class PinRecord {
  readonly rows = new Map<string, Row>()
  private stored: { path: string; until: number } | undefined
  private readonly inTurn = pLimit(1)
  private nextWrite: Promise<void> | undefined

  constructor(
    private readonly store: Store,
    private readonly prefix: string,
  ) {}

  /** Those who add while a write is under way share the next one. */
  add(rows: readonly Row[]): Promise<void> {
    for (const [key, found, until] of rows) {
      const [, lastFound = 0, pinnedUntil = 0] = this.rows.get(key) ?? []
      this.rows.set(key, [key, Math.max(found, lastFound), Math.max(until, pinnedUntil)])
    }
    this.nextWrite ??= this.inTurn(() => {
      this.nextWrite = undefined
      return this.write()
    })
    return this.nextWrite
  }

  private async write(): Promise<void> {
    for (const [key, , until] of this.rows.values())
      if (until < Date.now() - KEPT_LAPSED) this.rows.delete(key)
    const rows = [...this.rows.values()]
    const text = JSON.stringify(rows)
    const { stored } = this
    // A write that fails may still arrive, so its path is not used again.
    this.stored = undefined
    // Another replica may be about to remove a lapsed record. So it must be live before the write and after it.
    const livePath = () => (stored && Date.now() < stored.until + SKEW ? stored.path : undefined)
    let path = livePath()
    if (path) await this.store.put(path, text)
    if (!path || !livePath()) {
      path = this.prefix + newId()
      await this.store.put(path, text)
    }
    this.stored = { path, until: lastUntil(rows) }
  }
}

/** All replicas' pins. Keys are written `scope/key`. */
export interface PinSurvey {
  readonly pinned: ReadonlySet<string>
  readonly found: ReadonlyMap<string, number>
  /** The paths of the records that can be removed. */
  readonly lapsed: readonly string[]
}

export class Pins {
  /** A record that is forgotten here stays in the store until it lapses. */
  private readonly own = new LRUCache<string, { record: PinRecord }>({
    maxSize: REMEMBERED_KEYS,
    sizeCalculation: ({ record }) => Math.min(record.rows.size + 10, REMEMBERED_KEYS),
  })

  constructor(private readonly store: Store) {}

  add(pin: Pin, keys: readonly string[]): Promise<void> {
    const now = Date.now()
    const rows = keys.map((key): Row => [key, now, pin.until])
    return this.record(pin, rows)
  }

  async extend(pin: Pin): Promise<void> {
    const records = await listPins(this.store, pinPrefix(pin.scope, pin.holder))
    const rows = (await mapLimited(records, ({ path }) => this.rowsAt(path))).flat()
    const extended = rows.map(
      ([key, found]): Row => [key, found, Math.min(pin.until, found + LONGEST_EXTENSION)],
    )
    if (extended.length > 0) await this.record(pin, extended)
  }

  async survey(): Promise<PinSurvey> {
    // Taken first, so that a pin which is extended in time is never seen as lapsed.
    const now = Date.now()
    const survey = { pinned: new Set<string>(), found: new Map<string, number>(), lapsed: [] as string[] }
    await mapLimited(await listPins(this.store, 'pins/'), async ({ path, scope }) => {
      const rows = await this.rowsAt(path)
      if (lastUntil(rows) + 2 * SKEW < now) survey.lapsed.push(path)
      for (const [key, found, until] of rows) {
        const name = `${scope}/${key}`
        if (until > now) survey.pinned.add(name)
        survey.found.set(name, Math.max(found, survey.found.get(name) ?? 0))
      }
    })
    return survey
  }

  private record({ scope, holder }: Pin, rows: readonly Row[]): Promise<void> {
    const prefix = pinPrefix(scope, holder)
    const record = this.own.get(prefix)?.record ?? new PinRecord(this.store, prefix)
    const written = record.add(rows)
    // Only a new value is measured again.
    this.own.set(prefix, { record })
    return written
  }

  private async rowsAt(path: string): Promise<Row[]> {
    return (await getJson<Row[]>(this.store, path)) ?? []
  }
}
