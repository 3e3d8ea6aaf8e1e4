// Scans of tables that Iceberg's Java library wrote, and reads from a real S3 store.
import { randomUUID } from 'node:crypto'
import { readFileSync, rmSync } from 'node:fs'
import { PutObjectCommand } from '@aws-sdk/client-s3'
import { afterAll, beforeAll, describe, expect, inject, test } from 'vitest'
import { type Minio, REGION, startMinio } from '../../peers/minio.ts'
import { scratchFolder } from '../../peers/process.ts'
import { TableWriter } from '../../peers/table-writer.ts'
import { s3Client } from '../../src/filtered/s3-client.ts'
import { AvroReader } from '../../src/filtered/source/avro.ts'
import { Storage } from '../../src/filtered/source/files.ts'
import { parseSourceTable } from '../../src/filtered/source/metadata.ts'
import { ScanPlanner } from '../../src/filtered/source/scan.ts'
import { encodeJson, splitObject } from '../../src/iceberg/json-scan.ts'
import { canonicalLiteral } from '../../src/policy/filter/literals.ts'

const folder = scratchFolder('source')
afterAll(() => rmSync(folder, { recursive: true }))

async function downloaded(files, file) {
  const to = `${folder}/${randomUUID()}`
  await files.download(file, to)
  return readFileSync(to)
}

describe('tables written by Java', () => {
  const { catalog } = inject('services')
  const namespace = `source_${randomUUID().slice(0, 8)}`
  let writer: TableWriter
  beforeAll(async () => {
    const body = JSON.stringify({ namespace: [namespace] })
    await fetch(`${catalog}/v1/namespaces`, {
      method: 'POST',
      body,
      headers: { 'content-type': 'application/json' },
    })
    writer = await TableWriter.start(catalog)
  })
  afterAll(() => writer?.stop())

  async function create(name, types, options) {
    const fields = Object.entries(types).map(([name, type], index) => ({
      id: index + 1,
      name,
      type,
      required: false,
    }))
    await writer.create(`${namespace}.${name}`, { fields, location: `file://${folder}/${name}`, ...options })
    return `${namespace}.${name}`
  }

  async function load(name) {
    const answer = await fetch(`${catalog}/v1/namespaces/${name.replace('.', '/tables/')}`)
    const members = splitObject(Buffer.from(await answer.arrayBuffer()))
    const table = parseSourceTable(members.get('metadata'))
    const files = new Storage({ root: `file://${folder}` }).filesOf(
      [`${folder}/${name.split('.')[1]}`],
      members,
    )
    const planner = new ScanPlanner()
    const where = (name, op, written) => {
      const column = table.schema.columns.find((each) => each.name === name)
      if (written === undefined) return { column, op }
      const type = typeof written === 'boolean' ? 'boolean' : 'string'
      return { column, op, value: canonicalLiteral({ type, text: String(written) }, column.type) }
    }
    return {
      files,
      where,
      plan: (...predicates) => planner.plan(table, table.currentSnapshotId, files, predicates),
    }
  }

  const TIMES = ['identity', 'bucket[64]', 'year', 'month', 'day']
  const CUT = ['identity', 'bucket[64]', 'truncate[2]']
  const SAMPLES = [
    ['boolean', [false, true], ['identity']],
    ['int', [-7, 34], CUT],
    ['long', ['-9007199254740993', '9007199254740993'], CUT],
    ['float', [-1.5, 0.25], ['identity']],
    ['double', [-0.1, 1e21], ['identity']],
    ['decimal(9, 2)', ['-1.29', '0.05'], CUT],
    ['string', ['a/b é+%', '😀😀😀'], CUT],
    [
      'uuid',
      ['079c3e09-677c-4bbd-a479-3f349cb785e7', 'f79c3e09-677c-4bbd-a479-3f349cb785e7'],
      CUT.slice(0, 2),
    ],
    ['date', ['1965-12-31', '2024-02-29'], TIMES],
    ['time', ['00:00:00.000001', '22:31:08.123456'], CUT.slice(0, 2)],
    ['timestamp', ['1965-12-31T23:59:59.999999', '2024-02-29T10:00:00.000001'], [...TIMES, 'hour']],
    [
      'timestamptz',
      ['1965-01-01T00:00:00.999999+00:00', '2024-02-29T10:00:00.000001+00:00'],
      [...TIMES, 'hour'],
    ],
    ['timestamp_ns', ['1965-12-31T23:59:59.999999999', '2024-02-29T10:00:00.000000001'], [...TIMES, 'hour']],
  ].map(([type, values, transforms], index) => ({ name: `c${index}`, type, values, transforms }))

  test.each([...TIMES, 'hour', 'truncate[2]', 'bounds'])(
    '%s finds the file of each value',
    async (transform) => {
      const isBounds = transform === 'bounds'
      const samples = SAMPLES.filter(({ transforms }) => isBounds || transforms.includes(transform))
      const name = await create(
        transform.replace(/\W/g, ''),
        Object.fromEntries(samples.map(({ name, type }) => [name, type])),
        {
          format: 3,
          partitionBy: isBounds ? [] : samples.map(({ name }) => ({ column: name, transform })),
          properties: { 'write.metadata.metrics.default': isBounds ? 'truncate(2)' : 'none' },
        },
      )
      const paths = []
      for (const index of [0, 1, 2]) {
        const row = Object.fromEntries(samples.map(({ name, values }) => [name, values[index] ?? null]))
        paths.push((await writer.append(name, [row])).files[0].path)
      }

      const { plan, where } = await load(name)
      for (const [position, { name, type, values }] of samples.entries()) {
        const found = async (predicate) => (await plan(predicate)).map(({ path }) => path)
        expect(await found(where(name, 'is null')), type).toEqual([paths[2]])
        for (const [index, value] of values.entries()) {
          expect(await found(where(name, '=', value)), `${type} ${value}`).toEqual([paths[index]])
          if (transform !== 'identity') continue
          const [{ constants }] = await plan(where(name, '=', value))
          expect(constants[position + 1]).toBe(type === 'long' ? value : JSON.stringify(value))
        }
      }
    },
  )

  // The table's codec is that of its data files, so these stand in for manifests.
  test.each([
    ['uncompressed', 'null'],
    ['gzip', 'deflate'],
    ['snappy', 'snappy'],
    ['zstd', 'zstandard'],
  ])('Avro in %s is decoded', async (codec, avroName) => {
    const name = await create(
      codec,
      { id: 'long' },
      { properties: { 'write.avro.compression-codec': codec } },
    )
    const ids = Array.from({ length: 9000 }, (_, index) => 2n ** 62n - BigInt(index))
    const rows = ids.map((id) => ({ id: String(id) }))
    const { files } = await writer.append(name, rows, { fileFormat: 'avro' })
    const file = new AvroReader().open(readFileSync(files[0].path.replace('file:', '')))
    expect(file.metadata('avro.codec') ?? 'null').toBe(avroName)
    expect([...file.records].flatMap((record) => record?.f1 ?? [])).toEqual(ids)
    await expect((await load(name)).plan()).rejects.toThrow('Avro data files')
  })

  test('a table of version 1 is read', async () => {
    const name = await create('first', { id: 'int' }, { format: 1 })
    const { files: written } = await writer.append(name, [{ id: 1 }, { id: 2 }])
    const { plan, files } = await load(name)
    const [task] = await plan()
    expect(task).toMatchObject({ path: written[0].path, rows: 2 })
    expect((await downloaded(files, task)).subarray(-4).toString()).toBe('PAR1')
  })

  test('deletes follow a file through promotion, a new spec and a dropped column', async () => {
    const name = await create('deletes', { id: 'int', price: 'decimal(4, 2)', tag: 'string' }, { format: 2 })
    await writer.repartition(name, { add: [{ column: 'id' }, { column: 'price' }] })
    const rows = [1, 2].map((id) => ({ id, price: '-1.50', tag: 'x' }))
    const { files } = await writer.append(name, rows)
    const [first, second] = [0, 1].map((row) => files.find(({ rows }) => rows[0] === row).path)
    await writer.alter(name, { promote: 'id', to: 'long' }, { promote: 'price', to: 'decimal(20, 2)' })
    await writer.deletePositions(name, { [first]: [0] })
    await writer.deleteEqual(name, ['id'], [rows[1]])
    await writer.deleteEqual(name, ['tag'], [rows[0]], { global: true })
    await writer.alter(name, { drop: 'tag' })

    const tasks = await (await load(name)).plan()
    const kinds = (path) =>
      tasks
        .find((task) => task.path === path)
        .deletes.map(({ kind, columns }) => columns?.[0].name ?? kind)
        .sort()
    expect([kinds(first), kinds(second)]).toEqual([
      ['position', 'tag'],
      ['id', 'tag'],
    ])
  })

  test('a deletion vector is downloaded as exactly its blob', async () => {
    const name = await create('vectors', { id: 'int' }, { format: 3 })
    const { files: written } = await writer.append(name, [{ id: 1 }, { id: 2 }])
    await writer.deleteByVector(name, { [written[0].path]: [1] })
    const { plan, files } = await load(name)
    const [{ deletes }] = await plan()
    const blob = await downloaded(files, deletes[0])
    expect(blob.toString('hex', 4, 8)).toBe('d1d33964')
    expect(blob.readUInt32BE()).toBe(blob.length - 8)
  })
})

describe('files in MinIO', () => {
  const KEY = 'ns/t/day=a%2Fb+c é/f'
  const file = { path: `s3a://lake/${KEY}`, size: 10 }
  let minio: Minio
  let storage: Storage
  const filesWith = (config) => storage.filesOf(['s3://lake/ns/t'], new Map([['config', encodeJson(config)]]))

  beforeAll(async () => {
    minio = await startMinio(['lake'])
    const s3 = { endpoint: minio.url, region: REGION, ...minio.credentials }
    storage = new Storage({ s3 })
    const client = s3Client(s3)
    for (const Key of [KEY, 'ns/other/f'])
      await client.send(new PutObjectCommand({ Bucket: 'lake', Key, Body: '0123456789' }))
    client.destroy()
  })
  afterAll(() => {
    storage?.close()
    return minio?.stop()
  })

  test('are read whole or in part, whatever endpoint the table names', async () => {
    const files = filesWith({ 's3.endpoint': `${minio.url}/elsewhere` })
    expect(String(await downloaded(files, file))).toBe('0123456789')
    expect(String(await downloaded(files, { ...file, kind: 'vector', offset: 2, length: 3 }))).toBe('234')
  })

  test('are read with vended keys, where there are any', async () => {
    const files = filesWith({ 's3.access-key-id': 'unknown', 's3.secret-access-key': 'unknown' })
    await expect(downloaded(files, file)).rejects.toThrow('does not let Holdfast open')
  })

  test.each([
    [{ path: 's3://lake/ns/other/f' }, 'outside its own locations'],
    [{ path: 's3://lake/ns/t/../other/f' }, 'outside its own locations'],
    [{ path: 's3://lake/ns/t/absent' }, 'missing'],
    [{ size: 11 }, 'corrupt'],
    [{ size: 11, kind: 'vector', offset: 2, length: 3 }, 'corrupt'],
    [{ size: 99, kind: 'vector', offset: 50, length: 3 }, 'corrupt'],
  ])('%j is refused', async (changes, words) => {
    await expect(downloaded(filesWith({}), { ...file, ...changes })).rejects.toThrow(words)
  })
})
