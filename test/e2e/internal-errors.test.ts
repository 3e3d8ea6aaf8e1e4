// Only a store that fails is worth trying again.
import { sql } from 'drizzle-orm'
import { drizzle } from 'drizzle-orm/postgres-js'
import postgres from 'postgres'
import { expect, onTestFinished, test, vi } from 'vitest'
import { Draft } from '../../src/cluster/draft.ts'
import { Ledger } from '../../src/cluster/ledger.ts'
import { useLab } from '../support/lab.ts'

const lab = useLab()
const write = (edit) => lab.context.ledger.write({ actor: 'holdfast', trigger: 'api' }, edit)

test('a bug in a write answers 500, and is logged as an error', async () => {
  const broken = vi.spyOn(Draft.prototype, 'putRole').mockImplementation(() => {
    throw new TypeError('a bug')
  })
  onTestFinished(() => broken.mockRestore())
  const { status, error } = await lab.admin.api('PUT', '/roles/analysts', { members: ['user:ada'] })
  expect([status, error.reason]).toEqual([500, 'internal'])
  expect(lab.takeBugs()).toMatchObject([{ level: 'error', err: { cause: { message: 'a bug' } } }])
})

test('a bug in background work is logged as an error, not as a warning', async () => {
  const err = await write((draft) => draft.missing()).catch((error) => error)
  lab.context.log.warn({ err }, 'a job failed')
  expect(lab.takeBugs()).toMatchObject([{ level: 'error', msg: 'a job failed' }])
})

test.each([
  ['a statement that is wrong', 'select no_such_column from head', 'internal'],
  ['a broken constraint', 'insert into head values (1, 0, 0)', 'internal'],
  ['a table that is being restored', 'select from no_such_table', 'unavailable'],
  ['a revoked grant', 'do $$ begin raise insufficient_privilege; end $$', 'unavailable'],
  ['a full disk', 'do $$ begin raise disk_full; end $$', 'unavailable'],
])('a write that meets %s says so', async (_, statement, reason) => {
  await expect(write((_draft, tx) => tx.execute(sql.raw(statement)))).rejects.toMatchObject({ reason })
})

test('a store that cannot be reached is unavailable, to a write and to the read before it', async () => {
  // An ended client fails every statement without connecting.
  const client = postgres(lab.url.replace('http', 'postgres'))
  await client.end()
  const ledger = new Ledger({ db: drizzle(client) })
  const unavailable = { status: 503, reason: 'unavailable' }
  await expect(ledger.catchUp()).rejects.toMatchObject(unavailable)
  await expect(ledger.write({ actor: 'holdfast', trigger: 'api' }, () => {})).rejects.toMatchObject(
    unavailable,
  )
})
