import { spawn } from 'node:child_process'
import { createHash } from 'node:crypto'
import { once } from 'node:events'
import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs'
import { mkdir, truncate, writeFile } from 'node:fs/promises'
import { getPriority } from 'node:os'
import { basename } from 'node:path'
import { expect, test, vi } from 'vitest'
import { Database } from '../../src/filtered/rewrite/database.ts'
import { column, copy, jobFor, rewriteFixture } from '../support/rewrite-fixture.ts'

const { parquet, start, newPath } = await rewriteFixture()
const COLUMNS = [column(1, 'a', 'string')]
const small = await parquet("SELECT 'secret' a", '{a: 1}')
const job = jobFor(small, COLUMNS)
/** A small file that takes minutes. */
const slow = jobFor(await parquet("SELECT repeat('a1', 5000) a FROM range(100000)", '{a: 1}'), COLUMNS, {
  masks: { a: { type: 'concat', parts: [COLUMNS[0], 'x'] } },
  where: [Array.from({ length: 50 }, (_, index) => `a NOT LIKE '%_a%1_${index}x'`).join(' AND ')],
})

const pidsOf = (rewriter) => [...rewriter.workers].map(({ child }) => child.pid)
const isRunning = (pid) =>
  existsSync(`/proc/${pid}`) && !readFileSync(`/proc/${pid}/stat`, 'utf8').includes(') Z ')
const untilBusy = (rewriter) =>
  vi.waitUntil(() => [...rewriter.workers].some(({ isIdle }) => !isIdle), 10_000)

test('the caller gets the file with its size and digest, and nothing else stays on disk', async () => {
  const rewriter = start()
  const { file } = await rewriter.rewrite(job, copy)
  const bytes = readFileSync(file.path)
  expect(file).toMatchObject({ size: bytes.length, digest: createHash('sha256').update(bytes).digest('hex') })
  const [pid] = pidsOf(rewriter)
  for (const where of [["a = 'other'"], false])
    expect(await rewriter.rewrite(jobFor(small, COLUMNS, { where }), copy)).toEqual({
      stats: { rows: 0, columns: [] },
    })
  expect(readdirSync(rewriter.folder)).toEqual([basename(file.path)])
  expect(statSync(rewriter.folder).mode & 0o777).toBe(0o700)

  expect(pidsOf(rewriter)).toEqual([pid])
  expect(getPriority(pid)).toBeGreaterThan(getPriority())
  expect(readFileSync(`/proc/${pid}/environ`, 'utf8').replace(/NODE_CHANNEL\w+=\w+\0/g, '')).toBe('')
  await rewriter.close()
  expect([existsSync(rewriter.folder), isRunning(pid)]).toEqual([false, false])
})

test('a corrupt, miscounted or missing file fails its own job, without quoting it', async () => {
  const rewriter = start()
  const cut = newPath()
  await writeFile(cut, readFileSync(small.path).fill(255, 4, 30))
  const failing = [{ path: cut }, { path: import.meta.filename }, { rows: 2 }].map((change) =>
    expect(rewriter.rewrite(jobFor({ ...small, ...change }, COLUMNS), copy)).rejects.toMatchObject({
      reason: 'unreadable_table',
      message: expect.stringMatching(/^[^/]*corrupt[^/]*$/),
      cause: { message: expect.stringContaining(change.path ?? small.path) },
    }),
  )
  await Promise.all(failing)
  await expect(rewriter.rewrite(job, () => Promise.reject(new Error('away')))).rejects.toThrow('away')
  expect(readdirSync(rewriter.folder)).toEqual([])
  expect((await rewriter.rewrite(job, copy)).stats.rows).toBe(1)
})

test('a crashed worker fails its job, and the next one is done', async () => {
  const rewriter = start()
  const [crashed, next] = [
    rewriter.rewrite(slow, copy),
    untilBusy(rewriter).then(() => rewriter.rewrite(job, copy)),
  ]
  await untilBusy(rewriter)
  process.kill(pidsOf(rewriter)[0], 'SIGKILL')
  await expect(crashed).rejects.toMatchObject({
    reason: 'unavailable',
    message: expect.stringContaining('crashed'),
  })
  expect((await next).stats.rows).toBe(1)
})

test('a job past the time limit is stopped', async () => {
  const rewriter = start({ timeout: 300 })
  await expect(rewriter.rewrite(slow, copy)).rejects.toThrow('workerTimeout')
  expect([pidsOf(rewriter), readdirSync(rewriter.folder)]).toEqual([[], []])
})

test('a file far larger than the memory limit is rewritten, and a job that needs more fails', async () => {
  const rewriter = start({ memory: 400e6 })
  const large = await parquet(
    "SELECT repeat('x', 2000) || i a FROM range(400000) t(i)",
    '{a: 1}',
    ', ROW_GROUP_SIZE 8192',
  )
  const deletes = [{ ...large, kind: 'equality', columns: COLUMNS }]
  await expect(rewriter.rewrite(jobFor(small, COLUMNS, { deletes }), copy)).rejects.toThrow('workerMemory')
  expect((await rewriter.rewrite(jobFor(large, COLUMNS), copy)).stats.rows).toBe(400000)
})

test('a worker that outgrows its memory outside DuckDB is stopped', async () => {
  const vector = { kind: 'vector', path: 'huge', size: 1e9, offset: 0, length: 1e9 }
  const download = (file, to) =>
    file === vector ? writeFile(to, '').then(() => truncate(to, file.length)) : copy(file, to)
  await expect(
    start({ memory: 300e6 }).rewrite(jobFor(small, COLUMNS, { deletes: [vector] }), download),
  ).rejects.toMatchObject({
    message: expect.stringContaining('workerMemory'),
    cause: { message: expect.stringContaining('the worker grew') },
  })
})

test('jobs start in order, with the files of only two a worker on disk', async () => {
  const rewriter = start()
  const [order, onDisk] = [[], []]
  const run = async (_, index) => {
    await rewriter.rewrite(jobFor(small, COLUMNS, { where: false }), (file, to) => {
      order.push(index)
      onDisk.push(readdirSync(rewriter.folder).length)
      return copy(file, to)
    })
  }
  await Promise.all(Array.from({ length: 6 }, run))
  expect(order.slice(2)).toEqual([2, 3, 4, 5])
  expect(Math.max(...onDisk)).toBe(2)
})

test('closing fails the jobs that run and wait', async () => {
  const rewriter = start()
  const outcomes = Promise.allSettled([slow, slow, job].map((each) => rewriter.rewrite(each, copy)))
  await untilBusy(rewriter)
  await rewriter.close()
  for (const { reason } of await outcomes) expect(reason.message).toContain('shutting down')
  expect([pidsOf(rewriter), existsSync(rewriter.folder)]).toEqual([[], false])
})

test('a busy worker ends when the proxy is killed', async () => {
  const script = `
    import { copyFile } from 'node:fs/promises'
    import { Rewriter } from './src/filtered/rewrite/rewriter.ts'
    const rewriter = new Rewriter({ workers: 1, memory: 1e9, timeout: 60000, scratch: '${newPath()}' }, console)
    const copy = (file, to) => copyFile(file.path, to)
    await rewriter.rewrite(${JSON.stringify(job)}, copy)
    rewriter.rewrite(${JSON.stringify(slow)}, copy)
    setTimeout(() => console.log(String([...rewriter.workers][0].child.pid)), 300)`
  const proxy = spawn(process.execPath, ['--import', 'tsx', '--input-type=module', '-e', script])
  const pid = Number(await once(proxy.stdout, 'data'))
  expect(isRunning(pid)).toBe(true)
  proxy.kill('SIGKILL')
  await vi.waitUntil(() => !isRunning(pid), 5000)
})

test("a worker's database opens its own folder and nothing else", async () => {
  const [own, other] = [newPath(), small.path]
  await mkdir(own)
  await copy(small, `${own}/data`)
  await copy(small, `${own}.parquet`)
  const database = await Database.open(own, 1e8)
  expect(await database.query(`FROM read_parquet('${own}/data')`)).toEqual([{ a: 'secret' }])
  for (const path of [other, `${own}.parquet`, `${own}/../${basename(other)}`])
    await expect(database.query(`FROM read_parquet('${path}')`)).rejects.toThrow('Permission')
  await expect(database.query('SET enable_external_access = true')).rejects.toMatchObject({
    cause: { message: expect.stringContaining('locked') },
  })
  database.close()
})
