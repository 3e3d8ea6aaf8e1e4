// Opens a table's file in a local folder, where its writer may also have left links and pipes.
import { open, readlink, realpath } from 'node:fs/promises'
import { join, relative } from 'node:path'
import { HoldfastError } from '../../errors.ts'
import type { ByteRange, OpenedFile } from './opened-file.ts'
import type { LocalAddress, Reach } from './reach.ts'
import { at, deniedFile, foreignFile, missingFile, storageAway, unreadable } from './refusals.ts'

/** Linux's flag for a descriptor that pins a file without opening it, so that no pipe or device is touched. */
const O_PATH = 0o10000000
const CHUNK_BYTES = 1024 * 1024

export async function openLocal(address: LocalAddress, reach: Reach, range?: ByteRange): Promise<OpenedFile> {
  const path = join(address.root, address.key)
  try {
    const pinned = await open(path, O_PATH)
    try {
      // The kernel says where the pinned file really is, so a link that is swapped meanwhile changes nothing.
      const descriptor = `/proc/self/fd/${pinned.fd}`
      const key = relative(await realpath(address.root), await readlink(descriptor))
      if (key.startsWith('../') || !reach.has({ ...address, key })) throw foreignFile(path)
      const stats = await pinned.stat()
      if (!stats.isFile()) throw unreadable('one of its files is not a regular file', at(path))

      const file = await open(descriptor)
      const part = range && { start: range.offset, end: range.offset + range.length - 1 }
      const chunks = file.createReadStream({ ...part, highWaterMark: CHUNK_BYTES })
      return { size: stats.size, chunks, close: () => void chunks.destroy() }
    } finally {
      await pinned.close()
    }
  } catch (error) {
    throw error instanceof HoldfastError ? error : refusalFor(path, error as NodeJS.ErrnoException)
  }
}

function refusalFor(path: string, error: NodeJS.ErrnoException): HoldfastError {
  if (/^(ENOENT|ENOTDIR|ELOOP|ENAMETOOLONG)$/.test(error.code ?? '')) return missingFile(path, error)
  return /^(EACCES|EPERM)$/.test(error.code ?? '') ? deniedFile(path, error) : storageAway(path, error)
}
