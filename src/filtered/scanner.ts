// A scan of a filtered table: finds the source files that it needs, and has each rewritten unless it is cached.
import { LRUCache } from 'lru-cache'
import pLimit from 'p-limit'
import type { CatalogCall } from '../access/requester.ts'
import type { FilteredReadsConfig } from '../config/filtered-reads.ts'
import { HoldfastError, notFound } from '../errors.ts'
import { type Metrics, secondsSince } from '../metrics.ts'
import { homesOf } from '../policy/table/locations.ts'
import { formatBytes } from '../wording.ts'
import { type FilteredTable, readmit } from './admit.ts'
import type { Cache, Entry, Made, Pin } from './cache/cache.ts'
import type { Keys } from './keys.ts'
import type { Download, FileStats, Predicate, ScanTask } from './model.ts'
import { RecentKeys, type SourceWithKeys } from './recent-keys.ts'
import type { Rewriter } from './rewrite/rewriter.ts'
import type { Storage } from './source/files.ts'
import type { SourceTable } from './source/metadata.ts'
import { ScanPlanner } from './source/scan.ts'
import type { DataFile } from './table/manifests.ts'
import { dataPath, locationOf } from './table/paths.ts'

export interface Scan {
  readonly filtered: FilteredTable
  /** The real table, if this request has just loaded it. */
  readonly source?: SourceTable | undefined
  readonly snapshotId: string
  /** A client's, by which source files may be left out. */
  readonly predicate?: Predicate | undefined
  /** Keeps the files in the cache while the reader's credential lives. */
  readonly pin: Pin
}

interface Parts {
  readonly config: FilteredReadsConfig
  readonly keys: Keys
  readonly cache: Cache
  readonly rewriter: Rewriter
  /** By the catalog's name. */
  readonly storages: ReadonlyMap<string, Storage>
  readonly metrics: Metrics
}

interface Expected extends Pick<Scan, 'snapshotId' | 'source'> {
  readonly reader: string
  /** On the `performance.now()` clock. */
  readonly until: number
}

const READ_AHEAD = { max: 10_000, ttl: 3_600_000 }
/** A client asks for its files right after its load. Later, the catalog may have something else to say. */
const EXPECTED_MS = 1000

const readerOf = ({ scope, holder }: Pin): string => `${scope} ${holder}`

export class Scanner {
  private readonly recentKeys = new RecentKeys()
  /** The snapshot that each reader last scanned, if they scanned it whole and it was the newest. */
  private readonly lastScanned = new LRUCache<string, string>(READ_AHEAD)
  private isReadingAhead = false
  private expected: Expected | undefined
  private readonly planner = new ScanPlanner()

  constructor(private readonly parts: Parts) {}

  /** The files that have rows, in an order that says nothing of their sources. */
  async scan(call: CatalogCall, scan: Scan): Promise<DataFile[]> {
    const { filtered, snapshotId, predicate, pin } = scan
    const loaded = await this.recentKeys.load(call, filtered, scan.source ?? this.sourceAhead(scan))
    const files = await this.filesOf(call, scan, loaded)
    if (predicate || snapshotId !== loaded.source.currentSnapshotId) this.lastScanned.delete(readerOf(pin))
    else this.lastScanned.set(readerOf(pin), snapshotId)
    return files
  }

  /**
   * Whoever scanned a whole table, and loads it again after a commit, is about to ask for its new files. It starts on
   * those, once for each scan that was asked for, so a client that only loads costs no more. As it is only a guess, it
   * takes the workers' time for one table at a time, and keeps nothing from eviction.
   */
  readAhead(call: CatalogCall, scan: Scan): void {
    const { filtered, source, snapshotId, pin } = scan
    const reader = readerOf(pin)
    if (this.expected?.reader === reader) this.expected = undefined
    const last = this.lastScanned.get(reader)
    if (last === undefined || last === snapshotId || this.isReadingAhead) return
    this.lastScanned.delete(reader)
    this.isReadingAhead = true
    this.expected = { reader, snapshotId, source, until: performance.now() + EXPECTED_MS }
    // Under a holder of its own, so that a refreshed credential does not revive it.
    const lapsed = { scope: pin.scope, holder: this.parts.keys.hash('read ahead'), until: Date.now() }
    this.recentKeys
      .load(call, filtered, source)
      .then((loaded) => this.filesOf(call, { ...scan, pin: lapsed }, loaded))
      // The reader's own scan will meet the same failure, and tell them.
      .catch((err) => call.context.log.debug({ err }, 'could not read ahead'))
      .finally(() => {
        this.isReadingAhead = false
        this.expected = undefined
      })
  }

  /** The scan that a read-ahead was expecting goes on with its load of the table, while that is fresh. */
  private sourceAhead({ pin, snapshotId }: Scan): SourceTable | undefined {
    const { expected } = this
    if (expected?.reader !== readerOf(pin) || expected.snapshotId !== snapshotId) return undefined
    return performance.now() < expected.until ? expected.source : undefined
  }

  private async filesOf(
    call: CatalogCall,
    { filtered, snapshotId, predicate, pin }: Scan,
    { source, members, reload }: SourceWithKeys,
  ): Promise<DataFile[]> {
    const { config, keys, cache, storages, metrics } = this.parts
    // That load may have shown a new location.
    const { table, projection, scope } = readmit(call, keys, filtered.table.id, filtered.scope)
    if (!source.snapshots.some(({ id }) => id === snapshotId))
      throw notFound(`The table has no snapshot ${snapshotId}. It may have expired: load the table again.`)
    if (!projection.filters) return []

    const storage = storages.get(call.upstream.config.name) as Storage
    const files = storage.filesOf(homesOf(table), members, call.dialect.objectStorageRoot, reload)
    const predicates = predicate ? [...projection.filters, predicate] : projection.filters
    const tasks = await this.planner.plan(source, snapshotId, files, predicates)
    const reading = keys.hash('reading', scope, source.schema.defaults, source.schema.nameMapping)
    const keyed = tasks.map((task) => ({ task, key: keys.hash('rewrite', reading, task) }))
    const cached = await cache.find<FileStats>(
      pin,
      keyed.map(({ key }) => key),
    )
    const missing = keyed.filter((_, index) => !cached[index])
    if (bytesIn(missing.map(({ task }) => task)) > config.maxScan) throw tooLarge(call, config)
    metrics.scannedFiles.inc({ cache: 'hit' }, keyed.length - missing.length)
    metrics.scannedFiles.inc({ cache: 'miss' }, missing.length)

    // Enough to keep the workers busy, and no more, so that scans take turns.
    const limit = pLimit(2 * config.workers)
    const rewritten = missing.map(({ task, key }) =>
      limit(() =>
        cache.obtain(scope, key, () =>
          this.rewrite(scope, { task, schema: source.schema, projection }, files.download),
        ),
      ),
    )
    const made = await Promise.all(rewritten).finally(limit.clearQueue)
    return dataFilesOf(filtered, [...cached.filter((entry) => entry !== undefined), ...made])
  }

  private async rewrite(
    scope: string,
    job: Parameters<Rewriter['rewrite']>[0],
    download: Download,
  ): Promise<Made<FileStats>> {
    const { keys, rewriter, metrics } = this.parts
    const start = performance.now()
    const { stats, file } = await rewriter.rewrite(job, download).catch((error) => {
      metrics.rewrites.observe({ result: 'failed' }, secondsSince(start))
      throw error
    })
    metrics.rewrites.observe({ result: 'done' }, secondsSince(start))
    metrics.filteredBytes.inc({ kind: 'source' }, bytesIn([job.task]))
    return { facts: stats, file: file && { name: keys.hash('file', scope, file.digest), content: file } }
  }
}

/** A delete file counts once, however many data files it applies to. */
function bytesIn(tasks: readonly ScanTask[]): number {
  const deletes = new Map(
    tasks.flatMap((task) => task.deletes).map((file) => [`${file.size} ${file.path}`, file]),
  )
  return [...tasks, ...deletes.values()].reduce((sum, { size }) => sum + size, 0)
}

/** It does not say by how much, since hidden rows count. */
function tooLarge({ requester }: CatalogCall, { maxScan }: FilteredReadsConfig): HoldfastError {
  return new HoldfastError(
    'scan_too_large',
    `This scan needs more rewritten than filteredReads.maxScan allows, which is ${formatBytes(maxScan)}. Narrow the query, in a client that plans scans on the server. ${requester.wayOut}`,
  )
}

function dataFilesOf(filtered: FilteredTable, entries: readonly Entry<FileStats>[]): DataFile[] {
  const location = locationOf(filtered)
  const copies = new Map<string, number>()
  return entries
    .flatMap(({ file, facts: stats }) => {
      if (!file) return []
      const copy = copies.get(file.name) ?? 0
      copies.set(file.name, copy + 1)
      return { path: dataPath(location, file.name, copy), size: file.size, stats }
    })
    .sort((a, b) => (a.path < b.path ? -1 : 1))
}
