import { execFileSync } from 'node:child_process'
import { once } from 'node:events'
import { existsSync, mkdirSync, readFileSync, rmSync, statSync, symlinkSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { afterAll, describe, expect, onTestFinished, test } from 'vitest'
import { scratchFolder } from '../../peers/process.ts'
import { Storage } from '../../src/filtered/source/files.ts'
import { isWithinStorage, Reach } from '../../src/filtered/source/reach.ts'

const folder = scratchFolder('source')
afterAll(() => rmSync(folder, { recursive: true }))
let copies = 0
const target = () => `${folder}/copy-${copies++}`

describe('which paths are a table’s', () => {
  const config = { s3: {}, root: 'file:///lake' }
  const reach = new Reach(config, ['s3://bb/ns/t/', 'file:///lake/t', 'file:///elsewhere'], 's3://bb')

  test.each([
    ['s3a://bb/ns/t/d=a%2Fb+%3A/f', { bucket: 'bb', key: 'ns/t/d=a%2Fb+%3A/f' }],
    ['s3n://bb/ns/t//f', { bucket: 'bb', key: 'ns/t//f' }],
    ['s3://bb/0101/0110/1001/10110010/ns/t/f', { bucket: 'bb', key: '0101/0110/1001/10110010/ns/t/f' }],
    ['file:/lake/t/f', { root: '/lake', key: 't/f' }],
    ['/lake/t/f', { root: '/lake', key: 't/f' }],
  ])('%s is', (path, address) => expect(reach.find(path)).toEqual(address))

  test.each([
    ...[
      's3://bb/ns/t',
      's3://bb/ns/t/',
      's3://bb/ns/t2/f',
      's3://bb/ns/T/f',
      's3://bb/ns//t/f',
      's3://cc/ns/t/f',
    ],
    ...[
      's3://bb/ns/t/../u/f',
      's3://bb/ns/t/%2e%2e/u/f',
      's3://bb/ns/t/x%2F..%252F..%2Fu',
      's3://bb/ns/t/..\\u',
    ],
    ...[
      's3://bb/ns/t/f?versionId=1',
      's3://bb/ns/t/f#x',
      's3://x@bb/ns/t/f',
      's3://bb:1/ns/t/f',
      's3://BB/ns/t/f',
    ],
    // That is the table secret.ns.t, and no hash.
    's3://bb/secret/ns/t/f',
    ...['http://bb/ns/t/f', 'gs://bb/ns/t/f', 's3://bb/0101/0110/1001/10110010/ns/u/f', 's3://bb/t/f'],
    ...['file://host/lake/t/f', '/lake/t/f\0', '/lake/t/./f', '/lake/ns/t/f', '/elsewhere/f', 't/f', ''],
  ])('%j is not', (path) => expect(reach.find(path)).toBeUndefined())

  test('only configured storage is in reach', () => {
    expect(isWithinStorage(config, 'file:/lake/t')).toBe(true)
    expect(isWithinStorage(config, 'file:///lakeside/t')).toBe(false)
    expect(isWithinStorage({ root: config.root }, 's3://bb/t')).toBe(false)
    expect(isWithinStorage({ s3: {} }, '/lake/t')).toBe(false)
  })
})

describe('local files', () => {
  const root = `${folder}/lake`
  for (const name of ['lake/t', 'lake/sibling', 'outside']) {
    mkdirSync(`${folder}/${name}`, { recursive: true })
    writeFileSync(`${folder}/${name}/f`, '0123456789')
  }
  symlinkSync(`${root}/sibling/f`, `${root}/t/to-sibling`)
  symlinkSync(`${folder}/outside`, `${root}/t/out`)
  symlinkSync(`${root}/sibling`, `${root}/linked-home`)
  symlinkSync(root, `${folder}/linked-root`)
  mkdirSync(`${root}/t/folder`)
  execFileSync('mkfifo', [`${root}/t/pipe`])
  const filesUnder = (top) =>
    new Storage({ root: `file://${top}` }).filesOf(
      [`file://${top}/t`, `file://${top}/linked-home`],
      new Map(),
    )

  test.each([root, `${folder}/linked-root`])('a download is a private copy (%#)', async (top) => {
    const to = target()
    await filesUnder(top).download({ path: `file:${top}/t/f`, size: 10 }, to)
    expect(readFileSync(to, 'utf8')).toBe('0123456789')
    expect(statSync(to)).toMatchObject({ nlink: 1, mode: 0o100600 })
  })

  test('of a deletion vector only the blob is copied', async () => {
    const to = target()
    await filesUnder(root).download(
      { path: `${root}/t/f`, size: 10, kind: 'vector', offset: 4, length: 3 },
      to,
    )
    expect(readFileSync(to, 'utf8')).toBe('456')
  })

  test.each([
    ['sibling/f', {}, 'outside its own locations'],
    ['t/to-sibling', {}, 'outside its own locations'],
    ['t/out/f', {}, 'outside its own locations'],
    ['linked-home/f', {}, 'outside its own locations'],
    ['t/pipe', { size: 0 }, 'not a regular file'],
    ['t/folder', {}, 'not a regular file'],
    ['t/absent', {}, 'missing'],
    ['t/f', { size: 9 }, 'corrupt'],
    ['t/f', { kind: 'vector', offset: 8, length: 3 }, 'corrupt'],
  ])('%s %j is refused, and leaves nothing', async (name, file, words) => {
    const to = target()
    const error = await filesUnder(root)
      .download({ path: `${root}/${name}`, size: 10, ...file }, to)
      .catch((error) => error)
    expect(error).toMatchObject({ reason: 'unreadable_table', message: expect.stringContaining(words) })
    expect(error.message).not.toContain(folder)
    expect(existsSync(to)).toBe(false)
  })
})

describe('a store', () => {
  async function storeThat(answer) {
    const server = createServer(answer).listen(0, '127.0.0.1')
    await once(server, 'listening')
    const endpoint = `http://127.0.0.1:${server.address().port}`
    const storage = new Storage(
      { s3: { endpoint, region: 'r', accessKeyId: 'own', secretAccessKey: 's' } },
      1000,
    )
    onTestFinished(() => {
      storage.close()
      server.close().closeAllConnections()
    })
    return (load = {}) => {
      const members = new Map(
        Object.entries(load).map(([key, value]) => [key, Buffer.from(JSON.stringify(value))]),
      )
      return storage.filesOf(['s3://bb/t'], members).download({ path: 's3://bb/t/f', size: 2 }, target())
    }
  }

  test('is asked with the most specific keys, over one connection', async () => {
    const seen = []
    const download = await storeThat((request, response) => {
      seen.push({ key: /Credential=(\w+)/.exec(request.headers.authorization)[1], socket: request.socket })
      response.end('ok')
    })
    const keys = (id) => ({ 's3.access-key-id': id, 's3.secret-access-key': 's' })
    const scoped = ['s3', 's3a://bb/t', 's3://bb/t/other'].map((prefix, index) => ({
      prefix,
      config: keys(`k${index}`),
    }))
    await download()
    await download({ config: keys('general') })
    await download({ config: keys('general'), 'storage-credentials': scoped })
    expect(seen.map(({ key }) => key)).toEqual(['own', 'general', 'k1'])
    expect(new Set(seen.map(({ socket }) => socket)).size).toBe(1)
  })

  test.each([
    ['never answers', () => {}],
    ['stalls in an answer', (_, response) => response.writeHead(200, { 'content-length': 2 }).write('o')],
    [
      'hangs up',
      (_, response) => response.writeHead(200, { 'content-length': 2 }).write('o', () => response.destroy()),
    ],
  ])('that %s is unavailable', async (_, answer) => {
    await expect((await storeThat(answer))()).rejects.toMatchObject({ reason: 'unavailable' })
  })
})
