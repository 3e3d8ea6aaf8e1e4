// Archiving and pruning beside other replicas: one that keeps up, one that lags, and one of the last release.
import { randomUUID } from 'node:crypto'
import { eq } from 'drizzle-orm'
import { expect, test } from 'vitest'
import { FORMAT } from '../../src/cluster/formats.ts'
import { Ledger } from '../../src/cluster/ledger.ts'
import { hasRevision } from '../../src/store/read.ts'
import { replicas } from '../../src/store/schema/cluster.ts'
import { fromNow } from '../../src/store/store.ts'
import { loads, outside } from '../support/identity.ts'
import { startLab } from '../support/lab.ts'
import { age, archive, dropped, maskEmail, prune, swap, tombstonesInMemory } from '../support/retention.ts'

const RETENTION = { retention: { history: '400d', dormant: '30d' } }

/** A replica that has stopped following the store, and whose lease ran out `lapsedMs` ago. */
async function laggard({ context: { db } }, lapsedMs) {
  const ledger = new Ledger({ db })
  await ledger.catchUp()
  const id = randomUUID()
  await db
    .insert(replicas)
    .values({ id, revision: ledger.snapshot.revision, leaseUntil: fromNow(-lapsedMs), format: FORMAT })
  return { id, ledger }
}

test('every replica lets go of an archived tombstone, and gets it back when its uuid turns up', async () => {
  const lab = await startLab()
  const other = await lab.addReplica()
  const ns = await lab.namespace('orders')
  await maskEmail(lab, `${ns}.orders`)
  const { file, location } = await dropped(lab, `${ns}.orders`)
  await archive(lab)
  expect(tombstonesInMemory(other, ns)).toEqual([])
  expect((await other.etl.create(`${ns}.other`, { location })).error.reason).toBe('location_taken')

  await outside(lab).register(`${ns}.back`, file)
  expect(await loads(`${ns}.back`, other.etl, lab.etl)).toEqual(['quarantined', 'quarantined'])
  expect([lab, other].map((replica) => tombstonesInMemory(replica, ns).length)).toEqual([1, 1])
})

test('history stays from the revision of a replica that may still return', async () => {
  const lab = await startLab(RETENTION)
  const ns = await lab.namespace('orders')
  const { ledger } = await laggard(lab, 60_000)
  const { snapshot } = ledger
  const { id } = await maskEmail(lab, `${ns}.orders`)
  await lab.namespace()
  await age(lab, 500)
  expect((await prune(lab)).notes).toEqual([expect.stringContaining('a replica has yet to read it')])

  // This is all that a replica of the last release asks before it takes the store for restored.
  expect(await hasRevision(lab.context.db, snapshot.revision)).toBe(true)
  await ledger.catchUp()
  expect(ledger.snapshot).toBe(snapshot)
  expect(snapshot.policy.rule(id)).toBeDefined()
})

test('a replica that returns after its revision is pruned misses no edit, and sees no restore', async () => {
  const lab = await startLab(RETENTION)
  const ns = await lab.namespace('orders')
  const { ledger } = await laggard(lab, 7_200_000)
  const { revision } = ledger.snapshot
  const { id } = await maskEmail(lab, `${ns}.orders`)
  await lab.namespace()
  await age(lab, 500)
  await prune(lab)

  expect(await hasRevision(lab.context.db, revision)).toBe(false)
  for (const each of [ledger, lab.context.ledger]) {
    await each.catchUp()
    expect(each.snapshot.policy.rule(id)).toBeDefined()
    expect(each.restoredAt).toBe(Number.NEGATIVE_INFINITY)
  }
})

test('a replica that prunes is not held back by its own late acknowledgement', async () => {
  const lab = await startLab(RETENTION)
  const { db, ledger, replica } = lab.context
  await lab.namespace()
  const { revision } = ledger.snapshot
  await lab.namespace()
  await age(lab, 500)
  await db.update(replicas).set({ revision }).where(eq(replicas.id, replica.id))

  expect((await prune(lab)).notes).toEqual([])
  expect(await hasRevision(db, revision)).toBe(false)
})

test('tombstones and copies stay while a replica of the last release may be running', async () => {
  const lab = await startLab(RETENTION)
  const { db } = lab.context
  const { id } = await laggard(lab, 1000)
  await db.update(replicas).set({ format: 0 }).where(eq(replicas.id, id))
  const ns = await lab.namespace('orders')
  await maskEmail(lab, `${ns}.orders`)
  await swap(lab, `${ns}.orders`)
  await age(lab, 31)
  expect(await archive(lab, ns)).toHaveLength(1)
  expect((await prune(lab)).removed.copies).toBe(0)

  await db.delete(replicas).where(eq(replicas.id, id))
  expect(await archive(lab, ns)).toEqual([])
  expect((await prune(lab)).removed.copies).toBe(1)
})
