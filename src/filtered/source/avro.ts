// Avro's container format. avsc's stream takes a file that is cut short for a complete one, which could lose deletes.
import type avro from 'avsc'
import { LRUCache } from 'lru-cache'
import { codecNamed } from './avro-codecs.ts'
import { type AvroRecord, arrayOf, fixedOf, recordOf, typeOf } from './avro-types.ts'
import { hugeManifest } from './refusals.ts'

const MAGIC = Buffer.from('Obj\x01')
const LARGEST_SCHEMA = 256 * 1024
const MOST_BYTES = 256 * 1024 * 1024

// A map is written as an array of keys and values.
const HEADER = recordOf({
  magic: fixedOf(MAGIC.length),
  metadata: arrayOf(recordOf({ key: 'string', value: 'bytes' })),
  sync: fixedOf(16),
})
const BLOCK = recordOf({ count: 'long', data: 'bytes', sync: fixedOf(16) })

interface Header {
  readonly magic: Buffer
  readonly metadata: readonly { key: string; value: Buffer }[]
  readonly sync: Buffer
}

interface Block {
  readonly count: number
  readonly data: Buffer
  readonly sync: Buffer
}

export interface AvroFile {
  metadata(key: string): string | undefined
  /** Decoded one at a time. Each block starts with an `undefined`, so that a reader can pause between empty ones. */
  readonly records: Iterable<AvroRecord | undefined>
}

export class AvroReader {
  /** Compiling a schema takes longer than decoding a small manifest. */
  private readonly types = new LRUCache<string, avro.Type>({
    max: 64,
    memoMethod: (schema) => typeOf(JSON.parse(schema)),
  })

  open(bytes: Buffer): AvroFile {
    if (!bytes.subarray(0, MAGIC.length).equals(MAGIC)) throw new Error('it is not an Avro file')
    const cursor = new Cursor(bytes)
    const header = cursor.read<Header>(HEADER)
    const metadata = (name: string) => header.metadata.find(({ key }) => key === name)?.value.toString()
    const schema = metadata('avro.schema') ?? ''
    if (schema.length > LARGEST_SCHEMA) throw new Error('its schema is too large')
    const blocks = blocksOf(cursor, header.sync, codecNamed(metadata('avro.codec') ?? 'null'))
    return { metadata, records: recordsOf(blocks, this.types.memo(schema)) }
  }
}

function* blocksOf(file: Cursor, sync: Buffer, decompress: (data: Buffer) => Buffer): Iterable<Block> {
  let total = 0
  while (!file.isAtEnd) {
    const block = file.read<Block>(BLOCK)
    if (!block.sync.equals(sync)) throw new Error('a sync marker is wrong')
    const data = decompress(block.data)
    total += data.length
    if (total > MOST_BYTES) throw hugeManifest(new Error(`it decompresses to over ${MOST_BYTES} bytes`))
    yield { ...block, data }
  }
}

function* recordsOf(blocks: Iterable<Block>, type: avro.Type): Iterable<AvroRecord | undefined> {
  for (const { count, data } of blocks) {
    yield undefined
    const block = new Cursor(data)
    for (let left = count; left > 0; left--) yield block.read<AvroRecord>(type)
    if (!block.isAtEnd) throw new Error('a block has more records than it counts')
  }
}

class Cursor {
  private position = 0

  constructor(private readonly bytes: Buffer) {}

  get isAtEnd(): boolean {
    return this.position === this.bytes.length
  }

  read<Value>(type: avro.Type): Value {
    const { value, offset } = type.decode(this.bytes, this.position)
    if (!(offset > this.position)) throw new Error('it is cut short')
    this.position = offset
    return value
  }
}
