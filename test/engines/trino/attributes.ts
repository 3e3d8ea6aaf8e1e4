// Attributes of more groups than a Ranger document can spell out, and filters under a definer's view.
import { expect, onTestFinished, test } from 'vitest'
import { ok } from '../../support/client.ts'
import { addRules, newNamespace } from './orders.ts'

/** Each user's groups. */
export const AGENTS = {
  agent7: ['agents', 'desk3', 'desk199'],
  agent8: ['agents'],
  trainee: ['agents', 'desk4', 'desk5'],
  visitor: ['agents'],
}

export function attributeTests(lab, trino, kind) {
  test('a reader gets the union of their own values and those of their groups, out of 200 of each', async () => {
    const given = Array.from({ length: 200 }, (_, id) => [
      [`user:agent${id}`, { areas: [`u${id}`] }],
      [`group:desk${id}`, { areas: [`g${id}`] }],
    ])
    const apply = (attributes) =>
      ok(lab.admin.api('POST', '/policy/apply?source=agents', { version: 1, rules: [], attributes }))
    await apply(Object.fromEntries(given.flat()))
    onTestFinished(async () => void (await apply({})))
    const ns = await newNamespace(lab)
    await trino.query(
      'etl',
      `CREATE TABLE iceberg.${ns}.leads WITH (partitioning = ARRAY['area']) AS
       SELECT * FROM (VALUES VARCHAR 'g3', 'g4', 'g5', 'g199', 'u7', 'u8') AS t (area)`,
    )
    await addRules(
      lab,
      { filter: 'area IN user.areas', table: `lake.${ns}.leads`, to: 'group:agents' },
      { allow: ['select', 'create'], namespace: `lake.${ns}`, to: 'group:agents' },
    )
    const read = async (user, name = 'leads') =>
      (await trino.query(user, `SELECT area FROM iceberg.${ns}.${name} ORDER BY area`)).flat()
    expect(await read('agent7')).toEqual(['g199', 'g3', 'u7'])
    expect([await read('agent8'), await read('trainee'), await read('visitor')]).toEqual([
      ['u8'],
      ['g4', 'g5'],
      [],
    ])

    // What is left of the lookup is pushed into the scan.
    const plan = `${await trino.query('agent7', `EXPLAIN SELECT area FROM iceberg.${ns}.leads`)}`
    expect(plan).not.toMatch(/current_groups|filterPredicate/)

    // A view never shows its reader's own areas in place of its owner's.
    for (const owner of ['agent7', 'agent8', 'trainee'])
      await trino.query(owner, `CREATE VIEW iceberg.${ns}.of_${owner} AS SELECT * FROM iceberg.${ns}.leads`)
    expect(await read('agent7', 'of_agent8')).toEqual(['u8'])
    expect(await read('agent7', 'of_trainee')).toEqual(['g4', 'g5'])
    expect(await read('agent7', 'of_agent7')).toEqual(['g199', 'g3', 'u7'])
    expect(await read('trainee', 'of_agent7')).toEqual(kind === 'ranger' ? ['u7'] : ['g199', 'g3', 'u7'])
  })

  test("current_user in the filter of a view's owner is whoever runs the query", async () => {
    const ns = await newNamespace(lab)
    const [leads, view] = [`iceberg.${ns}.leads`, `iceberg.${ns}.mine`]
    await trino.query(
      'etl',
      `CREATE TABLE ${leads} AS SELECT * FROM (VALUES VARCHAR 'agent7', 'agent8') AS t (rep)`,
    )
    await addRules(
      lab,
      { filter: 'rep = current_user', table: `lake.${ns}.leads`, to: 'group:agents' },
      { allow: ['select', 'create'], namespace: `lake.${ns}`, to: 'user:agent7' },
      { allow: 'select', table: `lake.${ns}.mine`, to: 'user:agent8' },
    )
    await trino.query('agent7', `CREATE VIEW ${view} AS SELECT * FROM ${leads}`)
    expect(await trino.query('agent7', `SELECT * FROM ${view}`)).toEqual([['agent7']])
    expect(await trino.query('agent8', `SELECT * FROM ${view}`)).toEqual([['agent8']])
  })
}
