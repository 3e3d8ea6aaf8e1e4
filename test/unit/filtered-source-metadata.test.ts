import { expect, test } from 'vitest'
import { parseSourceTable } from '../../src/filtered/source/metadata.ts'

const BIG = '9007199254740993'
const field = (id, name, type, more = {}) => ({ id, name, type, required: false, ...more })
const snapshot = { 'snapshot-id': 'BIG', 'timestamp-ms': 5, 'manifest-list': 's3://b/t/list.avro' }
const TABLE = {
  'format-version': 3,
  'table-uuid': 'AB',
  'current-schema-id': 1,
  schemas: [
    { 'schema-id': 0, fields: [field(4, 'gone', 'string', { 'initial-default': 'x' })] },
    {
      'schema-id': 1,
      fields: [
        field(1, 's', { type: 'struct', fields: [field(2, 'n', 'long', { 'initial-default': 'BIG' })] }),
      ],
    },
  ],
  'partition-specs': [{ 'spec-id': 0, fields: [] }],
  'current-snapshot-id': 'BIG',
  snapshots: [snapshot],
  'snapshot-log': [{ 'snapshot-id': 'BIG', 'timestamp-ms': 5 }],
}
const parse = (changes = {}) =>
  parseSourceTable(Buffer.from(JSON.stringify({ ...TABLE, ...changes }, null, 1).replaceAll('"BIG"', BIG)))

test('ids and defaults keep all their digits', () => {
  expect(parse()).toMatchObject({
    uuid: 'ab',
    currentSnapshotId: BIG,
    snapshots: [{ id: BIG, time: 5 }],
    snapshotLog: [{ id: BIG, time: 5 }],
    schema: { columns: [{ name: 's' }], defaults: { 2: BIG } },
  })
})

test('a dropped column is remembered with its default', () => {
  expect(parse().fieldOf(4).name).toBe('gone')
  expect(parse().schema.defaults[4]).toBe('"x"')
})

test.each([-1, null, undefined])('a table whose current snapshot is %s is empty', (id) => {
  expect(parse({ 'current-snapshot-id': id, snapshots: null }).currentSnapshotId).toBeUndefined()
})

test('the oldest form of version 1 is read', () => {
  const table = parse({
    'format-version': 1,
    'table-uuid': undefined,
    'current-schema-id': undefined,
    schemas: undefined,
    schema: { fields: [field(1, 'a', 'int')] },
    'partition-specs': undefined,
    'partition-spec': [{ 'source-id': 1, transform: 'identity', name: 'a' }],
    snapshots: [{ ...snapshot, 'manifest-list': undefined, manifests: ['/m.avro'] }],
  })
  expect(table.specs.get(0)).toEqual([{ id: 1000, sourceId: 1, transform: 'identity' }])
  expect(table.snapshots[0].manifests).toEqual(['/m.avro'])
})

test.each([
  [{ 'format-version': 4 }, 'unsupported_operation', 'format version 4'],
  [{ properties: { 'encryption.key-id': 'k' } }, 'unsupported_operation', 'encrypted'],
  [{ 'encryption-keys': [{}] }, 'unsupported_operation', 'encrypted'],
  [{ snapshots: [{ ...snapshot, 'key-id': 'k' }] }, 'unsupported_operation', 'encrypted'],
  [{ 'current-schema-id': 7 }, 'unreadable_table', 'malformed'],
  [{ snapshots: [] }, 'unreadable_table', 'malformed'],
  [{ snapshots: [{ ...snapshot, 'manifest-list': undefined }] }, 'unreadable_table', 'malformed'],
])('%j is refused', (changes, reason, words) => {
  expect(() => parse(changes)).toThrow(
    expect.objectContaining({ reason, message: expect.stringContaining(words) }),
  )
})
