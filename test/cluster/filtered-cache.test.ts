// The cache of filtered reads, on a folder and on a real bucket that two replicas share.
import { createHash, randomUUID } from 'node:crypto'
import { existsSync, mkdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { buffer } from 'node:stream/consumers'
import { setTimeout as sleep } from 'node:timers/promises'
import { afterAll, afterEach, beforeAll, describe, expect, test, vi } from 'vitest'
import { type Minio, NO_CLOUD, REGION, startMinio } from '../../peers/minio.ts'
import { scratchFolder } from '../../peers/process.ts'
import type { S3Config } from '../../src/config/filtered-reads.ts'
import { Cache, openCache, openStore } from '../../src/filtered/cache/cache.ts'
import { entryPath, filePath, newId } from '../../src/filtered/cache/layout.ts'
import { mapLimited, storeFailure } from '../../src/filtered/cache/store.ts'
import { createLog } from '../../src/log.ts'
import { Metrics } from '../../src/metrics.ts'
import { seeded } from '../support/random.ts'

const MINUTE = 60_000
const HOUR = 60 * MINUTE
const FILE = 100_000
/** Three files and their entries. */
const ROOM_FOR_THREE = 3.5 * FILE

const log = createLog('silent')
const hash = (text) => createHash('sha256').update(text).digest('hex')
const SCOPE = hash('scope')
const pin = (lifetime = HOUR, holder = 'ann', scope = SCOPE) => ({
  scope,
  holder: hash(holder),
  until: Date.now() + lifetime,
})
const bytesOf = (label, size = FILE) => Buffer.alloc(size, hash(label))
const made = (label, content = bytesOf(label)) => ({
  facts: { label },
  file: { name: hash(content), content },
})
const nameOf = (label) => made(label).file.name

/** What a scan does for one file. */
async function scan(cache, label, held = pin(), make = async () => made(label)) {
  const [found] = await cache.find(held, [hash(label)])
  return found ?? cache.obtain(held.scope, hash(label), make)
}

async function contentOf(cache, { file }, start = 0, end = file.size - 1) {
  const body = await cache.read(SCOPE, file.name, { start, end })
  return body && buffer(body)
}

/** Which of these files exist, without using them. */
async function present(cache, labels) {
  const stats = await Promise.all([...labels].map((label) => cache.stat(SCOPE, nameOf(label))))
  return [...labels].filter((_, index) => stats[index]).join('')
}

let shift = 0
const realNow = Date.now
function pass(time) {
  shift += time
  Date.now = () => realNow() + shift
}

/** Holds up the first call of a store's method on a path with this prefix. */
function holdUp(store, method, prefix) {
  const original = store[method].bind(store)
  const gate = {}
  const opened = new Promise((resolve) => Object.assign(gate, { open: resolve }))
  gate.reached = new Promise((resolve) => {
    store[method] = async (path, ...rest) => {
      if (path.startsWith(prefix)) {
        store[method] = original
        resolve()
        await opened
      }
      return original(path, ...rest)
    }
  })
  return gate
}

let minio: Minio
let s3: S3Config
const root = scratchFolder('cache')
const opened = []

beforeAll(async () => {
  for (const [name, value] of Object.entries(NO_CLOUD)) vi.stubEnv(name, value)
  minio = await startMinio(['cache'])
  s3 = { endpoint: minio.url, region: REGION, ...minio.credentials }
})

afterEach(async () => {
  await Promise.all(opened.splice(0).map((cache) => cache.close()))
  vi.restoreAllMocks()
  Date.now = realNow
  shift = 0
})

afterAll(async () => {
  await minio?.stop()
  rmSync(root, { recursive: true, force: true })
})

/** A replica that has finished its first sweep. */
async function start(place, size) {
  const store = await openStore(place, s3)
  const metrics = new Metrics()
  const gauge = vi.spyOn(metrics.filteredCache, 'set')
  const cache = new Cache(store, size, metrics, log)
  opened.push(cache)
  await expect.poll(() => gauge.mock.calls.length, { interval: 5 }).toBe(1)
  return { cache, store, counted: async () => (await metrics.filteredCache.get()).values[0].value }
}

/** With a folder, which has one replica, `a` and `b` are the same. */
async function setUp(kind, size = 100 * FILE) {
  const place = kind === 'folder' ? join(root, randomUUID()) : `s3://cache/${randomUUID()}`
  const first = await start(place, size)
  const second = kind === 'folder' ? first : await start(place, size)
  const paths = async (prefix = '') => (await first.store.list(prefix)).map(({ path }) => path).sort()
  const restart = (newSize = size) => start(place, newSize)
  return { ...first, place, a: first.cache, b: second.cache, paths, restart }
}

function scratchFile(label) {
  const path = join(root, randomUUID())
  writeFileSync(path, bytesOf(label))
  return {
    path,
    make: async () => ({ facts: {}, file: { name: nameOf(label), content: { path, size: FILE } } }),
  }
}

describe.each(['folder', 'bucket'])('in a %s', (kind) => {
  test('a file is made once, is read whole or by range, and survives a restart', async () => {
    const { a, b, restart, counted } = await setUp(kind)
    const { path, make } = scratchFile('x')
    const entry = await scan(a, 'x', pin(), make)
    expect(entry).toEqual({ facts: {}, file: { name: nameOf('x'), size: FILE } })
    expect(existsSync(path)).toBe(false)
    expect(await b.stat(SCOPE, nameOf('x'))).toEqual({ size: FILE })
    expect(await contentOf(b, entry, 3, 70)).toEqual(bytesOf('x').subarray(3, 71))

    const again = await restart()
    expect(await again.cache.find(pin(), [hash('y'), hash('x')])).toEqual([undefined, entry])
    expect(hash(await contentOf(again.cache, entry))).toBe(nameOf('x'))
    expect(await counted()).toBeGreaterThan(FILE)
    expect(await again.counted()).toBe(await counted())
  })

  test('another scope sees neither the entry nor the file, and a path is not a name', async () => {
    const { a } = await setUp(kind)
    await scan(a, 'x')
    const other = hash('other')
    expect(await a.find(pin(HOUR, 'ann', other), [hash('x')])).toEqual([undefined])
    for (const [scope, name] of [
      [other, nameOf('x')],
      [SCOPE, nameOf('x').slice(0, 32)],
      [`${other}/../${SCOPE}`, nameOf('x')],
    ]) {
      expect(await a.stat(scope, name)).toBeUndefined()
      expect(await a.read(scope, name, { start: 0, end: 1 })).toBeUndefined()
    }
    await expect(a.find(pin(), ['../x'])).rejects.toThrow('hexadecimal')
  })

  test('all who ask at once share one rewrite, and a failed one is tried again', async () => {
    const { a, b, paths } = await setUp(kind)
    await expect(scan(a, 'x', pin(), () => Promise.reject(new Error('crashed')))).rejects.toThrow('crashed')
    const make = vi.fn(() => sleep(200, made(randomUUID())))
    const entries = await Promise.all([a, b, a, b, a, b].map((cache) => scan(cache, 'x', pin(), make)))
    expect(make).toHaveBeenCalledTimes(1)
    expect(entries).toEqual(entries.map(() => entries[0]))
    expect(await paths('claims/')).toEqual([])
  })

  test('the least recently used file goes first, even after its pins are gone and a restart', async () => {
    const { a, b, restart, paths } = await setUp(kind, ROOM_FOR_THREE)
    for (const label of 'xyz') await scan(a, label, pin(MINUTE))
    await scan(b, 'x', pin(MINUTE))
    pass(HOUR)
    await restart()
    expect(await paths('pins/')).toEqual([])
    const { cache } = await restart()
    await scan(cache, 'w')
    expect(await present(cache, 'wxyz')).toBe('wxz')
  })

  test('a cache full of pinned files refuses a new one by name, keeps nothing of it, and serves the rest', async () => {
    const { a, b, paths } = await setUp(kind, ROOM_FOR_THREE)
    for (const label of 'xyz') await scan(a, label)
    const before = await paths('files/')
    const { path, make } = scratchFile('w')
    await expect(scan(b, 'w', pin(), make)).rejects.toMatchObject({
      reason: 'cache_full',
      message: expect.stringContaining('filteredReads.cacheSize'),
    })
    expect(existsSync(path)).toBe(false)
    expect(await paths('files/')).toEqual(before)
    expect(hash(await contentOf(b, await scan(b, 'x')))).toBe(nameOf('x'))
    expect(await scan(b, 'plan', pin(), async () => ({ facts: [1] }))).toEqual({ facts: [1] })
    pass(HOUR + 1)
    expect((await scan(b, 'w')).facts).toEqual({ label: 'w' })
  })

  test('a file larger than the cache evicts nothing', async () => {
    const { a } = await setUp(kind, ROOM_FOR_THREE)
    await scan(a, 'x', pin(0))
    const huge = scan(a, 'y', pin(), async () => made('y', bytesOf('y', 4 * FILE)))
    await expect(huge).rejects.toMatchObject({ reason: 'cache_full' })
    expect(await present(a, 'x')).toBe('x')
  })

  test('evicting one of two keys with the same file leaves the other readable', async () => {
    const { a, b } = await setUp(kind, ROOM_FOR_THREE)
    await contentOf(b, await scan(a, 'x', pin(0)))
    const twin = await scan(a, 'twin', pin(), async () => made('x'))
    for (const label of 'yz') await scan(a, label)
    expect(await b.find(pin(), [hash('x'), hash('twin')])).toEqual([undefined, twin])
    expect(hash(await contentOf(b, twin))).toBe(nameOf('x'))
  })

  test("a refreshed credential keeps its holder's files, for at most a day", async () => {
    const { a, b, restart } = await setUp(kind)
    await scan(a, 'x', pin(HOUR))
    await scan(a, 'y', pin(HOUR, 'bob'))
    await b.extend(pin(30 * HOUR))
    await b.extend(pin(MINUTE))
    pass(23 * HOUR)
    await restart(1)
    expect(await present(a, 'xy')).toBe('x')
    await b.extend(pin(30 * HOUR))
    pass(HOUR + 1)
    await restart(1)
    expect(await present(a, 'xy')).toBe('')
  })

  test.each([
    ['file is deleted', 'files/', (store, path) => store.remove(path)],
    ['file is cut short', 'files/', (store, path) => store.put(path, 'PAR1')],
    ['entry is deleted', 'entries/', (store, path) => store.remove(path)],
    ['entry is cut short', 'entries/', (store, path) => store.put(path, '{"fac')],
  ])('a scan rewrites when the %s', async (_, prefix, damage) => {
    const { a, store, paths, restart } = await setUp(kind)
    const entry = await scan(a, 'x')
    await contentOf(a, entry)
    await damage(store, (await paths(prefix))[0])
    if (prefix === 'files/') {
      expect(await contentOf(a, entry)).toBeUndefined()
      expect(await a.stat(SCOPE, nameOf('x'))).toBeUndefined()
    }
    const make = vi.fn(async () => made('x'))
    await scan(prefix === 'files/' ? a : (await restart()).cache, 'x', pin(), make)
    expect(make).toHaveBeenCalledTimes(1)
    expect(hash(await contentOf(a, entry))).toBe(nameOf('x'))
  })

  test("what a crash or a week's disuse leaves is collected, and nobody else's objects are", async () => {
    const { a, store, paths, restart } = await setUp(kind)
    await scan(a, 'x')
    await scan(a, 'plan', pin(), async () => ({ facts: 1 }))
    const orphan = { scope: SCOPE, key: hash('orphan'), id: newId() }
    await store.put(filePath(orphan, { name: hash('orphan'), size: 4 }), 'PAR1')
    await store.put(`claims/${SCOPE}.${orphan.key}.${newId()}`, '')
    await store.put(`evictions/${newId()}`, JSON.stringify([newId()]))
    const folders = ['claims', 'entries', 'evictions', `files/${SCOPE}`, 'partial', `pins/${SCOPE}`]
    const foreign = folders.map((folder) => `${folder}/notes.txt`)
    for (const path of foreign) await store.put(path, 'mine')

    pass(2 * HOUR)
    await restart()
    const own = (await paths()).filter((path) => !foreign.includes(path))
    expect(own.map((path) => path.split('/')[0])).toEqual(['entries', 'entries', 'files'])
    pass(7 * 24 * HOUR)
    await restart()
    expect(await paths()).toEqual(foreign)
  })

  test('a failed write is a clear error that leaves no file behind', async () => {
    const { a, store, paths } = await setUp(kind)
    await a.find(pin(), [hash('x')])
    const put = store.put.bind(store)
    const failing = vi
      .spyOn(store, 'put')
      .mockImplementation((path, text) =>
        path.startsWith('entries/') ? Promise.reject(storeFailure(new Error('away'))) : put(path, text),
      )
    await expect(scan(a, 'x')).rejects.toMatchObject({ reason: 'unavailable' })
    expect(await paths('files/')).toEqual([])
    failing.mockRestore()
    const lost = scratchFile('x')
    rmSync(lost.path)
    await expect(scan(a, 'x', pin(), lost.make)).rejects.toMatchObject({ reason: 'unavailable' })
    expect((await scan(a, 'x')).facts).toEqual({ label: 'x' })
  })

  test('a warm scan of many files takes a few requests, and repeating it stores nothing more', async () => {
    const { a, store, paths } = await setUp(kind, 1e9)
    const keys = Array.from({ length: 200 }, (_, index) => hash(`${index}`))
    await mapLimited(keys, async (key) => {
      const version = { scope: SCOPE, key, id: newId() }
      const file = key < '1' ? { name: key, size: 4 } : undefined
      if (file) await store.put(filePath(version, file), 'PAR1')
      await store.put(entryPath(version), JSON.stringify({ facts: key, file }))
    })
    await a.find(pin(), keys)
    const spies = ['get', 'size', 'put'].map((method) => vi.spyOn(store, method))
    expect((await a.find(pin(), keys)).map(({ facts }) => facts)).toEqual(keys)
    expect(spies.map((spy) => spy.mock.calls.length)).toEqual([0, 0, 1])
    const list = vi.spyOn(store, 'list')
    expect((await a.find(pin(), keys.slice(0, 3))).map(({ facts }) => facts)).toEqual(keys.slice(0, 3))
    expect(list).not.toHaveBeenCalledWith(`entries/${SCOPE}/`)
    await Promise.all(keys.slice(0, 10).map((key, index) => a.find(pin(HOUR + index), [key])))
    expect(await paths('pins/')).toHaveLength(1)
  })

  test('readers that have stopped reading do not hold up the others', async () => {
    const { a } = await setUp(kind)
    const { file } = await scan(a, 'x', pin(), async () => made('x', bytesOf('x', 10 * FILE)))
    const range = { start: 0, end: file.size - 1 }
    const stalled = await Promise.all(Array.from({ length: 60 }, () => a.read(SCOPE, file.name, range)))
    expect(hash(await contentOf(a, await scan(a, 'y')))).toBe(nameOf('y'))
    for (const body of stalled) body.destroy()
  })

  test('a file that is pinned just after it was chosen for eviction is spared', async () => {
    const { a, b, store } = await setUp(kind, ROOM_FOR_THREE)
    for (const label of 'xyz') await scan(a, label, pin(0))
    const gate = holdUp(store, 'put', 'evictions/')
    const evicting = scan(a, 'w')
    await gate.reached
    expect(await b.find(pin(HOUR, 'bob'), [hash('x')])).toMatchObject([{ facts: { label: 'x' } }])
    gate.open()
    await evicting
    expect(await present(b, 'wxyz')).toBe('wxz')
  })

  test('nothing pinned is evicted while many scan at once, and the size holds', async () => {
    const size = 9.5 * FILE
    const { a, b, store } = await setUp(kind, size)
    const upload = vi.spyOn(Object.getPrototypeOf(store), 'upload')
    // A slow evictor gives others the time to pin its victims.
    const { put } = Object.getPrototypeOf(store)
    vi.spyOn(Object.getPrototypeOf(store), 'put').mockImplementation(async function (path, text) {
      if (path.startsWith('evictions/')) await sleep(150)
      return put.call(this, path, text)
    })
    let verified = 0
    const reader = async (seed) => {
      const random = seeded(seed)
      for (let round = 0; round < 8; round++) {
        // Only the test moves the clock, and each round outlasts the pins of the one before.
        const held = { ...pin(0, `${seed} ${round}`), until: round * HOUR + base + 1 }
        const label = `${random.below(16)}`
        await sleep(random.below(200))
        const entry = await scan(random.pick([a, b]), label, held)
        await barrier()
        expect(hash(await contentOf(random.pick([a, b]), entry))).toBe(nameOf(label))
        verified++
        await barrier(() => now.mockReturnValue((round + 1) * HOUR + base))
      }
    }
    const base = Date.now()
    const now = vi.spyOn(Date, 'now').mockReturnValue(base)
    const seeds = [1, 2, 3, 4, 5, 6, 7, 8]
    const waiting = []
    const barrier = (then = () => {}) =>
      new Promise((resolve) => {
        if (waiting.push(resolve) < seeds.length) return
        then()
        for (const release of waiting.splice(0)) release()
      })
    await Promise.all(seeds.map(reader))
    expect(verified).toBe(64)
    expect(upload.mock.calls.length).toBeGreaterThan(16)
    const held = (await store.list('files/')).reduce((sum, file) => sum + file.size, 0)
    expect(held).toBeLessThanOrEqual(kind === 'folder' ? size : size + seeds.length * FILE)
  })
})

describe('replicas on one bucket', () => {
  test('an evictor that stalls in the middle of a removal cannot harm a later scan', async () => {
    const { a, b, store } = await setUp('bucket', 10 * FILE)
    await scan(a, 'x', pin(0))
    const gate = holdUp(store, 'remove', 'entries/')
    const evicting = scan(a, 'big', pin(), async () => made('big', bytesOf('big', 9.5 * FILE)))
    await gate.reached
    pass(MINUTE)
    const entry = await scan(b, 'x', pin(HOUR, 'bob'))
    gate.open()
    await evicting
    expect(hash(await contentOf(b, entry))).toBe(nameOf('x'))
    expect(await a.find(pin(), [hash('x')])).toEqual([entry])
  })

  test("a live replica's claim lasts, a silent one's lapses, and both then agree", async () => {
    const { a, b, store, paths } = await setUp('bucket')
    const put = store.put.bind(store)
    const makes = []
    const slowly = (label, wait) => async () => {
      makes.push(label)
      await wait()
      return made(label)
    }
    let wake: () => void
    const asleep = new Promise((resolve) => {
      wake = resolve
    })
    const first = ['live', 'silent'].map((key) =>
      scan(
        a,
        key,
        pin(),
        slowly(`${key} a`, () => asleep),
      ),
    )
    await expect.poll(() => makes).toHaveLength(2)
    const silent = (await paths('claims/')).find((path) => path.includes(hash('silent')))
    vi.spyOn(store, 'put').mockImplementation(async (path, text) => path === silent || put(path, text))
    const second = ['live', 'silent'].map((key) =>
      scan(
        b,
        key,
        pin(),
        slowly(`${key} b`, () => sleep(1000)),
      ),
    )
    await second[1]
    wake()
    const expected = [{ facts: { label: 'live a' } }, { facts: { label: 'silent b' } }]
    expect(await Promise.all(first)).toMatchObject(expected)
    expect(await Promise.all(second)).toMatchObject(expected)
    expect(makes.sort()).toEqual(['live a', 'silent a', 'silent b'])
  })

  test('together they exceed the size by at most a sixteenth', async () => {
    const size = 32 * FILE
    const { a, b, store } = await setUp('bucket', size)
    let most = 0
    for (let index = 0; index < 45; index++) {
      await scan(index % 2 ? a : b, `${index}`, pin(0))
      most = Math.max(most, (await store.list('files/')).length * FILE)
    }
    expect(most).toBeGreaterThanOrEqual(size - 2 * FILE)
    expect(most).toBeLessThanOrEqual(size + size / 16)
  })

  test.each([
    ['does not exist', 's3://absent/cache', {}],
    ['refuses the key', 's3://cache/refused', { secretAccessKey: 'wrong' }],
  ])('a bucket that %s is an outage, not an empty cache', async (_, place, change) => {
    const cache = await openCache({ place, s3: { ...s3, ...change }, size: FILE }, new Metrics(), log)
    opened.push(cache)
    const failure = { reason: 'unavailable', message: expect.stringContaining('filteredReads.cache') }
    await expect(cache.find(pin(), [hash('x')])).rejects.toMatchObject(failure)
    await expect(cache.stat(SCOPE, hash('x'))).rejects.toMatchObject(failure)
  })
})

test('a folder is private, and a restart clears half-written files but not the scratch folder', async () => {
  const { place, restart } = await setUp('folder')
  const [partial, scratch] = [join(place, 'v1/partial'), join(place, 'scratch')].map((folder) => {
    mkdirSync(folder, { recursive: true })
    const path = join(folder, randomUUID())
    writeFileSync(path, 'half')
    return path
  })
  await restart()
  expect([place, join(place, 'v1')].map((folder) => statSync(folder).mode & 0o777)).toEqual([0o700, 0o700])
  expect(existsSync(partial)).toBe(false)
  expect(readFileSync(scratch, 'utf8')).toBe('half')
})
