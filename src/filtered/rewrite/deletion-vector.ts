// A `deletion-vector-v1` blob of Iceberg's Puffin format.
import { crc32 } from 'node:zlib'
import roaring from 'roaring-wasm'
import { unreadable } from '../source/refusals.ts'

const MAGIC = 0xd1d33964
const [LENGTH_BYTES, MAGIC_BYTES, COUNT_BYTES, KEY_BYTES, CRC_BYTES] = [4, 4, 8, 4, 4]
const HEADER_BYTES = LENGTH_BYTES + MAGIC_BYTES + COUNT_BYTES

/** Calls `take` with each deleted position below `rows`, which is at most 2^32. */
export function readDeletionVector(blob: Buffer, rows: number, take: (position: number) => void): void {
  const body = blob.subarray(LENGTH_BYTES, -CRC_BYTES)
  const isIntact =
    blob.length >= HEADER_BYTES + CRC_BYTES &&
    blob.readUInt32BE() === body.length &&
    body.readUInt32BE() === MAGIC &&
    blob.readUInt32BE(blob.length - CRC_BYTES) === crc32(body)
  if (!isIntact) throw corrupt('its length, magic or checksum is wrong')
  // The bitmaps are sorted by the high half of their positions, so only the first can be of this file's rows.
  if (body.readBigUInt64LE(MAGIC_BYTES) === 0n) return
  const bitmap = new roaring.RoaringBitmap32()
  try {
    const first = blob.subarray(HEADER_BYTES, -CRC_BYTES)
    if (first.readUInt32LE() !== 0) return
    for (const position of bitmap.deserialize(first.subarray(KEY_BYTES), 'portable')) {
      if (position >= rows) break
      take(position)
    }
  } catch (error) {
    throw corrupt(error)
  } finally {
    bitmap.dispose()
  }
}

const corrupt = (detail: unknown) => unreadable('one of its deletion vectors is corrupt', detail)
