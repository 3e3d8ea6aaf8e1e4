// `npm run prove:image`: carries out the Dockerfile without a container engine, with a folder for each stage and
// its own release of Node, and starts the result as its user. `npm run prove:image -- suite` tests on that Node.
import assert from 'node:assert/strict'
import { spawnSync } from 'node:child_process'
import { chmodSync, cpSync, existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { delimiter, dirname, join, posix } from 'node:path'
import { condaBin } from '../../peers/install.ts'
import { Child, freePort, run, scratchFolder } from '../../peers/process.ts'

const ROOT = join(import.meta.dirname, '../..')
const read = (file) => readFileSync(join(ROOT, file), 'utf8')
const steps = [...read('Dockerfile').matchAll(/^([A-Z]+) (.*)$/gm)].map(([, verb, text]) => ({ verb, text }))
const major = /^FROM node:(\d+)/m.exec(read('Dockerfile'))[1]
const bin = await condaBin('node', [`nodejs=${major}`])
const env = { ...process.env, PATH: bin + delimiter + process.env.PATH }
console.log(`Node ${(await run('node', ['--version'], { env })).trim()}`)

if (process.argv[2] === 'suite') {
  const args =
    process.argv.length > 3
      ? process.argv.slice(3)
      : ['unit', 'postgres', 'embedded'].flatMap((name) => ['--project', name])
  process.exit(
    spawnSync('node', ['node_modules/vitest/vitest.mjs', 'run', ...args], {
      cwd: ROOT,
      env,
      stdio: 'inherit',
    }).status ?? 1,
  )
}

const folder = scratchFolder('image')
chmodSync(folder, 0o755)
const isRoot = process.getuid() === 0
const stages = {}
let stage = null

const INSTRUCTIONS = {
  FROM(text) {
    const name = text.split(' AS ')[1] ?? 'image'
    stage = stages[name] = { root: join(folder, name), workdir: '/', env: { ...env } }
    mkdirSync(join(stage.root, 'usr/local/bin'), { recursive: true })
  },
  WORKDIR(text) {
    stage.workdir = posix.resolve(stage.workdir, text)
    mkdirSync(join(stage.root, stage.workdir), { recursive: true })
  },
  COPY(text) {
    const [, from, list] = /^(?:--from=(\w+) )?(.*)$/.exec(text)
    const sources = list.split(' ')
    const target = sources.pop()
    for (const source of sources) {
      assert(
        from || read('.dockerignore').split('\n').includes(`!${source}`),
        `.dockerignore leaves out ${source}`,
      )
      const to = join(stage.root, stage.workdir, target, target.endsWith('/') ? source : '')
      cpSync(join(from ? stages[from].root : ROOT, source), to, { recursive: true, verbatimSymlinks: true })
    }
  },
  RUN(text) {
    // Absolute paths are moved below the stage's folder, and only root can give a file away.
    const command = text.replaceAll(' /', ` ${stage.root}/`).replace(/ -o \d+ -g \d+/, isRoot ? '$&' : '')
    return run('sh', ['-c', command], { cwd: join(stage.root, stage.workdir), env: stage.env })
  },
  ENV: (text) => Object.assign(stage.env, Object.fromEntries([text.split('=')])),
  USER: (text) => (stage.user = text.split(':').map(Number)),
  ENTRYPOINT: (text) => (stage.entrypoint = JSON.parse(text)),
  CMD: (text) => (stage.command = JSON.parse(text)),
  EXPOSE() {},
}

try {
  for (const { verb, text } of steps) {
    console.log(verb, text)
    await INSTRUCTIONS[verb](text)
  }
  const { root, workdir, user, entrypoint, command } = stage
  assert.notEqual(user[0], 0)
  for (const name of ['typescript', 'vitest', 'tsx', '@biomejs/biome'])
    assert(!existsSync(join(root, 'app/node_modules', name)), `${name} is in the image`)

  // Nothing else loads DuckDB's binary before the first rewrite.
  assert(existsSync(join(root, 'app/dist/filtered/rewrite/worker.js')), 'the worker is not in the image')
  await run('node', ['--eval', "require('@duckdb/node-api').version()"], { cwd: join(root, 'app'), env })

  // The cache may be closed to the image's user, so Node is copied to where the base image has it.
  for (const part of ['bin/node', 'lib'])
    cpSync(join(bin, '..', part), join(root, 'usr/local', part), { recursive: true, verbatimSymlinks: true })
  const args = command.map((arg) => (arg.startsWith('/') ? root + arg : arg))
  mkdirSync(dirname(args.at(-1)), { recursive: true })
  writeFileSync(
    args.at(-1),
    JSON.stringify({
      listen: { port: 0 },
      catalogs: [{ name: 'lake', url: `http://127.0.0.1:${await freePort()}` }],
      filteredReads: {},
      reconcile: { every: 0 },
    }),
  )
  const server = new Child(entrypoint[0], args, {
    cwd: join(root, workdir),
    env: {
      PATH: join(root, 'usr/local/bin'),
      // This build of Node would look for that file in the cache.
      OPENSSL_CONF: '/dev/null',
      NODE_ENV: stage.env.NODE_ENV,
      TMPDIR: join(root, 'no-tmp'),
    },
    ...(isRoot && { uid: user[0], gid: user[1] }),
  })
  const [, url] = await server.waitFor(/"url":"([^"]+)".*"listening"/)
  for (const path of ['/readyz', '/metrics', '/console', '/api/v1/openapi.json'])
    assert.equal((await fetch(url + path)).status, 200, path)
  await server.stop()
  assert.equal(await server.exited, 0)
  console.log(`It serves as user ${isRoot ? user[0] : process.getuid()}, and stops on SIGTERM.`)
} finally {
  rmSync(folder, { recursive: true, force: true })
}
