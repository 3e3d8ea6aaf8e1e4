// Reads manifest lists and manifests, and remembers them. Iceberg never changes a file that it has written.
import { LRUCache } from 'lru-cache'
import pLimit from 'p-limit'
import { eachInSlices } from '../../slices.ts'
import { AvroReader } from './avro.ts'
import type { AvroRecord } from './avro-types.ts'
import type { TableFiles } from './files.ts'
import { type Entry, type ManifestFile, toEntry, toManifestFile } from './manifests.ts'
import type { SourceTable } from './metadata.ts'
import { at, corruptManifest, hugeManifest } from './refusals.ts'

const MEGABYTE = 1024 * 1024
const LARGEST_DECODED = 256 * MEGABYTE
/** About what an object with a dozen members takes. */
const OBJECT_BYTES = 200

export interface Decoded<Item> {
  readonly items: readonly Item[]
  /** From the file's header. */
  readonly specId: number
  /** An estimate of the memory that it takes. */
  readonly bytes: number
}

interface Kind<Item> {
  readonly name: string
  convert(record: AvroRecord): Item | undefined
  weigh(item: Item): number
}

const LIST: Kind<ManifestFile> = {
  name: 'list',
  convert: toManifestFile,
  weigh: ({ path, summaries = [] }) =>
    weightOf([path, ...summaries.flatMap(({ lower, upper }) => [lower, upper])]),
}

/** An estimate of the memory that it takes, in bytes. */
export const weighEntry = ({
  path,
  format,
  stats,
  referencedPath,
  partition,
  equalityIds = [],
}: Entry): number =>
  weightOf([path, format, stats, referencedPath, ...Object.values(partition), ...equalityIds])

const MANIFEST: Kind<Entry> = { name: 'manifest', convert: toEntry, weigh: weighEntry }

export class ManifestReader {
  private readonly avro = new AvroReader()
  private readonly recent: LRUCache<string, Decoded<unknown>>
  private readonly pending = new Map<string, Promise<Decoded<unknown>>>()
  /** There is one thread, so decoding more at once would only take more memory. */
  private readonly decoding = pLimit(2)

  constructor(budgetBytes = 128 * MEGABYTE) {
    this.recent = new LRUCache({
      maxSize: budgetBytes,
      sizeCalculation: ({ bytes }, key) => bytes + key.length,
    })
  }

  list(table: SourceTable, files: TableFiles, path: string): Promise<Decoded<ManifestFile>> {
    return this.read(LIST, table, files, { path })
  }

  manifest(table: SourceTable, files: TableFiles, manifest: ManifestFile): Promise<Decoded<Entry>> {
    return this.read(MANIFEST, table, files, manifest)
  }

  private async read<Item>(
    kind: Kind<Item>,
    { uuid }: SourceTable,
    files: TableFiles,
    { path, size }: { path: string; size?: number },
  ): Promise<Decoded<Item>> {
    const key = JSON.stringify([kind.name, uuid, files.scope, path, size])
    const known = this.recent.get(key) ?? this.pending.get(key)
    if (known) return known as Decoded<Item> | Promise<Decoded<Item>>
    const reading = files
      .readManifest(path, size)
      .then((bytes) => this.decoding(() => this.decode(kind, path, bytes)))
    this.pending.set(key, reading)
    try {
      this.recent.set(key, await reading)
      return await reading
    } finally {
      this.pending.delete(key)
    }
  }

  private async decode<Item>(kind: Kind<Item>, path: string, content: Buffer): Promise<Decoded<Item>> {
    try {
      const file = this.avro.open(content)
      const items: Item[] = []
      let bytes = OBJECT_BYTES
      await eachInSlices(file.records, (record) => {
        const item = record === undefined ? undefined : kind.convert(record)
        if (!item) return
        bytes += kind.weigh(item)
        if (bytes > LARGEST_DECODED) throw hugeManifest(at(path))
        items.push(item)
      })
      return { items, specId: Number(file.metadata('partition-spec-id') ?? 0), bytes }
    } catch (error) {
      throw corruptManifest(path, error)
    }
  }
}

function weightOf(values: readonly unknown[]): number {
  let bytes = OBJECT_BYTES
  for (const value of values) {
    if (value instanceof Uint8Array) bytes += OBJECT_BYTES + value.length
    else bytes += 32 + (typeof value === 'string' ? value.length : 0)
  }
  return bytes
}
