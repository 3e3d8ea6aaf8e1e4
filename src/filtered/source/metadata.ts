// What a filtered read takes from a real table's metadata.
import { z } from 'zod'
import { HoldfastError } from '../../errors.ts'
import { type Members, readMember, splitArray, splitObject } from '../../iceberg/json-scan.ts'
import type { Column } from '../../policy/table/columns.ts'
import type { ReadSchema } from '../model.ts'
import { unreadable, unsupported } from './refusals.ts'
import { parseSchemas } from './schemas.ts'

export interface SnapshotTime {
  readonly id: string
  /** In milliseconds since 1970. */
  readonly time: number
}

export interface SourceSnapshot extends SnapshotTime {
  /** The path of its manifest list or, in format version 1, perhaps the paths of its manifests. */
  readonly manifests: string | readonly string[]
}

export interface PartitionField {
  readonly id: number
  /** Absent for a transform of several columns. */
  readonly sourceId: number | undefined
  readonly transform: string
}

export interface SourceTable {
  /** Format version 1 may have none. */
  readonly uuid?: string
  readonly schema: ReadSchema
  readonly currentSnapshotId: string | undefined
  readonly snapshots: readonly SourceSnapshot[]
  readonly snapshotLog: readonly SnapshotTime[]
  /** Each partition spec's fields, by its id. */
  readonly specs: ReadonlyMap<number, readonly PartitionField[]>
  /** A column or a field as it is now, or as it last was if it has been dropped. */
  fieldOf(id: number): Column | undefined
}

const LATEST_VERSION = 3
const FIRST_PARTITION_FIELD_ID = 1000
/** What Java writes for the current snapshot of an empty table, before version 3. */
const NO_SNAPSHOT = '-1'

const partitionFields = z.array(
  z.object({
    'field-id': z.int().optional(),
    'source-id': z.int().optional(),
    'source-ids': z.array(z.int()).optional(),
    transform: z.string(),
  }),
)
const specsSchema = z.array(z.object({ 'spec-id': z.int(), fields: partitionFields }))
const propertiesSchema = z
  .object({
    'schema.name-mapping.default': z.string().optional(),
    'encryption.key-id': z.string().optional(),
  })
  .nullish()
const pathsSchema = z.union([z.string(), z.array(z.string())])

/** `metadata` is that member of a load's answer, as it arrived. */
export function parseSourceTable(metadata: Buffer): SourceTable {
  try {
    return readTable(splitObject(metadata))
  } catch (cause) {
    throw cause instanceof HoldfastError ? cause : unreadable('its metadata is malformed', cause)
  }
}

function readTable(metadata: Members): SourceTable {
  const version = z.int().min(1).parse(readMember(metadata, 'format-version'))
  if (version > LATEST_VERSION) throw unsupported(`format version ${version}`)
  const properties = propertiesSchema.parse(readMember(metadata, 'properties'))
  if (properties?.['encryption.key-id'] || itemsOf(metadata, 'encryption-keys').length > 0)
    throw unsupported('encrypted tables')

  const { columns, defaults, fieldOf } = parseSchemas(metadata)
  const snapshots = itemsOf(metadata, 'snapshots').map((item) => readSnapshot(splitObject(item)))
  const current = textOf(metadata, 'current-snapshot-id') ?? NO_SNAPSHOT
  if (current !== NO_SNAPSHOT && !snapshots.some(({ id }) => id === current))
    throw new Error('its current snapshot is missing')
  return {
    uuid: z.string().nullish().parse(readMember(metadata, 'table-uuid'))?.toLowerCase(),
    schema: { columns, defaults, nameMapping: properties?.['schema.name-mapping.default'] },
    currentSnapshotId: current === NO_SNAPSHOT ? undefined : current,
    snapshots,
    snapshotLog: itemsOf(metadata, 'snapshot-log').map((item) => readTime(splitObject(item))),
    specs: readSpecs(metadata),
    fieldOf,
  }
}

function readSnapshot(snapshot: Members): SourceSnapshot {
  if (textOf(snapshot, 'key-id')) throw unsupported('encrypted tables')
  const { id, time } = readTime(snapshot)
  const manifests = readMember(snapshot, 'manifest-list') ?? readMember(snapshot, 'manifests')
  return { id, time, manifests: pathsSchema.parse(manifests) }
}

const readTime = (members: Members): SnapshotTime => ({
  id: digitsOf(members, 'snapshot-id'),
  time: Number(digitsOf(members, 'timestamp-ms')),
})

function readSpecs(metadata: Members): Map<number, PartitionField[]> {
  const specs = specsSchema.parse(
    readMember(metadata, 'partition-specs') ?? [
      { 'spec-id': 0, fields: readMember(metadata, 'partition-spec') },
    ],
  )
  return new Map(specs.map((spec) => [spec['spec-id'], spec.fields.map(readPartitionField)]))
}

function readPartitionField(field: z.output<typeof partitionFields>[number], index: number): PartitionField {
  const sources = field['source-ids'] ?? [field['source-id']]
  return {
    id: field['field-id'] ?? FIRST_PARTITION_FIELD_ID + index,
    sourceId: sources.length === 1 ? sources[0] : undefined,
    transform: field.transform.toLowerCase(),
  }
}

function textOf(members: Members, key: string): string | undefined {
  const text = members.get(key)?.toString().trim()
  return text === 'null' ? undefined : text
}

function digitsOf(members: Members, key: string): string {
  const text = textOf(members, key) ?? ''
  if (!/^(0|-?[1-9]\d{0,18})$/.test(text)) throw new Error(`a ${key} is not an integer`)
  return text
}

function itemsOf(members: Members, key: string): Buffer[] {
  const list = members.get(key)
  return list && list.toString('latin1', 0, 4) !== 'null' ? splitArray(list) : []
}
