import { join } from 'node:path'
import { beforeAll, expect, test } from 'vitest'
import { run } from '../../peers/process.ts'
import { READER_PACKAGE, readerTools, WITH_READER } from '../../peers/pyiceberg-reader.ts'
import { ok } from '../support/client.ts'
import { useLab } from '../support/lab.ts'
import {
  applyNestedRules,
  NESTED_COLUMNS,
  randomNestedReaders,
  randomNestedRows,
} from '../support/random-fields.ts'
import {
  ALL_COLUMNS,
  applyRules,
  planEngines,
  randomReaders,
  randomRows,
  tidy,
} from '../support/random-reads.ts'
import { pythonScript, runJob } from '../support/run-job.ts'

const ROOT = join(import.meta.dirname, '../..')
const PATIENCE = 600_000
const readers = randomReaders('pyiceberg', 150, { columns: ALL_COLUMNS })
const nestedReaders = randomNestedReaders('pyiceberg nested', 60)
const lab = useLab(planEngines([...readers, ...nestedReaders, { user: 'reports' }]))

let bin = ''
beforeAll(async () => {
  bin = await readerTools()
})
const tool = (name, args, options) => run(join(bin, name), args, options)

test('ruff accepts every Python file in the repository', async () => {
  expect(await tool('ruff', ['check', '--output-format=concise'], { cwd: ROOT })).toContain(
    'All checks passed',
  )
  expect(await tool('ruff', ['format', '--check', '--exclude=*.md'], { cwd: ROOT })).toContain(
    'already formatted',
  )
})

test("mypy accepts the reader's source", { timeout: PATIENCE }, async () => {
  expect(await tool('mypy', [], { cwd: READER_PACKAGE })).toContain('Success')
})

test('mypy accepts the Python of the demo and of the filtered benchmark', { timeout: PATIENCE }, async () => {
  const args = ['--strict', '--ignore-missing-imports', '--cache-dir=/dev/null']
  expect(await tool('mypy', [...args, 'demo', 'bench/filtered'], { cwd: ROOT })).toContain('Success')
})

test("the reader's own tests pass", { timeout: PATIENCE }, async () => {
  await lab.rule({ allow: 'all', namespace: 'lake', to: 'user:etl' })
  const env = { ...process.env, HOLDFAST_URL: lab.url, HOLDFAST_ADMIN_TOKEN: lab.admin.token }
  const output = await tool('pytest', ['--quiet', '--tb=short'], { cwd: READER_PACKAGE, env })
  expect(output).toMatch(/^\d+ passed(, \d+ warnings?)? in/m)
})

test('the reader shows what a naive model shows, on random rules and rows', {
  timeout: PATIENCE,
}, async () => {
  const columns = ALL_COLUMNS
  const rows = randomRows('pyiceberg rows', 60, columns)
  const table = `${await lab.namespace()}.t`
  const fields = [{ 'source-id': 10, 'field-id': 1000, name: 'flag', transform: 'identity' }]
  await ok(lab.direct.create(table, { columns, 'partition-spec': { 'spec-id': 0, fields } }))
  await applyRules(lab, table, readers)

  // Files of a row or two have tight statistics, so a wrong pushdown loses rows.
  const appends = [rows.slice(0, 3), rows.slice(3, 6), rows.slice(6)]
  const tokens = readers.map(({ user }) => lab[user].token)
  const job = { url: lab.url, table, columns, appends, writer: lab.etl.token, tokens }
  const results = await runJob([join(bin, 'python'), pythonScript('holdfast_read.py')], job, {
    env: WITH_READER,
  })
  for (const [index, reader] of readers.entries()) {
    expect(tidy(results[index], columns), reader.about).toEqual(tidy(reader.sees(rows), columns))
  }
})

test('the reader shows what a naive model shows, on random rules by path, tag and attribute', {
  timeout: PATIENCE,
}, async () => {
  const rows = randomNestedRows('pyiceberg nested rows', 30)
  const table = `${await lab.namespace()}.t`
  await ok(lab.direct.create(table, { columns: NESTED_COLUMNS }))
  await applyNestedRules(lab, table, nestedReaders)

  const appends = [rows.slice(0, 1), rows.slice(1, 3), rows.slice(3)]
  const tokens = nestedReaders.map(({ user }) => lab[user].token)
  const job = {
    url: lab.url,
    table,
    columns: NESTED_COLUMNS,
    appends,
    writer: lab.etl.token,
    tokens,
    inBatches: true,
  }
  const results = await runJob([join(bin, 'python'), pythonScript('holdfast_read.py')], job, {
    env: WITH_READER,
  })
  for (const [index, reader] of nestedReaders.entries())
    expect(tidy(results[index], NESTED_COLUMNS), reader.about).toEqual(reader.sees(rows))
  expect(results.filter((shown) => shown.length > 0).length).toBeGreaterThan(nestedReaders.length / 2)
})
