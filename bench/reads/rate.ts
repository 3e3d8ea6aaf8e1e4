// Loads by many users of many tables, with recording on and off.
import { randomUUID } from 'node:crypto'
import connect from 'postgres'
import { ensureProgram } from '../../peers/install.ts'
import { run } from '../../peers/process.ts'
import { loadAnswer } from '../fixtures.ts'
import { startOrigin } from '../origin.ts'
import { median, onStage, type Stage, sender, timed } from '../stage.ts'

const ROUNDS = 7
/** As long as the pause between batches, so that each turn has one. */
const SECONDS = 10
const USERS = 200
const TABLES = 1000

/** wrk's script: any user, and any of the tables that are theirs. Without a seed, every round would be the same. */
const script = (tokens: readonly string[], tablesEach: number, seed: number) => `
math.randomseed(${seed})
local tokens = { ${tokens.map((token) => `"${token}"`).join(', ')} }
request = function()
  local user = math.random(#tokens)
  local name = (user * ${TABLES / USERS} + math.random(${tablesEach})) % ${TABLES}
  return wrk.format("GET", "/v1/lake/namespaces/sales/tables/t" .. name, { Authorization = "Bearer " .. tokens[user] })
end`

const wrk = await ensureProgram({ name: 'wrk', conda: ['wrk'] })

async function countRecorded({ postgres }: Stage): Promise<number> {
  const sql = connect(postgres.url)
  const [row] = await sql`select sum(count) from read_hours`.finally(() => sql.end())
  return Number(row?.sum)
}

/** In loads a second. */
async function rateOf(stage: Stage, url: string, file: string, isRecording: boolean): Promise<number> {
  const before = await countRecorded(stage)
  const output = await run(wrk, ['-t1', '-c16', `-d${SECONDS}s`, '-s', file, url])
  if (/Non-2xx|Socket errors/.test(output)) throw new Error(`Some loads failed:\n${output}`)
  // What is still in memory is written now and counted, or it would slow the next replica's turn.
  const writing = await timed(() => sender(url, stage.token)('GET', '/api/v1/reads?limit=1'))
  const [loads, recorded] = [
    Number(/(\d+) requests in/.exec(output)?.[1]),
    (await countRecorded(stage)) - before,
  ]
  if (isRecording && !(recorded >= loads))
    throw new Error(`Only ${recorded} of ${loads} loads were recorded.`)
  return (Number(/Requests\/sec:\s*([\d.]+)/.exec(output)?.[1]) * SECONDS) / (SECONDS + writing / 1000)
}

function compare(what: string, rates: readonly number[], against: readonly number[]): void {
  const ratios = rates.map((rate, round) => rate / Number(against[round]))
  const [ratio, least, most] = [median(ratios), Math.min(...ratios), Math.max(...ratios)].map((each) =>
    each.toFixed(2),
  )
  const [a, b] = [rates, against].map((each) => Number(median(each).toPrecision(3)))
  console.log(`${what}: ${a} against ${b} a second, ratio ${ratio}, from ${least} to ${most}`)
}

export async function loadRates(): Promise<void> {
  const origin = await startOrigin()
  const names = Array.from({ length: TABLES }, (_, index) => `t${index}`)
  for (const name of names) origin.put(name, loadAnswer('sales', name, randomUUID(), { snapshots: 21 }))
  const tokens = await Promise.all(
    Array.from({ length: USERS }, (_, user) => origin.tokenOf(`u${user}`, ['analysts'])),
  )
  try {
    await onStage(origin.settings, async (stage) => {
      const { server, send, addReplica } = stage
      await send('POST', '/api/v1/rules', { allow: 'select', namespace: 'lake.sales', to: 'group:analysts' })
      for (const name of names) await send('GET', `/v1/lake/namespaces/sales/tables/${name}`)
      // All sides must have the same past.
      await server.stop()
      const addSide = async (record: boolean) => ({
        record,
        ...(await addReplica({ reads: { record } })),
        rates: [] as number[],
      })
      // The control shows how far two replicas differ for no reason.
      const [on, off, control] = [await addSide(true), await addSide(false), await addSide(false)]
      for (const tablesEach of [10, TABLES]) {
        const sides = [on, off, control]
        // Round 0 is to warm up.
        for (let round = 0; round <= ROUNDS; round++) {
          const file = origin.put('users.lua', script(tokens, tablesEach, round + 1))
          for (const { url, record, rates } of sides) rates[round] = await rateOf(stage, url, file, record)
          // Postgres goes on working after a batch, which must not always fall on the same side.
          sides.reverse()
        }
        const what = `${USERS} users each loading ${tablesEach} of ${TABLES} tables`
        compare(`${what}, recorded against not`, on.rates.slice(1), off.rates.slice(1))
        compare(`${what}, neither recorded`, control.rates.slice(1), off.rates.slice(1))
      }
    })
  } finally {
    await origin.stop()
  }
}
