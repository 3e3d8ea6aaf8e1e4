// Authorised loads, against nginx relaying the same bytes from the same static origin.
import { randomUUID } from 'node:crypto'
import { startNginx } from '../peers/nginx.ts'
import { fillerRules, inPairs, loadAnswer, report } from './fixtures.ts'
import { loadWithWrk, startOrigin, WARM_UP_ROUNDS } from './origin.ts'
import { onStage } from './stage.ts'

const PAIRS = 11
const SIZES = { small: 21, large: 10_000 }
type Size = keyof typeof SIZES

const origin = await startOrigin()
for (const [size, snapshots] of Object.entries(SIZES)) {
  const answer = loadAnswer('sales', size, randomUUID(), { snapshots })
  origin.put(size, answer)
  console.log(`The ${size} load is ${Math.round(answer.length / 1000)} KB.`)
}

const relay = await startNginx(
  'location / { proxy_pass http://origin; proxy_http_version 1.1; proxy_set_header Connection ""; }',
  `upstream origin { server ${new URL(origin.url).host}; keepalive 64; keepalive_requests 100000000; }
   proxy_buffer_size 256k; proxy_buffers 32 256k; proxy_busy_buffers_size 1m; proxy_max_temp_file_size 0;`,
)
const token = await origin.tokenOf('ada', ['analysts'])

const load = (url: string, size: Size, connections = size === 'small' ? 16 : 4) =>
  loadWithWrk(`${url}/v1/lake/namespaces/sales/tables/${size}`, token, [`-c${connections}`])

async function warmUp(url: string, size: Size): Promise<void> {
  for (let round = 0; round < WARM_UP_ROUNDS; round++) await load(url, size)
}

const rate = (url: string, size: Size) => async () => (await load(url, size)).rate

try {
  await onStage(origin.settings, async ({ server, send, addReplica }) => {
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
}
