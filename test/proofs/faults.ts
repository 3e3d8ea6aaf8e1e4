// `npm run prove:faults [MOVES] [SEED]`: renames restricted tables through three replicas while things break.
// Every move goes to a name that has no rules yet, so each one must carry them.
import { setTimeout as sleep } from 'node:timers/promises'
import { ok, tablePath } from '../support/client.ts'
import { seeded } from '../support/random.ts'
import { startCluster } from './cluster.ts'

const [wanted = 1000, seed = 1] = process.argv.slice(2).map(Number)
const TABLES = 6
const STALL_MS = 90_000
const LONGEST_RUN_MS = 3_600_000

const random = seeded(seed)
const cluster = await startCluster(random)
const counts = {
  moves: 0,
  'forbidden reads': 0,
  'lost allows': 0,
  'holds left open': 0,
  'replicas that crashed': 0,
}
const count = (what, detail = undefined) => {
  counts[what] = (counts[what] ?? 0) + 1
  if (detail) console.error(`${what}: ${detail}`)
}
const attempt = async (user, call, index = undefined) =>
  call(await cluster.as(user, index)).catch(() => ({ status: 0, text: 'no answer' }))

/** Asks until `isFinal` likes the answer or patience runs out, and returns the last one. */
async function insist(
  user,
  call,
  isFinal = ({ status }) => status > 0 && status < 500 && status !== 401,
  index = undefined,
) {
  for (const deadline = Date.now() + STALL_MS; ; await sleep(100)) {
    const response = await attempt(user, call, index)
    if (isFinal(response) || Date.now() > deadline) return response
  }
}
const admin = (method, path, body = undefined) => insist('admin', (client) => client.api(method, path, body))
const nameOf = ({ lane, step }, ahead = 0) => `sales.t${lane}_${step + ahead}`

/** The open holds, once none of them is on this table, or on any. */
async function awaitHolds(table = undefined) {
  const marker = table ? `.t${table.lane}_` : '"id"'
  const isClear = ({ status, text }) => status === 200 && !text.includes(marker)
  return (await insist('admin', (client) => client.api('GET', '/holds'), isClear)).body.items
}

async function setUp() {
  await ok(cluster.direct.createNamespace('sales'))
  const rule = (spec) => ok(admin('POST', '/rules', spec))
  await rule({ allow: 'all', namespace: 'lake', to: 'user:etl' })
  await rule({ allow: 'select', namespace: 'lake', to: ['user:carl', 'user:eve'] })
  const tables = Array.from({ length: TABLES }, (_, lane) => ({ lane, step: 0 }))
  for (const each of tables) {
    each.uuid = (await ok(cluster.direct.create(nameOf(each)))).body.metadata['table-uuid']
    const table = `lake.${nameOf(each)}`
    await rule({ allow: 'select', table, to: 'user:ada' })
    await rule({ deny: 'select', table, to: 'user:carl' })
    await rule({ filter: "region = 'eu'", table, to: 'user:eve' })
  }
  return tables
}

async function requireAllow(table, index = undefined) {
  const { status, text } = await insist('ada', (ada) => ada.load(nameOf(table)), undefined, index)
  if (status === 200) count('allowed reads')
  else count('lost allows', `${nameOf(table)} answered ${text}`)
}

async function move(table) {
  const { status } = await attempt('etl', (etl) => etl.rename(nameOf(table), nameOf(table, 1)))
  if (status !== 204) {
    // The request may yet open its hold on a replica that was cut off, so look twice.
    await sleep(200)
    await awaitHolds(table)
    if ((await cluster.direct.uuidAt(nameOf(table, 1))) !== table.uuid)
      return count('renames refused or undone')
    await awaitHolds(table)
    count('moves finished by recovery')
  } else if ((await cluster.direct.uuidAt(nameOf(table, 1))) !== table.uuid) {
    throw new Error(`the rename of ${nameOf(table)} answered 204 and did not happen`)
  }
  table.step++
  count('moves')
  await requireAllow(table)
}

/** `carl` is denied every table and `eve` has a filter on it, though both may read the whole catalog. */
async function pry(table) {
  const name = nameOf(table, random.pick([-1, 0, 1, 1]))
  const [denied, raw, asked] = await Promise.all([
    attempt('carl', (carl) => carl.load(name)),
    attempt('eve', (eve) => eve.load(name)),
    attempt('eve', (eve) => eve.post(`${tablePath(name)}/auth`, {})),
  ])
  const isUnfiltered = asked.status === 200 && asked.body.filter.length === 0
  for (const hasLeaked of [denied.status === 200, raw.status === 200, isUnfiltered]) {
    if (hasLeaked) count('forbidden reads', name)
    else count('restricted reads refused or filtered')
  }
  await sleep(50)
}

/** The store forgets the moves since the backup, so those tables are quarantined until an admin adopts them. */
async function restore(tables) {
  await cluster.restore()
  for (const table of tables) {
    const isForgotten = ({ status }) => status === 403 || status === 404
    for (const index of [0, 1, 2]) await insist('ada', (ada) => ada.load(nameOf(table)), isForgotten, index)
  }
  await awaitHolds()
  for (const table of tables) {
    await insist('etl', (etl) => etl.load(nameOf(table)))
    const records = (await ok(admin('GET', '/tables?state=all&limit=1000'))).body.items
    const as = `lake.${nameOf(table)}`
    const former = records.find(
      ({ fingerprint, name, state }) => fingerprint === table.uuid && name !== as && state !== 'deleted',
    )
    if (former)
      await ok(admin('POST', `/tables/${former.id}/adopt`, { as })).then(() =>
        count('tables adopted after the restore'),
      )
    await requireAllow(table)
  }
}

const started = Date.now()
const hasFailed = () => counts['forbidden reads'] + counts['lost allows'] + cluster.crashes().length > 0
const repeatWhile = async (condition, work) => {
  while (condition() && !hasFailed() && Date.now() - started < LONGEST_RUN_MS) await work()
}

/** Moves tables up to `total`, and for at least one whole round of the faults. */
async function moveThroughFaults(tables, total) {
  const names = Object.keys(cluster.faults)
  let injected = 0
  const isUnderWay = () => counts.moves < total || injected < names.length
  await Promise.all([
    ...tables.map((table) => repeatWhile(isUnderWay, () => move(table))),
    repeatWhile(isUnderWay, async () => {
      const name = names[injected % names.length]
      const before = counts.moves
      await cluster.faults[name]()
      count(`fault: ${name}`)
      injected++
      // The next fault should find renames under way.
      await repeatWhile(
        () => counts.moves < Math.min(total, before + wanted / 20),
        () => sleep(50),
      )
      console.error(`${Math.round((Date.now() - started) / 1000)} s, ${counts.moves} moves, after: ${name}`)
    }),
  ])
}

try {
  const tables = await setUp()
  let isReading = true
  const readers = [1, 2].map(() =>
    repeatWhile(
      () => isReading,
      () => pry(random.pick(tables)),
    ),
  )
  await cluster.backUp()
  await Promise.all(
    tables.map((table) =>
      repeatWhile(
        () => table.step < 3,
        () => move(table),
      ),
    ),
  )
  await restore(tables)
  count('fault: Postgres restored from a backup')
  await moveThroughFaults(tables, wanted)
  isReading = false
  await Promise.all(readers)

  for (const output of cluster.crashes()) count('replicas that crashed', output)
  for (const hold of await awaitHolds()) count('holds left open', hold.description)
  for (const table of tables) for (const index of [0, 1, 2]) await requireAllow(table, index)
} finally {
  await cluster.stop()
  console.table({ ...counts, seconds: Math.round((Date.now() - started) / 1000) })
}
process.exit(hasFailed() || counts['holds left open'] > 0 || counts.moves < wanted ? 1 : 0)
