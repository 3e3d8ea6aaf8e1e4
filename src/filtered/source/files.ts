// The only way by which a filtered read opens a real table's files.
import type { StorageConfig } from '../../config/filtered-reads.ts'
import { HoldfastError } from '../../errors.ts'
import type { Members } from '../../iceberg/json-scan.ts'
import type { Download } from '../model.ts'
import { openLocal } from './local-files.ts'
import type { ByteRange, OpenedFile } from './opened-file.ts'
import { type Address, Reach } from './reach.ts'
import { at, foreignFile, hugeManifest, storageAway, wrongSize } from './refusals.ts'
import { mayBeForKeys, S3Files } from './s3-files.ts'
import { save } from './save.ts'
import { vendedKeys } from './vended-keys.ts'

const IDLE_MS = 30_000
/** Writers aim for 8 MB. */
const LARGEST_MANIFEST = 64 * 1024 * 1024

type Open = (address: Address, range?: ByteRange) => Promise<OpenedFile>

/** One catalog's storage. */
export class Storage {
  private readonly s3: S3Files | undefined

  constructor(
    private readonly config: StorageConfig,
    idleMs = IDLE_MS,
  ) {
    this.s3 = config.s3 && new S3Files(config.s3, idleMs)
  }

  /**
   * `homes` are a table's own locations, and `load` is the catalog's answer to loading it. Under
   * `objectStorageRoot`, a file is also the table's if its path is in a home once its hash is left out.
   * If the store refuses the keys in `load`, `reload` is asked for others, once.
   */
  filesOf(
    homes: readonly string[],
    load: Members,
    objectStorageRoot?: string,
    reload?: () => Promise<Members>,
  ): TableFiles {
    const { s3, config } = this
    const reach = new Reach(config, homes, objectStorageRoot)
    const keysFor = vendedKeys(load)
    let renewed: Promise<typeof keysFor> | undefined
    const scope = JSON.stringify([config.s3?.endpoint, config.root, homes, objectStorageRoot])
    return new TableFiles(scope, reach, async (address, range) => {
      if ('root' in address) return openLocal(address, reach, range)
      if (!s3) throw foreignFile(address.key)
      try {
        if (!renewed) return await s3.open(address, keysFor(address), range)
      } catch (error) {
        if (!reload || !mayBeForKeys(error)) throw error
        renewed ??= reload().then(vendedKeys)
      }
      return s3.open(address, (await renewed)(address), range)
    })
  }

  close(): void {
    this.s3?.close()
  }
}

export class TableFiles {
  constructor(
    /** Equal for two of these only if they open the same files. */
    readonly scope: string,
    private readonly reach: Reach,
    private readonly open: Open,
  ) {}

  /** Refuses a path that is not the table's own. It opens nothing, so a link is found out only later. */
  check(path: string): Address {
    const address = this.reach.find(path)
    if (!address) throw foreignFile(path)
    return address
  }

  /** Nothing records the size of a manifest list. */
  async readManifest(path: string, size?: number): Promise<Buffer> {
    const chunks: Buffer[] = []
    for await (const chunk of this.read(path, { size, most: LARGEST_MANIFEST })) chunks.push(chunk)
    return Buffer.concat(chunks)
  }

  /** `to` must not exist. It is always a copy, so that the table's writer cannot change it afterwards. */
  readonly download: Download = (file, to) => {
    const range = 'offset' in file ? file : undefined
    return save(this.read(file.path, { size: file.size, range }), to)
  }

  private async *read(
    path: string,
    { size, range, most = Infinity }: { size?: number; range?: ByteRange; most?: number },
  ): AsyncIterable<Buffer> {
    const file = await this.open(this.check(path), range)
    try {
      if (file.size !== (size ?? file.size)) throw wrongSize(path)
      if (file.size > most) throw hugeManifest(at(path))
      let left = range?.length ?? file.size
      for await (const chunk of file.chunks) {
        left -= chunk.length
        if (left < 0) break
        yield chunk
      }
      if (left !== 0) throw wrongSize(path)
    } catch (error) {
      throw error instanceof HoldfastError ? error : storageAway(path, error)
    } finally {
      file.close()
    }
  }
}
