// A plan depends only on what its reader may see, and is of use to nobody else.
import { setTimeout as sleep } from 'node:timers/promises'
import { beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest'
import { Rewriter } from '../../src/filtered/rewrite/rewriter.ts'
import { ok } from '../support/client.ts'
import { bulkyRows, idsOf, rewritesOf, useFilteredLab } from '../support/filtered-lab.ts'
import { openTable } from '../support/filtered-reader.ts'
import { column, struct } from '../support/schema.ts'
import { measure } from '../support/scrape.ts'

const lab = useFilteredLab()
const equal = (term, value) => ({ type: 'eq', term, value })
const uuid = (digit) => `${digit}0000000-0000-0000-0000-000000000000`
/** Every task repeats the filter, so with a long one a page holds two. */
const LONG_FILTER = { type: 'not-eq', term: 'region', value: 'x'.repeat(600_000) }

describe('a plan', () => {
  let reader: Awaited<ReturnType<typeof openTable>>
  const pathsFor = async (filter) => (await reader.plan({ filter })).paths

  beforeAll(async () => {
    const name = `${await lab.namespace()}.staff`
    const fields = [
      ...Object.entries({
        id: 'long',
        region: 'string',
        score: 'double',
        badge: 'uuid',
        email: 'string',
        salary: 'int',
      }),
      ['home', struct(column(20, 'street'))],
    ].map(([field, type], index) => column(index + 1, field, type))
    await lab.writer.create(name, { fields, partitionBy: [{ column: 'email', transform: 'truncate[1]' }] })
    const row = (id, region, email) => ({
      id,
      region,
      email,
      score: id,
      badge: uuid(id),
      salary: id * 100,
      home: { street: email },
    })
    // Two files, each with a hidden row.
    await lab.writer.append(name, [
      row(1, 'eu', 'ada'),
      row(3, 'us', 'amy'),
      row(5, 'eu', 'bob'),
      row(7, 'us', 'bea'),
    ])
    const rules = [
      { allow: 'select', to: 'group:analysts' },
      { filter: "region = 'eu'" },
      { mask: 'redact', columns: ['email', 'home.street'] },
      { deny: 'select', columns: ['salary'] },
    ]
    for (const rule of rules) await lab.rule({ table: `lake.${name}`, ...rule })
    reader = await openTable(lab.ada, name)
  })

  test('names, and rewrites, only the files that its predicate needs', async () => {
    const before = await rewritesOf(lab)
    expect(idsOf(await reader.plannedRows({ filter: equal('id', 5) }))).toEqual([5])
    expect((await rewritesOf(lab)) - before).toBeLessThanOrEqual(1)
  })

  test.each([
    ['id', 3, 9],
    ['region', 'us', 'zz'],
    ['score', 3, 9],
    ['badge', uuid(3), uuid(9)],
  ])(
    'is the same for a value of %s that only a hidden row has as for one that no row has',
    async (term, hidden, absent) => {
      expect(await pathsFor(equal(term, hidden))).toEqual(await pathsFor(equal(term, absent)))
    },
  )

  test.each(['email', 'home.street'])(
    'goes by the masked values of %s, and never by the raw ones',
    async (term) => {
      expect(idsOf(await reader.plannedRows({ filter: equal(term, 'xxx') }))).toEqual([1, 5])
      expect(await pathsFor(equal(term, 'ada'))).toEqual(await pathsFor(equal(term, 'eve')))
      expect(await pathsFor({ type: 'gt', term, value: 'az' })).toHaveLength(2)
    },
  )

  test('treats a hidden column as one that does not exist', async () => {
    const outcome = async (term, value) => {
      const { status, body } = await reader.rest('POST', 'plan', { filter: equal(term, value) })
      return [status, body['file-scan-tasks']?.map((task) => task['data-file'])]
    }
    expect(await outcome('salary', 100)).toEqual(await outcome('no_such', 100))
    expect(await outcome('salary', 900)).toEqual(await outcome('no_such', 100))
  })

  test('is refused for an incremental scan', async () => {
    const { status } = await reader.rest('POST', 'plan', { 'start-snapshot-id': 1, 'end-snapshot-id': 2 })
    expect(status).toBe(406)
  })
})

describe('a plan of several pages', () => {
  async function pagedPlan() {
    const table = await lab.orders([{ filter: 'amount > 0' }], { partitionBy: [{ column: 'id' }] })
    const reader = await openTable(lab.ada, table.name)
    const { id, answers, paths } = await reader.plan({ filter: LONG_FILTER })
    const [task] = answers.flatMap(({ body }) => body['plan-tasks'] ?? [])
    const statusesFor = async ({ rest }) => [
      (await rest('GET', `plan/${id}`)).status,
      (await rest('POST', 'tasks', { 'plan-task': task })).status,
    ]
    return { ...table, reader, id, paths, statusesFor }
  }

  test('has each file once, and can be cancelled', async () => {
    const { reader, id, paths } = await pagedPlan()
    expect(idsOf(await reader.rowsOf(paths))).toEqual([1, 2, 3, 4])
    await ok(reader.rest('DELETE', `plan/${id}`))
  })

  test('is useless to another reader, on another table, and under new rules', async () => {
    const { name, reader, rule, statusesFor } = await pagedPlan()
    expect(await statusesFor(reader)).toEqual([200, 200])
    expect(await statusesFor(await openTable(lab.carl, name))).toEqual([404, 404])
    expect(await statusesFor(await openTable(lab.ada, (await lab.orders()).name))).toEqual([404, 404])
    await rule({ mask: 'hash', columns: ['email'] })
    expect(await statusesFor(reader)).toEqual([404, 404])
  })
})

describe('after an append', () => {
  const scansOf = async () =>
    (await measure(lab.url, 'filtered_files_total', { cache: 'hit' })) +
    (await measure(lab.url, 'filtered_files_total', { cache: 'miss' }))

  function holdNextRewrite() {
    const { rewrite } = Rewriter.prototype
    let release = () => {}
    const released = new Promise((resolve) => (release = resolve))
    const rewrites = vi.spyOn(Rewriter.prototype, 'rewrite').mockImplementationOnce(async function (...job) {
      await released
      return rewrite.apply(this, job)
    })
    onTestFinished(() => rewrites.mockRestore())
    onTestFinished(release)
    return { rewrites, release }
  }

  test('the load of someone who read the whole table starts on the new file, once', async () => {
    const { name } = await lab.orders()
    await (await openTable(lab.ada, name)).plan({})
    await lab.writer.append(name, [{ id: 5, region: 'eu' }])
    const before = await rewritesOf(lab)
    await openTable(lab.ada, name)
    await expect.poll(() => rewritesOf(lab)).toBe(before + 1)

    await lab.writer.append(name, [{ id: 6, region: 'eu' }])
    const scans = await scansOf()
    await openTable(lab.ada, name)
    const reader = await openTable(lab.carl, name)
    expect(idsOf(await reader.plannedRows({}))).toEqual([1, 3, 5, 6])
    expect(await scansOf()).toBe(scans + 3)
  })

  test('the load of someone whose last scan was narrow starts nothing', async () => {
    const { name } = await lab.orders()
    const narrow = { filter: equal('id', 1) }
    await (await openTable(lab.ada, name)).plan(narrow)
    await lab.writer.append(name, [{ id: 5, region: 'eu' }])
    const scans = await scansOf()
    await (await openTable(lab.ada, name)).plan(narrow)
    expect(await scansOf()).toBe(scans + 1)
  })

  test('a replica reads ahead for one table at a time', async () => {
    const names = [(await lab.orders()).name, (await lab.orders()).name]
    for (const name of names) {
      await (await openTable(lab.ada, name)).plan({})
      await lab.writer.append(name, [{ id: 5, region: 'eu' }])
    }
    const { rewrites, release } = holdNextRewrite()
    for (const name of names) await openTable(lab.ada, name)
    await expect.poll(() => rewrites.mock.calls.length).toBeGreaterThan(0)
    await sleep(300)
    expect(rewrites).toHaveBeenCalledOnce()
    release()
    expect(idsOf(await (await openTable(lab.ada, names[0])).plannedRows({}))).toEqual([1, 3, 5])
  })

  describe('a scan during a read-ahead loads the table again', () => {
    /** Each case gives the reader who scans, and the snapshot if it is not the newest. */
    const cases = {
      'unless it is the one that was expected': [0, ({ ada }) => [ada]],
      'for another reader': [1, async ({ name }) => [await openTable(lab.carl, name)]],
      'after a newer load': [1, async ({ name }) => [await openTable(lab.ada, name)]],
      'for another snapshot': [1, ({ ada, snapshot }) => [ada, snapshot]],
      'a second later': [
        1,
        ({ ada, clock }) => {
          clock.mockReturnValue(performance.now() + 1000)
          return [ada]
        },
      ],
    }

    test.each(Object.entries(cases))('%s', async (_, [expected, choose]) => {
      const { ns, name, snapshot } = await lab.orders()
      await (await openTable(lab.ada, name)).plan({})
      await lab.writer.append(name, [{ id: 5, region: 'eu' }])
      const { rewrites, release } = holdNextRewrite()
      const now = performance.now()
      const clock = vi.spyOn(performance, 'now').mockReturnValue(now)
      onTestFinished(() => clock.mockRestore())
      const ada = await openTable(lab.ada, name)
      await expect.poll(() => rewrites.mock.calls.length).toBe(1)
      const [reader, older] = await choose({ ada, name, snapshot, clock })
      let loads = 0
      lab.relay.on(new RegExp(`^GET .*/${ns}/tables/orders`), ({ forward }) => {
        loads++
        return forward()
      })
      const scans = await scansOf()
      const rows = reader.rows(older)
      await expect.poll(scansOf).toBeGreaterThan(scans)
      release()
      expect([idsOf(await rows), loads]).toEqual([older ? [1, 3] : [1, 3, 5], expected])
      await ada.rows()
    })
  })

  test('the load of someone who read an old snapshot starts nothing', async () => {
    const { name } = await lab.orders()
    await lab.writer.append(name, [{ id: 5, region: 'eu' }])
    const reader = await openTable(lab.ada, name)
    await reader.rows(reader.metadata['snapshot-log'][0]['snapshot-id'])
    const scans = await scansOf()
    await (await openTable(lab.ada, name)).plan({ filter: equal('id', 1) })
    expect(await scansOf()).toBe(scans + 1)
  })

  test('what was read ahead gives way to a scan that was asked for', async () => {
    const [first, second] = [await lab.orders(), await lab.orders()]
    const small = await lab.addReplica({
      filteredReads: { cache: `${lab.folder}/small`, cacheSize: '300KB' },
    })
    onTestFinished(small.close)
    await (await openTable(small.ada, first.name)).plan({})
    for (const { name } of [first, second]) await lab.writer.append(name, bulkyRows(160e3))
    await openTable(small.ada, first.name)
    await expect.poll(() => measure(small.url, 'filtered_cache_bytes')).toBeGreaterThan(160e3)
    await sleep(300)
    expect(await (await openTable(small.carl, second.name)).plannedRows({})).toHaveLength(12)
  })
})
