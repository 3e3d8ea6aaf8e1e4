// Real PgBouncer, which only root can install.
import { expect, test } from 'vitest'
import { startPgBouncer } from '../../peers/pgbouncer.ts'
import { ok } from '../support/client.ts'
import { startLab } from '../support/lab.ts'
import { restrictedTable } from '../support/scenes.ts'

async function pooled(...settings) {
  const lab = await startLab()
  const { url, stop } = await startPgBouncer(lab.settings.database, settings)
  lab.stops.push(stop)
  return { lab, database: url }
}

test.each([
  ['transaction', []],
  ['transaction', ['default_pool_size = 1']],
  ['transaction', ['server_round_robin = 1', 'min_pool_size = 2', 'default_pool_size = 2']],
  ['statement', []],
])('a pooler in %s mode stops the start, and says why: %j', async (mode, more) => {
  const { lab, database } = await pooled(`pool_mode = ${mode}`, ...more)

  for (let start = 0; start < 3; start++)
    await expect(lab.addReplica({ database })).rejects.toThrow(
      /pooler in transaction mode.*pool_mode = session/,
    )
})

test('two replicas work through a pooler in session mode, with its default settings', async () => {
  const { lab, database } = await pooled('pool_mode = session')
  const [first, second] = await Promise.all([1, 2].map(() => lab.addReplica({ database })))
  const { from, to } = await restrictedTable(lab)

  await ok(first.etl.rename(from, to))

  expect([(await second.ada.load(to)).status, (await second.carl.load(to)).status]).toEqual([200, 403])
})
