// Which delete files apply to a data file: "Scan Planning" in Iceberg's specification.
import type { Column } from '../../policy/table/columns.ts'
import { isRepeated } from '../../policy/table/fields.ts'
import type { DeleteFile } from '../model.ts'
import { type LiveFile, sourceFile } from './live-file.ts'
import { type Entry, statsOf } from './manifests.ts'
import type { SourceTable } from './metadata.ts'
import { mayOverlap, rangeOfStats } from './ranges.ts'
import { at, tooManyFiles, unsupported } from './refusals.ts'

/** The id of `file_path` in a position delete file. */
const FILE_PATH_ID = 2147483546
/** Pairs of a data file and a delete file in its scope. Each takes time, and memory if the delete applies. */
const MOST_PAIRS = 10_000_000

/** Keeps only the deletes that are in the scope of the given data files. */
export class DeleteIndex {
  private readonly global: LiveFile[] = []
  private readonly byPartition = new Map<string, LiveFile[]>()
  private readonly byPath = new Map<string, LiveFile[]>()
  /** One delete file may be in very many tasks. */
  private readonly described = new Map<Entry, DeleteFile>()
  /** By their JSON. A job copies each of its deletes to disk, but a scan's size counts a file once. */
  private readonly distinct = new Map<string, DeleteFile>()
  private pairs = 0

  constructor(
    private readonly table: SourceTable,
    data: readonly LiveFile[],
  ) {
    for (const { entry, partitionKey } of data) {
      this.byPath.set(entry.path, [])
      this.byPartition.set(partitionKey, [])
    }
  }

  /** Whether it was kept. */
  add(file: LiveFile): boolean {
    return this.scopeOf(file)?.push(file) !== undefined
  }

  /** In an order that does not depend on the manifests that list them. */
  deletesOf(data: LiveFile): DeleteFile[] {
    const inScope = [this.global, this.byPartition.get(data.partitionKey), this.byPath.get(data.entry.path)]
    for (const files of inScope) this.pairs += files?.length ?? 0
    if (this.pairs > MOST_PAIRS) throw tooManyFiles()
    const applying = inScope.flatMap((files = []) => files.filter((file) => this.applies(file, data)))
    const entries = applying.map(({ entry }) => entry)
    const vectors = entries.filter(isVector)
    if (vectors.length > 1) throw new Error('a data file has two deletion vectors')
    // A vector includes all the position deletes that came before it.
    const needed = vectors.length > 0 ? [...vectors, ...entries.filter(isEquality)] : entries
    return [...new Set(needed.sort(byPath).map((entry) => this.describe(entry)))]
  }

  private scopeOf({ entry, spec, partitionKey }: LiveFile): LiveFile[] | undefined {
    if (isEquality(entry)) return spec.isUnpartitioned ? this.global : this.byPartition.get(partitionKey)
    const path = entry.referencedPath ?? onlyPathIn(entry)
    if (path !== undefined) return this.byPath.get(path)
    if (isVector(entry)) throw new Error('a deletion vector names no data file')
    return this.byPartition.get(partitionKey)
  }

  private applies({ entry, sequence }: LiveFile, data: LiveFile): boolean {
    if (!isEquality(entry)) return data.sequence <= sequence && mayName(entry, data.entry.path)
    if (data.sequence >= sequence) return false
    const rangeIn = (file: Entry, column: Column) => rangeOfStats(column, file.rows, statsOf(file, column.id))
    return this.columnsOf(entry).every((column) =>
      mayOverlap(rangeIn(entry, column), rangeIn(data.entry, column)),
    )
  }

  private describe(entry: Entry): DeleteFile {
    const known = this.described.get(entry)
    if (known) return known
    const key = JSON.stringify([
      entry.path,
      entry.size,
      entry.format,
      entry.equalityIds,
      entry.offset,
      entry.length,
    ])
    const file = this.distinct.get(key) ?? this.toDeleteFile(entry)
    this.distinct.set(key, file)
    this.described.set(entry, file)
    return file
  }

  private toDeleteFile(entry: Entry): DeleteFile {
    if (isEquality(entry))
      return { ...sourceFile(entry, 'PARQUET'), kind: 'equality', columns: this.columnsOf(entry) }
    if (!isVector(entry)) return { ...sourceFile(entry, 'PARQUET'), kind: 'position' }
    const { offset = -1, length = 0, size } = entry
    if (offset < 0 || length <= 0 || offset + length > size)
      throw new Error('a deletion vector is not inside its file')
    return { ...sourceFile(entry, 'PUFFIN'), kind: 'vector', offset, length }
  }

  private columnsOf({ equalityIds = [], path }: Entry): Column[] {
    if (equalityIds.length === 0) throw new Error('an equality delete has no columns')
    return equalityIds.map((id) => {
      const column = this.table.fieldOf(id)
      if (!column) throw unsupported('equality deletes on a column that is in none of the schemas', at(path))
      if (isRepeated(column)) throw unsupported('equality deletes on a field of a list or a map', at(path))
      return column
    })
  }
}

const isEquality = ({ content }: Entry) => content === 'equality'
const isVector = ({ content, format }: Entry) => content === 'position' && format === 'PUFFIN'

export const byPath = (a: { path: string }, b: { path: string }): number =>
  Number(a.path > b.path) - Number(a.path < b.path)

function onlyPathIn(entry: Entry): string | undefined {
  const { lower, upper } = statsOf(entry, FILE_PATH_ID) ?? {}
  return lower && lower === upper ? Buffer.from(lower, 'hex').toString() : undefined
}

/** Hex sorts as its bytes do. */
function mayName(entry: Entry, path: string): boolean {
  if (entry.referencedPath !== undefined) return entry.referencedPath === path
  const { lower, upper } = statsOf(entry, FILE_PATH_ID) ?? {}
  if (!lower || !upper || lower > upper) return true
  const hex = Buffer.from(path).toString('hex')
  return lower <= hex && hex <= upper
}
