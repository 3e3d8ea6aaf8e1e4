// A filtered snapshot's manifest list and its one manifest, in format version 2. The same files give the same bytes.
import avro from 'avsc'
import type { ColumnStats, FileStats, Projection } from '../model.ts'
import { exactLong } from '../source/avro-types.ts'
import { schemaOf } from './schema.ts'

export interface DataFile {
  readonly path: string
  readonly size: number
  readonly stats: FileStats
}

/** Every manifest list is padded to this, so that a HEAD is answered before anything is rewritten. */
export const MANIFEST_LIST_BYTES = 4096

const ADDED = 1
const SYNC = Buffer.from('holdfast-filters')

const field = (id: number, name: string, type: unknown) => ({ name, type, 'field-id': id })
const optional = (id: number, name: string, type: unknown) => ({
  ...field(id, name, ['null', type]),
  default: null,
})
const record = (name: string, fields: object[]) => ({ type: 'record', name, fields })
const byColumn = (id: number, name: string, keyId: number, type: string) =>
  optional(id, name, {
    type: 'array',
    logicalType: 'map',
    items: record(`k${keyId}_v${keyId + 1}`, [field(keyId, 'key', 'int'), field(keyId + 1, 'value', type)]),
  })

const ENTRY = record('manifest_entry', [
  field(0, 'status', 'int'),
  optional(1, 'snapshot_id', 'long'),
  optional(3, 'sequence_number', 'long'),
  optional(4, 'file_sequence_number', 'long'),
  field(
    2,
    'data_file',
    record('r2', [
      field(134, 'content', 'int'),
      field(100, 'file_path', 'string'),
      field(101, 'file_format', 'string'),
      field(102, 'partition', record('r102', [])),
      field(103, 'record_count', 'long'),
      field(104, 'file_size_in_bytes', 'long'),
      byColumn(109, 'value_counts', 119, 'long'),
      byColumn(110, 'null_value_counts', 121, 'long'),
      byColumn(125, 'lower_bounds', 126, 'bytes'),
      byColumn(128, 'upper_bounds', 129, 'bytes'),
    ]),
  ),
])

const LISTED = record('manifest_file', [
  field(500, 'manifest_path', 'string'),
  field(501, 'manifest_length', 'long'),
  field(502, 'partition_spec_id', 'int'),
  field(517, 'content', 'int'),
  field(515, 'sequence_number', 'long'),
  field(516, 'min_sequence_number', 'long'),
  field(503, 'added_snapshot_id', 'long'),
  field(504, 'added_files_count', 'int'),
  field(505, 'existing_files_count', 'int'),
  field(506, 'deleted_files_count', 'int'),
  field(512, 'added_rows_count', 'long'),
  field(513, 'existing_rows_count', 'long'),
  field(514, 'deleted_rows_count', 'long'),
])

const typeOf = (schema: object) =>
  avro.Type.forSchema(schema as avro.Schema, { registry: { long: exactLong } })
const MAGIC = Buffer.from('Obj\x01')
const META = typeOf({ type: 'map', values: 'string' })
const BLOCK = typeOf(record('block', [field(0, 'count', 'long'), field(1, 'data', 'bytes')]))

/** avsc's own file encoder leaves out the field ids, by which Iceberg reads. */
function fileEncoder(schema: object) {
  const type = typeOf(schema)
  return (meta: Record<string, string>, records: readonly object[]): Buffer => {
    const header = {
      'avro.schema': JSON.stringify(schema),
      'avro.codec': 'null',
      'format-version': '2',
      ...meta,
    }
    const data = Buffer.concat(records.map((each) => type.toBuffer(each)))
    const block = records.length > 0 ? [BLOCK.toBuffer({ count: records.length, data }), SYNC] : []
    return Buffer.concat([MAGIC, META.toBuffer(header), SYNC, ...block])
  }
}
const [encodeEntries, encodeList] = [fileEncoder(ENTRY), fileEncoder(LISTED)]

/** An Avro file whose schema is a type that does not exist, named `message`. */
export const encodeUnreadable = (message: string): Buffer =>
  Buffer.concat([MAGIC, META.toBuffer({ 'avro.schema': JSON.stringify(message) }), SYNC])

/** Its entries inherit their snapshot, so snapshots with the same files share it. */
export function encodeManifest(projection: Projection, files: readonly DataFile[]): Buffer {
  const schema = JSON.stringify(schemaOf(projection))
  const meta = { schema, 'schema-id': '0', 'partition-spec': '[]', 'partition-spec-id': '0', content: 'data' }
  return encodeEntries(meta, files.map(entryOf))
}

function entryOf({ path, size, stats: { rows, columns } }: DataFile) {
  const known = (pick: (column: ColumnStats) => unknown) =>
    columns
      .map((column) => ({ key: column.id, value: pick(column) }))
      .filter(({ value }) => value !== undefined)
  const bytes = (hex: string | undefined) => (hex === undefined ? undefined : Buffer.from(hex, 'hex'))
  const data_file = {
    content: 0,
    file_path: path,
    file_format: 'PARQUET',
    partition: {},
    record_count: rows,
    file_size_in_bytes: size,
    value_counts: known(() => rows),
    null_value_counts: known(({ nulls }) => nulls),
    lower_bounds: known(({ lower }) => bytes(lower)),
    upper_bounds: known(({ upper }) => bytes(upper)),
  }
  return { status: ADDED, data_file }
}

export function encodeManifestList(
  snapshotId: string,
  manifest: { readonly path: string; readonly size: number },
  files: readonly DataFile[],
): Buffer {
  const listed = {
    manifest_path: manifest.path,
    manifest_length: manifest.size,
    partition_spec_id: 0,
    content: 0,
    sequence_number: 0,
    min_sequence_number: 0,
    added_snapshot_id: BigInt(snapshotId),
    added_files_count: files.length,
    existing_files_count: 0,
    deleted_files_count: 0,
    added_rows_count: files.reduce((sum, { stats }) => sum + stats.rows, 0),
    existing_rows_count: 0,
    deleted_rows_count: 0,
  }
  const padded = (length: number) =>
    encodeList({ 'snapshot-id': snapshotId, padding: ' '.repeat(length) }, files.length > 0 ? [listed] : [])
  // From 64 to 8,191, a string's length takes two bytes.
  return padded(64 + MANIFEST_LIST_BYTES - padded(64).length)
}
