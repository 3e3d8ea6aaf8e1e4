// What the cache asks of a folder or a bucket. Once a write or a removal has returned, every read and listing shows it.
import type { Readable } from 'node:stream'
import pLimit from 'p-limit'
import { HoldfastError, unavailable } from '../../errors.ts'

export interface Listed {
  readonly path: string
  readonly size: number
  /** By the store's clock, in epoch milliseconds. */
  readonly modified: number
}

export type Content = Buffer | { readonly path: string; readonly size: number }

/** `end` is inclusive. */
export interface Range {
  readonly start: number
  readonly end: number
}

/** An object appears whole or not at all. What is absent is undefined; any other failure is a HoldfastError. */
export interface Store {
  /** Whether other replicas use it too. */
  readonly isShared: boolean
  list(prefix: string): Promise<Listed[]>
  get(path: string): Promise<string | undefined>
  put(path: string, text: string): Promise<void>
  /** May move the file that `content` names. */
  upload(path: string, content: Content): Promise<void>
  size(path: string): Promise<number | undefined>
  /** `size` is that of the whole object. */
  read(path: string, range: Range): Promise<{ size: number; body: Readable } | undefined>
  remove(path: string): Promise<void>
  close(): void
}

/** How many requests one task has under way. */
const AT_ONCE = 16

/** After a failure, no more items are begun. */
export function mapLimited<Item, Result>(
  items: readonly Item[],
  each: (item: Item) => Promise<Result>,
): Promise<Result[]> {
  const limit = pLimit(AT_ONCE)
  return Promise.all(items.map((item) => limit(each, item))).finally(limit.clearQueue)
}

export const sizeOf = (content: Content): number => (Buffer.isBuffer(content) ? content.length : content.size)

/** Undefined if the record is absent or was cut short. */
export async function getJson<Value>(store: Store, path: string): Promise<Value | undefined> {
  const text = await store.get(path)
  try {
    return text === undefined ? undefined : JSON.parse(text)
  } catch {
    return undefined
  }
}

export const outOfSpace = (cause: unknown): HoldfastError =>
  new HoldfastError(
    'cache_full',
    'The storage behind the cache of filtered reads is full. ' +
      'Ask an operator to free space there, or to lower filteredReads.cacheSize.',
    { cause },
  )

export const storeFailure = (cause: unknown): HoldfastError =>
  unavailable(
    'The cache of filtered reads could not be read or written. ' +
      'Try again, or ask an operator to check filteredReads.cache.',
    { cause, retryAfter: 1 },
  )
