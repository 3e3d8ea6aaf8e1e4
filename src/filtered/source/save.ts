// Puts a download on disk, whole or not at all.
import { type FileHandle, open, rm } from 'node:fs/promises'
import { HoldfastError } from '../../errors.ts'

/** A socket gives 64 KB at a time. A stream would write nearly each alone, which costs more than the download. */
const WRITE_BYTES = 1024 * 1024

/** `path` must not exist. */
export async function save(chunks: AsyncIterable<Buffer>, path: string): Promise<void> {
  const file = await open(path, 'wx', 0o600)
  try {
    await writeAll(file, chunks).finally(() => file.close())
  } catch (error) {
    await rm(path, { force: true })
    throw (error as NodeJS.ErrnoException).code === 'ENOSPC' ? diskFull(error) : error
  }
}

async function writeAll(file: FileHandle, chunks: AsyncIterable<Buffer>): Promise<void> {
  const held: Buffer[] = []
  let bytes = 0
  const write = async () => {
    const { bytesWritten } = await file.writev(held)
    // A write that fails part of the way gives no error, so the rest is written to get it.
    if (bytesWritten < bytes) await file.appendFile(Buffer.concat(held).subarray(bytesWritten))
    held.length = 0
    bytes = 0
  }
  for await (const chunk of chunks) {
    held.push(chunk)
    bytes += chunk.length
    if (bytes >= WRITE_BYTES) await write()
  }
  await write()
}

const diskFull = (cause: unknown) =>
  new HoldfastError('cache_full', "Holdfast has no disk space left for this table's files.", { cause })
