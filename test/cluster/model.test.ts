// MODEL_SEEDS=1-50 MODEL_STEPS=200 runs more. A failure prints the steps that led to it.
import { beforeAll, describe, expect, test } from 'vitest'
import { ACTIONS, HELD, OTHERS, RIVALS } from '../model/actions.ts'
import { RIG_SETTINGS, Rig } from '../model/rig.ts'
import { seedsOr } from '../model/seeds.ts'
import { FAULTS, World } from '../model/world.ts'
import { useLab } from '../support/lab.ts'
import { seeded } from '../support/random.ts'

const STEPS = Number(process.env.MODEL_STEPS ?? 40)
const SEEDS = seedsOr('1-2')
const MOST_STEPS_OF_A_HOLD = 5
const PATIENCE = { timeout: 600_000 + STEPS * 5000 }

const lab = useLab(RIG_SETTINGS)
let rig = null
beforeAll(async () => {
  rig = await new Rig(lab).start()
})

/** A table or view at the first name, with an allow and one restriction of each kind, and with a tag that a PATCH has set. */
async function guardedWorld(kind, random = undefined) {
  const world = await new World(rig, random).start()
  await world.arrange(ACTIONS.create(world.names[0], kind))
  const [table] = world.model.present
  await world.arrange(ACTIONS.grant(table))
  for (const [restriction, column] of [['deny'], ['mask', table.fields[1]], ['filter', table.fields[2]]])
    await world.arrange(ACTIONS.restrict(table, restriction, column))
  await world.arrange(
    ACTIONS.restrict(table, 'mask', kind === 'table' ? { name: 'home.street' } : table.fields[2], 'patch'),
  )
  return { world, table }
}

describe.each(FAULTS)('the promises hold through a %s before each step of', (fault) => {
  test.each([
    ['a rename', 'table', (world, table) => ACTIONS.rename(table, world.names[1])],
    ['a rename of a view', 'view', (world, view) => ACTIONS.rename(view, world.names[1])],
    ['a rename that changes only the case', 'table', (world, table) => ACTIONS.rename(table, world.names[4])],
    ['a column rename', 'table', (_, table) => ACTIONS.renameColumn(table, 'email', 'contact')],
    ['a rename of a tagged field', 'table', (_, table) => ACTIONS.renameNested(table, 6, 'road')],
    ['a drop', 'table', (_, table) => ACTIONS.drop(table)],
    ['a create', 'table', (world) => ACTIONS.create(world.names[1])],
  ])('%s', PATIENCE, async (_, kind, choose) => {
    for (let step = 0; ; step++) {
      const { world, table } = await guardedWorld(kind)
      const { status, wasInterrupted } = await world.step(choose(world, table), { fault, step })
      if (fault === 'pause' || !wasInterrupted) expect(status).toBeLessThan(300)
      if (!wasInterrupted) return expect(step).toBeGreaterThan(2)
      // The next table at its name, in either case, must get its restrictions and not its allow.
      const next = world.names[step % 2 ? 0 : 4]
      if (world.model.inAnyCaseAt(next).length === 0) await world.step(ACTIONS.create(next))
    }
  })
})

test.each(['email', 'region'])('the promises hold while new versions of a view lack %s', async (column) => {
  const { world, table: view } = await guardedWorld('view')
  for (const [from, to] of [
    [column, 'contact'],
    ['contact', column],
  ]) {
    await world.step(ACTIONS.renameColumn(view, from, to))
    expect(view.fields.map(({ name }) => name)).toContain(to)
  }
})

test.each(SEEDS)('the promises hold through random changes and faults, seed %i', PATIENCE, async (seed) => {
  const random = seeded(seed)
  const { world } = await guardedWorld(seed % 2 ? 'table' : 'view', random)
  await world.arrange(ACTIONS.create(world.names[3]))
  const statuses = []
  while (statuses.length < STEPS) {
    const isHeld = random.below(5) < 3
    for (const action of [random.pick(isHeld ? HELD : OTHERS)(world) ?? []].flat()) {
      const { status } = await world.step(action, {
        fault: isHeld && random.below(2) ? random.pick(FAULTS) : undefined,
        step: random.below(MOST_STEPS_OF_A_HOLD),
        rival: random.pick([undefined, ...RIVALS]),
        isEngineLagging: random.below(4) === 0,
      })
      statuses.push(status)
    }
  }
  // A Holdfast that refused everything would keep every promise.
  expect(statuses.filter((status) => status < 300).length).toBeGreaterThan(STEPS / 5)
})
