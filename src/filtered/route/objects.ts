// The objects of a filtered table, each made or found when it is asked for.
import { Readable } from 'node:stream'
import type { CatalogCall } from '../../access/requester.ts'
import { deadlineIn } from '../../cluster/wait.ts'
import { notFound, unavailable } from '../../errors.ts'
import type { FilteredTable } from '../admit.ts'
import type { Cache, Pin } from '../cache/cache.ts'
import { waitForList } from '../duckdb-client.ts'
import type { Keys } from '../keys.ts'
import { Running, stillRewriting } from '../running.ts'
import type { Scanner } from '../scanner.ts'
import { loadSource } from '../source-load.ts'
import { encodeManifest, encodeManifestList, MANIFEST_LIST_BYTES } from '../table/manifests.ts'
import { historyAt, metadataOf } from '../table/metadata.ts'
import { type Address, locationOf, manifestPath } from '../table/paths.ts'
import { FIRST_ANSWER_MS } from '../table/settings.ts'

export interface ByteRange {
  readonly start: number
  /** Inclusive. */
  readonly end: number
}

export interface S3Object {
  readonly size: number
  read(range: ByteRange): Promise<Readable>
}

const notCached = () =>
  notFound(
    'The file is not in the cache of filtered reads. Run the query again. Several replicas need a bucket as filteredReads.cache.',
  )

const sliceOf = (bytes: Buffer, { start, end }: ByteRange) => Readable.from([bytes.subarray(start, end + 1)])

export class Objects {
  private readonly metadata = new Running<Buffer>(({ length }) => length)
  private readonly lists = new Running<Buffer>(({ length }) => length)

  constructor(
    private readonly keys: Keys,
    private readonly cache: Cache,
    private readonly scanner: Scanner,
  ) {}

  async find(call: CatalogCall, filtered: FilteredTable, address: Address, pin: Pin): Promise<S3Object> {
    switch (address.kind) {
      case 'cached':
        return this.cached(filtered.scope, address.name)
      case 'metadata': {
        const bytes = await this.metadata.resultOf(
          pin.holder,
          this.keys.hash('metadata file', address, pin),
          () => this.metadataFile(call, filtered, address.snapshotId),
          deadlineIn(FIRST_ANSWER_MS, call.requester.signal, call.context.closing),
        )
        if (!bytes) throw unavailable("The table's metadata is still being loaded. Try again.")
        return { size: bytes.length, read: async (range) => sliceOf(bytes, range) }
      }
      case 'manifest list': {
        // The answer to a HEAD has no body, so a failure is left to the GET, which can say why.
        const read = async (range: ByteRange) => {
          const { snapshotId, loadTime } = address
          const list = await this.lists.resultOf(
            pin.holder,
            this.keys.hash('list', snapshotId, pin),
            () => this.manifestList(call, filtered, snapshotId, pin),
            deadlineIn(waitForList(loadTime), call.requester.signal, call.context.closing),
          )
          if (!list) throw stillRewriting()
          return sliceOf(list, range)
        }
        return { size: MANIFEST_LIST_BYTES, read }
      }
    }
  }

  private async cached(scope: string, name: string): Promise<S3Object> {
    const found = await this.cache.stat(scope, name)
    if (!found) throw notCached()
    const read = async (range: ByteRange) => {
      const stream = await this.cache.read(scope, name, range)
      if (!stream) throw notCached()
      return stream
    }
    return { size: found.size, read }
  }

  private async metadataFile(call: CatalogCall, filtered: FilteredTable, snapshotId: string | undefined) {
    const { source } = await loadSource(call, filtered)
    return Buffer.from(metadataOf(filtered, historyAt(source, snapshotId)))
  }

  private async manifestList(call: CatalogCall, filtered: FilteredTable, snapshotId: string, pin: Pin) {
    const files = await this.scanner.scan(call, { filtered, snapshotId, pin })
    const paths = files.map(({ path }) => path)
    const name = this.keys.hash('manifest', filtered.scope, paths)
    const [found] = await this.cache.find(pin, [name])
    const make = async () => ({
      facts: {},
      file: { name, content: encodeManifest(filtered.projection, files) },
    })
    const { file } = found ?? (await this.cache.obtain(filtered.scope, name, make))
    if (!file) throw notCached()
    const manifest = { path: manifestPath(locationOf(filtered), name), size: file.size }
    return encodeManifestList(snapshotId, manifest, files)
  }
}
