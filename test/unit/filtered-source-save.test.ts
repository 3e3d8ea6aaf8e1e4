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

test.each([
  ['is full', () => Promise.reject(Object.assign(new Error('no space'), { code: 'ENOSPC' }))],
  ['fills up during a write', () => Promise.resolve({ bytesWritten: 4096 })],
])('a disk that %s ends the download, and keeps nothing of it', async (name, answer) => {
  const any = await open(import.meta.filename)
  await any.close()
  const writes = vi.spyOn(Object.getPrototypeOf(any), 'writev').mockImplementationOnce(answer)
  onTestFinished(() => writes.mockRestore())
  const body = Readable.from(chunksOf(40, 65_536))
  await expect(save(body, `${folder}/${name}`)).rejects.toMatchObject({ reason: 'cache_full' })
  expect([body.destroyed, existsSync(`${folder}/${name}`)]).toEqual([true, false])
})
