// Authorised loads, against nginx relaying the same bytes from the same static origin.
import { randomUUID } from 'node:crypto'
import { chmodSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { exportJWK, generateKeyPair, SignJWT } from 'jose'
import { ensureProgram } from '../peers/install.ts'
import { startNginx } from '../peers/nginx.ts'
import { run, scratchFolder } from '../peers/process.ts'
import { fillerRules, inPairs, loadAnswer, report } from './fixtures.ts'
import { onStage } from './stage.ts'

const PAIRS = 11
const SECONDS = 2
// V8 takes about this many rounds to finish compiling.
const WARM_UP_ROUNDS = 5
const SIZES = { small: 21, large: 10_000 }
type Size = keyof typeof SIZES

const wrk = await ensureProgram({ name: 'wrk', conda: ['wrk'] })
const keys = await generateKeyPair('RS256')
const files = scratchFolder('origin')
chmodSync(files, 0o755)
writeFileSync(join(files, 'keys'), JSON.stringify({ keys: [await exportJWK(keys.publicKey)] }))
writeFileSync(join(files, 'config'), '{"defaults":{},"overrides":{}}')
for (const [size, snapshots] of Object.entries(SIZES)) {
  const answer = loadAnswer('sales', size, randomUUID(), { snapshots })
  writeFileSync(join(files, size), answer)
  console.log(`The ${size} load is ${Math.round(answer.length / 1000)} KB.`)
}

const origin = await startNginx(`root ${files}; location ~ /(\\w+)$ { try_files /$1 =404; }`)
const relay = await startNginx(
  'location / { proxy_pass http://origin; proxy_http_version 1.1; proxy_set_header Connection ""; }',
  `upstream origin { server ${new URL(origin.url).host}; keepalive 64; keepalive_requests 100000000; }
   proxy_buffer_size 256k; proxy_buffers 32 256k; proxy_busy_buffers_size 1m; proxy_max_temp_file_size 0;`,
)
const token = await new SignJWT({ iss: origin.url, aud: 'holdfast', sub: 'ada', groups: ['analysts'] })
  .setProtectedHeader({ alg: 'RS256' })
  .setExpirationTime('1h')
  .sign(keys.privateKey)

async function load(url: string, size: Size, connections = size === 'small' ? 16 : 4) {
  const target = `${url}/v1/lake/namespaces/sales/tables/${size}`
  const output = await run(wrk, [
    '-t1',
    `-c${connections}`,
    `-d${SECONDS}s`,
    '--latency',
    '-H',
    `Authorization: Bearer ${token}`,
    target,
  ])
  if (/Non-2xx|Socket errors/.test(output)) throw new Error(`Some loads failed:\n${output}`)
  return { rate: Number(/Requests\/sec:\s*([\d.]+)/.exec(output)?.[1]), p99: /99%\s*(\S+)/.exec(output)?.[1] }
}

async function warmUp(url: string, size: Size): Promise<void> {
  for (let round = 0; round < WARM_UP_ROUNDS; round++) await load(url, size)
}

const rate = (url: string, size: Size) => async () => (await load(url, size)).rate
const settings = {
  catalogs: [{ name: 'lake', url: origin.url }],
  auth: {
    issuers: [{ issuer: origin.url, audience: 'holdfast', jwksUri: `${origin.url}/keys` }],
    clients: [{ id: 'bench', secret: 'bench' }],
  },
}

try {
  await onStage(settings, async ({ server, send, addReplica }) => {
    const reader = { id: 'reader', allow: 'select', namespace: 'lake.sales', to: 'group:analysts' }
    await send('POST', '/api/v1/policy/apply', { rules: [...fillerRules(9998), reader] })
    // Both sides of the logging figure must have the same past, and applying a policy changes what V8 compiles.
    await server.stop()
    const { url } = await addReplica({})
    const { url: logging } = await addReplica({ log: { decisions: 'all' } })
    const compare = async (what: string, size: Size, measured: string, other: string) => {
      await warmUp(measured, size)
      report(what, 'a second', await inPairs(PAIRS, rate(measured, size), rate(other, size)))
    }
    await compare('small loads, Holdfast against nginx', 'small', url, relay.url)
    await compare('small loads, logging every decision against only denials', 'small', logging, url)
    await compare('large loads, Holdfast against nginx', 'large', url, relay.url)

    const [, beside] = await Promise.all([load(url, 'large'), load(url, 'small', 1)])
    console.log(
      `small loads on one connection beside the large ones: ${Math.round(beside.rate)} a second, 99% within ${beside.p99}`,
    )
  })
} finally {
  await Promise.all([origin.stop(), relay.stop()])
  rmSync(files, { recursive: true })
}
