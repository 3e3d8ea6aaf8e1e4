import { rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, beforeEach } from 'vitest'
import { run, scratchFolder } from '../../peers/process.ts'
import { ok } from './client.ts'
import { HOLDFAST, useLab } from './lab.ts'
import { ANALYSTS, CONTRACTORS, item, masking, policy, startRangerAdmin, trino } from './ranger-policies.ts'

/** A lab with two mirrors of Ranger Admin and one of a file, all emptied before each test. */
export async function useMirrorLab() {
  const folder = scratchFolder('mirror')
  const file = join(folder, 'export.json')
  const exportPolicies = (policies, extra = {}) => writeFileSync(file, JSON.stringify({ policies, ...extra }))
  exportPolicies([])
  const [live, old] = [await startRangerAdmin(), await startRangerAdmin()]
  const common = { catalogs: { iceberg: 'lake' }, every: '1h' }
  const MIRRORS = [
    { name: 'live', ...live.settings, ...common, enforce: true },
    { name: 'old', ...old.settings, ...common },
    { name: 'files', file, service: 'trino', ...common, enforce: true },
  ]
  const lab = useLab({ mirrors: MIRRORS })
  afterAll(() => {
    for (const admin of [live, old]) admin.stop()
    rmSync(folder, { recursive: true })
  })
  beforeEach(async () => {
    for (const admin of [live, old])
      Object.assign(admin, {
        policies: [],
        roles: [],
        zones: [],
        onTags: undefined,
        tags: undefined,
        type: undefined,
        intercept: undefined,
      })
    exportPolicies([])
    for (const { name } of MIRRORS) await ok(sync(name))
  })

  const sync = (name) => lab.admin.api('POST', `/mirrors/${name}/sync`)
  const statusOf = async (name) =>
    (await lab.auditor.api('GET', '/mirrors')).body.items.find((each) => each.name === name)
  const loads = async (name) =>
    Promise.all([lab.ada, lab.carl, lab.eve].map(async (who) => (await who.load(name)).status))
  const allow = (id, levels, who = ANALYSTS) => policy(id, levels, { policyItems: [item(who)] })
  const deny = (id, levels, who = CONTRACTORS) => policy(id, levels, { denyPolicyItems: [item(who)] })
  const mask = (id, levels) =>
    policy(id, levels, { dataMaskPolicyItems: [masking(CONTRACTORS, 'MASK_HASH')] })
  const padding = (count) =>
    Array.from({ length: count }, (_, index) => allow(100 + index, trino('elsewhere', `t${index}`)))
  const holdfast = (...args) =>
    run(process.execPath, [...HOLDFAST, ...args], {
      env: { ...process.env, HOLDFAST_URL: lab.url, HOLDFAST_TOKEN: lab.admin.token },
    })

  return {
    folder,
    exportPolicies,
    live,
    old,
    MIRRORS,
    lab,
    sync,
    statusOf,
    loads,
    allow,
    deny,
    mask,
    padding,
    holdfast,
  }
}
