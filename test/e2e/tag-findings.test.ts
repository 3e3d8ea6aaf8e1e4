// Findings about tags, paths and expiry.
import { expect, test } from 'vitest'
import { ok } from '../support/client.ts'
import { TRINO } from '../support/engine.ts'
import { useLab } from '../support/lab.ts'
import { column } from '../support/schema.ts'
import { customersIn } from '../support/tagged-tables.ts'

const lab = useLab({ engines: [{ ...TRINO, kind: 'opa' }] })

async function findings(ns) {
  const { items } = (await ok(lab.auditor.api('GET', '/findings?limit=1000'))).body
  return items.filter((finding) => JSON.stringify(finding).includes(ns))
}
const sentences = async (ns) => (await findings(ns)).map(({ sentence }) => sentence)
const pressing = async (ns) => (await findings(ns)).filter(({ severity }) => severity !== 'info')
const saying = (...texts) => texts.map((text) => expect.stringContaining(text))

test('a policy by tag and path that fits its tables has no findings', async () => {
  const { ns, namespace, table, restrict, label } = await customersIn(lab)
  await lab.rule({ tag: 'pii', table, columns: ['email', 'customer.address.street'] })
  await restrict({ mask: 'hash', namespace, columnTags: 'pii' })
  await restrict({ mask: 'redact', columns: 'customer.name' })
  await restrict({ filter: 'customer.address.zip IN user.zips', tableTags: 'eu' })
  await label({ tags: ['eu'] })
  expect(await findings(ns)).toEqual([])
})

test('an allow is a warning in its last week, and only worth knowing afterwards', async () => {
  const { ns, namespace } = await customersIn(lab)
  const inDays = (days, scope = { namespace }) =>
    lab.rule({
      allow: 'select',
      ...scope,
      to: 'user:kim',
      expires: new Date(Date.now() + days * 86_400_000).toISOString(),
    })
  const [soon, over] = [await inDays(6), await inDays(-1, { table: `${namespace}.gone` })]
  await inDays(8)
  expect(await findings(ns)).toMatchObject([
    { kind: 'allows_expiring', severity: 'warning', subject: soon.id },
    { kind: 'allows_expiring', severity: 'info', subject: over.id },
  ])
})

test('a restriction by tag that selects nothing comes with its likely fix', async () => {
  const { ns, namespace, table, restrict, label } = await customersIn(lab)
  await lab.rule({ tag: 'contact.mail', table, columns: 'email' })
  await restrict({ id: 'a-slip', mask: 'hash', namespace, columnTags: 'contact.mial' })
  await restrict({ id: 'b-level', deny: 'select', namespace, tableTags: 'contact.*' })
  expect(await findings(ns)).toMatchObject([
    { kind: 'restrictions_on_missing_tags', subject: 'a-slip', fix: 'Did you mean contact.mail?' },
    { kind: 'restrictions_on_missing_tags', subject: 'b-level', fix: expect.stringContaining('columnTags') },
  ])
  await label({ tags: ['contact.list'], columnTags: { region: ['contact.mial'] } })
  expect(await findings(ns)).toEqual([])
})

test('tag rules and paths on missing tables, columns and fields are found', async () => {
  const { ns, namespace, table, restrict } = await customersIn(lab)
  await lab.rule({ tag: 'pii', table, columns: 'emial' })
  await lab.rule({ tag: 'pii', table: `${namespace}.nowhere` })
  await restrict({ mask: 'redact', columns: 'customer.address.stret' })
  expect(await sentences(ns)).toEqual(
    saying('new name is customer.address.street', 'new name is email', 'No table is named'),
  )
})

test('what renames and drops leave behind on purpose is no warning', async () => {
  const { ns, name, table, restrict, label, renameColumns } = await customersIn(lab)
  await lab.rule({ tag: 'pii', table, columns: 'email' })
  await restrict({ mask: 'hash', columnTags: 'pii' })
  await restrict({ mask: 'redact', columns: 'customer.address.street' })
  await label({ columnTags: { region: ['pii'], 'customer.name': ['pii'] } })
  await renameColumns({ email: 'contact', region: 'area', customer: 'client' })
  expect(await sentences(ns)).toEqual(
    saying(
      'renamed to client.address.street',
      'renamed to client.name',
      'renamed to contact',
      'renamed to area',
    ),
  )
  expect(await pressing(ns)).toEqual([])
  await ok(lab.etl.rename(name, `${ns}.u`))
  expect(await sentences(ns)).toContainEqual(expect.stringContaining(`No table is named ${table}`))
  expect(await pressing(ns)).toEqual([])

  const other = await customersIn(lab)
  await ok(lab.etl.create(`${other.ns}.stays`))
  await lab.rule({ tag: 'pii', table: `${other.namespace}.stays`, columns: 'email' })
  await other.restrict({ mask: 'hash', namespace: other.namespace, columnTags: 'pii' })
  await other.label({ columnTags: { email: ['pii'] } })
  await ok(lab.etl.drop(other.name))
  expect(await findings(other.ns)).toMatchObject([{ severity: 'info', subject: other.table }])
})

test('masks that meet by tag or path are found, and those on sibling fields are not', async () => {
  const { ns, namespace, restrict, label } = await customersIn(lab)
  await label({ columnTags: { email: ['pii'], 'customer.name': ['pii'] } })
  await restrict({ mask: 'hash', namespace, columnTags: 'pii' })
  await restrict({ mask: 'first4', columns: 'customer.address.street' })
  expect(await findings(ns)).toEqual([])
  await restrict({ mask: 'redact', columns: ['email', 'customer.name'] })
  await restrict({ mask: 'nullify', columns: 'customer.address' })
  expect(await sentences(ns)).toEqual(
    saying('Column email of', 'Field customer.address of', 'Field customer.name of'),
  )
})

test('rules on fields that hide more than they say are found', async () => {
  const { ns, namespace, restrict, label } = await customersIn(lab)
  await restrict({ id: 'a', deny: 'select', columns: 'items.sku' })
  await restrict({ id: 'b', mask: 'hash', columns: 'phones.key' })
  await restrict({ id: 'c', mask: 'redact', namespace, columnTags: 'pii' })
  await label({ columnTags: { 'customer.address.zip': ['pii'] } })
  expect(await sentences(ns)).toEqual(
    saying('hides all of items', 'NULL for all of phones', 'customer.address.zip has type int'),
  )
})

test('a mask that an OPA engine cannot be given is found', async () => {
  const ns = await lab.namespace()
  const columns = [column(1, 'note', { type: 'struct', fields: [column(2, 'a{b}'), column(3, 'text')] })]
  await ok(lab.etl.create(`${ns}.t`, { columns }))
  await lab.rule({ mask: 'hash', table: `lake.${ns}.t`, columns: 'note.*', to: 'user:ada' })
  expect(await sentences(ns)).toEqual([expect.stringMatching(/^In engine trino, .* column note .*a\{b\}/)])
})

test.each([
  ['name', { columns: 'email' }],
  ['tag', { columnTags: 'pii' }],
])('a hash by %s on both a view and a table is found', async (_, selection) => {
  const ns = await lab.namespace()
  const namespace = `lake.${ns}`
  await ok(lab.etl.createView(`${ns}.v`))
  await lab.rule({ tag: 'pii', namespace, columns: 'email' })
  const { id } = await lab.rule({ mask: 'hash', namespace, ...selection, except: 'user:etl' })
  expect(await findings(ns)).toEqual([])
  await ok(lab.etl.create(`${ns}.t`))
  const found = { kind: 'values_hashed_twice', subject: `${namespace}.v` }
  expect(await findings(ns)).toMatchObject([{ ...found, severity: 'info' }])
  await ok(lab.admin.api('PUT', `/rules/${id}`, { mask: 'hash', namespace, ...selection }))
  expect(await findings(ns)).toMatchObject([{ ...found, severity: 'warning' }])
})
