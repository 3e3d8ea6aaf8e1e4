// What counts as a read, and who may see it.
import { describe, expect, test } from 'vitest'
import { storable } from '../../src/reads/storable.ts'
import { COLUMNS, ok, tablePath } from '../support/client.ts'
import { moveClockBy, useFilteredLab } from '../support/filtered-lab.ts'
import { openTable } from '../support/filtered-reader.ts'
import { opaClient, tableAt } from '../support/opa.ts'
import { readLine, readsIn, readsPage } from '../support/reads.ts'
import { failure } from '../support/relay.ts'
import { holdfast } from '../support/terminal.ts'
import { trinoEngine } from '../support/trino.ts'

const ALL = 'amount,email,id,region'
const HOUR = 3_600_000

const lab = useFilteredLab({
  engines: [trinoEngine('opa'), { name: 'reports', kind: 'plan', identity: { client: 'reports' } }],
})
const opa = opaClient(lab)
const select = (user, name, columns) => opa.may(user, 'SelectFromColumns', tableAt(name, { columns }))

async function scene() {
  const ns = await lab.namespace('orders')
  const [orders, table] = [`${ns}.orders`, `lake.${ns}.orders`]
  await lab.rule({ allow: 'select', namespace: `lake.${ns}`, to: ['group:analysts', 'engine:trino'] })
  return { ns, orders, table, reads: (query = {}) => readsIn(lab.auditor, ns, query) }
}

describe('a direct client', () => {
  test('reads every column with each load', async () => {
    const { orders, table } = await scene()
    const start = new Date().toISOString()
    for (const client of [lab.ada, lab.ada, lab.etl]) await ok(client.load(orders))
    const page = await readsPage(lab.auditor, { table })
    expect(page).toMatchObject({
      next: null,
      complete: true,
      lost: { reads: 0, replicas: 0, unrecorded: false },
    })
    const columns = ALL.split(',')
    expect(page.items).toMatchObject([
      { user: 'user:ada', engine: null, table, columns, count: 2, renamedTo: null, dropped: false },
      { user: 'user:etl', engine: null, table, columns, count: 1 },
    ])
    const [{ first, last }] = page.items
    expect([start, first, last].sort()).toEqual([start, first, last])
  })

  test('reads nothing by listing, probing, committing, looking up rules or being refused', async () => {
    const { ns, orders, reads } = await scene()
    await ok(lab.trino.load(orders))
    await lab.ada.namesIn(ns)
    await ok(lab.ada.request('HEAD', tablePath(orders)))
    await ok(lab.ada.post(`${tablePath(orders)}/auth`, { select: ['id'] }))
    await ok(lab.etl.commit(orders, [{ action: 'set-properties', updates: { a: 'b' } }]))
    await ok(lab.etl.create(`${ns}.new`))
    expect((await lab.eve.load(orders)).status).toBe(404)
    expect((await lab.ada.load(`${ns}.nothing`)).status).toBe(404)
    lab.relay.on(/^GET .*orders$/, () => failure(500))
    expect((await lab.ada.load(orders)).status).toBeGreaterThan(499)
    expect(await reads()).toEqual([])
  })

  test.each([
    ['credentials', 'GET', undefined],
    ['plan', 'POST', {}],
    ['sign', 'POST', { method: 'GET', region: 'us-east-1', headers: {} }],
  ])('is on record for /%s alone, once, and that adds nothing to a load', async (route, method, given) => {
    const { ns, orders, reads } = await scene()
    lab.relay.on(/^GET .*\/orders[^/]*$/, async ({ forward }) => {
      const { status, body } = await forward()
      return { status, body: body.replace(/file:[^"]*\/warehouse/g, 's3://b') }
    })
    lab.relay.on(/\/(credentials|plan|sign)$/, () => ({ status: 200, body: { headers: {} } }))
    const body =
      route === 'sign' ? { ...given, uri: `https://s3.us-east-1.amazonaws.com/b/${ns}/orders/a` } : given
    const ask = () => ok(lab.etl.request(method, `${tablePath(orders)}/${route}`, body))
    await ask()
    await ask()
    expect(await reads()).toEqual([`user:etl direct orders(${ALL}) ×1`])
    await ok(lab.etl.load(orders))
    await ask()
    expect(await reads()).toEqual([`user:etl direct orders(${ALL}) ×1`])
  })

  test('reads only its readable columns of a filtered table, and once for all byte ranges', async () => {
    const { ns, name } = await lab.orders([
      { deny: 'select', columns: ['amount'] },
      { mask: 'hash', columns: ['email'] },
    ])
    const reader = await openTable(lab.ada, name)
    const [loaded] = (await readsPage(lab.auditor, { table: `lake.${name}` })).items
    expect(await reader.rows()).toHaveLength(4)
    await reader.plan()
    expect(await readsIn(lab.auditor, ns)).toEqual(['user:ada direct orders(email,id,region) ×1'])
    const [scanned] = (await readsPage(lab.auditor, { table: `lake.${name}` })).items
    expect(scanned.last > loaded.last).toBe(true)
  })
})

describe('an engine', () => {
  test('reads what it tells OPA that a query selects, and nothing by its other questions', async () => {
    const { orders, table, reads } = await scene()
    await lab.rule({ deny: 'select', table, columns: 'amount', to: 'user:ada' })
    await ok(lab.trino.load(orders))
    for (const operation of ['ShowColumns', 'ShowCreateTable', 'InsertIntoTable'])
      expect(await opa.may('etl', operation, tableAt(orders))).toBe(true)
    await opa.filters('ada', orders)
    await opa.masks('ada', orders, ['email'])
    expect(await select('ada', orders, ['amount'])).toBe(false)
    expect(await reads()).toEqual([])
    for (const columns of [['id', 'email'], ['email', 'id'], []]) await select('ada', orders, columns)
    await select('etl', `${orders}$files`, ['file_path'])
    expect(await reads()).toEqual([
      'user:ada trino orders() ×1',
      'user:ada trino orders(email,id) ×2',
      'user:etl trino orders($files) ×1',
    ])
  })

  test("does not read a column by checking its mask, unless that was the query's only check", async () => {
    const { orders, table, reads } = await scene()
    await lab.rule({ mask: 'hash', table, columns: 'email', to: 'group:analysts' })
    await ok(lab.trino.load(orders))
    const analyse = async (user, ...checks) => {
      await opa.masks(user, orders, ['id', 'email'])
      for (const columns of checks) await select(user, orders, columns)
    }
    await analyse('ada', ['email'], ['id', 'email'])
    await analyse('ada', ['email'], ['email'])
    // Another replica got the mask's check.
    await analyse('carl', ['email'])
    await expect
      .poll(reads, { interval: 250 })
      .toEqual([
        'user:ada trino orders(email?) ×1',
        'user:ada trino orders(email?,id) ×1',
        'user:carl trino orders(email?) ×1',
      ])
  })

  test('of kind plan reads what its load may show, and what it names to /auth', async () => {
    const { orders, table, reads } = await scene()
    await lab.rule({ deny: 'select', table, columns: 'amount', to: 'user:reports' })
    await ok(lab.reports.load(orders))
    const auth = (select) => lab.reports.post(`${tablePath(orders)}/auth`, { select })
    await ok(auth(['ID']))
    expect((await auth(['amount'])).status).toBe(403)
    expect(await reads()).toEqual([
      'user:reports reports orders(email,id,region) ×1',
      'user:reports reports orders(id) ×1',
    ])
  })

  test('with odd names costs nobody else their record', async () => {
    const { ns, orders } = await scene()
    await lab.rule({ allow: 'select', namespace: `lake.${ns}`, to: 'everyone' })
    await ok(lab.trino.load(orders))
    const long = Array.from({ length: 3000 }, (_, index) => String.fromCharCode(0x4e00 + index * 5)).join('')
    const users = ['a\0b', 'a\ud800b', `${long}1`, `${long}2`, "o'brien", 'ada']
    for (const user of users) expect(await select(user, orders, ['id', user])).toBe(true)
    const likeness = storable('user:a\0b').slice('user:'.length)
    expect(await select(likeness, orders, ['id', 'a\0b'])).toBe(true)
    const deep = [ns, ...Array.from({ length: 12 }, (_, level) => long.slice(level * 200, level * 200 + 200))]
    const resource = { table: { ...tableAt(orders).table, schemaName: deep.join('.'), columns: [] } }
    expect(await opa.may(`${long}1`, 'SelectFromColumns', resource)).toBe(true)
    const { items } = await readsPage(lab.auditor, { table: `lake.${ns}` })
    expect(items).toHaveLength(users.length + 1)
    expect(new Set(items.map(({ user }) => user)).size).toBe(users.length)
    for (const user of ['a\0b', "o'brien"]) expect(await readsIn(lab.auditor, ns, { user })).toHaveLength(1)
  })
})

describe('the report', () => {
  test('follows a renamed table, and tells it from the next at its name', async () => {
    const { ns, orders, table } = await scene()
    await ok(lab.ada.load(orders))
    await ok(lab.etl.rename(orders, `${ns}.archive`))
    await ok(lab.etl.create(orders))
    await ok(lab.carl.load(orders))
    const itemsOf = async (query) => (await readsPage(lab.auditor, query)).items
    const [renamed, next] = await itemsOf({ table })
    expect(renamed).toMatchObject({ user: 'user:ada', table, renamedTo: `lake.${ns}.archive` })
    expect(next).toMatchObject({ user: 'user:carl', table, renamedTo: null })
    expect(await itemsOf({ table: `lake.${ns}.ARCHIVE` })).toEqual([renamed])
    expect(await itemsOf({ tableId: next.tableId })).toEqual([next])
    expect(await itemsOf({ table: `lake.${ns}.order` })).toEqual([])
    await ok(lab.etl.drop(orders))
    expect(await itemsOf({ table })).toEqual([renamed, { ...next, dropped: true }])
  })

  test('adds up the hours of a period, for a user, a page at a time', async () => {
    const { ns, orders, reads } = await scene()
    await ok(lab.trino.load(orders))
    for (const user of ['ada', 'ada', 'carl', 'etl']) await select(user, orders, ['id'])
    const between = new Date(Date.now() - HOUR).toISOString()
    moveClockBy(-2 * HOUR)
    await select('ada', orders, ['id'])
    expect(await reads({ user: 'ada' })).toEqual(['user:ada trino orders(id) ×3'])
    expect(await reads({ user: 'user:ada', since: between })).toEqual(['user:ada trino orders(id) ×2'])
    expect(await reads({ until: between })).toEqual(['user:ada trino orders(id) ×1'])
    const first = await readsPage(lab.auditor, { table: `lake.${ns}`, limit: 2 })
    const rest = await readsPage(lab.auditor, { table: `lake.${ns}`, limit: 2, cursor: first.next })
    expect([...first.items, ...rest.items].map(readLine)).toEqual(await reads())
    expect(rest.next).toBeNull()
  })

  test.each([
    ['since=yesterday', 'must be a date'],
    ['since=2026-03-02&until=2026-03-01', 'must be after since'],
    ['table=lake.*', '*'],
    ['tableId=7', 'tableId'],
    ['cursor=x', 'an earlier page'],
    ['cursor=00000000-0000-0000-0000-000000000000', 'first page'],
    ['users=ada', 'users'],
  ])('refuses %s', async (query, why) => {
    const { status, error } = await lab.auditor.api('GET', `/reads?${query}`)
    expect([status, error.message]).toEqual([400, expect.stringContaining(why)])
  })

  test('is closed to those who neither audit nor govern', async () => {
    for (const client of [lab.steward, lab.ada, lab.trino])
      expect((await client.api('GET', '/reads')).status).toBe(403)
  })

  test('shows a delegate the tables that they govern, and no other name', async () => {
    const [own, other] = [await scene(), await scene()]
    await lab.rule({ allow: ['select', 'grant'], namespace: `lake.${own.ns}`, to: 'user:eve' })
    await lab.rule({ mask: 'hash', table: `lake.${own.ns}.masked`, columns: 'email', to: 'user:eve' })
    const names = [own.orders, other.orders, `${own.ns}.masked`, `${own.ns}.leaving`, `${other.ns}.coming`]
    for (const name of names.slice(2)) await ok(lab.etl.create(name, { columns: COLUMNS.slice(0, 2) }))
    for (const name of names) await ok(lab.ada.load(name))
    await lab.rule({ allow: ['grant'], namespace: `lake.${other.ns}`, to: 'user:etl' })
    await lab.rule({ allow: ['grant'], namespace: `lake.${own.ns}`, to: 'user:etl' })
    await ok(lab.etl.rename(`${own.ns}.leaving`, `${other.ns}.left`))
    await ok(lab.etl.rename(`${other.ns}.coming`, `${own.ns}.came`))

    const page = await readsPage(lab.eve)
    expect(page.items.map(({ table }) => table).sort()).toEqual([`lake.${own.ns}.came`, own.table])
    expect(page.lost).toBeNull()
    expect(JSON.stringify(page)).not.toContain(other.ns)
    for (const table of [`lake.${other.ns}`, `lake.${other.ns}.coming`, `lake.${own.ns}.leaving`])
      expect(await readsPage(lab.eve, { table, limit: 1 })).toMatchObject({ items: [], next: null })
  })

  test('is printed as a table, or as CSV that runs no formula', async () => {
    const { ns, orders, table } = await scene()
    await lab.rule({ allow: 'select', table, to: 'everyone' })
    await ok(lab.ada.load(orders))
    await select('eve', orders, ['=1+1'])
    const { out } = await holdfast(lab.auditor, 'reads', '--table', table, '--limit', '1')
    expect(out).toMatch(
      /^TABLE +USER +ENGINE +COUNT.*\n\S+orders +user:ada +direct +1 .* amount, email, id, region\n/,
    )
    expect(out).toContain('There are more')
    const csv = await holdfast(lab.auditor, 'reads', '--table', `lake.${ns}`, '--csv')
    expect(csv.out.split('\n')).toEqual([
      'user,engine,table,columns,count,first,last,tableId,renamedTo,dropped,uncertainColumns,asViewOwner',
      expect.stringContaining(`user:ada,,${table},"amount, email, id, region",1,`),
      expect.stringContaining(`user:eve,trino,${table},'=1+1,1,`),
    ])
    expect(csv.err).toContain('The record starts at')
  })
})
