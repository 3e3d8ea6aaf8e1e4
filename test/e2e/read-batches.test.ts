// A batch of reads arrives in the store exactly, whatever its size.
import { randomUUID } from 'node:crypto'
import { eq } from 'drizzle-orm'
import { expect, test } from 'vitest'
import { findReads } from '../../src/reads/report.ts'
import { HOUR_MS, hourOf, Reading, Tally } from '../../src/reads/tally.ts'
import { writeBatch } from '../../src/reads/write.ts'
import { readHours, reads } from '../../src/store/schema/reads.ts'
import { useLab } from '../support/lab.ts'

const lab = useLab()
const START = hourOf(Date.now()) - 5 * HOUR_MS

/** Each is `[read, count, time]`. */
function write(counted) {
  const tally = new Tally(64e6)
  for (const each of counted) expect(tally.addRead(...each)).toBe(true)
  const batch = { replica: randomUUID(), number: 1, tally, first: START, last: START, isClosed: true }
  return writeBatch(lab.context.db, batch)
}

test('thousands of reads keep their counts and times, in hours that are new and hours that are not', async () => {
  const tableId = randomUUID()
  const readings = [
    new Reading(tableId, ['lake', 'a,"b', '{c}\\'], ['x"', 'NULL'], { uncertainColumns: ['NULL'] }),
    new Reading(tableId, ['lake', 'sales', 'orders'], [], { asViewOwner: true }),
  ]
  const all = Array.from({ length: 900 }, (_, index) => ({
    user: `user:{"${index}",\\}`,
    engine: index % 3 ? null : 'trino',
    reading: readings[index % 2],
  }))
  // Three hours each, so that some reader's hours fall into two statements.
  const times = [START + HOUR_MS - 1, START + HOUR_MS, START + 3 * HOUR_MS + 7, START + 3 * HOUR_MS + 9]
  await write(all.slice(0, 100).map((read) => [read, 1, START + HOUR_MS + 999]))
  await write(all.flatMap((read) => times.map((time) => [read, 2, time])))

  const rows = await findReads(lab.context.db, { tableId, limit: 1000 })
  const byUser = (a, b) => (a.user < b.user ? -1 : 1)
  const expected = all.map(({ reading: { nameKey, digest, ...reading }, ...reader }, index) => ({
    ...reader,
    ...reading,
    id: expect.any(String),
    count: index < 100 ? 9 : 8,
    first: new Date(times[0]),
    last: new Date(times[3]),
  }))
  expect(rows.sort(byUser)).toEqual(expected.sort(byUser))

  const { db } = lab.context
  const ofTable = eq(reads.tableId, tableId)
  expect(
    await db.selectDistinct({ first: reads.first, last: reads.last }).from(reads).where(ofTable),
  ).toEqual([{ first: new Date(START), last: new Date(START + 4 * HOUR_MS) }])
  const hours = await db
    .selectDistinct({ hour: readHours.hour })
    .from(readHours)
    .innerJoin(reads, eq(reads.id, readHours.readId))
    .where(ofTable)
    .orderBy(readHours.hour)
  expect(hours).toEqual([0, 1, 3].map((later) => ({ hour: new Date(START + later * HOUR_MS) })))
})

test('a read has the id that released replicas give it, so their counts add up', async () => {
  const reading = new Reading(null, ['lake', 'sales', 'orders'], ['id'])
  await write([[{ user: 'user:released', engine: 'trino', reading }, 1, START]])
  expect(await findReads(lab.context.db, { user: 'user:released', limit: 2 })).toMatchObject([
    { id: 'd0049ee6-6790-8c44-56cb-a2cf5c192342', tableId: null },
  ])
})
