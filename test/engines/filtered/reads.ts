// What every client must do.
import { expect, test } from 'vitest'
import { QUESTIONS } from './readers.ts'

export function readTests(lake, client) {
  test('gives the rows and values of Trino, for each mask, filter and column deny', () =>
    lake.expectAsTrino(
      client,
      QUESTIONS.whole.filter(({ user }) => client.name !== 'spark' || !user.startsWith('time_')),
    ))

  test("gives Trino's rows for conditions of its own", () => lake.expectAsTrino(client, QUESTIONS.selective))

  test("gives Trino's counts, and least and greatest values", () =>
    lake.expectAsTrino(client, QUESTIONS.summaries))

  test("gives Trino's rows of an earlier snapshot", () => lake.expectAsTrino(client, QUESTIONS.past))

  test('reads a snapshot from before the schema changed under the present names and masks', async () => {
    const read = { user: 'mixed', table: 'orders_v1', snapshot: 'beforeDeletes' }
    const firstRows = lake.expectedOf(client, read).filter((row) => JSON.parse(row).id < 28)
    expect(await lake.ask(client, { ...read, snapshot: 'first' })).toEqual(firstRows)
  })

  test('cannot write, even for a reader who has write', async () => {
    const request = lake.request({ user: 'redacted', table: 'imported' })
    const before = (await lake.lab.direct.load(request.table)).body['metadata-location']
    await expect(client.append(request)).rejects.toThrow(/read-only|403|Forbidden/)
    expect((await lake.lab.direct.load(request.table)).body['metadata-location']).toBe(before)
  })
}

export function nullListTest(lake, pyiceberg) {
  test('reads a NULL list of structs as an empty one in the raw table too', async () => {
    const read = { table: 'orders_v1', where: 'id = 50' }
    const inTrino = lake.trinoGave({ user: 'redacted', table: read.table }).map((row) => JSON.parse(row))
    expect(inTrino.find(({ id }) => id === '50').items).toBeNull()
    expect(await pyiceberg.rows(lake.request({ ...read, user: 'etl' }))).toMatchObject([{ items: [] }])
  })
}
