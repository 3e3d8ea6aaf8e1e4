// The records of manifest lists and manifests. The numbers are the field ids in Iceberg's specification.
import { isRecord } from '../../validation.ts'
import type { ColumnStats } from '../model.ts'
import type { AvroRecord } from './avro-types.ts'

/** What the values of one partition field are, across a manifest. Bounds are in hex. */
export interface PartitionSummary {
  readonly hasNull: boolean
  readonly hasNaN: boolean
  readonly lower: string | undefined
  readonly upper: string | undefined
}

export interface ManifestFile {
  readonly path: string
  /** Unknown, like the spec, where format version 1 names manifests without a list. */
  readonly size?: number
  readonly specId?: number
  readonly hasDeletes: boolean
  readonly sequence: bigint
  readonly summaries?: readonly PartitionSummary[]
  readonly isEncrypted?: boolean
}

/** A file that is part of the table. Nothing in it depends on the snapshot or on the table's metadata. */
export interface Entry {
  readonly content: 'data' | 'position' | 'equality'
  readonly path: string
  readonly format: string
  readonly size: number
  readonly rows: number
  readonly isAdded: boolean
  /** Its data sequence number, unless that is inherited. */
  readonly sequence: bigint | undefined
  readonly partition: AvroRecord
  readonly isEncrypted: boolean
  /** See `statsOf`. */
  readonly stats: string
  readonly equalityIds: readonly number[] | undefined
  readonly referencedPath: string | undefined
  readonly offset: number | undefined
  readonly length: number | undefined
}

const [EXISTING, ADDED, DELETED] = [0, 1, 2]
const CONTENTS = ['data', 'position', 'equality'] as const

export function toManifestFile(record: AvroRecord): ManifestFile {
  const content = optional(record.f517, integer) ?? 0
  if (content !== 0 && content !== 1) throw new Error('a manifest has an unknown content')
  return {
    path: text(record.f500),
    size: integer(record.f501),
    specId: integer(record.f502),
    hasDeletes: content === 1,
    sequence: optional(record.f515, long) ?? 0n,
    summaries: optional(record.f507, records)?.map((summary) => ({
      hasNull: summary.f509 !== false,
      hasNaN: summary.f518 !== false,
      lower: optional(summary.f510, hex),
      upper: optional(summary.f511, hex),
    })),
    isEncrypted: record.f519 != null,
  }
}

/** Undefined for a file that the manifest's snapshot removed. */
export function toEntry(record: AvroRecord): Entry | undefined {
  const status = integer(record.f0)
  if (status === DELETED) return undefined
  const file = struct(record.f2)
  const content = CONTENTS[optional(file.f134, integer) ?? 0]
  if (!content || (status !== EXISTING && status !== ADDED)) throw new Error('an entry is of an unknown kind')
  return {
    content,
    path: text(file.f100),
    format: text(file.f101).toUpperCase(),
    size: integer(file.f104),
    rows: integer(file.f103),
    isAdded: status === ADDED,
    sequence: optional(record.f3, long),
    partition: Object.fromEntries(
      Object.entries(struct(file.f102)).map(([id, value]) => [id, single(value)]),
    ),
    isEncrypted: file.f131 != null,
    stats: packStats(file),
    equalityIds: optional(file.f135, list)?.map(integer),
    referencedPath: optional(file.f143, text),
    offset: optional(file.f144, integer),
    length: optional(file.f145, integer),
  }
}

export function statsOf({ stats }: Entry, id: number): ColumnStats | undefined {
  const start = stats.indexOf(`;${id},`)
  if (start < 0) return undefined
  const [, nulls, nans, lower, upper] = stats.slice(start, stats.indexOf(';', start + 1)).split(',')
  const count = (digits?: string) => (digits ? Number(digits) : undefined)
  const bound = (marked?: string) => (marked ? marked.slice(1) : undefined)
  return { id, nulls: count(nulls), nans: count(nans), lower: bound(lower), upper: bound(upper) }
}

/** As `;id,nulls,nans,xlower,xupper;`. An object for each column of each file would take ten times the memory. */
function packStats(file: AvroRecord): string {
  const columns = new Map<number, (string | number)[]>()
  const put = (key: unknown, slot: number, value: string | number) => {
    const id = integer(key)
    const column = columns.get(id) ?? [id]
    column[slot] = value
    columns.set(id, column)
  }
  for (const pair of records(file.f110 ?? [])) put(pair.f121, 1, integer(pair.f122))
  for (const pair of records(file.f137 ?? [])) put(pair.f138, 2, integer(pair.f139))
  for (const pair of records(file.f125 ?? [])) put(pair.f126, 3, `x${hex(pair.f127)}`)
  for (const pair of records(file.f128 ?? [])) put(pair.f129, 4, `x${hex(pair.f130)}`)
  return ['', ...columns.values(), ''].join(';')
}

const optional = <Value>(value: unknown, read: (value: unknown) => Value): Value | undefined =>
  value == null ? undefined : read(value)

function malformed(expected: string): never {
  throw new Error(`a field is missing, or is not ${expected}`)
}

const text = (value: unknown) => (typeof value === 'string' ? value : malformed('text'))
const hex = (value: unknown) => (Buffer.isBuffer(value) ? value.toString('hex') : malformed('binary'))
const long = (value: unknown) => (typeof value === 'bigint' ? value : BigInt(integer(value)))
const list = (value: unknown): unknown[] => (Array.isArray(value) ? value : malformed('a list'))
const struct = (value: unknown) => (isRecord(value) ? (value as AvroRecord) : malformed('a struct'))
const records = (value: unknown) => list(value).map(struct)

function integer(value: unknown): number {
  const number = typeof value === 'bigint' ? Number(value) : value
  return Number.isSafeInteger(number) ? (number as number) : malformed('an integer')
}

/** Bytes are copied, since avsc cuts them from a pool that they would keep alive. */
function single(value: unknown): unknown {
  if (Buffer.isBuffer(value)) return new Uint8Array(value)
  return typeof value === 'object' && value !== null ? malformed('a single value') : value
}
