// Plans a scan of a real table: from a snapshot to the data files that may match, each with its deletes.
import pLimit from 'p-limit'
import { notFound } from '../../errors.ts'
import { eachInSlices, slicer } from '../../slices.ts'
import type { Predicate, ScanTask } from '../model.ts'
import { byPath, DeleteIndex } from './deletes.ts'
import type { TableFiles } from './files.ts'
import { type LiveFile, liveFile, sourceFile } from './live-file.ts'
import { ManifestReader, weighEntry } from './manifest-reader.ts'
import { type Entry, type ManifestFile, statsOf } from './manifests.ts'
import type { SourceTable } from './metadata.ts'
import { Spec } from './partitions.ts'
import { type Matcher, matcherOf } from './prune.ts'
import { rangeOfStats } from './ranges.ts'
import { at, corruptManifest, tooManyFiles, unsupported } from './refusals.ts'

const MANIFESTS_AT_ONCE = 6
/** Data and delete files that are left after pruning. */
const MOST_FILES = 200_000
/** Of their entries, each of which may have statistics for thousands of columns. */
const MOST_BYTES = 512 * 1024 * 1024

export class ScanPlanner {
  private readonly reader: ManifestReader

  /** `cacheBytes` bounds the decoded manifests that it keeps. */
  constructor(cacheBytes?: number) {
    this.reader = new ManifestReader(cacheBytes)
  }

  /** The files in which all of `predicates` may hold, by path. A file's task is the same whatever they are. */
  async plan(
    table: SourceTable,
    snapshotId: string,
    files: TableFiles,
    predicates: readonly Predicate[],
  ): Promise<ScanTask[]> {
    const snapshot = table.snapshots.find(({ id }) => id === snapshotId)
    if (!snapshot) throw notFound('The table has no such snapshot. It may have expired.')
    const manifests =
      typeof snapshot.manifests === 'string'
        ? (await this.reader.list(table, files, snapshot.manifests)).items
        : snapshot.manifests.map((path) => ({ path, hasDeletes: false, sequence: 0n }))
    return new Scan(this.reader, table, files, matcherOf({ op: 'and', operands: predicates })).tasksIn(
      manifests,
    )
  }
}

class Scan {
  private readonly specs = new Map<number, Spec>()
  private readonly pause = slicer()
  private keptFiles = 0
  private keptBytes = 0

  constructor(
    private readonly reader: ManifestReader,
    private readonly table: SourceTable,
    private readonly files: TableFiles,
    private readonly matches: Matcher,
  ) {}

  async tasksIn(manifests: readonly ManifestFile[]): Promise<ScanTask[]> {
    const data = await this.dataIn(manifests.filter(({ hasDeletes }) => !hasDeletes))
    if (data.length === 0) return []
    // These are never pruned by the predicates: a wrong summary would bring deleted rows back.
    const index = new DeleteIndex(this.table, data)
    const ofDeletes = manifests.filter(({ hasDeletes }) => hasDeletes)
    await this.forEachEntry(ofDeletes, (entry, manifest, spec) => index.add(liveFile(entry, manifest, spec)))

    const tasks: ScanTask[] = []
    const checked = new Set<string>()
    await this.each(data, (file) => {
      const task = blaming(file.entry.path, () => taskOf(file, index))
      for (const { path } of [task, ...task.deletes]) {
        if (!checked.has(path)) this.files.check(path)
        checked.add(path)
      }
      tasks.push(task)
    })
    return tasks.sort(byPath)
  }

  private async dataIn(manifests: readonly ManifestFile[]): Promise<LiveFile[]> {
    const wanted: ManifestFile[] = []
    await this.each(manifests, (manifest) => {
      if (blaming(manifest.path, () => this.mayMatchManifest(manifest))) wanted.push(manifest)
    })
    const data: LiveFile[] = []
    await this.forEachEntry(wanted, (entry, manifest, spec) => {
      if (!this.mayMatchFile(entry, spec)) return false
      data.push(liveFile(entry, manifest, spec))
      return true
    })
    return data
  }

  private mayMatchManifest({ specId, summaries }: ManifestFile): boolean {
    return (
      specId === undefined || this.matches((column) => this.spec(specId).rangesInManifest(column, summaries))
    )
  }

  /** Each is asked alone. Together, `x = (a value of another bucket) OR y > 5` would test the bounds of hidden rows. */
  private mayMatchFile(entry: Entry, spec: Spec): boolean {
    return (
      this.matches((column) => spec.rangesInFile(column, entry.partition)) &&
      this.matches((column) => [rangeOfStats(column, entry.rows, statsOf(entry, column.id))])
    )
  }

  /** `keep` says whether it kept the entry. */
  private async forEachEntry(
    manifests: readonly ManifestFile[],
    keep: (entry: Entry, manifest: ManifestFile, spec: Spec) => boolean,
  ): Promise<void> {
    if (manifests.length > MOST_FILES) throw tooManyFiles()
    const visit = async (manifest: ManifestFile) => {
      if (manifest.isEncrypted) throw unsupported('encrypted manifests', at(manifest.path))
      const { items, specId } = await this.reader.manifest(this.table, this.files, manifest)
      await this.each(items, (entry) =>
        blaming(manifest.path, () => {
          if (manifest.hasDeletes === (entry.content === 'data')) throw new Error('it mixes data and deletes')
          if (!keep(entry, manifest, this.spec(manifest.specId ?? specId))) return
          this.keptBytes += weighEntry(entry)
          if (++this.keptFiles > MOST_FILES || this.keptBytes > MOST_BYTES) throw tooManyFiles()
        }),
      )
    }
    const limit = pLimit(MANIFESTS_AT_ONCE)
    await Promise.all(manifests.map((manifest) => limit(visit, manifest))).finally(limit.clearQueue)
  }

  private each<Item>(items: Iterable<Item>, visit: (item: Item) => void): Promise<void> {
    return eachInSlices(items, visit, this.pause)
  }

  private spec(id: number): Spec {
    const spec = this.specs.get(id) ?? new Spec(this.table, id)
    this.specs.set(id, spec)
    return spec
  }
}

function taskOf(file: LiveFile, index: DeleteIndex): ScanTask {
  const { entry, spec } = file
  return {
    ...sourceFile(entry, 'PARQUET'),
    rows: entry.rows,
    constants: spec.constantsOf(entry.partition),
    deletes: index.deletesOf(file),
  }
}

function blaming<Result>(path: string, attempt: () => Result): Result {
  try {
    return attempt()
  } catch (error) {
    throw corruptManifest(path, error)
  }
}
