// Which paths a filtered read may open. Whoever can commit to a table writes the paths in its manifests.
import type { StorageConfig } from '../../config/filtered-reads.ts'
import { BINARY_HASH } from '../../iceberg/object-storage.ts'
import { parseLocation, pathBelow } from '../../policy/table/exact-location.ts'
import { hasParentStep } from '../../policy/table/locations.ts'

export interface S3Address {
  readonly bucket: string
  readonly key: string
}

export interface LocalAddress {
  /** The configured folder. */
  readonly root: string
  /** The path from there. */
  readonly key: string
}

export type Address = S3Address | LocalAddress

const S3 = /^s3[an]?:\/\/([a-z\d][a-z\d._-]{1,254})(?:\/(.*))?$/
/** A query, a fragment, a backslash, a control character or half of a surrogate pair: readers disagree on each. */
const AMBIGUOUS = /[?#\\\p{Cc}\p{Cs}]/u
const LONGEST_PATH = 4096

export const isWithinStorage = (config: StorageConfig, location: string): boolean =>
  addressOf(config, location) !== undefined

/** The part of a catalog's storage that belongs to one table. */
export class Reach {
  private readonly homes: readonly Address[]
  private readonly hashedRoot: Address | undefined

  constructor(
    private readonly config: StorageConfig,
    homes: readonly string[],
    objectStorageRoot?: string,
  ) {
    this.homes = homes.flatMap((home) => addressOf(config, home) ?? [])
    this.hashedRoot = addressOf(config, objectStorageRoot ?? '')
  }

  /** Where the file is, if that is strictly inside one of the table's homes. */
  find(path: string): Address | undefined {
    const address = path.endsWith('/') ? undefined : addressOf(this.config, path)
    return address && this.has(address) ? address : undefined
  }

  has(address: Address): boolean {
    const unhashed = this.withoutHash(address)
    return this.homes.some((home) => holds(home, address) || holds(home, unhashed))
  }

  private withoutHash(address: Address): Address {
    const root = this.hashedRoot
    if (!root || !holds(root, address)) return address
    const above = prefixOf(root)
    return { ...address, key: above + address.key.slice(above.length).replace(BINARY_HASH, '') }
  }
}

function addressOf(config: StorageConfig, text: string): Address | undefined {
  // Partition folders have escapes, which are taken as written. But some stores decode them, so none may hide a `..`.
  if (text.length > LONGEST_PATH || AMBIGUOUS.test(text) || hasParentStep(text)) return undefined
  const location = parseLocation(text)
  if (!location) return undefined
  // A key is not rebuilt from its segments, since `a//b` is another object than `a/b`.
  const [, bucket, key = ''] = S3.exec(text) ?? []
  if (bucket) return config.s3 && { bucket, key: key.replace(/\/+$/, '') }
  const root = parseLocation(config.root ?? '')
  const below = root && pathBelow(root, location)
  return root && below !== undefined ? { root: `/${root.segments.join('/')}`, key: below } : undefined
}

const bucketOf = (address: Address) => ('bucket' in address ? address.bucket : undefined)

const prefixOf = ({ key }: Address) => (key === '' ? '' : `${key}/`)

const holds = (folder: Address, file: Address): boolean =>
  bucketOf(folder) === bucketOf(file) && file.key !== '' && file.key.startsWith(prefixOf(folder))
