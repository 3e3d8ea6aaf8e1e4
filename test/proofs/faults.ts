// `npm run prove:faults [MOVES] [SEED]`: renames restricted tables through three replicas while things break.
// Every move goes to a name that has no rules yet, so each one must carry them.
import { setTimeout as sleep } from 'node:timers/promises'
import { seeded } from '../support/random.ts'
import { awaitHolds } from './fault-run/calls.ts'
import { startCluster } from './fault-run/cluster.ts'
import { faultsOf } from './fault-run/fault-list.ts'
import { RangerPlugin } from './fault-run/ranger-plugin.ts'
import { readDirectly, readThroughOpa, readThroughRanger } from './fault-run/readers.ts'
import { restoreAndAdopt } from './fault-run/restore.ts'
import { createTables, move, requireAllow, sweepOldNames } from './fault-run/tables.ts'
import { Tally } from './fault-run/tally.ts'

const [wanted = 1000, seed = 1] = process.argv.slice(2).map(Number)
const READERS = { direct: readDirectly, opa: readThroughOpa, ranger: readThroughRanger }
const READ_EVERY_MS = 50
// A read that is stuck on a broken replica is still checked, but must not stop its reader for the whole fault.
const STUCK_AFTER_MS = 250
// The next fault should find renames under way, and a short run should still meet every fault.
const MOVES_BETWEEN_FAULTS = Math.min(200, wanted / 20)
const LONGEST_RUN_MS = 600_000 + wanted * 1000

const random = seeded(seed)
const cluster = await startCluster(random)
const tally = new Tally([
  'moves',
  'faults',
  'forbidden reads',
  'lost allows',
  'holds left open',
  'replicas that crashed',
])
const plugin = new RangerPlugin(cluster)
const run = { cluster, tally, plugin }
const { counts } = tally

const started = Date.now()
const seconds = () => Math.round((Date.now() - started) / 1000)
const mayGoOn = () =>
  !tally.hasFailed && cluster.crashes().length === 0 && Date.now() - started < LONGEST_RUN_MS

async function repeatWhile(condition, work) {
  while (condition() && mayGoOn()) await work()
}

let isOver = false
const background = new Set()
function inBackground(work) {
  const ending = work.catch((error) => tally.fail('errors of the run', error.stack))
  background.add(ending)
  return ending.then(() => background.delete(ending))
}
const repeatInBackground = (work) => void inBackground(repeatWhile(() => !isOver, work))

function startReader(kind, tables) {
  const check = async (name) => {
    for (const [what, outcome] of Object.entries(await READERS[kind](run, name))) {
      if (outcome === 'missing') tally.fail('forbidden reads', `${kind}: ${name} without its ${what}`)
      else tally.count(`${kind} reads: ${what} ${outcome}`)
    }
    tally.count(`${kind} reads`)
  }
  repeatInBackground(async () => {
    const read = inBackground(random.pick(tables).readAt(random.pick([-1, 0, 1, 1]), check))
    await Promise.race([read, sleep(STUCK_AFTER_MS)])
    await sleep(READ_EVERY_MS)
  })
}

function countFault(name) {
  tally.count('faults')
  tally.count(`faults: ${name}`)
  console.error(`${seconds()} s, ${counts.moves} moves, after: ${name}`)
}

/** Moves the tables until there are enough moves, and for at least one whole round of the faults. */
async function moveThroughFaults(tables) {
  const faults = Object.entries(faultsOf(cluster, plugin, random))
  let injected = 0
  const isUnderWay = () => counts.moves < wanted || injected < faults.length
  await Promise.all([
    ...tables.map((table) => repeatWhile(isUnderWay, () => move(run, table))),
    repeatWhile(isUnderWay, async () => {
      const [name, inject] = faults[injected % faults.length]
      await inject()
      injected++
      countFault(name)
      const next = counts.moves + MOVES_BETWEEN_FAULTS
      await repeatWhile(
        () => isUnderWay() && counts.moves < next,
        () => sleep(50),
      )
    }),
  ])
}

try {
  const tables = await createTables(cluster)
  repeatInBackground(async () => (await plugin.poll()) && tally.count('Ranger documents activated'))
  startReader('direct', tables)
  await cluster.backUp()
  await Promise.all(
    tables.map((table) =>
      repeatWhile(
        () => table.step < 3,
        () => move(run, table),
      ),
    ),
  )
  await restoreAndAdopt(run, tables)
  countFault('Postgres restored from a backup')

  // Not sooner: a restore takes rules away from a table that an engine has already loaded.
  startReader('opa', tables)
  startReader('ranger', tables)
  repeatInBackground(() => sweepOldNames(run, tables))
  await moveThroughFaults(tables)
  isOver = true
  await Promise.all(background)

  for (const output of cluster.crashes()) tally.fail('replicas that crashed', output)
  for (const hold of await awaitHolds(cluster)) tally.fail('holds left open', hold.description)
  for (const table of tables) for (const replica of cluster.replicas) await requireAllow(run, table, replica)
  // A reader that was always turned away has checked nothing.
  for (const kind of Object.keys(READERS))
    if (!counts[`${kind} reads: mask enforced`]) tally.fail('readers that were never served', kind)
} finally {
  isOver = true
  await cluster.stop()
  tally.print({ seconds: seconds() })
}
process.exit(tally.hasFailed || counts.moves < wanted ? 1 : 0)
