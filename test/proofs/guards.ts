// `npm run prove:guards [GUARD…]`: takes each guard out of a copy of the source, and shows its test failing.
import { cpSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { Child, scratchFolder } from '../../peers/process.ts'
import startServices from '../support/services.ts'
import { GUARDS } from './guard-list.ts'

const ROOT = join(import.meta.dirname, '../..')
const chosen = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(GUARDS)
const unknown = chosen.find((name) => !GUARDS[name])
if (unknown) throw new Error(`There is no guard ${unknown}. Choose from ${Object.keys(GUARDS).join(', ')}.`)

const copy = scratchFolder('guards')
for (const path of ['src', 'test', 'peers', 'drizzle', 'package.json', 'tsconfig.json', 'vitest.config.ts'])
  cpSync(join(ROOT, path), join(copy, path), { recursive: true })
symlinkSync(join(ROOT, 'node_modules'), join(copy, 'node_modules'))

const env = { ...process.env }
const stopServices = await startServices({
  config: { provide: { store: 'postgres' } },
  provide: (_, services) => {
    env.HOLDFAST_TEST_SERVICES = JSON.stringify(services)
  },
})

/** The results of the tests that ran. A source that does not load runs none, and so proves nothing. */
async function runTests(tests) {
  const report = join(copy, 'report.json')
  rmSync(report, { force: true })
  const args = [
    ...[join(ROOT, 'node_modules/vitest/vitest.mjs'), 'run', '--project', 'postgres', '--project', 'unit'],
    ...['--bail', '1'],
    ...['--reporter', 'json', '--outputFile', report, '-t', tests.map(([, title]) => title).join('|')],
    ...new Set(tests.map(([file]) => `test/${file}.test.ts`)),
  ]
  await new Child(process.execPath, args, { cwd: copy, env }).exited
  return JSON.parse(readFileSync(report, 'utf8'))
    .testResults.flatMap(({ assertionResults }) => assertionResults)
    .filter(({ status }) => status === 'passed' || status === 'failed')
}

async function failureWithout({ file, edit: [guard, replacement], test }) {
  const path = join(copy, 'src', file)
  const source = readFileSync(path, 'utf8')
  const weakened = source.replace(guard, replacement)
  if (weakened === source) throw new Error(`src/${file} no longer has ${guard}`)
  writeFileSync(path, weakened)
  const results = await runTests([test]).finally(() => writeFileSync(path, source))
  return results.find(({ status }) => status === 'failed')
}

try {
  const intact = await runTests(chosen.map((name) => GUARDS[name].test))
  const failing = intact.find(({ status }) => status === 'failed')
  if (failing)
    throw new Error(`With every guard in place, "${failing.fullName}" fails: ${failing.failureMessages}`)
  console.log(`With every guard in place, ${intact.length} tests pass.`)
  for (const name of chosen) {
    const failed = await failureWithout(GUARDS[name])
    const why = failed?.failureMessages[0].split('\n')[0].slice(0, 160)
    console.log(failed ? `${name}: caught by "${failed.fullName}"\n    ${why}` : `${name}: NOT CAUGHT`)
    if (!failed) process.exitCode = 1
  }
} finally {
  await stopServices?.()
  rmSync(copy, { recursive: true, force: true })
}
