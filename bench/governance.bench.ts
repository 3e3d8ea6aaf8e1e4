// How long each console page and each list takes with 100,000 rules and 10,000 tables.
import { randomUUID } from 'node:crypto'
import { once } from 'node:events'
import { existsSync, readFileSync } from 'node:fs'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { json } from 'node:stream/consumers'
import { BENCH_COLUMNS, median, onStage, type Stage, timed } from './stage.ts'

const [NAMESPACES, TABLES_EACH, RENAMES, RUNS] = [100, 100, 100, 3]
const TABLE = 'lake.ns50.t50'

const range = (count: number) => Array.from({ length: count }, (_, index) => index)
const namespaces = new Map(
  range(NAMESPACES).map((n) => [`ns${n}`, new Map(range(TABLES_EACH).map((t) => [`t${t}`, randomUUID()]))]),
)

type Identifier = { namespace: [string]; name: string }

/** No page asks the catalog, so one in memory stands in: filling a real one would take most of the run. */
const catalog = createServer(async (request, response) => {
  const { pathname, searchParams } = new URL(request.url ?? '', 'http://catalog')
  const [, , root, namespace = '', kind, name] = pathname.split('/')
  const tables = kind === 'views' ? new Map() : namespaces.get(namespace)
  const send = (body: object, status = 200) => response.writeHead(status).end(JSON.stringify(body))
  if (root === 'config') return send({ defaults: {}, overrides: {} })
  if (namespace === 'rename') {
    const { source, destination } = (await json(request)) as Record<'source' | 'destination', Identifier>
    const within = namespaces.get(source.namespace[0])
    within?.set(destination.name, within.get(source.name) ?? randomUUID()).delete(source.name)
    return response.writeHead(204).end()
  }
  if (!namespace)
    return send({
      namespaces: searchParams.has('parent') ? [] : [...namespaces.keys()].map((each) => [each]),
    })
  if (!name)
    return send({
      identifiers: [...(tables?.keys() ?? [])].map((each) => ({ namespace: [namespace], name: each })),
    })
  const uuid = tables?.get(name)
  if (!uuid)
    return send({ error: { code: 404, type: 'NoSuchTableException', message: 'No such table' } }, 404)
  const schemas = [{ type: 'struct', 'schema-id': 0, fields: BENCH_COLUMNS }]
  return send({
    metadata: { 'table-uuid': uuid, location: `s3://lake/${uuid}`, 'current-schema-id': 0, schemas },
  })
})

/** Ten rules a table. One in a hundred names a table or a column that is not there, so there are findings. */
function rulesFor(namespace: number, table: number): object[] {
  const [name, n] = [`lake.ns${namespace}.t${table}`, namespace * TABLES_EACH + table]
  const effects = [
    ...range(7).map((each) => ({ allow: 'select', to: `group:g${(n + each) % 500}` })),
    { deny: 'select', to: `user:u${n}`, ...(n % 20 === 0 && { table: `${name}_old` }) },
    { mask: 'hash', columns: n % 20 === 1 ? 'e_mail' : 'email', except: 'user:bench' },
    { filter: "region = 'eu'", to: `group:g${n % 500}` },
  ]
  return effects.map((effect, index) => ({
    id: `rule-${randomUUID().slice(0, 8)}-${n}-${index}`,
    table: name,
    ...effect,
  }))
}

/** Unlike the time to answer, this hardly depends on what else the machine is doing. Only Linux reports it. */
function cpuMilliseconds({ process: { pid } }: Stage['server']): number {
  const path = `/proc/${pid}/stat`
  const [user, system] = existsSync(path) ? readFileSync(path, 'utf8').split(' ').slice(13) : []
  return 10 * (Number(user) + Number(system))
}

async function measure({ url, token, send, server }: Stage): Promise<void> {
  await send('POST', '/api/v1/catalogs/lake/reconcile')
  const rules = range(NAMESPACES).flatMap((namespace) =>
    range(TABLES_EACH).flatMap((table) => rulesFor(namespace, table)),
  )
  await send('POST', '/api/v1/policy/apply', { rules })
  const at = new Date().toISOString()
  for (const n of range(RENAMES)) {
    const named = (name: string) => ({ namespace: [`ns${n}`], name })
    await send('POST', '/v1/lake/tables/rename', { source: named('t2'), destination: named('renamed') })
  }

  const credentials = new URLSearchParams({ id: 'bench', secret: 'bench' })
  const signedIn = await fetch(`${url}/console/sign-in`, {
    method: 'POST',
    headers: { origin: url },
    body: credentials,
    redirect: 'manual',
  })
  const headers = {
    cookie: signedIn.headers.get('set-cookie')?.split(';')[0] ?? '',
    authorization: `Bearer ${token}`,
  }
  const { items } = await send<{ items: { id: string }[] }>('GET', `/api/v1/tables?name=${TABLE}`)
  const { items: covering } = await send<{ items: { id: string }[] }>('GET', `/api/v1/rules?table=${TABLE}`)
  const lists = [
    'findings',
    'tables',
    'rules',
    'rules?search=group:g42+region',
    'changes',
    `changes?table=${TABLE}`,
  ]
  const paths = [
    ...['', ...lists, `tables/${items[0]?.id}?to=${TABLE}x`, `rules/${covering.at(-1)?.id}`].map(
      (path) => `/console${path && `/${path}`}`,
    ),
    ...[`table=${TABLE}`, 'user=bench', 'user=nobody', `table=${TABLE}&groups=g50`].map(
      (query) => `/console/explain?${query}`,
    ),
    ...lists.map((path) => `/api/v1/${path}${path.includes('?') ? '&' : '?'}limit=1000`),
    ...[
      `table=${TABLE}&at=${at}`,
      `table=${TABLE}&at=2001-01-01`,
      'subject=group:g42',
      `subject=group:g42&at=${at}`,
    ].map((query) => `/api/v1/access?limit=1000&${query}`),
  ]

  console.log(
    `${rules.length} rules, ${NAMESPACES * TABLES_EACH} tables, ${RENAMES} renames. Milliseconds of ${RUNS} runs:`,
  )
  console.log(" median slowest     CPU  (Holdfast's own, on average)")
  for (const path of paths) {
    const get = async () => {
      const response = await fetch(url + path, { headers, redirect: 'error' })
      const text = await response.text()
      if (!response.ok) throw new Error(`${path} answered ${response.status}: ${text.slice(-800)}`)
    }
    const [times, cpuBefore]: [number[], number] = [[], cpuMilliseconds(server)]
    for (const _ of range(RUNS)) times.push(await timed(get))
    const figures = [median(times), Math.max(...times), (cpuMilliseconds(server) - cpuBefore) / RUNS]
    console.log(`${figures.map((figure) => figure.toFixed(0).padStart(7)).join(' ')}  ${path}`)
  }
}

await once(catalog.listen(0, '127.0.0.1'), 'listening')
const catalogs = [{ name: 'lake', url: `http://127.0.0.1:${(catalog.address() as AddressInfo).port}` }]
await onStage({ catalogs }, measure).finally(() => catalog.close().closeAllConnections())
