// Versions can run ahead of the clock, and the store's clock can step back. Neither makes anybody wait longer.
import { sql } from 'drizzle-orm'
import { expect, test } from 'vitest'
import { ok } from '../support/client.ts'
import { TRINO } from '../support/engine.ts'
import { reconcile, useOwnCatalog } from '../support/identity.ts'

const COOLDOWN_MS = 3000
const HOUR_MS = 3_600_000
const lab = useOwnCatalog({
  engines: [{ ...TRINO, ephemeral: true, liveFor: '0s' }],
  holds: { cooldown: `${COOLDOWN_MS}ms` },
})

async function vacateName() {
  const ns = await lab.namespace('orders')
  await ok(lab.etl.rename(`${ns}.orders`, `${ns}.sold`))
  return `lake.${ns}.orders`
}

/** How long an allow on the name takes. */
async function timeAllow(table, replica = lab) {
  const start = performance.now()
  await ok(replica.admin.api('POST', '/rules', { allow: 'select', table, to: 'user:eve' }))
  return performance.now() - start
}

test('a vacated name cools down once, though an engine reported a version an hour ahead', async () => {
  const cause = { actor: 'holdfast', trigger: 'restore', above: Date.now() + HOUR_MS }
  await lab.context.ledger.write(cause, (draft) => draft.takeVersion())
  const start = performance.now()
  const table = await vacateName()
  expect(await timeAllow(table)).toBeLessThan(2 * COOLDOWN_MS)
  expect(performance.now() - start).toBeGreaterThanOrEqual(COOLDOWN_MS)

  await lab.restart()
  await lab.context.ledger.write({ ...cause, above: 0 }, (draft) => draft.takeVersion())
  expect(lab.context.ledger.snapshot.vacatedSince(performance.now() - COOLDOWN_MS)).toEqual([])
}, 15_000)

test("a vacated name cools down once, on a new replica, after the store's clock stepped back", async () => {
  const table = await vacateName()
  await lab.context.db.execute(sql`update revisions set at = at + interval '1 hour'`)
  const start = performance.now()
  await lab.restart()
  expect(await timeAllow(table)).toBeLessThan(2 * COOLDOWN_MS)
  expect(performance.now() - start).toBeGreaterThanOrEqual(COOLDOWN_MS)
}, 15_000)

test("a catalog can be reconciled after the store's clock stepped back", async () => {
  await reconcile(lab)
  const ahead = sql`clock_timestamp() + interval '1 hour'`
  await lab.context.db.execute(sql`update reconciliations set started_at = ${ahead}, lease_until = ${ahead}`)
  expect((await reconcile(lab)).outcome).toBe('done')
}, 15_000)
