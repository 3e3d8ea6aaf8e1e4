// Many rows go to the store as one JSON parameter, and a few as ordinary values. Both must store the same.

import { eq } from 'drizzle-orm'
import { expect, test } from 'vitest'
import { deleteAll, insertAll, upsertAll } from '../../src/store/bulk.ts'
import { changes } from '../../src/store/schema/changes.ts'
import { appliedEntries, roles } from '../../src/store/schema/policy.ts'
import { ok } from '../support/client.ts'
import { useLab } from '../support/lab.ts'

const lab = useLab()
const times = (count, make) => Array.from({ length: count }, (_, index) => make(index))

test.each([
  ['plain text', 'a "b" \\u0041 é 😀'],
  ['half a character', 'a\ud83d'],
])('an insert of many rows with %s stores what one of each would', async (trigger, sentence) => {
  const { db } = lab.context
  const row = (index) => ({
    ...{
      at: new Date(1_767_225_600_123),
      version: 2 ** 50 + index,
      kind: 'policy:create',
      actor: 'user:ada',
      trigger,
      sentence,
    },
    ...[{}, { details: null, table: null }, { details: { list: [1, 'two', null] }, table: 'lake.a.b' }][
      index % 3
    ],
  })
  await insertAll(db, changes, times(60, row))
  for (const each of times(60, row)) await insertAll(db, changes, [each])
  const stored = await db.select().from(changes).where(eq(changes.trigger, trigger)).orderBy(changes.id)
  const rows = stored.map(({ id: _id, ...rest }) => rest)
  expect(rows).toHaveLength(120)
  expect(rows.slice(0, 60)).toEqual(rows.slice(60))
})

test('an upsert of many rows replaces them whole, with the default for what is left out', async () => {
  const { db } = lab.context
  const { source, kind, id, entry, owned } = appliedEntries
  const put = (fieldsOf) =>
    upsertAll(
      db,
      appliedEntries,
      [source, kind, id],
      times(60, (index) => ({ source: 's', kind: 'role', id: `r${index}`, ...fieldsOf(index) })),
    )
  const stored = () => db.selectDistinct({ entry, owned }).from(appliedEntries).orderBy(owned)
  await put(() => ({ entry: ['a'], owned: false }))
  await put(() => ({ entry: ['b'] }))
  expect(await stored()).toEqual([{ entry: ['b'], owned: true }])
  await put((index) => ({ entry: ['c'], ...(index === 0 && { owned: false }) }))
  expect(await stored()).toEqual([false, true].map((value) => ({ entry: ['c'], owned: value })))
})

test('a delete takes exactly the keys that it is given, whatever their text', async () => {
  const { db } = lab.context
  const { source, id } = appliedEntries
  const odd = ['a,b', '{c}', 'd"e', 'f\\', 'NULL', ' g ', "h'", '😀', '']
  const kept = ['a', 'b', 'c', 'f', 'g', 'null']
  const many = times(20_001, (index) => `r${index}`)
  const rows = [...odd, ...kept, ...many].map((key) => ({ source: 'odd', kind: 'role', id: key, entry: [] }))
  await insertAll(db, appliedEntries, rows)
  await deleteAll(db, id, [...odd, ...many], eq(source, 'odd'))
  const left = await db.select({ id }).from(appliedEntries).where(eq(source, 'odd'))
  expect(left.map((row) => row.id).sort()).toEqual(kept)
})

test('an insert that fails part way gives that failure, and sends no later batch', async () => {
  const { db } = lab.context
  const rows = times(2000, (index) => ({ name: `twice${index === 700 ? 0 : index}`, members: [] }))
  await expect(insertAll(db, roles, rows)).rejects.toMatchObject({ cause: { code: '23505' } })
  expect(await db.delete(roles).returning()).toHaveLength(500)
})

test('a long document that is refused for its last rule leaves nothing', async () => {
  const stored = () => Promise.all([lab.policy(), lab.context.db.$count(changes)])
  const before = await stored()
  const rules = times(1200, (index) => ({ id: `r${index}`, deny: 'select', namespace: `lake.n${index}` }))
  rules.push({ id: 'last', deny: 'select', namespace: 'nowhere' })
  const { error } = await lab.admin.api('POST', '/policy/apply', { rules })
  expect(error.message).toMatch(/^Rule last names no configured catalog/)
  expect(await stored()).toEqual(before)
})

test('a long document is applied whole, with an entry in the answer and a change for each rule', async () => {
  const rules = times(1200, (index) => ({ id: `r${index}`, deny: 'select', table: `lake.many.t${index}*` }))
  const { entries } = (await ok(lab.admin.api('POST', '/policy/apply', { rules }))).body
  expect(entries.map(({ id, step }) => [id, step])).toEqual(rules.map(({ id }) => [id, 'create']))
  await lab.restart()
  const policy = await lab.policy()
  expect(policy.rules).toHaveLength(1200)
  expect(await lab.context.db.$count(changes, eq(changes.version, policy.policyVersion))).toBe(1200)
})
