// The product as a newcomer gets it: the packed package, and the demo.
import { mkdirSync, readdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs'
import { basename, join } from 'node:path'
import { expect, inject, onTestFinished, test } from 'vitest'
import { javaHome } from '../../peers/jdk.ts'
import { Child, requireProgram, run, scratchFolder } from '../../peers/process.ts'
import { hashSecret } from '../../src/auth/secrets.ts'
import { quickStart } from '../../src/cli/quick-start.ts'
import { Client, ok } from '../support/client.ts'
import { HOLDFAST, signIn, unique } from '../support/lab.ts'

const ROOT = join(import.meta.dirname, '../..')
const DEMO = ['--import', 'tsx', join(ROOT, 'demo/main.ts')]

function start(command, args, options) {
  const child = new Child(command, args, options)
  onTestFinished(() => child.stop(), 60_000)
  return child
}

/** A folder to use as the whole PATH. */
function folderOf(programs) {
  const folder = scratchFolder('path')
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }))
  for (const program of programs) symlinkSync(program, join(folder, basename(program)))
  return folder
}

test('the packed package, installed into an empty folder, serves an upstream', {
  timeout: 900_000,
}, async () => {
  const cwd = scratchFolder('package')
  onTestFinished(() => rmSync(cwd, { recursive: true, force: true }), 60_000)
  await run('npm', ['pack', '--pack-destination', cwd], { cwd: ROOT })
  await run('npm', ['install', '--prefer-offline', '--prefix', cwd, join(cwd, readdirSync(cwd)[0])], { cwd })
  const holdfast = join(cwd, 'node_modules/.bin/holdfast')
  const serve = () =>
    start(holdfast, ['serve', '--upstream', inject('services').catalog, '--port', '0'], { cwd })

  const first = serve()
  const [, url, secret] = await first.waitFor(/ at (http\S+).*admin:([\da-f]+)\n/s)
  const admin = new Client(url, { prefix: 'lake', token: await signIn(url, 'admin', secret) })
  const ns = unique('packed')
  expect((await admin.createNamespace(ns)).status).toBe(403)
  writeFileSync(join(cwd, 'policy.yaml'), /echo '(.*)' > policy.yaml/.exec(first.output)[1])
  await run(holdfast, ['policy', 'apply', 'policy.yaml', '--url', url, '--credential', `admin:${secret}`], {
    cwd,
  })
  await ok(admin.createNamespace(ns))

  const rival = serve()
  expect([await rival.exited, rival.output]).toEqual([
    1,
    expect.stringContaining('another Holdfast is using it'),
  ])

  await first.stop('SIGKILL')
  const second = serve()
  const [, again] = await second.waitFor(/ at (http\S+).*first start/s)
  expect(second.output).not.toContain(secret)
  await ok(
    new Client(again, { prefix: 'lake', token: await signIn(again, 'admin', secret) }).create(`${ns}.t`),
  )
})

test('a quick start takes up its own store after a crash, and refuses any other', {
  timeout: 300_000,
}, async () => {
  const folder = scratchFolder('quick')
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }), 60_000)
  const upstream = inject('services').catalog
  const [own, foreign, file] = ['own', 'foreign', 'holdfast.yaml'].map((name) => join(folder, name))
  const startIn = (dataDir) => () => quickStart({ upstream, dataDir, port: '0' })

  mkdirSync(join(foreign, 'store'), { recursive: true })
  expect(startIn(foreign)).toThrow(/does not belong to --upstream.*another --data-dir/)
  expect(readdirSync(foreign)).toEqual(['store'])

  startIn(own)()
  mkdirSync(join(own, 'store'))
  expect(startIn(own)).not.toThrow()

  const catalogs = [{ name: 'other', url: upstream }]
  const auth = { clients: [{ id: 'admin', secret: hashSecret(unique('a-long-enough-admin-secret')) }] }
  const settings = { dataDir: own, listen: { port: 0 }, catalogs, auth, reconcile: { every: 0 } }
  writeFileSync(file, JSON.stringify({ ...settings, access: { admin: 'user:admin' } }))
  await start(process.execPath, [...HOLDFAST, 'serve', '--config', file], { cwd: ROOT }).waitFor(
    /listening/,
    240_000,
  )
  expect(startIn(own)).toThrow(/does not belong to --upstream/)
})

test('the demo gets itself a JDK, shows a carried rename and a refused one, and its curl commands work', {
  timeout: 900_000,
}, async () => {
  // The catalog runs chmod on the files that it writes.
  const PATH = folderOf(['micromamba', 'chmod'].map((name) => requireProgram(name, name)))
  const demo = start(process.execPath, DEMO, { cwd: ROOT, env: { ...process.env, PATH } })
  await demo.waitFor(/Ctrl-C/, 800_000)

  expect(demo.output).toMatch(/204.*Copied rule hash-email.*Moved rule analysts-read-orders/s)
  expect(demo.output).toMatch(/409.*restriction_would_escape.*no-contractors/s)
  const commands = /^ {2}TOKEN=.*\n.*$/m.exec(demo.output)[0]
  expect(await run('sh', ['-c', commands])).toContain('"identifiers"')
})

test.each([
  ['Java', []],
  ['Maven', ['javac']],
])('the demo says so if %s is missing and it cannot install it', async (missing, present) => {
  const bin = join(await javaHome(), 'bin')
  const folder = folderOf(present.map((program) => join(bin, program)))

  const demo = start(process.execPath, DEMO, { cwd: ROOT, env: { PATH: folder, HOLDFAST_CACHE: folder } })

  expect([await demo.exited, demo.output]).toEqual([
    1,
    expect.stringMatching(`${missing}.* is needed.*micromamba`),
  ])
})
