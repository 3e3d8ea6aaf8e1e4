// Avro's codecs, each with a limit on what a block may grow to.
import { crc32, inflateRawSync } from 'node:zlib'
import { Decompress } from 'fzstd'
import snappy from 'snappyjs'
import { unsupported } from './refusals.ts'

/** Writers aim for 64 kB, but a few put a whole manifest in one block. */
const LARGEST_BLOCK = 32 * 1024 * 1024
const ZSTD_MAGIC = 0xfd2fb528
/** What RFC 8878 asks every decoder to take. */
const LARGEST_ZSTD_WINDOW = 8 * 1024 * 1024
const MOST_ZSTD_PARTS = 512

type Codec = (block: Buffer) => Buffer

const CODECS = new Map<string, Codec>([
  ['null', (block) => block],
  ['deflate', (block) => inflateRawSync(block, { maxOutputLength: LARGEST_BLOCK })],
  ['snappy', unsnappy],
  ['zstandard', unzstd],
])

export function codecNamed(name: string): Codec {
  const codec = CODECS.get(name)
  if (codec) return codec
  const known = /^(bzip2|xz)$/.test(name) ? name : 'an unknown codec'
  throw unsupported(`manifests that are compressed with ${known}`, new Error(name))
}

function unsnappy(block: Buffer): Buffer {
  const plain = snappy.uncompress(block.subarray(0, -4), LARGEST_BLOCK)
  if (crc32(plain) !== block.readUInt32BE(block.length - 4)) throw new Error('a checksum is wrong')
  return plain
}

function unzstd(block: Buffer): Buffer {
  requireModestFrame(block)
  const parts: Uint8Array[] = []
  let size = 0
  new Decompress((part) => {
    size += part.length
    if (size > LARGEST_BLOCK) throw new Error('a block is too large')
    parts.push(part)
  }).push(block, true)
  return Buffer.concat(parts)
}

/** fzstd allocates whatever window a frame asks for, and moves all of it after each part. See RFC 8878, 3.1.1. */
function requireModestFrame(frame: Buffer): void {
  const flags = frame.readUInt8(4)
  const isOneSegment = (flags >> 5) & 1
  const sizeAt = 6 - isOneSegment + ((1 << (flags & 3)) >> 1)
  const sizeBytes = flags >> 6 ? 1 << (flags >> 6) : isOneSegment
  const window = isOneSegment
    ? frame.readUIntLE(sizeAt, Math.min(sizeBytes, 6))
    : 2 ** (10 + (frame.readUInt8(5) >> 3))
  if (frame.readUInt32LE() !== ZSTD_MAGIC || window > LARGEST_ZSTD_WINDOW)
    throw new Error('a block is not a Zstandard frame with a window of ordinary size')

  let end = sizeAt + sizeBytes
  for (let parts = 0, isLast = 0; !isLast; parts++) {
    if (parts === MOST_ZSTD_PARTS) throw new Error('a block has too many parts')
    const header = frame.readUIntLE(end, 3)
    const isRun = ((header >> 1) & 3) === 1
    end += 3 + (isRun ? 1 : header >> 3)
    isLast = header & 1
  }
  const checksumBytes = flags & 4
  if (end + checksumBytes !== frame.length) throw new Error('a block is not exactly one Zstandard frame')
}
