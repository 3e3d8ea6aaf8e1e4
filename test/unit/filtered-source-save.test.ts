import { randomBytes } from 'node:crypto'
import { existsSync, readFileSync, rmSync } from 'node:fs'
import { open } from 'node:fs/promises'
import { Readable } from 'node:stream'
import { afterAll, expect, onTestFinished, test, vi } from 'vitest'
import { scratchFolder } from '../../peers/process.ts'
import { save } from '../../src/filtered/source/save.ts'

const folder = scratchFolder('save')
afterAll(() => rmSync(folder, { recursive: true }))
const chunksOf = (count, size) => Array.from({ length: count }, () => randomBytes(size))

test.each([
  ['nothing', 0, 0],
  ['a whole number of writes', 32, 65_536],
  ['some writes and a rest', 40, 65_001],
  ['more chunks than one system call takes', 5000, 300],
])('a download of %s is saved whole', async (name, count, size) => {
  const chunks = chunksOf(count, size)
  await save(Readable.from(chunks), `${folder}/${name}`)
  expect(readFileSync(`${folder}/${name}`).equals(Buffer.concat(chunks))).toBe(true)
})

const handle = await open(import.meta.filename)
await handle.close()
function spyOnFiles(method) {
  const spy = vi.spyOn(Object.getPrototypeOf(handle), method)
  onTestFinished(() => spy.mockRestore())
  return spy
}
const cutShort = () =>
  spyOnFiles('writev').mockImplementationOnce(function ([first]) {
    return this.write(first, 0, 4096)
  })

test('a write that is cut short is finished', async () => {
  const chunks = chunksOf(40, 65_536)
  cutShort()
  await save(Readable.from(chunks), `${folder}/short`)
  expect(readFileSync(`${folder}/short`).equals(Buffer.concat(chunks))).toBe(true)
})

test.each([
  ['ENOSPC', { reason: 'cache_full', cause: { code: 'ENOSPC' } }],
  ['EIO', { code: 'EIO' }],
])('%s part of the way ends the download, and keeps nothing of it', async (code, failure) => {
  cutShort()
  spyOnFiles('appendFile').mockRejectedValueOnce(Object.assign(new Error(code), { code }))
  const body = Readable.from(chunksOf(40, 65_536))
  await expect(save(body, `${folder}/${code}`)).rejects.toMatchObject(failure)
  expect([body.destroyed, existsSync(`${folder}/${code}`)]).toEqual([true, false])
})
