// The bounded cache of rewritten files, in a folder or in a bucket that replicas share.
import { rm } from 'node:fs/promises'
import { join } from 'node:path'
import type { Readable } from 'node:stream'
import type { S3Config } from '../../config/filtered-reads.ts'
import type { Log } from '../../log.ts'
import type { Metrics } from '../../metrics.ts'
import { s3Client } from '../s3-client.ts'
import { Bucket } from './bucket.ts'
import { withClaim } from './claims.ts'
import { Entries, type Entry } from './entries.ts'
import { Folder } from './folder.ts'
import { isHash, newId, ROOT } from './layout.ts'
import { type Pin, Pins } from './pins.ts'
import { Room } from './room.ts'
import { type Content, type Range, type Store, sizeOf, storeFailure } from './store.ts'

export type { Entry, Pin }

export interface Made<Facts> {
  /** Stored as JSON. */
  readonly facts: Facts
  readonly file: { readonly name: string; readonly content: Content } | undefined
}

const SWEEP_INTERVAL = 10 * 60_000
/** An entry whose pin has lapsed can be evicted as soon as it is made. */
const ATTEMPTS = 2

/** A bucket that cannot be reached does not stop a replica from starting. It fails the reads that need it. */
export async function openCache(
  options: { place: string; s3: S3Config; size: number },
  metrics: Metrics,
  log: Log,
): Promise<Cache> {
  return new Cache(await openStore(options.place, options.s3), options.size, metrics, log)
}

export async function openStore(place: string, s3: S3Config): Promise<Store> {
  if (!place.startsWith('s3://')) return Folder.open(join(place, ROOT))
  const [bucket = '', ...prefix] = place.slice('s3://'.length).split('/').filter(Boolean)
  return new Bucket(s3Client(s3), bucket, [...prefix, ROOT, ''].join('/'))
}

export class Cache {
  private readonly pins: Pins
  private readonly entries: Entries
  private readonly room: Room
  private readonly obtaining = new Map<string, Promise<Entry<unknown> | undefined>>()
  private readonly timer: NodeJS.Timeout
  private sweeping: Promise<void> | undefined

  constructor(
    private readonly store: Store,
    size: number,
    metrics: Metrics,
    private readonly log: Log,
  ) {
    this.pins = new Pins(store)
    this.entries = new Entries(store)
    this.room = new Room(store, this.pins, size, metrics.filteredCache)
    this.timer = setInterval(() => this.sweep(), SWEEP_INTERVAL).unref()
    this.sweep()
  }

  /**
   * What is cached of these keys. From its return, no replica evicts their entries or files before `pin.until`,
   * nor those that `obtain` makes for them later.
   */
  async find<Facts>(pin: Pin, keys: readonly string[]): Promise<(Entry<Facts> | undefined)[]> {
    requireHashes([pin.scope, pin.holder, ...keys])
    if (keys.length === 0) return []
    await this.pins.add(pin, keys)
    const found = await this.entries.lookUp<Facts>(pin.scope, keys)
    return keys.map((key) => found.get(key))
  }

  /**
   * The entry, made if absent, with one `make` for all who ask at once on any replica. Call `find` first, which
   * pins it. A file that `make` names by its path is always removed from there.
   */
  async obtain<Facts>(scope: string, key: string, make: () => Promise<Made<Facts>>): Promise<Entry<Facts>> {
    requireHashes([scope, key])
    const name = `${scope}/${key}`
    for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
      // The last look-up begins when nobody can join any more, so it comes after the pins of all who share it.
      const obtaining =
        this.obtaining.get(name) ??
        this.makeIfAbsent(scope, key, make)
          .finally(() => this.obtaining.delete(name))
          .then(() => this.lookUp(scope, key))
      this.obtaining.set(name, obtaining)
      const entry = await obtaining
      if (entry) return entry as Entry<Facts>
    }
    throw storeFailure(new Error('an entry was lost each time that it was made'))
  }

  /** What the holder has pinned now stays until `pin.until`, but not beyond 24 hours after it was found. */
  async extend(pin: Pin): Promise<void> {
    requireHashes([pin.scope, pin.holder])
    await this.pins.extend(pin)
  }

  async stat(scope: string, name: string): Promise<{ size: number } | undefined> {
    if (!isHash(scope) || !isHash(name)) return undefined
    return this.entries.withFile(scope, name, async (path, size) =>
      (await this.store.size(path)) === size ? { size } : undefined,
    )
  }

  /** The range must start within the file. */
  async read(scope: string, name: string, range: Range): Promise<Readable | undefined> {
    if (!isHash(scope) || !isHash(name)) return undefined
    return this.entries.withFile(scope, name, async (path, size) => {
      const file = await this.store.read(path, range)
      if (file?.size === size) return file.body
      file?.body.destroy()
      return undefined
    })
  }

  async close(): Promise<void> {
    clearInterval(this.timer)
    await this.sweeping
    this.store.close()
  }

  private async lookUp(scope: string, key: string): Promise<Entry<unknown> | undefined> {
    return (await this.entries.lookUp(scope, [key])).get(key)
  }

  private makeIfAbsent(scope: string, key: string, make: () => Promise<Made<unknown>>): Promise<void> {
    return withClaim(this.store, this.log, { scope, key }, async () => {
      if (!(await this.lookUp(scope, key))) await this.add(scope, key, await make())
    })
  }

  private async add(scope: string, key: string, { facts, file }: Made<unknown>): Promise<void> {
    try {
      if (file) requireHashes([file.name])
      const version = { scope, key, id: newId() }
      const sized = file && { ...file, size: sizeOf(file.content) }
      const text = JSON.stringify({ facts, file: sized && { name: sized.name, size: sized.size } })
      const bytes = Buffer.byteLength(text) + (sized?.size ?? 0)
      await this.room.reserve(version.id, bytes, () => this.entries.add(version, text, sized))
    } finally {
      if (file && !Buffer.isBuffer(file.content)) await rm(file.content.path, { force: true })
    }
  }

  private sweep(): void {
    this.sweeping ??= this.room
      .sweep()
      .catch((err) => this.log.warn({ err }, 'could not sweep the cache of filtered reads'))
      .finally(() => {
        this.sweeping = undefined
      })
  }
}

/** They become parts of paths. */
function requireHashes(texts: readonly string[]): void {
  if (!texts.every(isHash)) throw new TypeError('A name in the cache must be 32 to 64 hexadecimal digits.')
}
