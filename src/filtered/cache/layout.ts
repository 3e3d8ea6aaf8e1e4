// The names of the cache's objects. Nothing is ever removed unless its name fits one of these:
//
//   entries/{scope}/{ke}/{key}.{id}              the facts, and the file's name and size
//   files/{scope}/{na}/{name}.{size}.{key}.{id}  that entry's own copy of its file
//   pins/{scope}/{holder}.{id}                   what a holder has found through one replica
//   claims/{scope}.{key}.{id}                    a replica is making this entry
//   evictions/{id}                               the entries that a replica is about to remove
//   last-used                                    when each entry was last found
//
// An id is never used twice, so a removal that arrives late cannot hit an entry that was made again.
import { randomBytes } from 'node:crypto'
import type { Listed, Store } from './store.ts'

/** All of it is in this folder of the configured place. */
export const ROOT = 'v1'
export const LAST_USED = 'last-used'

const HASH = '[0-9a-f]{32,64}'
const ID = '(?<id>[0-9a-f]{32})'
const SHARD = `(?<scope>${HASH})/[0-9a-f]{2}`
const WHOLE_HASH = new RegExp(`^${HASH}$`)

export const isHash = (text: string): boolean => WHOLE_HASH.test(text)

/** Ids sort by when they were made. */
export const newId = (): string => Date.now().toString(16).padStart(12, '0') + randomBytes(10).toString('hex')
export const madeAt = (id: string): number => Number.parseInt(id.slice(0, 12), 16)

/** One making of a key's entry. */
export interface Version {
  readonly scope: string
  readonly key: string
  readonly id: string
}

export interface FileInfo {
  readonly name: string
  readonly size: number
}

// Listing by prefix reads a whole folder, on disk and in MinIO, so folders are kept small.
const sharded = (hash: string) => `${hash.slice(0, 2)}/${hash}`

export const entryPrefix = (scope: string, key: string) => `entries/${scope}/${sharded(key)}.`
export const filePrefix = (scope: string, name: string) => `files/${scope}/${sharded(name)}.`
export const pinPrefix = (scope: string, holder: string) => `pins/${scope}/${holder}.`
export const claimPrefix = (scope: string, key: string) => `claims/${scope}.${key}.`

export const entryPath = ({ scope, key, id }: Version) => entryPrefix(scope, key) + id
export const filePath = ({ scope, key, id }: Version, { name, size }: FileInfo) =>
  `${filePrefix(scope, name)}${size}.${key}.${id}`

/** Lists the objects whose paths fit `pattern`, each with the pattern's groups. */
function lister<Groups>(pattern: string) {
  const whole = new RegExp(`^${pattern}$`)
  return async (store: Store, prefix: string): Promise<(Listed & Groups)[]> =>
    (await store.list(prefix)).flatMap((object) => {
      const groups = whole.exec(object.path)?.groups
      return groups ? [{ ...object, ...(groups as Groups) }] : []
    })
}

export const listEntries = lister<Version>(`entries/${SHARD}/(?<key>${HASH})\\.${ID}`)
export const listFiles = lister<Version & { fullSize: string }>(
  `files/${SHARD}/${HASH}\\.(?<fullSize>\\d+)\\.(?<key>${HASH})\\.${ID}`,
)
export const listPins = lister<{ scope: string }>(`pins/(?<scope>${HASH})/${HASH}\\.${ID}`)
export const listClaims = lister<object>(`claims/${HASH}\\.${HASH}\\.${ID}`)
export const listEvictions = lister<object>(`evictions/${ID}`)
