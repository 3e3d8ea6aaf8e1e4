// Markers are planted wherever a table keeps what its restricted reader must not learn. Then every byte that the
// reader can reach is searched for them.
import { createHash } from 'node:crypto'
import { readFileSync, statSync, writeFileSync } from 'node:fs'
import { basename, join } from 'node:path'
import { stringify } from 'lossless-json'
import { expect, inject, onTestFinished, test, vi } from 'vitest'
import { Rewriter } from '../../src/filtered/rewrite/rewriter.ts'
import { ok, tablePath } from '../support/client.ts'
import { queryParquet, readAvro } from '../support/filtered-formats.ts'
import { idsOf, localPath, useFilteredLab } from '../support/filtered-lab.ts'
import { openTable } from '../support/filtered-reader.ts'
import { unique } from '../support/lab.ts'
import { column, struct } from '../support/schema.ts'

const IN_FILES =
  'hidden by_position by_vector by_equality masked masked_field in_list in_map denied denied_name dropped dropped_name former_name'.split(
    ' ',
  )
const IN_METADATA =
  'partition default field_default masked_default doc property summary tag branch location vended'.split(' ')
/** None is longer than the 16 characters that a bound keeps. */
const MARK = Object.fromEntries(
  [...IN_FILES, ...IN_METADATA, 'corrupt'].map((kind) => [kind, `zq${kind}`.slice(0, 15).concat('q')]),
)
const NUMBER = 7_310_582_946_113_207n

const lab = useFilteredLab()

const FIELDS = [
  { ...column(1, 'id', 'long'), doc: MARK.doc },
  column(2, 'region'),
  column(3, MARK.former_name),
  column(4, 'email'),
  column(5, 'salary', 'long'),
  column(6, 'tenant'),
  column(7, MARK.denied_name),
  column(8, MARK.dropped_name),
  column(9, 'home', struct({ ...column(20, 'city'), doc: MARK.doc }, column(21, 'street'))),
  column(10, 'phones', { type: 'list', 'element-id': 22, element: 'string', 'element-required': false }),
  column(11, 'notes', {
    type: 'map',
    'key-id': 23,
    key: 'string',
    'value-id': 24,
    value: 'string',
    'value-required': false,
  }),
]

const RULES = [
  { allow: 'select', to: 'user:ada' },
  { filter: "region = 'eu'", to: 'user:ada' },
  { mask: 'hash', columns: ['email', 'salary', 'tenant', 'home.street'], to: 'user:ada' },
  { mask: 'redact', columns: ['phones.element', 'notes.value', 'grade'], to: 'user:ada' },
  { deny: 'select', columns: [MARK.denied_name], to: 'user:ada' },
]

/** `text` is in columns that the reader may see, so only the filter or a delete keeps it from them. */
const rowOf = (id, region, text) => ({
  id,
  region,
  [MARK.former_name]: text,
  label: text,
  status: text,
  email: MARK.masked,
  salary: String(NUMBER),
  tenant: MARK.partition,
  [MARK.denied_name]: MARK.denied,
  [MARK.dropped_name]: MARK.dropped,
  home: { city: text, floor: text, street: MARK.masked_field },
  phones: [MARK.in_list],
  notes: [[text, MARK.in_map]],
})

async function plantedTable() {
  const { writer } = lab
  const ns = await lab.namespace()
  const name = `${ns}.people`
  await writer.create(name, {
    fields: FIELDS,
    partitionBy: [{ column: 'tenant' }],
    location: `${inject('services').warehouse}/${ns}/${MARK.location}`,
    properties: { comment: MARK.property, [MARK.property]: 'on' },
  })
  const hidden = (id) => rowOf(id, 'us', MARK.hidden)
  const doomed = ['by_position', 'by_vector', 'by_equality'].map((kind, id) => rowOf(id, 'eu', MARK[kind]))
  const first = await writer.append(name, [...doomed, hidden(3)])
  const [{ path }] = first.files
  const early = [first, await writer.deletePositions(name, { [path]: [0] })]
  await writer.setProperties(name, { 'format-version': '3' })
  early.push(await writer.deleteByVector(name, { [path]: [1] }))
  await writer.deleteEqual(name, [MARK.former_name], [doomed[2]])
  // Time travel would rightly show the deleted rows.
  const expire = { action: 'remove-snapshots', 'snapshot-ids': early.map(({ snapshot }) => BigInt(snapshot)) }
  await ok(lab.direct.post(tablePath(name), stringify({ requirements: [], updates: [expire] })))

  // Only hidden rows take these defaults.
  await writer.alter(
    name,
    { add: 'status', type: 'string', default: MARK.default },
    { add: 'floor', parent: 'home', type: 'string', default: MARK.field_default },
  )
  await writer.append(name, [rowOf(4, 'eu', 'plain'), hidden(5)], { summary: { job: MARK.summary } })
  await writer.tag(name, MARK.tag)
  await writer.alter(
    name,
    { add: 'grade', type: 'string', default: MARK.masked_default },
    { drop: MARK.dropped_name },
    { rename: MARK.former_name, to: 'label' },
  )
  await writer.append(name, [rowOf(6, 'eu', 'plain'), hidden(7)], { omit: ['tenant'] })
  await writer.append(name, [rowOf(8, 'eu', 'plain'), hidden(9)], { withoutIds: true })
  const broken = await writer.append(name, [rowOf(10, 'eu', 'plain')], { branch: MARK.branch })
  const file = localPath(broken.files[0].path)
  writeFileSync(file, Buffer.alloc(statSync(file).size, MARK.corrupt))

  for (const rule of RULES) await lab.rule({ table: `lake.${name}`, ...rule })
  lab.relay.on(/^GET .*\/people(\?|$)/, async ({ forward }) => {
    const { status, body } = await forward()
    const config = { 's3.access-key-id': MARK.vended, 's3.secret-access-key': MARK.vended }
    const vended = JSON.stringify({ config, 'storage-credentials': [{ prefix: 's3://', config }] })
    return { status, body: body.replace(/(,"config":\{[^{}]*\})?\}$/, `,${vended.slice(1)}`) }
  })
  const real = { uuid: await lab.direct.uuidAt(name), file_name: basename(path, '.parquet') }
  return { name, markers: { ...MARK, ...real, warehouse: localPath(inject('services').warehouse) } }
}

/** Text in which every value inside a file can be found, whatever its encoding and compression. */
async function decoded(bytes) {
  const shown = (_key, value) => {
    if (value?.type === 'Buffer') return Buffer.from(value.data).toString('latin1')
    return typeof value === 'bigint' ? String(value) : value
  }
  const magic = bytes.toString('latin1', 0, 4)
  if (magic === 'Obj\x01') return JSON.stringify(await readAvro(bytes), shown)
  if (magic !== 'PAR1') return ''
  const parts = [
    'read_parquet',
    'parquet_schema',
    'parquet_metadata',
    'parquet_kv_metadata',
    'parquet_file_metadata',
  ]
  const results = await queryParquet(bytes, ...parts.map((part) => `from ${part}($1)`))
  return results.flat().flatMap(Object.values).join('\n')
}

/** Asks all that the reader can ask, and follows each S3 path in any answer. */
async function crawl(reader) {
  const texts = []
  const statuses = []
  async function keep(pending) {
    const answer = await pending
    const bytes = answer.bytes ?? Buffer.from(answer.text)
    texts.push(JSON.stringify(answer.headers), bytes.toString('latin1'), await decoded(bytes))
    statuses.push(answer.status)
    return answer
  }

  const { client, name, metadata, credentials } = reader
  for (const query of ['', '?snapshots=all', '?snapshots=refs'])
    await keep(client.get(tablePath(name) + query))
  await keep(
    client.withHeaders({ 'x-iceberg-access-delegation': 'vended-credentials,remote-signing' }).load(name),
  )
  await keep(client.commit(name, []))
  await keep(reader.rest('GET', 'credentials'))
  await keep(
    reader.rest('POST', 'sign', {
      method: 'GET',
      region: 'us-east-1',
      uri: reader.metadataFile,
      headers: {},
    }),
  )
  texts.push(
    ...credentials.sessionToken.split('.').map((part) => Buffer.from(part, 'base64url').toString('latin1')),
  )

  // With so long a filter, a plan takes several pages.
  const filter = { type: 'not-eq', term: 'region', value: 'x'.repeat(600_000) }
  const everything = { filter, select: ['*'], 'stats-fields': reader.fields.map((field) => field.name) }
  const plans = metadata.snapshots.map((snapshot) => ({
    ...everything,
    'snapshot-id': snapshot['snapshot-id'],
  }))
  for (const request of [
    ...plans,
    { 'snapshot-id': 1 },
    { filter: { type: 'eq', term: 'no_such', value: 1 } },
  ]) {
    const { id, body } = await keep(reader.settledPlan(request))
    if (id) await keep(reader.rest('GET', `plan/${id}`))
    for (const task of body['plan-tasks'] ?? [])
      await keep(reader.rest('POST', 'tasks', { 'plan-task': task }))
  }

  for (const prefix of ['', metadata.location.replace('s3://holdfast_filtered/', '')])
    await keep(reader.send('s3://holdfast_filtered', { query: { 'list-type': '2', prefix } }))
  const paths = new Set()
  // This also visits the texts that it adds.
  for (const text of texts) {
    for (const path of text.match(/s3:\/\/holdfast_filtered[\w/.-]+\.(json|avro|parquet)/g) ?? []) {
      if (paths.has(path)) continue
      paths.add(path)
      await keep(reader.send(path))
      await keep(reader.send(path, { method: 'HEAD' }))
    }
  }
  return { text: texts.join('\n'), paths: [...paths], statuses }
}

function markersIn(text, markers) {
  const littleEndian = Buffer.from(BigInt64Array.of(NUMBER).buffer).toString('latin1')
  const all = [...Object.entries(markers), ['number', String(NUMBER)], ['number', littleEndian]]
  // A plan's bounds would be in hex.
  const lowerCase = text.toLowerCase()
  const isThere = (marker) =>
    text.includes(marker) || lowerCase.includes(Buffer.from(marker, 'latin1').toString('hex'))
  return all.filter(([, marker]) => isThere(marker)).map(([kind]) => kind)
}

test('no marker is in any byte that a restricted reader can reach', async () => {
  const { name, markers } = await plantedTable()
  const reader = await openTable(lab.ada, name)
  const { text, paths, statuses } = await crawl(reader)

  expect(markersIn(text, markers)).toEqual([])
  expect(idsOf(await reader.rows())).toEqual([4, 6, 8])
  expect(paths).toEqual(expect.arrayContaining([reader.metadataFile, ...(await reader.paths())]))
  expect(text).toMatch(/"plan-tasks":\["/)
  // The corrupt file's refusals, from the S3 route and from a plan.
  expect(statuses).toEqual(expect.arrayContaining([400, 422]))
})

test('the markers are found when files are copied and not rewritten', async () => {
  const copying = vi.spyOn(Rewriter.prototype, 'rewrite').mockImplementation(async ({ task }, download) => {
    const path = join(lab.folder, unique('copy'))
    await download(task, path)
    const digest = createHash('sha256').update(readFileSync(path)).digest('hex')
    return { stats: { rows: task.rows, columns: [] }, file: { path, size: task.size, digest } }
  })
  onTestFinished(() => copying.mockRestore())
  const { name, markers } = await plantedTable()
  const { text } = await crawl(await openTable(lab.ada, name))
  expect(markersIn(text, markers)).toEqual(
    expect.arrayContaining([...IN_FILES, 'partition', 'corrupt', 'number']),
  )
})

test('the other markers are found in the load of a reader with raw access', async () => {
  const { name, markers } = await plantedTable()
  const { text } = await ok(lab.etl.load(name))
  const expected = [...IN_METADATA.filter((kind) => kind !== 'partition'), 'uuid', 'warehouse']
  expect(markersIn(text, markers)).toEqual(expect.arrayContaining(expected))
})
