// A real warehouse, written through Holdfast by PyIceberg, and read by processes without privileges.
import { rmSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, expect, test } from 'vitest'
import { installAclTools } from '../../peers/acl.ts'
import { run, scratchFolder } from '../../peers/process.ts'
import { pyicebergPython } from '../../peers/python.ts'
import { startReferenceCatalog } from '../../peers/reference-catalog.ts'
import { ok } from '../support/client.ts'
import { useLab } from '../support/lab.ts'
import { pythonScript, runJob } from '../support/run-job.ts'
import { aclApi, canRead, fill, IDS, makeRoot } from '../support/storage.ts'

await installAclTools()
const folder = scratchFolder('warehouse')
const root = makeRoot(folder)
const catalog = await startReferenceCatalog({ warehouse: `file://${root}` })
const TARGET = {
  name: 'wh',
  type: 'posix',
  root: `file://${root}`,
  principals: IDS,
  batch: 20,
  exclude: { principals: 'user:etl' },
}
afterAll(() => catalog.stop().then(() => rmSync(folder, { recursive: true, force: true })))
const lab = useLab({ upstream: catalog.url, acls: [TARGET] })
const acls = aclApi(lab, 'wh')

async function append(table) {
  const job = { url: lab.url, token: lab.etl.token, table }
  const locations = await runJob([await pyicebergPython(), pythonScript('append_rows.py')], job)
  return locations.map((location) => location.replace(/^file:\/*/, '/'))
}

test('a user reads the files after an allow, later ones too, and not after a revoke or a mask', async () => {
  const ns = await lab.namespace()
  const [name, table] = [`${ns}.orders`, `lake.${ns}.orders`]
  const first = await append(name)
  const readable = async (files) => Promise.all(files.map((file) => canRead('ada', file)))
  const isShut = (files) => expect.poll(() => readable(files)).toEqual(files.map(() => false))
  await isShut(first)

  const rule = await lab.rule({ allow: 'select', table, to: 'group:analysts' })
  await expect.poll(() => canRead('ada', ...first)).toBe(true)
  const { updatedAt } = await acls.post('sync').then(() => acls.job(`${ns}/orders`))
  const later = await append(name)
  expect(later.filter((file) => file.endsWith('.parquet'))).toHaveLength(2)
  expect(await canRead('ada', ...later)).toBe(true)
  expect(await acls.job(`${ns}/orders`)).toMatchObject({ updatedAt })
  expect((await acls.post('audit')).drift).toEqual([])

  await ok(lab.admin.api('DELETE', `/rules/${rule.id}`))
  await isShut(later)
  await lab.rule({ allow: 'select', table, to: 'group:analysts' })
  await expect.poll(() => canRead('ada', ...later)).toBe(true)
  await lab.rule({ mask: 'hash', table, columns: 'email', to: 'user:carl' })
  await isShut(later)
})

test('another replica takes over from a killed worker, at its last batch', async () => {
  const ns = await lab.namespace('big')
  await acls.post('sync')
  await lab.restart({ acls: [{ ...TARGET, dryRun: true }] })
  const data = join(root, ns, 'big', 'data')
  const files = fill(data, 2000).sort()
  const doomed = await lab.spawnReplica({ replicas: { lease: '3s' } })
  await lab.rule({ allow: 'select', table: `lake.${ns}.big`, to: 'group:analysts' })
  const job = () => acls.job(`${ns}/big`)
  await expect.poll(async () => (await job())?.processed, { interval: 5 }).toBeGreaterThan(100)
  await doomed.child.stop('SIGKILL')
  expect(await job()).toMatchObject({ state: 'running' })

  // A worker that started over would give this file its entry again.
  await run('setfacl', ['-b', files[0]])
  await lab.addReplica()
  await expect.poll(job, { timeout: 100_000 }).toMatchObject({ state: 'done' })
  expect((await acls.post('audit')).drift).toMatchObject([
    { drift: expect.stringMatching(/^1 of 20\d\d paths differ, such as .*\/0.parquet/) },
  ])
})
