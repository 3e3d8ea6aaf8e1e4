// An allow ends at its instant at every door, whether or not anything is written.
import { setTimeout as sleep } from 'node:timers/promises'
import { expect, onTestFinished, test, vi } from 'vitest'
import { ok } from '../support/client.ts'
import { SteppedEngine, TRINO } from '../support/engine.ts'
import { startLab } from '../support/lab.ts'

const HOUR_MS = 3_600_000
// Each test has its own store: the embedded one goes by this process's clock, and its versions never go back.
const SETTINGS = { engines: [{ ...TRINO, pollHold: '50ms' }], holds: { queue: '1s', deadline: '1s' } }

async function allowUntil(lab, time) {
  const ns = await lab.namespace('orders', 'other')
  await lab.rule({ allow: 'select', namespace: `lake.${ns}`, to: 'engine:trino' })
  const rule = {
    allow: 'select',
    table: `lake.${ns}.orders`,
    to: 'user:eve',
    expires: new Date(time).toISOString(),
  }
  const { id } = await lab.rule(rule)
  return { ns, id, rule }
}

/** Moves this process's clock. That of Postgres stays, so there no version is taken. */
function moveClockTo(time) {
  const now = vi.spyOn(Date, 'now').mockReturnValue(time)
  onTestFinished(() => now.mockRestore())
}

const namesInFeed = ({ document }) => document.policies.map(({ name }) => name).join()

test('from the instant, the proxy ignores the allow and the fence counts it as removed', async () => {
  const lab = await startLab(SETTINGS)
  const instant = Date.now() + HOUR_MS / 4
  const { ns } = await allowUntil(lab, instant)
  const engine = new SteppedEngine(lab.url)
  await engine.catchUp()
  const statuses = async () => [
    (await lab.eve.load(`${ns}.orders`)).status,
    (await lab.eve.get(`namespaces/${ns}`)).status,
    (await lab.trino.load(`${ns}.orders`)).status,
    (await lab.trino.load(`${ns}.other`)).status,
  ]

  moveClockTo(instant - 1)
  expect(await statuses()).toEqual([200, 200, 200, 200])
  moveClockTo(instant)
  expect(await statuses()).toEqual([404, 404, 503, 200])
})

test('a version is taken for it, once, so that feeds follow; the rule stays, and can be extended', async () => {
  const lab = await startLab(SETTINGS)
  const instant = Date.now() + 2000
  const { ns, id, rule } = await allowUntil(lab, instant)
  const engine = new SteppedEngine(lab.url)

  await expect.poll(() => lab.context.ledger.snapshot.version).toBeGreaterThanOrEqual(instant)
  await engine.catchUp()
  expect(namesInFeed(engine)).not.toContain(id)
  await ok(lab.trino.load(`${ns}.orders`))
  expect((await lab.eve.load(`${ns}.orders`)).status).toBe(404)
  await sleep(600)
  expect(lab.context.ledger.snapshot.version).toBe(engine.version)

  await ok(lab.admin.api('PUT', `/rules/${id}`, { ...rule, expires: '2999-01-01T01:00:00+01:00' }))
  await ok(lab.eve.load(`${ns}.orders`))
  await engine.catchUp()
  expect(namesInFeed(engine)).toContain(id)
})
