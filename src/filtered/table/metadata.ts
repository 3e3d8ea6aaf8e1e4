// A filtered table's metadata. Nothing is copied from the real one but the ids and times of its snapshots.
import { stringify } from 'lossless-json'
import { baseType } from '../../policy/table/columns.ts'
import { fieldsOf } from '../../policy/table/fields.ts'
import type { FilteredTable } from '../admit.ts'
import type { SourceTable } from '../source/metadata.ts'
import { locationOf, manifestListPath } from './paths.ts'
import { schemaOf } from './schema.ts'

export type History = Pick<SourceTable, 'currentSnapshotId' | 'snapshots' | 'snapshotLog'>

const TYPES_OF_VERSION_3 = /^(timestamp(tz)?_ns|unknown|variant|geometry|geography)$/
/** Partition fields are numbered from 1000. */
const NO_PARTITION_FIELD = 999

export function metadataOf(
  filtered: FilteredTable,
  { currentSnapshotId, snapshots, snapshotLog }: History,
  loadTime?: number,
) {
  const location = locationOf(filtered)
  const schema = schemaOf(filtered.projection)
  const fields = [...schema.fields, ...fieldsOf(schema.fields)]
  const needsVersion3 = fields.some(({ type }) => TYPES_OF_VERSION_3.test(baseType(type)))
  const current = currentSnapshotId === undefined ? undefined : BigInt(currentSnapshotId)
  const metadata = {
    'format-version': needsVersion3 ? 3 : 2,
    // Not the real one: a commit that was built on this metadata must fail, whoever sends it.
    'table-uuid': filtered.table.id,
    location,
    'last-sequence-number': 0,
    'last-updated-ms': [...snapshots, ...snapshotLog].reduce((last, { time }) => Math.max(last, time), 0),
    'last-column-id': fields.reduce((last, { id }) => Math.max(last, id), 0),
    ...(needsVersion3 && { 'next-row-id': 0 }),
    'current-schema-id': 0,
    schemas: [schema],
    'default-spec-id': 0,
    'partition-specs': [{ 'spec-id': 0, fields: [] }],
    'last-partition-id': NO_PARTITION_FIELD,
    'default-sort-order-id': 0,
    'sort-orders': [{ 'order-id': 0, fields: [] }],
    properties: {},
    'current-snapshot-id': current ?? -1,
    refs: current === undefined ? {} : { main: { 'snapshot-id': current, type: 'branch' } },
    // Each is an append of everything, with no parent: an incremental scan fails, and does not miss rows.
    snapshots: snapshots.map(({ id, time }) => ({
      'snapshot-id': BigInt(id),
      'sequence-number': 0,
      'timestamp-ms': time,
      summary: { operation: 'append' },
      'manifest-list': manifestListPath(location, id, loadTime),
      'schema-id': 0,
    })),
    'snapshot-log': snapshotLog.map(({ id, time }) => ({ 'snapshot-id': BigInt(id), 'timestamp-ms': time })),
    'metadata-log': [],
  }
  return stringify(metadata) as string
}

/** As it was while this snapshot was the current one, for a client that reads the metadata file of its load. */
export function historyAt(history: History, snapshotId: string | undefined): History {
  if (snapshotId === history.currentSnapshotId) return history
  const end = history.snapshotLog.findLastIndex(({ id }) => id === snapshotId) + 1
  const snapshotLog = history.snapshotLog.slice(0, end)
  const ids = new Set([snapshotId, ...snapshotLog.map(({ id }) => id)])
  const snapshots = history.snapshots.filter(({ id }) => ids.has(id))
  return { currentSnapshotId: snapshotId, snapshots, snapshotLog }
}
