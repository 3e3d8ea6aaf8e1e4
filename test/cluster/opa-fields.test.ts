// Trino loads a table through one replica, and asks another that is cut off from the store.
import { expect, test } from 'vitest'
import { ok } from '../support/client.ts'
import { columnsOf, struct } from '../support/nested-types.ts'
import { opaClient, tableAt } from '../support/opa.ts'
import { startPartition } from '../support/partition.ts'
import { trinoEngine } from '../support/trino.ts'

test('without the store, OPA fails for a column that may have gained a ruled field, or another type', async () => {
  const scene = await startPartition({
    engines: [trinoEngine('opa')],
    replicas: { lease: '2s', outage: '10m' },
  })
  const { lab, remote } = scene
  const ns = await lab.namespace()
  const table = `${ns}.customers`
  await ok(
    lab.etl.create(table, { columns: columnsOf({ phone: 'long', address: struct({ City: 'string' }) }) }),
  )
  for (const rule of [
    { allow: 'select', to: ['user:eve', 'user:carl'] },
    { tag: 'pii', columns: ['phone', '*.phone'], types: ['string'] },
    { mask: 'hash', columnTags: 'pii', to: 'user:eve' },
    { deny: 'select', columns: 'address.ssn', to: 'user:carl' },
  ])
    await lab.rule({ ...rule, namespace: `lake.${ns}` })
  await scene.untilTicketed()
  scene.remoteToPostgres.refuse()
  await scene.untilLeaseEnds()

  const { post } = opaClient(remote)
  const mask = async (columnName, columnType) => {
    const resource = { column: tableAt(table, { columnName, columnType }).table }
    return (await post('column-mask', 'eve', { operation: 'GetColumnMask', resource })).status
  }
  const select = async (user, column) => {
    const resource = tableAt(table, { columns: [column] })
    return (await post('allow', user, { operation: 'SelectFromColumns', resource })).status
  }
  expect([await mask('address', 'row(city varchar)'), await mask('phone', 'bigint')]).toEqual([200, 200])
  expect(await mask('address', 'row("City" varchar)')).toBe(200)
  expect([await mask('address', 'row(city varchar, phone varchar)'), await mask('phone', 'varchar')]).toEqual(
    [503, 503],
  )
  expect([await select('eve', 'address'), await select('carl', 'phone')]).toEqual([200, 200])
  expect(await select('carl', 'address')).toBe(503)
})
