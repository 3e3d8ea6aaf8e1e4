// The tables that move. `ada` has an allow on each. `carl` is denied it, and `eve` has a filter and a mask on it,
// though both may read the whole catalog. So a restriction that fails to follow shows.
import { setTimeout as sleep } from 'node:timers/promises'
import pLimit from 'p-limit'
import { ok } from '../../support/client.ts'
import { admin, attempt, awaitHolds, insist } from './calls.ts'
import { COOLDOWN_MS } from './cluster.ts'

const TABLES = 6
const DELETIONS_AT_ONCE = 12
export const MASKED_COLUMN = 'email'

/** Each move gives it the name of its next step, which has no rules yet. */
class MovingTable {
  step = 0
  /** The steps whose names are being read. */
  reading = []

  constructor(lane) {
    this.stem = `sales.t${lane}_`
  }

  name = (ahead = 0) => `${this.stem}${this.step + ahead}`

  /** Runs `read` on the last, current or next name, whose rules are kept until it ends. */
  async readAt(ahead, read) {
    const step = this.step + ahead
    this.reading.push(step)
    await read(this.name(ahead))
    this.reading.splice(this.reading.indexOf(step), 1)
  }
}

export async function createTables(cluster) {
  await ok(cluster.direct.createNamespace('sales'))
  const rule = (spec) => ok(admin(cluster, 'POST', '/rules', spec))
  await rule({ allow: 'all', namespace: 'lake', to: 'user:etl' })
  await rule({
    allow: 'select',
    namespace: 'lake',
    to: ['user:carl', 'user:eve', 'engine:opa', 'engine:ranger'],
  })
  const tables = Array.from({ length: TABLES }, (_, lane) => new MovingTable(lane))
  for (const each of tables) {
    each.uuid = (await ok(cluster.direct.create(each.name()))).body.metadata['table-uuid']
    const table = `lake.${each.name()}`
    await rule({ allow: 'select', table, to: 'user:ada' })
    await rule({ deny: 'select', table, to: 'user:carl' })
    await rule({ filter: "region = 'eu'", table, to: 'user:eve' })
    await rule({ mask: 'hash', columns: MASKED_COLUMN, table, to: 'user:eve' })
  }
  return tables
}

export async function requireAllow({ cluster, tally }, table, replica = undefined) {
  const { status, text } = await insist(cluster, 'ada', (ada) => ada.load(table.name()), { replica })
  if (status === 200) tally.count('allowed reads')
  else tally.fail('lost allows', `${table.name()} answered ${text}`)
}

export async function move({ cluster, tally }, table) {
  const { status } = await attempt(cluster, 'etl', (etl) => etl.rename(table.name(), table.name(1)))
  const hasMoved = async () => (await cluster.direct.uuidAt(table.name(1))) === table.uuid
  if (status !== 204) {
    // The request may yet open its hold on a replica that was cut off, so look twice.
    await sleep(200)
    await awaitHolds(cluster, table)
    if (!(await hasMoved())) return tally.count('renames refused or undone')
    await awaitHolds(cluster, table)
    tally.count('moves finished by recovery')
  } else if (!(await hasMoved())) {
    throw new Error(`the rename of ${table.name()} answered 204 and did not happen`)
  }
  table.step++
  tally.count('moves')
  await requireAllow({ cluster, tally }, table)
}

/**
 * Deletes the restrictions on names that nobody will ask for again. Each move leaves three behind, and the Ranger
 * document is built whole for each version, so a long run would otherwise slow to a crawl.
 */
export async function sweepOldNames({ cluster, tally }, tables) {
  const oldest = tables.map(({ stem, step, reading }) => [`lake.${stem}`, Math.min(step - 1, ...reading)])
  const isOld = ({ table, allow }) =>
    !allow && oldest.some(([stem, step]) => table.startsWith(stem) && Number(table.slice(stem.length)) < step)
  await sleep(COOLDOWN_MS)
  const { rules } = (await ok(admin(cluster, 'GET', '/policy'))).body
  const remove = async ({ id }) => {
    const path = `/rules/${encodeURIComponent(id)}`
    const { status } = await attempt(cluster, 'admin', (client) => client.api('DELETE', path))
    if (status === 204) tally.count('rules deleted from old names')
  }
  const limit = pLimit(DELETIONS_AT_ONCE)
  await Promise.all(rules.filter(isOld).map((rule) => limit(remove, rule)))
}
