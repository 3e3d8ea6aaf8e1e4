import { randomUUID } from 'node:crypto'
import { eq, sql } from 'drizzle-orm'
import { afterAll, beforeEach, expect, onTestFinished, test } from 'vitest'
import { enqueue } from '../../src/acls/queue.ts'
import { noticed } from '../../src/policy/change.ts'
import { newTable } from '../../src/policy/table/tables.ts'
import { aclJobs, aclTargets } from '../../src/store/schema/acls.ts'
import { rules } from '../../src/store/schema/policy.ts'
import { retire } from '../../src/tables/carry.ts'
import { Adls } from '../support/adls.ts'
import { ok } from '../support/client.ts'
import { unique, useLab } from '../support/lab.ts'
import { age, archive, prune } from '../support/retention.ts'
import { aclApi } from '../support/storage.ts'

const adls = await new Adls().start()
const GROUPS = Array.from({ length: 29 }, (_, index) => `group:g${index}`)
const principals = Object.fromEntries(GROUPS.map((group) => [group, randomUUID()]))
const [G0, G1] = GROUPS.map((group) => `group:${principals[group]}`)
const lab = useLab({
  acls: [{ name: 'lake', ...adls.settings, principals, batch: 4, attempts: 2, backoff: '5ms' }],
})
const acls = aclApi(lab, 'lake')
beforeEach(async () => {
  Object.assign(adls, { intercept: undefined, forbidden: new Set() })
  await acls.post('sync')
})
afterAll(() => adls.stop())

/** Ten paths. The reference catalog cannot write to ADLS, so the record is stored as a load would store it. */
async function makeTable(more = {}) {
  const ns = unique('ns')
  const path = `${ns}/year=20% #1`
  for (let index = 0; index < 8; index++) adls.add(`${path}/data/${index}.parquet`)
  const location = `abfs://lake@acme.dfs.core.windows.net/${path}`
  const facts = { uuid: randomUUID(), location, columns: [], formerColumns: [] }
  const table = { ...newTable({ kind: 'table', name: ['lake', ns, 't'], ...facts }), ...more }
  await lab.context.ledger.write(noticed('load'), (draft) => draft.putTable(table))
  const id = `${ns}-readers`
  return {
    ns,
    table,
    path,
    allow: (...to) =>
      ok(lab.admin.api('PUT', `/rules/${id}`, { allow: 'select', namespace: `lake.${ns}`, to })),
    revoke: () => ok(lab.admin.api('DELETE', `/rules/${id}`)),
    calls: () => adls.calls.filter(({ top }) => top === path),
    holders: (key) => adls.below(path).filter((name) => adls.named(name)[key]).length,
  }
}

/** Holds the second recursive call on a folder until `release` is called. */
function holdSecondBatch(path) {
  const gate = {}
  onTestFinished(() => gate.release?.())
  gate.reached = new Promise((reached) => {
    adls.intercept = ({ continuation }, name) => {
      if (!continuation || name !== path) return
      adls.intercept = undefined
      reached()
      return new Promise((release) => Object.assign(gate, { release }))
    }
  })
  return gate
}

test('entries go on in batches, all in one call, with defaults and a way in; and come off again', async () => {
  const { ns, path, allow, revoke, calls, holders } = await makeTable()
  const stranger = `user:${randomUUID()}`
  for (const name of [ns, path]) adls.paths.get(name).acl.set(stranger, 'r-x')
  await allow('group:g0', 'group:g1')
  await acls.post('sync')
  expect(calls().map(({ mode, names, acl }) => [mode, names.length, acl.split(',').length])).toEqual([
    ['modify', 4, 4],
    ['modify', 4, 4],
    ['modify', 2, 4],
  ])
  expect([holders(G0), holders(G1), holders(`default:${G0}`)]).toEqual([10, 10, 2])
  expect(adls.named(ns)).toEqual({ [stranger]: 'r-x', [G0]: '--x', [G1]: '--x' })
  expect(adls.named('')[G0]).toBe('--x')

  await revoke()
  await acls.post('sync')
  expect([adls.named(path), adls.named(ns), holders(G0)]).toEqual([
    { [stranger]: 'r-x' },
    { [stranger]: 'r-x' },
    0,
  ])
})

test('what the same id had by hand is there during a grant, and after it', async () => {
  const { ns, path, allow, revoke, holders } = await makeTable()
  const file = `${path}/data/5.parquet`
  const byHand = { [ns]: '--x', [path]: '--x', [file]: 'rw-' }
  for (const [name, held] of Object.entries(byHand)) adls.paths.get(name).acl.set(G1, held)
  await allow('group:g1')
  await acls.post('sync')
  expect([holders(G1), adls.named(file)[G1]]).toEqual([10, 'rwx'])

  await revoke()
  await acls.post('sync')
  for (const [name, held] of Object.entries(byHand)) expect(adls.named(name)).toEqual({ [G1]: held })
  expect([holders(G1), holders(`default:${G1}`)]).toEqual([2, 0])
  await acls.post('audit?repair=true')
  expect(holders(G1)).toBe(0)
})

test('a rule on no table under the root reads no job, and the next one that is still counts', async () => {
  const { allow, holders } = await makeTable()
  await acls.post('sync')
  await lab.rule({ deny: 'select', namespace: 'lake.elsewhere' })
  const read = []
  const watched = (tx) =>
    Object.assign(Object.create(tx), {
      select: (...fields) => ({
        from(table) {
          read.push(table)
          return tx.select(...fields).from(table)
        },
      }),
    })
  const db = { transaction: (work) => lab.context.db.transaction((tx) => work(watched(tx))) }
  await enqueue({ ...lab.context, db }, lab.context.config.acls[0], 'changes')
  expect([read.includes(aclTargets), read.includes(aclJobs)]).toEqual([true, false])
  await allow('group:g0')
  await expect.poll(() => holders(G0)).toBe(10)
})

test('entries follow tag rules, labels, and columns that come under a rule', async () => {
  const home = (...fields) => [{ id: 1, name: 'home', required: false, type: { type: 'struct', fields } }]
  const [city, zip] = [
    { id: 2, name: 'city', type: 'string' },
    { id: 3, name: 'zip', type: 'int' },
  ]
  const { ns, table, allow, holders } = await makeTable({ columns: home(city) })
  const rule = (spec) => lab.rule({ namespace: `lake.${ns}`, ...spec })
  const remove = ({ id }) => ok(lab.admin.api('DELETE', `/rules/${id}`))
  const label = (tags) => ok(lab.admin.api('PATCH', `/tables/${table.id}`, { tags }))
  const setColumns = (columns) =>
    lab.context.ledger.write(noticed('load'), (draft) => draft.putTable({ ...table, columns }))
  const holdersBecome = (count) => expect.poll(() => holders(G0)).toBe(count)
  await rule({ mask: 'hash', columnTags: 'pii' })
  await rule({ deny: 'select', tableTags: 'secret' })
  await rule({ tag: 'pii', columns: 'home.*', types: 'int' })
  await rule({ mask: 'hash', columns: 'home.street' })
  await allow('group:g0')
  await holdersBecome(10)

  const tagCity = { id: unique('tag'), tag: 'pii', columns: 'home.city' }
  for (const [restrict, lift] of [
    [() => rule(tagCity), () => remove(tagCity)],
    [() => label(['secret']), () => label([])],
    [() => setColumns(home(city, zip)), () => setColumns(home(city))],
    [() => setColumns(home({ ...city, name: 'street' })), () => setColumns(home(city))],
  ]) {
    await restrict()
    await holdersBecome(0)
    await lift()
    await holdersBecome(10)
  }
})

test("an allow's entries go when it expires, and come back if it is extended", async () => {
  const { ns, allow, holders } = await makeTable()
  await allow('group:g0')
  await expect.poll(() => holders(G0)).toBe(10)
  const until = (time) => {
    const rule = {
      allow: 'select',
      namespace: `lake.${ns}`,
      to: 'group:g0',
      expires: new Date(time).toISOString(),
    }
    return ok(lab.admin.api('PUT', `/rules/${ns}-readers`, rule))
  }
  await until(Date.now() + 1500)
  await expect.poll(() => holders(G0)).toBe(0)
  await until(Date.now() + 3_600_000)
  await expect.poll(() => holders(G0)).toBe(10)
})

test('an allow that expired while Holdfast was stopped loses its entries, though the log has no edit', async () => {
  const { ns, holders } = await makeTable()
  const { id } = await lab.rule({
    allow: 'select',
    namespace: `lake.${ns}`,
    to: 'group:g0',
    expires: '2999-01-01T00:00:00Z',
  })
  await acls.post('sync')
  expect(holders(G0)).toBe(10)
  // In place of waiting. The running replica does not read the row again.
  const expired = sql`jsonb_set(${rules.rule}, '{expires}', to_jsonb(${new Date().toISOString()}::text))`
  await lab.context.db.update(rules).set({ rule: expired }).where(eq(rules.id, id))
  await lab.restart()
  await expect.poll(() => holders(G0)).toBe(0)
})

test('throttling is waited out, and a failed call resumes from its token', async () => {
  const { path, allow, calls, holders } = await makeTable()
  const answers = [undefined, 503, 503, undefined, 403]
  adls.intercept = ({ mode }) => mode && answers.shift()
  await allow('group:g0')
  await expect.poll(() => acls.job(path)).toMatchObject({ state: 'done', processed: 10, attempts: 1 })
  expect([holders(G0), calls().flatMap(({ names }) => names).length]).toEqual([10, 10])
})

test('a path that fails does not stop the others, and parks the job by name', async () => {
  const { path, allow, holders } = await makeTable()
  adls.forbidden.add(`${path}/data/0.parquet`)
  await allow('group:g0')
  await expect
    .poll(() => acls.job(path))
    .toMatchObject({ state: 'parked', error: expect.stringMatching(/^1 of 10 .*0.parquet: This request/) })
  expect(holders(G0)).toBe(9)
  adls.forbidden.clear()
  expect(await acls.post('retry')).toEqual({ requeued: 1 })
  await expect.poll(() => holders(G0)).toBe(10)
})

test('a newer change supersedes a running job', async () => {
  const { path, allow, calls, holders } = await makeTable()
  const gate = holdSecondBatch(path)
  await allow('group:g0')
  await gate.reached
  await allow('group:g1')
  await expect.poll(() => acls.job(path)).toMatchObject({ state: 'queued', removes: [G0] })
  gate.release()
  await acls.post('sync')
  expect([holders(G0), holders(G1)]).toEqual([0, 10])
  expect(calls().filter(({ mode, acl }) => mode === 'modify' && acl.includes(G0))).toHaveLength(2)
})

test('a revocation interrupts a grant, which then goes on where it was', async () => {
  const [revoked, granted] = [await makeTable(), await makeTable()]
  await revoked.allow('group:g1')
  await acls.post('sync')
  const gate = holdSecondBatch(granted.path)
  await granted.allow('group:g0')
  await gate.reached
  await revoked.revoke()
  await expect.poll(() => acls.job(revoked.path)).toMatchObject({ state: 'queued', revokes: true })
  adls.calls = []
  gate.release()
  await expect.poll(() => granted.holders(G0)).toBe(10)
  expect(adls.calls.map(({ mode }) => mode)).toEqual(['modify', 'remove', 'remove', 'remove', 'modify'])
})

test('an audit pages through the paths, and repairs', async () => {
  const { path, allow, holders } = await makeTable()
  await allow('group:g0')
  await acls.post('sync')
  adls.paths.get(`${path}/data/7.parquet`).acl.delete(G0)
  expect((await acls.post('audit?repair=true')).drift).toMatchObject([
    { path, drift: expect.stringMatching(/^1 of 10 /) },
  ])
  expect([holders(G0), (await acls.post('audit')).drift]).toEqual([10, []])
})

test('past the limit on entries nobody is added, revocations still happen, and the job says why', async () => {
  const { path, allow, holders } = await makeTable()
  await allow('group:g0')
  await acls.post('sync')
  adls.paths.get(path).acl.set(`user:${randomUUID()}`, 'r-x')
  await allow(...GROUPS.slice(1))
  await acls.post('sync')
  expect(await acls.job(path)).toMatchObject({
    state: 'parked',
    error: expect.stringMatching(/needs 29 named entries and the limit is 28/),
  })
  expect([holders(G0), holders(G1)]).toEqual([0, 0])
})

test("a second name's folder follows the rules on its first name", async () => {
  const first = await makeTable()
  const second = await makeTable({ uuid: first.table.uuid, predecessors: [first.table.id] })
  for (const each of [first, second]) await each.allow('group:g0')
  await acls.post('sync')
  expect(second.holders(G0)).toBe(10)
  await first.revoke()
  await expect.poll(() => second.holders(G0)).toBe(0)
})

test.each([
  [
    'a drop whose tombstone is archived',
    async ({ table }) => {
      const drop = { kind: 'table:drop', sentence: 'Dropped.' }
      await lab.context.ledger.write(noticed('drop'), (draft) => retire(draft, table.name, table, drop))
      expect(await archive(lab, table.name[1])).toEqual([])
    },
  ],
  [
    'a revocation whose edit is pruned',
    async ({ revoke }) => {
      await revoke()
      await age(lab, 2)
      await prune(lab)
    },
  ],
])('entries come off after %s before the queue has read it', async (_, change) => {
  const made = await makeTable()
  await made.allow('group:g0')
  await acls.post('sync')
  await lab.restart({ acls: [], retention: { history: '1d' } })
  await change(made)
  expect(made.holders(G0)).toBe(10)
  await lab.restart()
  await expect.poll(() => made.holders(G0)).toBe(0)
})
