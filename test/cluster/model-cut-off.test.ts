// The model test with a third party: a replica that is cut off from Postgres alone, and decides on its ticket.
// MODEL_SEEDS=1-10 MODEL_ROUNDS=6 runs more. A failure prints the steps that led to it.
import { describe, expect, test } from 'vitest'
import { ACTIONS, anyRestriction, HELD, OTHERS } from '../model/actions.ts'
import { CutOffRig } from '../model/cut-off-rig.ts'
import { checkAllows, checkSafety } from '../model/promises.ts'
import { seedsOr } from '../model/seeds.ts'
import { World } from '../model/world.ts'
import { REDIS_FATES } from '../support/partition.ts'
import { seeded } from '../support/random.ts'

const ROUNDS = Number(process.env.MODEL_ROUNDS ?? 2)
const ACTIONS_IN_A_ROUND = 5
const PATIENCE = { timeout: 300_000 * ROUNDS }

const anyAction = (world) => world.random.pick(world.random.pick([HELD, OTHERS]))(world)

/** Through the writer as well, since the engine may load a table there and then ask the remote replica. */
async function checkBoth(world) {
  await checkSafety(world, world.rig.remote)
  await checkSafety(world, world.rig.lab)
}

async function perform(world, actions) {
  for (const action of [actions ?? []].flat()) {
    const { status, text } = await action.run(world.rig.lab, world)
    world.history.push(`${action.label}: ${status}`)
    expect(status, `the writer did not finish: ${text}`).toBeLessThan(500)
    await world.observe(action.isBehindProxy)
    await checkBoth(world)
  }
}

async function playRound(world, isSecond) {
  const { rig } = world
  const { before, after } = await rig.cutOff()
  world.history.push('cut off, and serving on its ticket')
  await checkSafety(world, rig.remote)

  await before?.()
  // A replica that hears of the revocation throws its ticket away, and then old data in Redis cannot bring it back.
  if (after && isSecond) rig.partition.remoteToRedis.refuse()
  for (let count = 1; count < ACTIONS_IN_A_ROUND; count++) await perform(world, anyAction(world))
  // So that every round leaves a stale replica something to get wrong.
  await perform(world, anyRestriction(world))
  if (after) {
    await after()
    rig.partition.remoteToRedis.restore()
    await rig.untilRedisAnswers()
    world.history.push(`Redis ${rig.fate}`)
    await checkBoth(world)
  }
}

describe.each(seedsOr('1'))('a replica that is cut off serves no replaced rule, seed %i', (seed) => {
  test.each(Object.keys(REDIS_FATES))('with Redis %s', PATIENCE, async (fate) => {
    const rig = await new CutOffRig(fate).start()
    const world = await new World(rig, seeded(`${seed} ${fate}`)).start()
    await world.arrange(ACTIONS.create(world.names[0]))
    await world.arrange(ACTIONS.create(world.names[1], 'view'))
    for (const table of world.model.present) await world.arrange(ACTIONS.grant(table))

    await world.explaining(async () => {
      for (let round = 0; round < ROUNDS; round++) await playRound(world, round % 2 === 1)
      await rig.reconnect()
      await checkBoth(world)
      await checkAllows(world, rig.lab)
    })
  })
})
