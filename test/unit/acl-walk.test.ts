import { readdirSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { scratchFolder } from '../../peers/process.ts'
import { closeAll, openFolders, walk } from '../../src/acls/posix-walk.ts'
import { fill } from '../support/storage.ts'

async function trails(root, after, size, page) {
  const chain = await openFolders(root, '')
  const found = []
  for await (const batch of walk(chain[0], after, size, page)) {
    expect(batch.length).toBeLessThanOrEqual(size)
    found.push(...batch.map(({ segments }) => segments))
  }
  await closeAll(chain)
  return found
}

test('a walk resumed after any path visits exactly the rest, and leaves nothing open', async () => {
  const root = scratchFolder('walk')
  onTestFinished(() => rmSync(root, { recursive: true }))
  for (const [folder, count] of Object.entries({
    '.': 2,
    a: 11,
    'a/b': 3,
    'a/b/c': 1,
    'a b\n': 1,
    m: 0,
    z: 2,
  }))
    fill(join(root, folder), count)
  writeFileSync(Buffer.from([...Buffer.from(`${root}/`), 0xff]), 'a name that is not UTF-8')
  const descriptors = readdirSync('/proc/self/fd').length

  const all = await trails(root, [], 4, 2)
  expect(new Set(all.map(String)).size).toBe(27)
  expect(await trails(root, [], 100, 100)).toEqual(all)
  for (const [index, segments] of all.entries())
    expect(await trails(root, segments, 4, 2)).toEqual(all.slice(index + 1))
  expect(readdirSync('/proc/self/fd').length).toBeLessThanOrEqual(descriptors)
})
