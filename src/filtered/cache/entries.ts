// Looks entries and files up. The store is always asked what exists; only what cannot change is remembered.
import { setTimeout as sleep } from 'node:timers/promises'
import { LRUCache } from 'lru-cache'
import { readAnnouncements } from './evictions.ts'
import {
  entryPath,
  entryPrefix,
  type FileInfo,
  filePath,
  filePrefix,
  listEntries,
  listFiles,
  type Version,
} from './layout.ts'
import { type Content, getJson, mapLimited, type Store } from './store.ts'

export interface Entry<Facts> {
  readonly facts: Facts
  readonly file: FileInfo | undefined
}

/** A request for one key costs about as much as this many lines of a listing. */
const LINES_PER_REQUEST = 50
/** How long an eviction is waited for. After that its victims count as gone. */
const EVICTION_WAIT = 5000
const POLL = 100
const REMEMBERED_BYTES = 64_000_000

export class Entries {
  private readonly texts = new LRUCache<string, string>({
    maxSize: REMEMBERED_BYTES,
    sizeCalculation: (text, path) => text.length + path.length,
  })
  private readonly copies = new LRUCache<string, { path: string; size: number }>({ max: 20_000 })
  /** How many entries each scope had when it was last listed. */
  private readonly counts = new LRUCache<string, number>({ max: 20_000 })

  constructor(private readonly store: Store) {}

  /** The keys must be pinned already. If a key has several sound entries, every replica takes the oldest. */
  async lookUp<Facts>(scope: string, keys: readonly string[]): Promise<Map<string, Entry<Facts>>> {
    const versions = await this.usableVersions(scope, new Set(keys))
    const files = this.isWorthListing(scope, versions.length)
      ? await listFiles(this.store, `files/${scope}/`)
      : []
    const sizes = new Map(files.map(({ path, size }) => [path, size]))
    const sizeAt = async (path: string) => sizes.get(path) ?? this.store.size(path)
    const entries = await mapLimited(versions, (version) => this.soundEntry<Facts>(version, sizeAt))
    const found = new Map<string, Entry<Facts>>()
    for (const [index, { key }] of versions.entries()) {
      const entry = entries[index]
      if (entry && !found.has(key)) found.set(key, entry)
    }
    return found
  }

  /** `text` is the entry as JSON. */
  async add(version: Version, text: string, file?: FileInfo & { content: Content }): Promise<void> {
    const path = entryPath(version)
    try {
      if (file) await this.store.upload(filePath(version, file), file.content)
      await this.store.put(path, text)
    } catch (error) {
      // If this fails too, a sweep collects the file.
      await this.discard(version, file).catch(() => {})
      throw error
    }
    this.texts.set(path, text)
  }

  /** What `use` gives for the first copy of the file that it does not find missing. */
  async withFile<Result>(
    scope: string,
    name: string,
    use: (path: string, size: number) => Promise<Result | undefined>,
  ): Promise<Result | undefined> {
    const prefix = filePrefix(scope, name)
    const known = this.copies.get(prefix)
    const result = known && (await use(known.path, known.size))
    if (result) return result
    this.copies.delete(prefix)
    for (const { path, size, fullSize } of await listFiles(this.store, prefix)) {
      const result = size === Number(fullSize) && (await use(path, size))
      if (!result) continue
      this.copies.set(prefix, { path, size })
      return result
    }
    return undefined
  }

  /** Oldest first, and without those that an eviction may be about to remove. */
  private async usableVersions(scope: string, keys: ReadonlySet<string>): Promise<Version[]> {
    const deadline = performance.now() + EVICTION_WAIT
    for (;;) {
      const announcements = await readAnnouncements(this.store)
      const announced = new Map(announcements.flatMap(({ ids, modified }) => ids.map((id) => [id, modified])))
      const versions = await this.versionsOf(scope, keys)
      // An evictor that is still at work may yet see the pin, and spare the entry.
      const undecided = versions.some(({ id }) => (announced.get(id) ?? 0) > Date.now() - EVICTION_WAIT)
      if (!undecided || performance.now() > deadline) {
        return versions.filter(({ id }) => !announced.has(id)).sort((a, b) => (a.id < b.id ? -1 : 1))
      }
      await sleep(POLL)
    }
  }

  private async versionsOf(scope: string, keys: ReadonlySet<string>): Promise<Version[]> {
    if (!this.isWorthListing(scope, keys.size)) {
      return (await mapLimited([...keys], (key) => listEntries(this.store, entryPrefix(scope, key)))).flat()
    }
    const all = await listEntries(this.store, `entries/${scope}/`)
    this.counts.set(scope, all.length)
    return all.filter(({ key }) => keys.has(key))
  }

  /** Whether to list the whole scope rather than ask for each key. */
  private isWorthListing(scope: string, keys: number): boolean {
    return keys > 1 + (this.counts.get(scope) ?? 0) / LINES_PER_REQUEST
  }

  /** Removes an entry that is damaged, or whose file is. A file is written first, so one that is absent is lost. */
  private async soundEntry<Facts>(
    version: Version,
    sizeAt: (path: string) => Promise<number | undefined>,
  ): Promise<Entry<Facts> | undefined> {
    const entry = await this.entryAt<Facts>(entryPath(version))
    const file = entry?.file
    if (entry && (!file || (await sizeAt(filePath(version, file))) === file.size)) {
      return { facts: entry.facts, file }
    }
    await this.discard(version, file)
    return undefined
  }

  private async entryAt<Facts>(path: string): Promise<Entry<Facts> | undefined> {
    const text = this.texts.get(path)
    if (text) return JSON.parse(text)
    const entry = await getJson<Entry<Facts>>(this.store, path)
    if (entry) this.texts.set(path, JSON.stringify(entry))
    return entry
  }

  private async discard(version: Version, file: FileInfo | undefined): Promise<void> {
    await this.store.remove(entryPath(version))
    if (file) await this.store.remove(filePath(version, file))
  }
}
