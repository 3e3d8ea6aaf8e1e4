import { expect, test } from 'vitest'
import { MemoryPool } from '../../src/memory-pool.ts'

function scene(bytes) {
  const pool = new MemoryPool(bytes)
  const served: string[] = []
  const ask = (owner, wanted) =>
    pool.take(wanted, 60_000, new AbortController().signal, owner).then(() => served.push(owner))
  return { pool, served, ask }
}

test('a lone owner gets the whole pool', async () => {
  const { pool, ask } = scene(3)
  await Promise.all([ask('a', 1), ask('a', 1), ask('a', 1)])
  const queued = ask('a', 1)
  expect(pool.head()).toMatchObject({ held: 3, lacking: 1 })
  pool.add(-1, 'a')
  await queued
})

test.each([1, 2])('an owner that held all %i bytes goes behind one that asked later', async (bytes) => {
  const { pool, served, ask } = scene(bytes)
  pool.add(bytes, 'hog')
  const queued = [ask('hog', 1), ask('other', 1)]
  expect(pool.head()).toMatchObject({ held: 0, lacking: 1 })
  pool.add(-1, 'hog')
  pool.add(-1, 'other')
  await Promise.all(queued)
  expect(served).toEqual(['other', 'hog'])
})
