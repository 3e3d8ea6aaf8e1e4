import { chmodSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { run } from '../../peers/process.ts'
import { aclHandMade } from '../../src/store/schema/acls.ts'
import { ok } from '../support/client.ts'
import { usePosixLab } from '../support/posix-lab.ts'
import { aclApi, canRead, fill, namedEntries } from '../support/storage.ts'

const { folder, root, TARGET, lab, acls, orders, allow, remove, sync, findings } = await usePosixLab()

test("entries that Holdfast did not make stay, and never gain from Holdfast's", async () => {
  const table = await orders()
  await sync()
  await run('setfacl', ['-m', 'user:555:rw-', table.files[0]])
  await run('setfacl', ['-m', 'user:555:r--,mask::---', table.files[1]])
  await run('setfacl', ['-m', 'group:62001:r-x', join(root, table.ns)])
  chmodSync(table.files[2], 0o600)
  const rule = await allow(table)
  await expect
    .poll(() => acls.job(table.key))
    .toMatchObject({ state: 'parked', failed: 1, error: expect.stringMatching(/more to user:555/) })
  expect(await run('getfacl', ['-cnp', table.files[2]])).toContain('group::---')
  expect(await canRead('ada', table.files[0], table.files[2])).toBe(true)

  await run('setfacl', ['-x', 'user:555', table.files[1]])
  await remove(rule)
  await sync()
  expect(await namedEntries(table.files[0])).toEqual(['user:555:rw-', 'user:61003:r--'])
  expect(await namedEntries(join(root, table.ns))).toContain('group:62001:r-x')
})

test('a revoke leaves what the same id had by hand, on a file, on the folder and on the way to it', async () => {
  const table = await orders()
  const { path, files } = table
  await sync()
  const way = join(root, table.ns)
  await run('setfacl', ['-m', 'user:61002:--x', way, path])
  await run('setfacl', ['-m', 'user:61002:rw-', files[0]])
  // This one gives nothing, and must not come to through the mask that Holdfast widens.
  await run('setfacl', ['-x', 'user:61003', '-m', 'user:61002:r--,mask::---', files[1]])
  const eves = () =>
    Promise.all(
      [way, path, ...files].map(async (each) =>
        (await namedEntries(each)).filter((entry) => entry.includes('61002')).join(),
      ),
    )
  const rule = await allow(table, 'user:eve')
  await sync()
  expect([await canRead('eve', ...files), (await eves())[2]]).toEqual([true, 'user:61002:rw-'])

  await remove(rule)
  await sync()
  expect(await eves()).toEqual(
    ['--x', '--x', 'rw-', '---', '', ''].map((held) => held && `user:61002:${held}`),
  )
  expect(await findings(path)).toMatchObject([
    { sentence: expect.stringMatching(/user:61002 were there before/) },
  ])

  await acls.post('audit?repair=true')
  expect(await eves()).toEqual(['user:61002:--x', '', '', '', '', ''])
})

test('a hand-made default entry still reaches files written during a grant, and no others', async () => {
  const table = await orders()
  const { path, files } = table
  await sync()
  await run('setfacl', ['-R', '-m', 'user:61002:rX,default:user:61002:rX', path])
  await run('setfacl', ['-x', 'user:61002', files[3]])
  const rule = await lab.rule({ allow: ['select', 'write'], table: table.table, to: 'user:eve' })
  await sync()
  const [later] = fill(join(path, 'later'), 1)
  await run('setfacl', ['-x', 'user:61002', files[2]])
  await remove(rule)
  await sync()
  const eves = async (each) => (await namedEntries(each)).filter((entry) => entry.includes('61002'))
  expect(await Promise.all([files[0], later, join(path, 'later'), files[2], files[3]].map(eves))).toEqual([
    ['user:61002:r--'],
    ['user:61002:r--'],
    ['user:61002:r-x', 'default:user:61002:r-x'],
    [],
    [],
  ])
  await acls.post('audit?repair=true')
})

test('reading what is hand-made goes on after a restart, with what it had found', async () => {
  const table = await orders()
  await sync()
  const files = fill(join(table.path, 'data'), 240).sort()
  const byHand = [files[0], files.at(-1)]
  await run('setfacl', ['-m', 'user:61002:r--', ...byHand])
  const rule = await allow(table, 'user:eve')
  const isPastFirstFile = async () =>
    (await lab.context.db.select().from(aclHandMade)).some(({ path }) => path === table.key)
  await expect.poll(isPastFirstFile, { interval: 5 }).toBe(true)
  await lab.restart({ acls: [{ ...TARGET, dryRun: true }] })
  expect(await namedEntries(table.path)).not.toContain('user:61002:r-x')
  // A worker that started over would find this one too.
  await run('setfacl', ['-m', 'user:61002:r--', table.path])
  await lab.restart({ acls: [{ ...TARGET, batch: 100 }] })
  await sync()
  await remove(rule)
  await sync()
  const holders = (await run('getfacl', ['-Rnp', table.path]))
    .split('\n\n')
    .filter((acl) => acl.includes(':61002:'))
  expect(holders.map((acl) => acl.match(/file: (.*)/)[1]).sort()).toEqual(byHand)
  await acls.post('audit?repair=true')
  await lab.restart({ acls: [TARGET] })
})

test("Holdfast's entries do not pass for hand-made ones in a copy that a table moves to", async () => {
  const table = await orders()
  const rule = await allow(table)
  await sync()
  const moved = `${table.path}2`
  await run('cp', ['-a', table.path, moved])
  await ok(lab.direct.commit(`${table.ns}.orders`, [{ action: 'set-location', location: `file://${moved}` }]))
  await ok(lab.etl.load(`${table.ns}.orders`))
  await sync()
  await remove(rule)
  await sync()
  expect(await namedEntries(join(moved, 'data/0.parquet'))).toEqual(['user:61003:r--'])
})

test.each([
  ['another name', { name: 'renamed' }, 'renamed'],
  ['another root', { root: `file://${folder}` }, 'wh'],
])("Holdfast's entries do not pass for hand-made ones when the target gets %s", async (_, change, name) => {
  await lab.restart({ acls: [TARGET] })
  const table = await orders()
  const rule = await allow(table)
  await sync()
  await lab.restart({ acls: [{ ...TARGET, ...change }] })
  await aclApi(lab, name).post('sync')
  await remove(rule)
  await aclApi(lab, name).post('sync')
  expect(await namedEntries(table.files[0])).toEqual(['user:61003:r--'])
})
