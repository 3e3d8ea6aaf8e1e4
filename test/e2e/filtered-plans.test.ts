// A plan depends only on what its reader may see, and is of use to nobody else.
import { beforeAll, describe, expect, test } from 'vitest'
import { ok } from '../support/client.ts'
import { idsOf, rewritesOf, useFilteredLab } from '../support/filtered-lab.ts'
import { openTable } from '../support/filtered-reader.ts'
import { column, struct } from '../support/schema.ts'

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
