import { linkSync, renameSync, statSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test, vi } from 'vitest'
import { run } from '../../peers/process.ts'
import { ok } from '../support/client.ts'
import { HOLDFAST } from '../support/lab.ts'
import { usePosixLab } from '../support/posix-lab.ts'
import { canRead, IDS, namedEntries, succeedsAs } from '../support/storage.ts'

const { folder, root, TARGET, lab, acls, makeTable, orders, allow, remove, sync, findings } =
  await usePosixLab()

test('removing one rule keeps what another grants, and a table beside it stays shut', async () => {
  const table = await orders()
  const secret = await makeTable(table.ns, 'secret')
  const [first, second] = [
    await allow(table),
    await lab.rule({ allow: 'select', table: `${table.table}*`, to: 'group:analysts' }),
  ]
  await sync()
  expect([await canRead('ada', ...table.files), await canRead('eve', table.files[0])]).toEqual([true, false])
  expect(await canRead('ada', secret.files[0])).toBe(false)
  expect(await succeedsAs('ada', 'ls', root)).toBe(false)
  expect([
    await succeedsAs('ada', 'touch', join(table.path, 'x')),
    await succeedsAs('etl', 'touch', join(table.path, 'x')),
  ]).toEqual([false, true])

  const untouched = [await acls.job(table.key), await acls.job(secret.key)]
  await remove(first)
  await sync()
  expect([await acls.job(table.key), await acls.job(secret.key)]).toEqual(untouched)
  await remove(second)
  await expect.poll(() => namedEntries(table.files[3])).toEqual(['user:61003:r--'])
  await expect.poll(() => namedEntries(join(root, table.ns))).toEqual(['user:61003:--x'])
  expect(await canRead('ada', table.files[0])).toBe(false)
})

test('a rename keeps the entries, a new table in the same folder narrows them, and a drop clears them', async () => {
  const table = await orders()
  const { ns, files } = table
  await allow(table)
  await ok(lab.etl.rename(`${ns}.orders`, `${ns}.sales`))
  await sync()
  expect(await canRead('ada', ...files)).toBe(true)

  await makeTable(ns, 'orders')
  await sync()
  expect(await canRead('ada', files[0])).toBe(false)
  expect((await acls.job(table.key)).withheld).toMatch(/share a folder/)

  for (const name of ['orders', 'sales']) await ok(lab.etl.drop(`${ns}.${name}`))
  await expect.poll(() => acls.job(table.key)).toBeUndefined()
  expect([await namedEntries(table.path), await namedEntries(files[0])]).toEqual([[], []])
})

test('nothing outside the root is touched, by location or through a link', async () => {
  const table = await orders()
  const outside = await makeTable(table.ns, 'outside', join(folder, table.ns))
  symlinkSync(outside.path, join(table.path, 'folder-link'))
  symlinkSync(outside.files[0], join(table.path, 'file-link'))
  symlinkSync(outside.path, join(root, table.ns, 'linked'))
  linkSync(outside.files[1], join(table.path, 'hard-link'))
  const linked = await makeTable(table.ns, 'linked')
  for (const each of [table, outside, linked]) await allow(each)

  await expect
    .poll(() => acls.job(linked.key))
    .toMatchObject({ state: 'parked', error: expect.stringMatching(/is a link/) })
  await expect
    .poll(() => acls.job(table.key))
    .toMatchObject({ state: 'parked', error: expect.stringMatching(/hard link/) })
  expect(await run('getfacl', ['-Rsp', outside.path])).toBe('')
  expect(await canRead('ada', ...table.files)).toBe(true)
})

test('a job that keeps failing parks, is a finding, and runs again on retry', async () => {
  const table = await orders()
  await sync()
  renameSync(table.path, `${table.path}.away`)
  await allow(table)
  await expect
    .poll(() => acls.job(table.key))
    .toMatchObject({ state: 'parked', attempts: 2, error: 'the folder does not exist' })
  expect(await findings(table.path)).toMatchObject([{ fix: expect.stringContaining('acls retry wh') }])

  renameSync(`${table.path}.away`, table.path)
  const env = { ...process.env, HOLDFAST_URL: lab.url, HOLDFAST_TOKEN: lab.admin.token }
  expect(
    await run(process.execPath, [...HOLDFAST, 'acls', 'retry', 'wh', '--path', table.key], { env }),
  ).toContain('again: 1')
  await sync()
  expect([await canRead('ada', ...table.files), await findings(table.path)]).toEqual([true, []])
  expect(await run(process.execPath, [...HOLDFAST, 'acls'], { env })).toMatch(/PARKED +DONE\nwh +posix/)
})

test('an audit finds missing and stray entries, and repairs them; a forced sync puts back missing ones', async () => {
  const table = await orders()
  await allow(table)
  await sync()
  const driftOf = async (query = '') =>
    (await acls.post(`audit${query}`)).drift.find(({ path }) => path === table.key)?.drift
  expect(await driftOf()).toBeUndefined()

  await run('setfacl', ['-x', 'group:62001', table.files[0]])
  await run('setfacl', ['-m', 'user:61002:r--,user:555:r--', table.files[1]])
  expect(await driftOf()).toMatch(
    /^2 of \d+ paths differ, such as .*0.parquet: group:62001 has --- and should have r--/,
  )
  expect(await findings(table.path)).toHaveLength(1)
  await driftOf('?repair=true')
  expect([await driftOf(), await findings(table.path)]).toEqual([undefined, []])
  expect(await namedEntries(table.files[1])).toEqual(['user:555:r--', 'user:61003:r--', 'group:62001:r--'])

  await run('setfacl', ['-b', table.files[0]])
  await acls.post('sync?force=true&dryRun=true')
  expect(await namedEntries(table.files[0])).toEqual([])
  await acls.post('sync?force=true')
  expect(await namedEntries(table.files[0])).toContain('group:62001:r--')
})

test('only admins may start work, and an unknown target is named', async () => {
  expect((await lab.auditor.api('POST', '/acls/wh/sync')).status).toBe(403)
  expect((await lab.ada.api('GET', '/acls/wh/jobs')).status).toBe(403)
  expect((await lab.admin.api('POST', '/acls/nope/audit')).error.message).toMatch(/no ACL target named nope/)
  const page = async (query) => (await lab.auditor.api('GET', `/acls/wh/jobs?limit=1${query}`)).body
  const first = await page('')
  expect([...first.items, ...(await page(`&cursor=${first.next}`)).items].map(({ path }) => path)).toEqual(
    (await acls.jobs()).slice(0, 2).map(({ path }) => path),
  )
})

test('a dry run shows a change that is queued while it waits for the queue', async () => {
  await lab.restart({ acls: [{ ...TARGET, dryRun: true }] })
  const table = await orders()
  const { db } = lab.context
  const transaction = db.transaction.bind(db)
  // The sync's turn comes only after a rule has been written, and the follower has queued its job.
  const spy = vi.spyOn(db, 'transaction').mockImplementation(async (...args) => {
    if (!new Error().stack.includes('admin/acls.ts')) return transaction(...args)
    spy.mockRestore()
    await allow(table)
    await expect.poll(async () => (await acls.job(table.key))?.entries).toHaveProperty(['group:62001'])
    return transaction(...args)
  })
  expect((await sync()).changes.find(({ path }) => path === table.key)?.entries).toHaveProperty([
    'group:62001',
  ])
})

test('a dry run changes nothing; what it queued is done after a restart, and the audit then repairs unasked', async () => {
  await lab.restart({ acls: [{ ...TARGET, dryRun: true }] })
  const table = await orders()
  await allow(table)
  expect((await sync()).changes.find(({ path }) => path === table.key).entries).toEqual({
    'group:62001': 'r-x',
    'user:61003': 'rwx',
  })
  expect([await namedEntries(table.path), statSync(table.path).mode & 0o777]).toEqual([[], 0o755])

  await lab.restart({ acls: [{ ...TARGET, audit: '500ms', repair: true }] })
  await expect.poll(() => canRead('ada', ...table.files)).toBe(true)
  await run('setfacl', ['-b', table.files[0]])
  await expect.poll(() => namedEntries(table.files[0])).toContain('group:62001:r--')

  await lab.restart({ acls: [{ ...TARGET, principals: { 'user:eve': IDS['user:eve'] } }] })
  await expect.poll(() => namedEntries(table.files[0])).toEqual([])
})
