// Decodes the Avro and Parquet files that a filtered table serves. A primitive value is text, as in random-reads.ts,
// a struct is an object by name, and a map is a list of pairs.
import { rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { Readable } from 'node:stream'
import { DuckDBInstance } from '@duckdb/node-api'
import avro from 'avsc'
import { scratchFolder } from '../../peers/process.ts'

const LONG = avro.types.LongType.__with({
  fromBuffer: (bytes) => bytes.readBigInt64LE(),
  toBuffer: (value) => Buffer.from(BigInt64Array.of(value).buffer),
  fromJSON: BigInt,
  toJSON: Number,
  isValid: (value) => typeof value === 'bigint',
  compare: (a, b) => Math.sign(Number(a - b)),
})

export async function readAvro(bytes) {
  const parseHook = (schema) => avro.Type.forSchema(schema, { registry: { long: LONG }, wrapUnions: 'auto' })
  const decoder = new avro.streams.BlockDecoder({ parseHook })
  return Readable.from([bytes]).pipe(decoder).toArray()
}

let database: Promise<DuckDBInstance> | undefined

/** The rows of each statement, in which `$1` is a file with these bytes. */
export async function queryParquet(bytes, ...statements) {
  database ??= DuckDBInstance.create(':memory:', { threads: '1', autoinstall_known_extensions: 'false' })
  const connection = await (await database).connect()
  const folder = scratchFolder('parquet')
  try {
    writeFileSync(join(folder, 'file'), bytes)
    const results = []
    for (const sql of statements)
      results.push((await connection.runAndReadAll(sql, [join(folder, 'file')])).getRowObjects())
    return results
  } finally {
    connection.closeSync()
    rmSync(folder, { recursive: true })
  }
}

/** Columns are matched by field id, and a file that lacks one is an error. */
export async function readParquet(bytes, fields) {
  const [nodes, rows] = await queryParquet(bytes, 'from parquet_schema($1)', 'from read_parquet($1)')
  const nextNode = () => {
    const { name, field_id, num_children } = nodes.shift()
    return { name, id: Number(field_id), children: Array.from({ length: Number(num_children) }, nextNode) }
  }
  const root = nextNode()
  return rows.map((entries) => decode({ entries }, { type: 'struct', fields }, root))
}

function childWithId({ children }, id) {
  const child = children.find((each) => each.id === id)
  if (!child) throw new Error(`the file has no field ${id} among ${JSON.stringify(children)}`)
  return child
}

function decode(value, type, node) {
  if (value === null) return null
  if (typeof type === 'string') return primitiveText(value, type)
  if (type.type === 'struct') {
    const entries = type.fields.map((field) => {
      const child = childWithId(node, field.id)
      if (field.required && value.entries[child.name] === null)
        throw new Error(`required ${field.name} is NULL`)
      return [field.name, decode(value.entries[child.name], field.type, child)]
    })
    return Object.fromEntries(entries)
  }
  const part = (each, name) => decode(each, type[name], childWithId(node.children[0], type[`${name}-id`]))
  if (type.type === 'list') return value.items.map((each) => part(each, 'element'))
  return value.entries.map((entry) => [part(entry.key, 'key'), part(entry.value, 'value')])
}

function primitiveText(value, type) {
  if (type === 'float' || type === 'double') return floatText(value, type)
  if (type === 'date') return timeText(BigInt(value.days) * MICROS_A_DAY, type)
  if (type.startsWith('time')) return timeText(value.micros, type)
  if (type.startsWith('decimal')) return decimalText(value.value, value.scale)
  return /^(binary|fixed)/.test(type) ? Buffer.from(value.bytes).toString('hex') : String(value)
}

/** A manifest's lower or upper bound. */
export function boundText(bytes, type) {
  if (type === 'string') return bytes.toString()
  if (type === 'boolean') return String(bytes[0] === 1)
  if (type === 'int') return String(bytes.readInt32LE())
  if (type === 'long') return String(bytes.readBigInt64LE())
  if (type === 'float') return floatText(bytes.readFloatLE(), type)
  if (type === 'double') return floatText(bytes.readDoubleLE(), type)
  if (type === 'date') return timeText(BigInt(bytes.readInt32LE()) * MICROS_A_DAY, type)
  if (type.startsWith('time')) return timeText(bytes.readBigInt64LE(), type)
  const hex = bytes.toString('hex')
  if (type === 'uuid') return hex.replace(/(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-')
  if (!type.startsWith('decimal')) return hex
  return decimalText(BigInt.asIntN(bytes.length * 8, BigInt(`0x${hex}`)), Number(/(\d+)\)/.exec(type)[1]))
}

const MICROS_A_DAY = 86_400_000_000n

function timeText(micros, type) {
  const fraction = ((micros % 1_000_000n) + 1_000_000n) % 1_000_000n
  const seconds = new Date(Number((micros - fraction) / 1000n)).toISOString().slice(0, 19)
  const text = `${seconds}.${String(fraction).padStart(6, '0')}`
  return { date: text.slice(0, 10), time: text.slice(11), timestamp: text, timestamptz: `${text}Z` }[type]
}

function decimalText(unscaled, scale) {
  const digits = String(unscaled < 0n ? -unscaled : unscaled).padStart(scale + 1, '0')
  return `${unscaled < 0n ? '-' : ''}${digits.slice(0, -scale)}.${digits.slice(-scale)}`
}

/** The shortest text that reads back as the same value. */
export function floatText(value, type) {
  if (Object.is(value, -0)) return '-0'
  for (let digits = 1; type === 'float' && digits < 10; digits++) {
    const shorter = Number(value.toPrecision(digits))
    if (Math.fround(shorter) === value) return String(shorter)
  }
  return String(value)
}
