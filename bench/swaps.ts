// A store with a long history of dbt rebuilds. A few hundred swaps go through Holdfast, to a stand-in catalog. SQL then
// repeats the rows that they wrote, further and further in the past, since 150,000 real ones would take hours.
import { randomUUID } from 'node:crypto'
import { once } from 'node:events'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { json } from 'node:stream/consumers'
import { setTimeout as sleep } from 'node:timers/promises'
import postgres from 'postgres'
import { loadAnswer } from './fixtures.ts'
import type { Send } from './stage.ts'

export const REAL_SWAPS = 300
const MODELS = Array.from({ length: 10 }, (_, index) => `model${index}`)
const TABLES = '/v1/lake/namespaces/marts/tables'
/** In every folder's name and unique backup's name. Each repetition has its own number in place of the 0. */
export const ROUND = 'round0x'

interface Body {
  name: string
  source: { name: string }
  destination: { name: string }
}

/** One namespace, `marts`. Like Trino, it gives each new table a folder of its own. */
export async function startCatalog() {
  const tables = new Map<string, string>()
  const make = (name: string) => {
    const uuid = randomUUID()
    tables.set(name, loadAnswer('marts', name, uuid).replaceAll(`marts/${name}`, `marts/${ROUND}-${uuid}`))
    return tables.get(name)
  }
  for (const model of MODELS) make(model)
  const answer = (method: string, [resource, namespace, kind, name]: string[], body?: Body) => {
    if (resource === 'config') return '{}'
    if (resource === 'tables' && body) {
      tables.set(body.destination.name, tables.get(body.source.name) ?? '').delete(body.source.name)
      return ''
    }
    if (!kind)
      return JSON.stringify(namespace ? { namespace: [namespace], properties: {} } : { namespaces: [] })
    const names = kind === 'tables' ? [...tables.keys()] : []
    if (body) return make(body.name)
    if (!name) return JSON.stringify({ identifiers: names.map((name) => ({ namespace: ['marts'], name })) })
    if (!names.includes(name)) return undefined
    return method === 'DELETE' && tables.delete(name) ? '' : tables.get(name)
  }
  const server = createServer(async (request, response) => {
    const { method = '', url = '' } = request
    const body = method === 'POST' ? ((await json(request)) as Body) : undefined
    const text = answer(method, url.split('?')[0]?.split('/').slice(2) ?? [], body)
    const missing = { error: { code: 404, type: 'NoSuchTableException', message: 'Table does not exist' } }
    response.writeHead(text === undefined ? 404 : text ? 200 : 204).end(text ?? JSON.stringify(missing))
  }).listen(0, '127.0.0.1')
  await once(server, 'listening')
  const catalogs = [{ name: 'lake', url: `http://127.0.0.1:${(server.address() as AddressInfo).port}` }]
  return { catalogs, stop: () => server.close().closeAllConnections() }
}

export const loadModels = (send: Send) =>
  Promise.all(MODELS.map((model) => send('GET', `${TABLES}/${model}`)))

/** Each model has a deny, a mask and a filter, as in docs/dbt.md. Returns the revision before the first swap. */
export async function swap(send: Send, backupOf: (model: string, count: number) => string): Promise<number> {
  const effects = [{ deny: 'select' }, { mask: 'hash', columns: 'column_1' }, { filter: "column_2 = 'eu'" }]
  const rules = MODELS.flatMap((model) =>
    effects.map((effect, index) => ({
      ...effect,
      id: `${model}-${index}`,
      table: `lake.marts.${model}`,
      to: 'group:analysts',
    })),
  )
  const { policyVersion } = await send<{ policyVersion: number }>('POST', '/api/v1/policy/apply', { rules })
  const identifier = (name: string) => ({ namespace: ['marts'], name })
  const rename = (from: string, to: string) =>
    send('POST', '/v1/lake/tables/rename', { source: identifier(from), destination: identifier(to) })
  const rebuild = async (model: string) => {
    for (let count = 0; count < REAL_SWAPS / MODELS.length; count++) {
      const [next, backup] = [`${model}__dbt_tmp`, backupOf(model, count)]
      await send('POST', TABLES, { name: next, schema: { type: 'struct', fields: [] } })
      await rename(model, backup)
      await rename(next, model)
      await send('DELETE', `${TABLES}/${backup}`)
    }
  }
  await Promise.all(MODELS.map(rebuild))
  return policyVersion
}

/**
 * Repeats what was written after the revision `since` until there are `swaps` in all. The new tombstones are not
 * archived: that is left to Holdfast. No replica may be running.
 */
export async function repeatSwaps(database: string, since: number, swaps: number): Promise<void> {
  const sql = postgres(database, { max: 1 })
  const [{ span } = { span: 0 }] = await sql`select revision - ${since}::bigint + 1 as span from head`
  const rounds = sql`generate_series(1, ${swaps / REAL_SWAPS - 1}::int) as round, lateral (select round * ${span}::bigint as back) as shift`
  const renumbered = (column: string) =>
    sql`replace(replace(${sql(column)}::text, ${ROUND}, 'round' || round || 'x'), '~', case when ${sql(column)}::text like ${`%${ROUND}%`} then '~' || round || '-' else '~' end)`
  const earlier = sql`at - back * interval '1 millisecond'`
  const isUnique = sql`rule::text like ${`%${ROUND}%`}`
  await sql`insert into revisions select revision - back, ${earlier}, actor, trigger from revisions, ${rounds} where revision > ${since} on conflict do nothing`
  await sql`insert into policy_edits select version - back, position, kind, ${renumbered('key')}, ${renumbered('before')}::jsonb, ${renumbered('after')}::jsonb from policy_edits, ${rounds} where version > ${since} on conflict do nothing`
  await sql`insert into changes (at, version, kind, actor, trigger, sentence, table_name, renamed_to, rule_id, details)
    select ${earlier}, version - back, kind, actor, trigger, ${renumbered('sentence')}, ${renumbered('table_name')}, ${renumbered('renamed_to')}, rule_id, ${renumbered('details')}::jsonb
    from changes, ${rounds} where version > ${since}`
  await sql`insert into rules select ${renumbered('rule')}::jsonb ->> 'id', ${renumbered('rule')}::jsonb from rules, ${rounds} where ${isUnique}`
  await sql`insert into tables (id, kind, name, state, fingerprint, location, columns, former_columns, tags, column_tags, predecessors, tombstone, revision)
    select gen_random_uuid(), kind, ${renumbered('name')}::jsonb, state, gen_random_uuid(), ${renumbered('location')}, columns, former_columns, tags, column_tags, predecessors, ${renumbered('tombstone')}::jsonb, revision - back
    from tables, ${rounds} where state = 'deleted'`
  await sql.end()
}

export async function gauge(url: string, name: string): Promise<number> {
  const text = await (await fetch(`${url}/metrics`)).text()
  return Number(new RegExp(`^holdfast_${name} (\\S+)`, 'm').exec(text)?.[1])
}

export async function untilArchived(url: string): Promise<void> {
  for (let polls = 0; (await gauge(url, 'tombstones_in_memory')) !== 0; polls++) {
    if (polls === 200) throw new Error('the tombstones were not archived in ten minutes')
    await sleep(3000)
  }
}
