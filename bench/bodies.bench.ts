// Every route, given its largest and worst bodies in a heap of 512 MB, by a caller with no grants and one with all.
// A time includes the upload, the catalog's share and the whole answer.
// `ROUTES` and `BODIES` are patterns that choose some. Each answer that takes over `SHOW_MS` is printed.
import { existsSync, readFileSync } from 'node:fs'
import { request } from 'node:http'
import { setTimeout as sleep } from 'node:timers/promises'
import type { Child } from '../peers/process.ts'
import { allRoutes, type Route } from './bodies/routes.ts'
import { type Aim, GENERAL, worstFor } from './bodies/worst.ts'
import { BENCH_COLUMNS, onStage, type Stage, timed } from './stage.ts'

const GOAL_MS = 2000
const SHOW_MS = Number(process.env.SHOW_MS ?? GOAL_MS)
const HEAP = ['--max-old-space-size=512']
const settings = (url: string) => ({
  // The Ranger engine has a catalog of its own, so that no change waits for it to confirm.
  catalogs: ['lake', 'pond'].map((name) => ({ name, url })),
  auth: { clients: ['bench', 'nobody', 'poller'].map((id) => ({ id, secret: id })) },
  engines: [
    { name: 'asker', kind: 'opa', secret: 'bench', catalogs: { iceberg: 'lake' } },
    {
      name: 'poller',
      kind: 'ranger',
      secret: 'bench',
      identity: { client: 'poller' },
      catalogs: { iceberg: 'pond' },
    },
  ],
  limits: { guessesPerMinute: 1_000_000 },
})

const encode = (body: unknown) => Buffer.from(typeof body === 'string' ? body : JSON.stringify(body))

async function signIn(url: string, id: string) {
  const post = (path: string, form: Record<string, string>) =>
    fetch(url + path, {
      method: 'POST',
      body: new URLSearchParams(form),
      headers: { origin: url },
      redirect: 'manual',
    })
  const granted = await post('/v1/oauth/tokens', {
    grant_type: 'client_credentials',
    client_id: id,
    client_secret: id,
  })
  const { access_token: token } = (await granted.json()) as { access_token: string }
  const cookie =
    (await post('/console/sign-in', { id, secret: id })).headers.getSetCookie()[0]?.split(';')[0] ?? ''
  const page = await (await fetch(`${url}/console`, { headers: { cookie } })).text()
  return { id, token, cookie, formToken: /name="formToken" value="([^"]+)"/.exec(page)?.[1] }
}
type Caller = Awaited<ReturnType<typeof signIn>>

/** The status, or the error's code if the connection was closed on a body that was still being sent. */
function send(
  url: string,
  { method, path }: Route,
  caller: Caller,
  { name }: Aim,
  body: Buffer,
): Promise<string> {
  const isPoll = path.startsWith('/service')
  const values: Record<string, string> = {
    namespace: 'ns',
    table: name,
    view: name,
    engine: isPoll ? 'poller' : 'asker',
    secret: caller.id,
    prefix: 'lake',
    name: 'lake',
  }
  const target = path.replace(/\{(.+?)\}/g, (_, parameter) => values[parameter] ?? 'x')
  const isForm = /^\/console|oauth/.test(path)
  const lead = Buffer.from(isForm ? `formToken=${caller.formToken}&` : '')
  const headers = {
    authorization: isPoll ? `Basic ${btoa(`poller:${caller.id}`)}` : `Bearer ${caller.token}`,
    cookie: caller.cookie,
    origin: url,
    'content-type': isForm ? 'application/x-www-form-urlencoded' : 'application/json',
    'content-length': lead.length + body.length,
  }
  return new Promise((resolve) => {
    const outgoing = request(url + target, { method, headers, agent: false }, (response) =>
      response.resume().on('close', () => {
        resolve(String(response.statusCode))
        outgoing.destroy()
      }),
    )
    outgoing.on('error', (error: NodeJS.ErrnoException) => resolve(error.code ?? 'error'))
    outgoing.write(lead)
    outgoing.end(body)
  })
}

/** Runs `work`, and returns the longest that a health check took meanwhile. */
async function longestStall(url: string, work: Promise<unknown>): Promise<number> {
  let [isDone, longest] = [false, 0]
  const done = work.then(() => (isDone = true))
  while (!isDone) {
    longest = Math.max(
      longest,
      await timed(() => fetch(`${url}/healthz`).then((answer) => answer.text(), String)),
    )
    await Promise.race([sleep(20), done])
  }
  return longest
}

/** The processor time of the replica's main thread, which other programs on the machine do not add to. Linux only. */
function cpuMs({ process: { pid } }: Child): number {
  const path = `/proc/${pid}/task/${pid}/schedstat`
  return existsSync(path) ? Number.parseInt(readFileSync(path, 'utf8'), 10) / 1e6 : 0
}

type Created = { metadata: { location: string } }
const SCHEMA = { type: 'struct', 'schema-id': 0, fields: BENCH_COLUMNS }
let tables = 0

async function newTable({ direct }: Stage): Promise<Aim> {
  const table = { name: `t${tables++}`, schema: SCHEMA }
  const { metadata } = await direct<Created>('POST', '/v1/namespaces/ns/tables', table)
  return { name: table.name, location: metadata.location }
}

async function newView({ direct }: Stage): Promise<Aim> {
  const version = {
    'version-id': 1,
    'timestamp-ms': Date.now(),
    'schema-id': 0,
    summary: {},
    representations: [{ type: 'sql', sql: 'select 1', dialect: 'spark' }],
    'default-namespace': ['ns'],
  }
  const view = { name: `v${tables++}`, schema: SCHEMA, 'view-version': version, properties: {} }
  const { metadata } = await direct<Created>('POST', '/v1/namespaces/ns/views', view)
  return { name: view.name, location: metadata.location }
}

await onStage(settings, async (stage) => {
  await stage.direct('POST', '/v1/namespaces', { namespace: ['ns'] })
  // With a rule on columns, every change of schema is planned.
  await stage.send('POST', '/api/v1/rules', {
    mask: 'hash',
    columns: '*email',
    namespace: 'lake',
    to: 'group:masked',
  })
  await stage.server.stop()
  const start = async () => {
    const replica = await stage.addReplica({}, HEAP)
    return { ...replica, callers: [await signIn(replica.url, 'nobody'), await signIn(replica.url, 'bench')] }
  }
  let replica = await start()
  const shared = await newTable(stage)
  const general = Object.entries(GENERAL).map(([what, make]) => ({ what, body: encode(make(shared)) }))
  const results: { caller: string; status: string; ms: number; stall: number; cpu: number }[] = []
  let deaths = 0

  const measure = async (route: Route, what: string, aim: Aim, body: Buffer) => {
    if (!new RegExp(process.env.BODIES ?? '').test(what)) return
    for (const caller of replica.callers) {
      const { url, server } = replica
      const cpuBefore = cpuMs(server)
      let status = ''
      const sending = timed(async () => (status = await send(url, route, caller, aim, body)))
      const stall = Math.round(await longestStall(url, sending))
      const isAlive = await fetch(`${url}/healthz`).then(
        ({ ok }) => ok,
        () => false,
      )
      const ms = Math.round(await sending)
      const cpu = Math.round(cpuMs(server) - cpuBefore)
      results.push({ caller: caller.id, status, ms, stall, cpu })
      const outcome = isAlive ? status : 'THE REPLICA DIED'
      if (ms > SHOW_MS || !isAlive || status === '500')
        console.log(
          `${route.method} ${route.path}, ${what}, as ${caller.id}: ${outcome} in ${ms} ms, ${cpu} of processor; others waited up to ${stall}`,
        )
      if (isAlive) continue
      deaths++
      replica = await start()
    }
  }

  const routes = allRoutes().filter(({ path }) => new RegExp(process.env.ROUTES ?? '').test(path))
  for (const route of routes) {
    const first = results.length
    // A route that looks into no body only has to get rid of one.
    for (const { what, body } of route.takesBody ? general : general.slice(-2))
      await measure(route, what, shared, body)
    for (const [what, make] of Object.entries(route.takesBody ? worstFor(route.path) : {})) {
      const create = route.path.includes('{view}') ? newView : newTable
      const aim = route.path.startsWith('/v1/lake') ? await create(stage) : shared
      await measure(route, what, aim, encode(make(aim)))
      if (route.path.endsWith('/apply')) await measure(route, `${what}, taken out again`, aim, encode({}))
    }
    const slowest = Math.max(0, ...results.slice(first).map(({ ms }) => ms))
    const cpu = Math.max(0, ...results.slice(first).map((result) => result.cpu))
    if (route.takesBody)
      console.log(`${route.method} ${route.path}: at most ${slowest} ms, and ${cpu} of processor`)
  }
  for (const caller of ['nobody', 'bench']) {
    const own = results.filter((result) => result.caller === caller)
    const most = (key: 'ms' | 'stall' | 'cpu') => Math.max(...own.map((result) => result[key]))
    const late = own.filter(({ ms }) => ms > GOAL_MS).length
    console.log(
      `as ${caller}: ${own.length} bodies to ${routes.length} routes; ${late} took over ${GOAL_MS} ms, the slowest ${most('ms')}; most processor time ${most('cpu')}; others waited up to ${most('stall')}`,
    )
  }
  const statuses = [...new Set(results.map(({ status }) => status))].sort()
  console.log(
    statuses
      .map((status) => `${status}: ${results.filter((each) => each.status === status).length}`)
      .join(', '),
  )
  console.log(`the replica died ${deaths} times`)
  if (deaths > 0) process.exitCode = 1
})
