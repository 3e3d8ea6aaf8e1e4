import { randomUUID } from 'node:crypto'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { eq } from 'drizzle-orm'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { PolicyFiles } from '../../src/config/policy-files.ts'
import { mirrorJobs } from '../../src/mirror/jobs.ts'
import { rangerPolicySchema } from '../../src/mirror/ranger-policy.ts'
import { putLease } from '../../src/store/replicas.ts'
import { replicas } from '../../src/store/schema/cluster.ts'
import { mirrorPolicies } from '../../src/store/schema/mirrors.ts'
import { COLUMNS, ok } from '../support/client.ts'
import { startLab } from '../support/lab.ts'
import { useMirrorLab } from '../support/mirror-lab.ts'
import {
  CONTRACTORS,
  item,
  masking,
  onTag,
  serviceTags,
  startRangerAdmin,
  trino,
} from '../support/ranger-policies.ts'

const { folder, live, old, lab, sync, statusOf, loads, allow, holdfast } = await useMirrorLab()

const MASK = onTag(7, 'PII', { dataMaskPolicyItems: [masking(CONTRACTORS, 'MASK_HASH')] })
const denyIn = (type) => onTag(8, 'SECRET', { denyPolicyItems: [item(CONTRACTORS, ['all'])] }, type)
const emailsOf = (ns, ...names) => serviceTags(...names.map((name) => ['PII', trino(ns, name, 'email')]))
const until = (endTime, startTime = undefined) => ({
  validitySchedules: [{ startTime, endTime, timeZone: 'Asia/Tokyo' }],
})

async function overview() {
  const { headers } = await fetch(`${lab.url}/console/sign-in`, {
    method: 'POST',
    body: new URLSearchParams({ id: 'admin', secret: 'admin-secret' }),
    headers: { origin: lab.url },
    redirect: 'manual',
  })
  const cookie = headers.getSetCookie().map((each) => each.split(';')[0])
  return (await fetch(`${lab.url}/console`, { headers: { cookie: cookie.join('; ') } })).text()
}

test('tags are downloaded, and a download that fails later lifts nothing', async () => {
  const ns = await lab.namespace('orders', 'plain')
  Object.assign(live, { policies: [allow(1, trino(ns, '*'))], onTags: [MASK] })
  const without = await sync('live')
  expect(without.body).toMatchObject({ stale: false, warnings: [expect.stringMatching(/not known.*403/)] })
  expect(await holdfast('ranger', 'status')).toMatch(/\(id 7\) of mirror live: .*tagged only in Ranger/)
  expect(await overview()).toMatch(/\(id 7\) of mirror live: [^<]*tagged only in Ranger/)
  expect(await loads(`${ns}.plain`)).toEqual([404, 404, 404])

  live.tags = emailsOf(ns, 'orders')
  const changes = { created: ['tag:PII'], changed: [] }
  expect((await sync('live')).body).toMatchObject({ stricter: 0, warnings: [], changes })
  expect(await loads(`${ns}.orders`)).toEqual([200, 403, 404])
  expect(await loads(`${ns}.plain`)).toEqual([200, 200, 404])

  live.tags = undefined
  expect((await sync('live')).status).toBe(502)
  expect(await statusOf('live')).toMatchObject({ stale: true, error: expect.stringContaining('403') })
  expect(await loads(`${ns}.orders`)).toEqual([200, 403, 404])

  live.tags = emailsOf(ns, 'plain')
  expect((await sync('live')).body.changes.changed).toEqual(['tag:PII'])
  expect(await loads(`${ns}.orders`)).toEqual([200, 200, 404])
  expect(await loads(`${ns}.plain`)).toEqual([200, 403, 404])
})

test("a tag policy's accesses are matched by the type that Ranger gives the service", async () => {
  const ns = await lab.namespace('pay', 'plain')
  const tags = serviceTags(['SECRET', trino(ns, 'pay', null)])
  Object.assign(live, { policies: [allow(1, trino(ns, '*'))], onTags: [denyIn('presto')], tags })
  await ok(sync('live'))
  expect(await loads(`${ns}.pay`)).toEqual([200, 200, 404])
  live.type = 'presto'
  await ok(sync('live'))
  expect(await loads(`${ns}.pay`)).toEqual([200, 404, 404])
  expect(await loads(`${ns}.plain`)).toEqual([200, 200, 404])
})

describe.each([
  ['old', old],
  ['live', live],
])('under mirror %s', (name, admin) => {
  test('a rename that would shed a tag is refused, until Ranger tags the new name too', async () => {
    const ns = await lab.namespace('orders', 'plain')
    Object.assign(admin, { onTags: [MASK], tags: emailsOf(ns, 'orders') })
    await ok(sync(name))
    const renameEmail = (table) => {
      const fields = COLUMNS.map((column) => (column.name === 'email' ? { ...column, name: 'mail' } : column))
      return lab.etl.commit(`${ns}.${table}`, [
        { action: 'add-schema', schema: { type: 'struct', 'schema-id': 1, fields } },
        { action: 'set-current-schema', 'schema-id': -1 },
      ])
    }
    for (const { error } of [
      await lab.etl.rename(`${ns}.orders`, `${ns}.sales`),
      await renameEmail('orders'),
    ])
      expect(error).toMatchObject({
        reason: 'external_policy',
        message: expect.stringContaining('new name PII'),
      })
    await ok(renameEmail('plain'))
    await ok(lab.etl.rename(`${ns}.plain`, `${ns}.other`))

    admin.tags = emailsOf(ns, 'orders', 'sales')
    await ok(sync(name))
    await ok(lab.etl.rename(`${ns}.orders`, `${ns}.sales`))
  })
})

test('a schedule starts and ends with no change in Ranger', async () => {
  const ns = await lab.namespace('orders')
  live.policies = [
    { ...allow(1, trino(ns, 'orders')), ...until('2200/01/02 00:00:00', '2200/01/01 00:00:00') },
  ]
  expect((await sync('live')).body).toMatchObject({ rules: 0, stricter: 1 })
  // Only the translation sees this clock: leases and revisions must stay on the real one.
  const validity = await import('../../src/mirror/validity.ts')
  const { validityOf } = validity
  const spy = vi.spyOn(validity, 'validityOf')
  onTestFinished(() => spy.mockRestore())
  const syncAt = async (time) => {
    spy.mockImplementation((policy) => validityOf(policy, Date.parse(time)))
    return (await sync('live')).body
  }

  expect(await syncAt('2200-01-01T00:00:00Z')).toMatchObject({ rules: 1, stricter: 0 })
  expect(await lab.rulesOn(`${ns}.orders`)).toMatchObject([{ expires: '2200-01-02T00:00:00+09:00' }])
  expect(await loads(`${ns}.orders`)).toEqual([200, 200, 404])
  expect(await syncAt('2200-01-02T00:00:00Z')).toMatchObject({ rules: 0, stricter: 0 })
})

test('an import writes every tag, and says what is missing without them', async () => {
  const ns = await lab.namespace('orders', 'plain')
  const [source, tagsFile, out] = ['cache.json', 'tags.json', 'tagged'].map((name) => join(folder, name))
  const policies = [{ ...allow(1, trino(ns, '*')), ...until('2200/01/01 09:00:00') }]
  writeFileSync(source, JSON.stringify({ policies, tagPolicies: { policies: [MASK] } }))
  const tags = serviceTags(['PII', trino(ns, 'orders', 'email')], ['GOLD', trino(ns, 'plain', null)])
  writeFileSync(tagsFile, JSON.stringify(tags))
  const imported = (...more) =>
    holdfast('ranger', 'import', source, '--catalog', 'iceberg=lake', '--out', out, '--force', ...more)

  expect(await imported()).toMatch(/no allow is carried\.\n.*\n.*tagged only in Ranger.*--tags/)
  expect(await imported('--tags', tagsFile)).toMatch(/^Wrote 5 rules and 0 roles to \S+\s*$/)
  const document = new PolicyFiles(out).policy
  expect(document.rules.flatMap(({ tag = [] }) => tag)).toEqual(['PII', 'GOLD'])
  await ok(lab.admin.api('POST', '/policy/apply?source=imported', document))
  expect(await loads(`${ns}.orders`)).toEqual([200, 403, 404])
  expect(await loads(`${ns}.plain`)).toEqual([200, 200, 404])
})

test('while an older replica is live, a sync that needs new rules keeps the last ones and says why', async () => {
  const admin = await startRangerAdmin()
  onTestFinished(() => admin.stop())
  const tagsFile = join(folder, 'cached-tags.json')
  writeFileSync(tagsFile, JSON.stringify(serviceTags()))
  const mirror = { name: 'rolling', ...admin.settings, tagsFile, catalogs: { iceberg: 'lake' } }
  const own = await startLab({ mirrors: [{ ...mirror, enforce: true, every: '1h' }] })
  const { db } = own.context
  const id = randomUUID()
  await putLease(db, { id, renewal: 1, revision: 2 ** 50, format: 0, leaseMs: 600_000 })
  const ns = await own.namespace('orders')
  const syncOwn = () => own.admin.api('POST', '/mirrors/rolling/sync')
  admin.policies = [allow(1, trino(ns, 'orders'))]
  await ok(syncOwn())
  const before = (await own.policy()).rules

  admin.onTags = [MASK]
  writeFileSync(tagsFile, JSON.stringify(emailsOf(ns, 'orders')))
  const { status, error } = await syncOwn()
  expect([status, error.message]).toEqual([409, expect.stringContaining('keeps its last good set')])
  expect((await own.admin.api('GET', '/mirrors')).body.items).toMatchObject([
    { stale: true, policies: 1, error: expect.stringContaining(id) },
  ])
  expect((await own.policy()).rules).toEqual(before)

  await db.delete(replicas).where(eq(replicas.id, id))
  expect((await syncOwn()).body).toMatchObject({ stale: false, rules: 4 })
  expect((await own.carl.load(`${ns}.orders`)).status).toBe(403)
})

test('a stored set that needs new rules is not translated again until the older replica has gone', async () => {
  const admin = await startRangerAdmin()
  onTestFinished(() => admin.stop())
  const mirror = { name: 'rolling', ...admin.settings, catalogs: { iceberg: 'lake' } }
  const own = await startLab({ mirrors: [{ ...mirror, enforce: true, every: '1h' }] })
  const { db } = own.context
  await ok(own.admin.api('POST', '/mirrors/rolling/sync'))
  const id = randomUUID()
  await putLease(db, { id, renewal: 1, revision: 2 ** 50, format: 0, leaseMs: 600_000 })
  // As the older replica stores it: with no rules.
  const policy = rangerPolicySchema.parse(MASK)
  await db
    .insert(mirrorPolicies)
    .values({ mirror: 'rolling', id: policy.id, name: policy.name, state: 'enabled', policy, notes: [] })
  const { run } = mirrorJobs(own.context).find(({ name }) => name === 'mirror refresher rolling')

  await expect(run(own.context)).rejects.toThrow(id)
  await run(own.context)
  expect((await own.policy()).rules).toEqual([])
  await db.delete(replicas).where(eq(replicas.id, id))
  await run(own.context)
  expect((await own.policy()).rules).toHaveLength(2)
})
