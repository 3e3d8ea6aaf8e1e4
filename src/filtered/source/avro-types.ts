// avsc compiles a schema into JavaScript and trusts the lengths in a file. So a manifest's own schema is never
// given to it: types are built here from the schema's shape alone, with each field named by its Iceberg id.
import avro from 'avsc'
import { isRecord } from '../../validation.ts'

/** A record's fields, as `f` and their ids. Writers disagree on names. */
export type AvroRecord = Readonly<Record<`f${number}`, unknown>>

const MOST_TYPES = 1000
const MOST_ITEMS = 100_000
const MOST_FIELDS_OF_ITEM = 8
const PLAIN = new Set<unknown>(['null', 'boolean', 'int', 'long', 'float', 'double', 'bytes', 'string'])

/** Reads as a bigint, since a number would round a snapshot id. */
export const exactLong = avro.types.LongType.__with({
  fromBuffer: (bytes: Buffer) => bytes.readBigInt64LE(),
  toBuffer: (value: number | bigint) => Buffer.from(BigInt64Array.of(BigInt(value)).buffer),
  fromJSON: BigInt,
  toJSON: Number,
  isValid: (value: unknown) => typeof value === 'bigint' || Number.isInteger(value),
  compare: (a: bigint, b: bigint) => Math.sign(Number(a - b)),
})

/** avsc's cursor, which its typings leave out. */
interface Tap {
  readonly pos: number
  readLong(): number
  isValid(): boolean
}

/** avsc's own array reads on past the end of its buffer, for as many items as the file claims. */
class BoundedArray extends avro.types.ArrayType {
  _read(tap: Tap): unknown[] {
    const type = this.itemsType as unknown as { _read(tap: Tap): unknown }
    const items: unknown[] = []
    for (let count = tap.readLong(); count !== 0; count = tap.readLong()) {
      // A negative count is followed by a size in bytes.
      if (count < 0) tap.readLong()
      if (!(items.length + Math.abs(count) <= MOST_ITEMS)) throw new Error('an array is too long')
      for (let left = Math.abs(count); left > 0; left--) {
        const start = tap.pos
        items.push(type._read(tap))
        if (tap.pos <= start || !tap.isValid()) throw new Error('an array is cut short')
      }
    }
    return items
  }
}

export const arrayOf = (items: unknown): avro.Type =>
  new BoundedArray({ type: 'array', items } as avro.Schema, {})

export const recordOf = (fields: Record<string, unknown>): avro.Type =>
  avro.Type.forSchema(
    { type: 'record', fields: Object.entries(fields).map(([name, type]) => ({ name, type })) } as avro.Schema,
    { omitRecordMethods: true },
  )

export const fixedOf = (size: number): avro.Type =>
  avro.Type.forSchema({ type: 'fixed', size } as avro.Schema)

/** Longs are bigints, except in arrays, where they are counts and there are many. */
export function typeOf(writerSchema: unknown): avro.Type {
  // Java defines a fixed type once, and then refers to it by name.
  const fixed = new Map<string, avro.Type>()
  const shortName = (name: unknown) => String(name).replace(/^.*\./s, '')
  let types = 0

  function build(schema: unknown, within: 'file' | 'array' | 'item'): avro.Type {
    if (++types > MOST_TYPES) throw new Error('its schema is too large')
    if (schema === 'long' && within === 'file') return exactLong
    if (PLAIN.has(schema)) return avro.Type.forSchema(schema as string)
    if (Array.isArray(schema)) {
      const branches = schema.map((branch) => build(branch, within))
      return new avro.types.UnwrappedUnionType(branches as unknown as avro.Schema, {})
    }
    const named = typeof schema === 'string' && fixed.get(shortName(schema))
    if (named) return named
    if (!isRecord(schema)) throw new Error('its schema has an unknown type')

    if (schema.type === 'array' && within === 'file') return arrayOf(build(schema.items, 'array'))
    if (schema.type === 'record' && within !== 'item') return buildRecord(schema.fields, within)
    if (schema.type !== 'fixed') return build(schema.type, within)
    const type = fixedOf(Number(schema.size))
    fixed.set(shortName(schema.name), type)
    return type
  }

  function buildRecord(fields: unknown, within: 'file' | 'array'): avro.Type {
    if (!Array.isArray(fields) || (within === 'array' && fields.length > MOST_FIELDS_OF_ITEM))
      throw new Error('its schema has a malformed record')
    const byName: Record<string, avro.Type> = {}
    for (const [index, field] of fields.entries()) {
      const id = field['field-id']
      const name = Number.isSafeInteger(id) && id >= 0 ? `f${id}` : `unnumbered${index}`
      if (name in byName) throw new Error('its schema has a field id twice')
      byName[name] = build(field.type, within === 'array' ? 'item' : within)
    }
    return recordOf(byName)
  }

  return build(writerSchema, 'file')
}
