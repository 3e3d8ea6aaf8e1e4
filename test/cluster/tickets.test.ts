// A replica that is cut off from Postgres alone goes on deciding, and never by a rule that a finished write replaced.
import { setTimeout as sleep } from 'node:timers/promises'
import postgres from 'postgres'
import { describe, expect, onTestFinished, test } from 'vitest'
import { ok } from '../support/client.ts'
import { startLab } from '../support/lab.ts'
import { REDIS_FATES, startPartition } from '../support/partition.ts'
import { restrictedTable } from '../support/scenes.ts'

const LEASE_MS = 2000
const LONG_OUTAGE = { replicas: { lease: `${LEASE_MS}ms`, outage: '10m' } }
const SHORT_OUTAGE = { replicas: { lease: `${LEASE_MS}ms`, outage: '15s' } }

async function ticketed(settings) {
  const partition = await startPartition(settings)
  const { lab, remote, remoteToPostgres } = partition
  const { from } = await restrictedTable(lab)
  await ok(remote.ada.load(from))
  await partition.untilTicketed()
  const status = async () => (await remote.ada.load(from)).status
  const sql = postgres(lab.settings.database, { max: 1 })
  onTestFinished(() => sql.end())
  return Object.assign(partition, {
    sql,
    status,
    deny: ({ admin } = lab) =>
      admin.api('POST', '/rules', { deny: 'select', table: `lake.${from}`, to: 'user:ada' }),
    async cutOff() {
      remoteToPostgres.silence()
      await partition.untilLeaseEnds()
      expect(await status()).toBe(200)
    },
    /** For long enough to extend a ticket several times. */
    async expectNoDecisions() {
      for (let round = 0; round < 10; round++, await sleep(LEASE_MS / 10)) expect(await status()).toBe(503)
    },
  })
}

test.each(Object.keys(REDIS_FATES))('a deny is in force when it answers, with Redis %s', async (fate) => {
  const scene = await ticketed(SHORT_OUTAGE)
  const { before, after } = await REDIS_FATES[fate](scene)
  await scene.cutOff()

  await before?.()
  // A replica that hears of the revocation throws its ticket away, and then old data cannot bring it back.
  if (after) scene.remoteToRedis.refuse()
  await ok(scene.deny())
  expect(await scene.status()).toBe(503)
  await after?.()
  scene.remoteToRedis.restore()
  await expect.poll(() => scene.remote.context.locks.redis.ping()).toBe('PONG')
  await scene.expectNoDecisions()

  scene.remoteToPostgres.restore()
  await expect.poll(scene.status).toBe(403)
})

test('a replica that has lost its ticket gets no other until it has a lease again', async () => {
  const scene = await ticketed(LONG_OUTAGE)
  await scene.cutOff()

  await (await REDIS_FATES.flushed(scene)).before()

  await expect.poll(scene.status).toBe(503)
  await scene.expectNoDecisions()
})

test('a ticket ends with the outage', async () => {
  const scene = await ticketed({ replicas: { lease: '2s', outage: '6s' } })
  await scene.cutOff()

  await expect.poll(scene.status).toBe(503)
  expect((await scene.remote.ada.get('/readyz')).status).toBe(503)
})

test('a write whose ticket cannot be revoked does not claim to be in force', async () => {
  const scene = await ticketed({ ...LONG_OUTAGE, holds: { deadline: '1s' } })
  await scene.cutOff()
  scene.writerToRedis.refuse()

  const { status, error } = await scene.deny()

  expect([status, error.message]).toEqual([500, expect.stringContaining(scene.remote.context.replica.id)])
  expect(await scene.status()).toBe(200)
})

test('the first replica back from an outage leaves the tickets of those that are about to follow', async () => {
  const scene = await ticketed({ replicas: { lease: '4s', outage: '10m' } })
  const { lab, remote } = scene
  await scene.cutOff()
  const { replica, ledger } = lab.context
  await ledger.write({ actor: 'holdfast', trigger: 'api' }, (draft) => draft.takeVersion())
  replica.leasedSince = Number.POSITIVE_INFINITY

  expect(await replica.isEverywhere(ledger.snapshot.revision)).toBe(false)

  expect(
    await scene.sql`select 1 from replicas where id = ${remote.context.replica.id} and ticket is not null`,
  ).toHaveLength(1)
})

describe('writes do not wait out the outage for a replica that', () => {
  test('was killed', async () => {
    const lab = await startLab({ ...LONG_OUTAGE, holds: { deadline: '30s' } })
    const doomed = await lab.spawnReplica()
    await expect.poll(async () => (await lab.context.replica.peers.read())[0].ticket).not.toBeNull()

    await doomed.child.stop('SIGKILL')

    await ok(lab.admin.api('POST', '/rules', { deny: 'select', namespace: 'lake', to: 'user:eve' }))
  })

  test('lost Redis before it lost Postgres', async () => {
    const scene = await ticketed({ ...LONG_OUTAGE, holds: { deadline: '30s' } })
    await scene.redis.stop()
    await expect.poll(() => scene.sql`select id from replicas where ticket is not null`).toHaveLength(0)
    scene.remoteToPostgres.silence()

    await ok(scene.deny())

    expect(await scene.status()).toBe(503)
  })
})

test('a replica that starts while Redis is down writes at once', async () => {
  const scene = await ticketed({ ...LONG_OUTAGE, holds: { deadline: '10s' } })
  await scene.redis.stop()

  await ok(scene.deny(await scene.lab.addReplica()))
})

describe('when a restore has wiped out the rows of leases', () => {
  test.each([
    ['that saw it', (scene) => scene.lab],
    ['that started afterwards', (scene) => scene.lab.addReplica()],
  ])('a replica %s revokes the tickets before its write answers', async (name, findWriter) => {
    const scene = await ticketed(LONG_OUTAGE)
    await scene.cutOff()
    if (name.includes('afterwards')) await scene.lab.close()
    await scene.sql`delete from replicas`

    await ok(scene.deny(await findWriter(scene)))

    await scene.expectNoDecisions()
  })

  test('a renewal that comes before any write notices it too', async () => {
    const scene = await ticketed(LONG_OUTAGE)
    const { peers } = scene.lab.context.replica
    await scene.cutOff()
    const announce = peers.announce.bind(peers)
    await new Promise((resolve) => {
      peers.announce = async (lease) => {
        peers.announce = announce
        await scene.sql`delete from replicas`
        resolve(await announce(lease))
      }
    })

    await ok(scene.deny())

    await scene.expectNoDecisions()
  })

  test('a writer whose Redis has just been replaced waits out the outage', async () => {
    const scene = await ticketed(SHORT_OUTAGE)
    const other = await scene.newRedis()
    await scene.cutOff()
    scene.moveRedis(other, scene.writerToRedis)
    await scene.sql`delete from replicas`

    await ok(scene.deny())

    await scene.expectNoDecisions()
  })

  test('a writer that starts afterwards without Redis waits out the outage', async () => {
    const scene = await ticketed(SHORT_OUTAGE)
    await scene.cutOff()
    await scene.lab.close()
    scene.writerToRedis.refuse()
    await scene.sql`update replicas set lease_until = now() - '1 day'::interval`

    await ok(scene.deny(await scene.lab.addReplica()))

    await scene.expectNoDecisions()
  })

  test('a writer that cannot reach Redis waits out the outage', async () => {
    const scene = await ticketed(SHORT_OUTAGE)
    await scene.cutOff()
    scene.writerToRedis.refuse()
    await scene.sql`delete from replicas`

    await ok(scene.deny())

    await scene.expectNoDecisions()
  })
})

test('no replica takes a ticket while one of an older release is live', async () => {
  const scene = await ticketed(LONG_OUTAGE)
  const { sql, remote, lab } = scene
  const [{ id }] = await sql`
    insert into replicas (id, revision, lease_until) values (gen_random_uuid(), 0, now() + '1 hour') returning id`

  await expect.poll(() => sql`select id from replicas where ticket is not null`).toHaveLength(0)
  expect(remote.context.replica.ticketMs).toBe(0)
  expect(lab.logs).toContainEqual(expect.objectContaining({ level: 'warn', replicas: [id] }))

  await sql`delete from replicas where id = ${id}`
  await scene.untilTicketed()
})
