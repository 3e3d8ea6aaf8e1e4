// A replica's resident memory with 100,000 rules and 100,000 tables, over ten minutes of loads and writes.
// The catalog is a stand-in, since the reference one would take an hour to fill. It reads /proc: Linux only.
import { randomUUID } from 'node:crypto'
import { once } from 'node:events'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { setTimeout as sleep } from 'node:timers/promises'
import { fillerRules, loadAnswer } from './fixtures.ts'
import { megabytes, onStage, sender } from './stage.ts'

const TABLES = 100_000
const MINUTES = Number(process.env.SOAK_MINUTES ?? 10)
const LOADS_PER_ROUND = 50
const upTo = (count: number) => Array.from({ length: count }, (_, index) => index)

function answer([, , resource, namespace, kind, table]: string[], query = ''): string | undefined {
  if (resource === 'config') return '{}'
  if (!namespace)
    return JSON.stringify({
      namespaces: query.includes('parent') ? [] : upTo(TABLES / 100).map((index) => [`n${index}`]),
    })
  if (!table) {
    const names =
      kind === 'tables' ? upTo(100).map((index) => `t${Number(namespace.slice(1)) * 100 + index}`) : []
    return JSON.stringify({ identifiers: names.map((name) => ({ namespace: [namespace], name })) })
  }
  const uuid = `00000000-0000-4000-8000-${table.slice(1).padStart(12, '0')}`
  return kind === 'tables' ? loadAnswer(namespace, table, uuid, { snapshots: 20 }) : undefined
}

const catalog = createServer(({ url = '' }, response) => {
  const [path = '', query] = url.split('?')
  const body = answer(path.split('/'), query)
  response.writeHead(body ? 200 : 404).end(body)
}).listen(0, '127.0.0.1')
await once(catalog, 'listening')
const catalogs = [{ name: 'lake', url: `http://127.0.0.1:${(catalog.address() as AddressInfo).port}` }]

await onStage({ catalogs }, async (stage) => {
  await stage.send('POST', '/api/v1/catalogs/lake/reconcile')
  console.log(`importing the tables peaked at ${megabytes(stage.server, 'VmHWM')} MB`)
  await stage.send('POST', '/api/v1/policy/apply', { rules: fillerRules(TABLES) })
  console.log(
    `the replica that imported the tables and applied the rules peaked at ${megabytes(stage.server, 'VmHWM')} MB`,
  )
  await stage.server.stop()

  // Node lets its heap grow far past what is in use, unless it is told how much it may have.
  const replicas = await Promise.all(
    [[], ['--max-old-space-size=380', '--max-semi-space-size=4']].map(async (flags) => {
      const { url, server } = await stage.addReplica({}, flags)
      return { flags, server, send: sender(url, stage.token), samples: [megabytes(server, 'VmRSS')] }
    }),
  )
  let loads = 0
  for (let minute = 0; minute < MINUTES; minute++) {
    for (const end = performance.now() + 60_000; performance.now() < end; await sleep(500)) {
      const indices = upTo(LOADS_PER_ROUND).map(() => (loads++ * 7919) % TABLES)
      for (const { send } of replicas) {
        await Promise.all(
          indices.map((index) =>
            send('GET', `/v1/lake/namespaces/n${Math.floor(index / 100)}/tables/t${index}`),
          ),
        )
        await send('PUT', '/api/v1/rules/changing', {
          deny: 'select',
          table: 'lake.n0.t*',
          to: `user:${randomUUID()}`,
        })
      }
    }
    for (const { server, samples } of replicas) samples.push(megabytes(server, 'VmRSS'))
  }
  for (const { flags, server, samples } of replicas) {
    console.log(
      `with ${flags.join(' ') || 'no flags'}, MB at the start and after each minute: ${samples.join(', ')}; peak ${megabytes(server, 'VmHWM')}`,
    )
  }
  console.log(`each served ${loads} loads and ${loads / LOADS_PER_ROUND} rule writes`)
})
catalog.close()
catalog.closeAllConnections()
