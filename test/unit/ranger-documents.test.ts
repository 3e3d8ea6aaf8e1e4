import { expect, test } from 'vitest'
import { rangerDocument } from '../../src/engines/ranger/compile/document.ts'
import { RangerDocuments } from '../../src/engines/ranger/documents.ts'
import { stateOf } from '../support/random-feeds.ts'
import { engineOf } from '../support/ranger-questions.ts'

const engine = engineOf('trino')

/** Enough to take many slices. */
function largeState() {
  const names = Array.from({ length: 3000 }, (_, index) => ['lake', `n${index}`, 't'])
  const rules = names.map((name) => ({
    mask: 'hash',
    columns: 'email',
    table: name.join('.'),
    to: 'role:all',
  }))
  return stateOf(rules, names)
}

const documentsOf = (state) =>
  new RangerDocuments({ config: { catalogs: [] }, replica: { current: () => state } })

test('a document is of the policy at the call, though rules, roles and tables change while it is built', async () => {
  const expected = await rangerDocument(engine, largeState())
  const state = largeState()
  const building = rangerDocument(engine, state)
  for (const id of [...state.policy.rules.keys()]) state.policy.deleteRule(id)
  for (const table of [...state.tables.all()]) state.tables.put({ ...table, columns: [] })
  state.policy.deleteRole('staff')
  state.version++

  expect((await building).equals(expected)).toBe(true)
  const ids = JSON.parse(`${expected}`).policies.map(({ id }) => id)
  expect(ids.length).toBeGreaterThan(3000)
  expect(ids).toEqual(ids.map((_, index) => index + 1))
})

test('other work gets its turn while a document is built', async () => {
  const order = []
  const building = rangerDocument(engine, largeState()).then(() => order.push('document'))
  setImmediate(() => order.push('other work'))
  await building
  expect(order).toEqual(['other work', 'document'])
})

test('polls that arrive during a build share the next one, which has every change before them', async () => {
  const state = largeState()
  const documents = documentsOf(state)
  const polls = [1, 1, 2, 3, 4].map((version) => {
    state.version = version
    return documents.after(engine, 0)
  })
  const served = await Promise.all(polls)
  expect(served.map(({ version }) => version)).toEqual([1, 1, 4, 4, 4])
  expect(served.map(({ body }) => JSON.parse(`${body}`).policyVersion)).toEqual([1, 1, 4, 4, 4])
  expect(new Set(served.map(({ body }) => body)).size).toBe(2)
})

test('after a restore, an engine gets neither the lost rules nor an older version than it has', async () => {
  const state = { ...stateOf([]), version: 10 }
  const documents = documentsOf(state)
  await documents.after(engine, 0)
  state.version = 12
  const waiting = documents.after(engine, 10)
  state.version = 5
  expect(await waiting).toBeUndefined()
  expect((await documents.after(engine, -1)).version).toBe(5)
})
