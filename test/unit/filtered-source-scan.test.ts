// Manifests that no writer would make. test/cluster/filtered-source.test.ts has real ones.
import { rmSync, writeFileSync } from 'node:fs'
import { basename } from 'node:path'
import { crc32, deflateRawSync } from 'node:zlib'
import avro from 'avsc'
import snappy from 'snappyjs'
import { afterAll, describe, expect, test, vi } from 'vitest'
import { scratchFolder } from '../../peers/process.ts'
import { Storage } from '../../src/filtered/source/files.ts'
import { parseSourceTable } from '../../src/filtered/source/metadata.ts'
import { ScanPlanner } from '../../src/filtered/source/scan.ts'
import { seeded } from '../support/random.ts'

const home = scratchFolder('scan')
afterAll(() => rmSync(home, { recursive: true }))
const filesOf = (homes = [home]) => new Storage({ root: `file://${home}` }).filesOf(homes, new Map())

const record = (fields) => ({
  type: 'record',
  fields: Object.entries(fields).map(([name, [id, type]]) => ({
    name,
    'field-id': id,
    type: ['null', type],
    default: null,
  })),
})
const array = (items) => ({ type: 'array', items })
const bounds = (key) => array(record({ key: [key, 'int'], value: [key + 1, 'bytes'] }))
const ENTRY = record({
  status: [0, 'int'],
  sequence: [3, 'long'],
  file: [
    2,
    record({
      ...{ content: [134, 'int'], path: [100, 'string'], format: [101, 'string'], rows: [103, 'long'] },
      ...{ size: [104, 'long'], partition: [102, record({ region: [1000, 'string'] })], key: [131, 'bytes'] },
      ...{ lower: [125, bounds(126)], upper: [128, bounds(129)], ids: [135, array('int')] },
      nulls: [110, array(record({ key: [121, 'int'], value: [122, 'long'] }))],
      ...{ of: [143, 'string'], offset: [144, 'long'], length: [145, 'long'] },
    }),
  ],
})
const LISTED = record({
  ...{ path: [500, 'string'], size: [501, 'long'], spec: [502, 'int'], content: [517, 'int'] },
  sequence: [515, 'long'],
  partitions: [507, array(record({ nulls: [509, 'boolean'], lower: [510, 'bytes'], upper: [511, 'bytes'] }))],
})
const TYPES = new Map([ENTRY, LISTED].map((schema) => [schema, avro.Type.forSchema(schema)]))
const encode = (type, value) => avro.Type.forSchema(type).toBuffer(value)
const SYNC = Buffer.alloc(16, 7)
const block = (count, data) => Buffer.concat([encode('long', count), encode('bytes', data), SYNC])
const blockOf = (schema, items, compress = (data) => data) =>
  block(items.length, compress(Buffer.concat(items.map((item) => TYPES.get(schema).toBuffer(item)))))

function container(schema, blocks, codec = 'null') {
  const metadata = { 'avro.schema': JSON.stringify(schema), 'avro.codec': codec, 'partition-spec-id': '1' }
  const header = encode({ type: 'map', values: 'string' }, metadata)
  return Buffer.concat([Buffer.from('Obj\x01'), header, SYNC, ...blocks])
}

let written = 0
function write(bytes) {
  const path = `${home}/${written++}.avro`
  writeFileSync(path, bytes)
  return { path, size: bytes.length }
}

function entry(name, { status = 1, sequence, region = 'eu', ...file } = {}) {
  const defaults = { path: `${home}/${name}`, format: 'PARQUET', rows: 1, size: 100, partition: { region } }
  return { status, sequence, file: { ...defaults, ...file } }
}
const position = (name, more) => entry(name, { content: 1, ...more })
const equality = (name, more) => entry(name, { content: 2, ids: [1], ...more })
const vector = (name, of, more) =>
  position(name, { format: 'PUFFIN', of: `${home}/${of}`, offset: 4, length: 9, ...more })
const between = (key, lower, upper) => ({
  lower: [{ key, value: Buffer.from(lower) }],
  upper: [{ key, value: Buffer.from(upper) }],
})
const naming = (lower, upper) => between(2147483546, `${home}/${lower}`, `${home}/${upper}`)

const listed = (bytes, more) => ({ ...write(bytes), spec: 1, content: 0, sequence: 1, ...more })
const manifest = (sequence, entries, more) =>
  listed(container(ENTRY, [blockOf(ENTRY, entries)]), {
    sequence,
    content: entries[0].file.content ? 1 : 0,
    ...more,
  })

const REGION = { id: 2, name: 'region', type: 'string', required: false }
function tableWith(snapshot) {
  const by = (transform) => [{ 'field-id': 1000, 'source-id': 2, transform }]
  const metadata = {
    'format-version': 2,
    schemas: [{ fields: [{ id: 1, name: 'id', type: 'string' }, REGION] }],
    'partition-specs': [[], by('identity'), by('void'), by('truncate[2]')].map((fields, id) => ({
      'spec-id': id,
      fields,
    })),
    snapshots: [{ 'snapshot-id': 1, 'timestamp-ms': 1, ...snapshot }],
  }
  return parseSourceTable(Buffer.from(JSON.stringify(metadata)))
}
const tableOf = (manifests) =>
  tableWith({ 'manifest-list': write(container(LISTED, [blockOf(LISTED, manifests)])).path })
const plan = (manifests, predicates = []) =>
  new ScanPlanner().plan(tableOf(manifests), '1', filesOf(), predicates)
const deletesBy = async (manifests) =>
  Object.fromEntries(
    (await plan(manifests)).map(({ path, deletes }) => [
      basename(path),
      deletes.map(({ path }) => basename(path)),
    ]),
  )
const inEurope = [{ op: '=', column: REGION, value: 'eu' }]

describe('deletes', () => {
  test('positions apply from their own commit, and equalities only to older files', async () => {
    const data = [1, 2, 3].map((sequence) => manifest(sequence, [entry(`d${sequence}`)]))
    expect(await deletesBy([...data, manifest(2, [position('p'), equality('e')])])).toEqual({
      d1: ['e', 'p'],
      d2: ['p'],
      d3: [],
    })
  })

  test('stay in their spec and partition, except for unpartitioned equalities', async () => {
    const manifests = [
      manifest(1, [entry('eu'), entry('us', { region: 'us' }), entry('null', { region: null })]),
      manifest(2, [position('p'), equality('e', { region: null })]),
      manifest(2, [equality('other-spec')], { spec: 3 }),
      manifest(2, [equality('global'), position('unpartitioned')], { spec: 0 }),
      manifest(2, [equality('void', { region: null })], { spec: 2 }),
    ]
    expect(await deletesBy(manifests)).toEqual({
      eu: ['global', 'p', 'void'],
      us: ['global', 'void'],
      null: ['e', 'global', 'void'],
    })
  })

  test('are fetched once, however often they are listed', async () => {
    const twice = [2, 3].map((sequence) => manifest(sequence, [position('p'), equality('e')]))
    expect(await deletesBy([manifest(1, [entry('a')]), ...twice])).toEqual({ a: ['e', 'p'] })
  })

  test('reach only the files that they can name, and a vector replaces positions', async () => {
    const deletes = [
      position('a-only', { of: `${home}/a` }),
      position('b-only', naming('b', 'b')),
      position('b-to-d', naming('b', 'd')),
      vector('vector', 'c'),
      equality('ids', { ...between(1, 'k', 'm'), nulls: [{ key: 1, value: 0 }] }),
      equality('or-null', between(1, 'k', 'k')),
    ]
    const data = [entry('a', between(1, 'a', 'j')), entry('b', between(1, 'm', 'z')), entry('c')]
    expect(await deletesBy([manifest(1, data), manifest(2, deletes)])).toEqual({
      a: ['a-only', 'or-null'],
      b: ['b-only', 'b-to-d', 'ids', 'or-null'],
      c: ['ids', 'or-null', 'vector'],
    })
  })
})

test('a task stays the same through an append and a rewrite of the manifests', async () => {
  const [before] = await plan([manifest(1, [entry('a')]), manifest(2, [position('p'), equality('e')])])
  const kept = (sequence) => ({ status: 0, sequence })
  const after = await plan([
    manifest(4, [equality('e', kept(2)), position('gone', { status: 2 }), position('p', kept(2))]),
    manifest(4, [entry('b'), entry('a', kept(1)), entry('removed', { status: 2 })]),
  ])
  expect(before).toMatchObject({
    constants: { 2: '"eu"' },
    deletes: [{ kind: 'equality' }, { kind: 'position' }],
  })
  expect(after).toHaveLength(2)
  expect(JSON.stringify(after[0])).toBe(JSON.stringify(before))
})

test('a snapshot of version 1 may name its manifests itself', async () => {
  const { path } = manifest(0, [entry('a', { status: 0 }), entry('b', { region: 'us' })])
  const tasks = await new ScanPlanner().plan(tableWith({ manifests: [path] }), '1', filesOf(), inEurope)
  expect(tasks).toEqual([{ path: `${home}/a`, size: 100, rows: 1, constants: { 2: '"eu"' }, deletes: [] }])
})

test('only new manifests that may match are read, and none for another table', async () => {
  const [planner, files] = [new ScanPlanner(), filesOf()]
  const reads = vi.spyOn(files, 'readManifest')
  const us = Buffer.from('us')
  const old = [
    manifest(1, [entry('a')]),
    manifest(1, [entry('b')], { partitions: [{ lower: us, upper: us }] }),
  ]
  const table = tableOf(old)
  await Promise.all([1, 2].map(() => planner.plan(table, '1', files, inEurope)))
  expect(reads).toHaveBeenCalledTimes(2)
  expect(await planner.plan(tableOf([...old, manifest(2, [entry('c')])]), '1', files, inEurope)).toHaveLength(
    2,
  )
  expect(reads).toHaveBeenCalledTimes(4)
  await expect(planner.plan(table, '1', filesOf([`${home}/other`]), [])).rejects.toThrow('outside its own')
})

test('a scan is refused when the statistics of its files would fill the memory', async () => {
  const wide = manifest(1, [entry('a', between(1, 'a'.repeat(1e6), 'b'.repeat(1e6)))])
  expect(await plan(Array(10).fill(wide))).toHaveLength(10)
  await expect(plan(Array(200).fill(wide))).rejects.toMatchObject({ reason: 'scan_too_large' })
})

test('an ORC file that the filter rules out is no obstacle', async () => {
  expect(
    await plan([manifest(1, [entry('a'), entry('b', { format: 'ORC', region: 'us' })])], inEurope),
  ).toHaveLength(1)
})

test.each([
  ['ORC data files', [entry('a', { format: 'orc' })]],
  ['Avro delete files', [entry('a')], [position('p', { format: 'AVRO' })]],
  ['encrypted files', [entry('a', { key: Buffer.of(1) })]],
  ['none of the schemas', [entry('a')], [equality('e', { ids: [9] })]],
  ['outside its own locations', [entry('../a')]],
  ['outside its own locations', [entry('a')], [position('../p')]],
  ['corrupt', [entry('a', { status: 0 })]],
  ['corrupt', [entry('a'), position('p')]],
  ['corrupt', [entry('a')], [entry('new-kind', { content: 3 })]],
  ['corrupt', [entry('a')], [vector('v', 'a'), vector('w', 'a')]],
  ['corrupt', [entry('a')], [vector('v', 'a', { offset: 99 })]],
  ['corrupt', [entry('a')], [equality('e', { ids: [] })]],
])('refuses, saying "%s" (%#)', async (words, ...entries) => {
  const error = await plan(entries.map((each, index) => manifest(index + 1, each))).catch((error) => error)
  expect(error.message).toContain(words)
  expect(error.message).not.toContain(home)
})

describe('Avro', () => {
  const one = blockOf(ENTRY, [entry('a')])
  const zstd = (window, ...parts) => Buffer.from([0x28, 0xb5, 0x2f, 0xfd, 0, window << 3, ...parts.flat()])
  const zeros = (isLast) => [2 | isLast, 0, 0x10, 0]
  const huge = encode('long', 2 ** 40)

  test('an empty block does not end a file', async () => {
    expect(await plan([listed(container(ENTRY, [one, blockOf(ENTRY, []), one]))])).toHaveLength(2)
  })

  test('a Snappy block is held to its checksum', async () => {
    const withSum = (error) => (data) =>
      Buffer.concat([
        snappy.compress(data),
        Buffer.from(Uint32Array.of(crc32(data) + error).buffer).reverse(),
      ])
    const file = (error) => listed(container(ENTRY, [blockOf(ENTRY, [entry('a')], withSum(error))], 'snappy'))
    expect(await plan([file(0)])).toHaveLength(1)
    await expect(plan([file(1)])).rejects.toThrow('corrupt')
  })

  test('names in a schema are never run as code', async () => {
    const schema = JSON.parse(JSON.stringify(ENTRY).replace('"status"', '"a = process.title = 1; this.b"'))
    expect(await plan([listed(container({ ...schema, name: 'x(){}' }, [one]))])).toHaveLength(1)
    expect(process.title).not.toBe('1')
  })

  test.each([
    ['cut short', container(ENTRY, [one, one.subarray(0, -20)])],
    [
      'too long',
      container(record({ a: [1, array('null')] }), [block(1, Buffer.concat([Buffer.of(2), huge]))]),
    ],
    ['too long', Buffer.concat([Buffer.from('Obj\x01'), huge])],
    ['cut short', container(record({}), [block(2 ** 40, Buffer.of())])],
    ['larger than', container(ENTRY, [block(1, deflateRawSync(Buffer.alloc(2 ** 25 + 1)))], 'deflate')],
    ['too big', container(ENTRY, [block(1, Buffer.of(255, 255, 255, 127, 0, 0, 0, 0))], 'snappy')],
    ['window', container(ENTRY, [block(1, zstd(20, zeros(1)))], 'zstandard')],
    ['too large', container(ENTRY, [block(1, zstd(7, ...Array(300).fill(zeros(0)), zeros(1)))], 'zstandard')],
  ])('a damaged file or a bomb is refused: %s (%#)', async (words, bytes) => {
    const error = await plan([listed(bytes)]).catch((error) => error)
    expect(error.reason).toBe('unreadable_table')
    expect(error.cause.cause.message).toContain(words)
  })

  test('a changed byte gives a plan or a refusal, and nothing else', async () => {
    const { below } = seeded('bytes')
    const whole = container(ENTRY, [blockOf(ENTRY, [entry('a', { ids: [1], ...between(1, 'a', 'b') })])])
    const planner = new ScanPlanner()
    const outcomes = new Set()
    for (let run = 0; run < 100; run++) {
      const bytes = Buffer.from(whole)
      bytes[bytes.length - 1 - below(run % 3 ? 120 : bytes.length)] = below(256)
      const planning = planner.plan(tableOf([listed(bytes)]), '1', filesOf(), inEurope)
      outcomes.add(await planning.then(Array.isArray, (error) => error.reason))
    }
    outcomes.delete('unsupported_operation')
    expect(outcomes).toEqual(new Set([true, 'unreadable_table']))
  })
})
