// The record of reads when replicas stop and the store fails.
import { eq } from 'drizzle-orm'
import postgres from 'postgres'
import { expect, onTestFinished, test, vi } from 'vitest'
import { startTcpRelay } from '../../peers/tcp-relay.ts'
import { recorders } from '../../src/store/schema/reads.ts'
import { ok } from '../support/client.ts'
import { useLab } from '../support/lab.ts'
import { opaClient, tableAt } from '../support/opa.ts'
import { readsPage } from '../support/reads.ts'
import { measure } from '../support/scrape.ts'
import { holdfast } from '../support/terminal.ts'
import { trinoEngine } from '../support/trino.ts'

const lab = useLab({ engines: [trinoEngine('opa')], reads: { every: '1h' } })

async function scene() {
  const ns = await lab.namespace('orders')
  const [orders, table] = [`${ns}.orders`, `lake.${ns}.orders`]
  await lab.rule({ allow: 'select', table, to: ['everyone', 'engine:trino'] })
  await ok(lab.trino.load(orders))
  const page = () => readsPage(lab.auditor, { table, limit: 1000 })
  return {
    orders,
    table,
    page,
    total: async () => (await page()).items.reduce((sum, { count }) => sum + count, 0),
  }
}

test('replicas add to one record: on their schedule, and when they stop', async () => {
  const { orders, page, total } = await scene()
  const [eager, lazy] = [await lab.addReplica({ reads: { every: '50ms' } }), await lab.addReplica()]
  for (const replica of [lab, eager, eager, lazy]) await ok(replica.ada.load(orders))
  await expect.poll(total).toBe(3)
  await Promise.all([eager.close(), lazy.close()])
  expect(await page()).toMatchObject({ items: [{ count: 4 }], complete: true })
})

test('a batch whose answer was lost is not counted twice', async () => {
  const { orders, total } = await scene()
  const { db, reads } = lab.context
  await ok(lab.ada.load(orders))
  const transaction = db.transaction.bind(db)
  const lose = vi.spyOn(db, 'transaction').mockImplementationOnce(async (work) => {
    await transaction(work)
    throw new Error('the connection broke after the commit')
  })
  await expect(reads.write()).rejects.toThrow('the connection broke')
  lose.mockRestore()
  await ok(lab.ada.load(orders))
  expect(await total()).toBe(2)
})

test('reads are written while a writer has the head row', async () => {
  const { orders, total } = await scene()
  const sql = postgres(lab.settings.database, { max: 1 })
  onTestFinished(() => sql.end())
  await sql.begin(async (tx) => {
    await tx`select from head for update`
    await ok(lab.ada.load(orders))
    expect(await total()).toBe(1)
  })
})

test('an outage keeps what fits in memory, and counts and shows the rest', async () => {
  const { orders, table, page, total } = await scene()
  const relay = await startTcpRelay(lab.settings.database)
  onTestFinished(relay.stop)
  const remote = await lab.addReplica({ database: relay.url, reads: { every: '50ms', memory: '20KB' } })
  relay.refuse()
  const opa = opaClient(remote)
  for (let user = 0; user < 50; user++)
    expect(await opa.may(`u${user}`, 'SelectFromColumns', tableAt(orders, { columns: ['id'] }))).toBe(true)
  relay.restore()
  await expect.poll(async () => (await total()) + (await page()).lost.reads).toBe(50)
  const { lost, complete } = await page()
  expect([lost.reads > 0, lost.reads < 50, complete]).toEqual([true, true, false])
  expect(await measure(remote.url, 'reads_lost_total', { kind: 'reads' })).toBe(lost.reads)
  expect((await holdfast(lab.auditor, 'reads', '--table', table)).out).toContain(
    `${lost.reads} reads of this period could not be recorded.`,
  )
  expect((await readsPage(lab.auditor, { until: '2020-01-01' })).lost.reads).toBe(0)
  await remote.close()
})

test('a replica that serves on while its batches fail makes every report say so, until they arrive', async () => {
  const { orders, table, page } = await scene()
  const stuck = await lab.addReplica()
  await stuck.context.reads.write()
  const refuse = vi.spyOn(stuck.context.db, 'transaction').mockRejectedValue(new Error('no space left'))
  onTestFinished(() => refuse.mockRestore())
  await ok(stuck.ada.load(orders))
  const lacking = { items: [], complete: false, lost: { replicas: 1 } }
  expect(await readsPage(stuck.auditor, { table })).toMatchObject(lacking)
  expect(await readsPage(stuck.auditor, { until: '2020-01-01' })).toMatchObject({ complete: true })

  // Others learn it once a batch is overdue.
  expect((await page()).lost.replicas).toBe(0)
  await lab.context.db
    .update(recorders)
    .set({ last: new Date(Date.now() - 2 * 3_600_000) })
    .where(eq(recorders.replica, stuck.context.replica.id))
  expect(await readsPage(lab.auditor, { table, since: new Date().toISOString() })).toMatchObject(lacking)

  refuse.mockRestore()
  const whole = { items: [{ count: 1 }], lost: { replicas: 0 } }
  expect(await readsPage(stuck.auditor, { table })).toMatchObject(whole)
  expect(await page()).toMatchObject(whole)
  await stuck.close()
})

test('a kill -9 loses what was not yet written, and the report says so', async () => {
  const { orders, table, page } = await scene()
  const doomed = await lab.spawnReplica({ replicas: { lease: '2s' } })
  await ok(doomed.ada.load(orders))
  await readsPage(doomed.auditor)
  await ok(doomed.ada.load(orders))
  expect((await page()).lost.replicas).toBe(0)
  await doomed.child.stop('SIGKILL')
  await expect.poll(page).toMatchObject({ items: [{ count: 1 }], lost: { replicas: 1 }, complete: false })
  expect((await holdfast(lab.auditor, 'reads', '--table', table)).out).toContain('1 replica stopped writing')
})
