import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { parse } from 'yaml'
import { ok } from '../../support/client.ts'
import { unique } from '../../support/lab.ts'
import { dbtProject } from './dbt-project.ts'
import { DENIED, HASHED_EU, RAW, untilCurrent, valuesOf } from './orders.ts'

/** The policy in the guide itself, so that the guide cannot go stale. */
function recipe(ns) {
  const guide = readFileSync(join(import.meta.dirname, '../../../docs/dbt.md'), 'utf8')
  const [, yaml] = /```yaml\n(version: 1\n.*?)```/s.exec(guide)
  return parse(yaml.replaceAll('marts', ns))
}

export function dbtTests(lab, trino) {
  test("a table model is rebuilt twice under the guide's recipe, and keeps its readers and masks", async () => {
    const ns = unique('marts')
    await ok(lab.direct.createNamespace(ns))
    await ok(lab.admin.api('POST', '/policy/apply?source=dbt', recipe(ns)))
    // An allow that would show eve the temporary tables, but for the recipe's deny.
    await lab.rule({ allow: 'select', namespace: `lake.${ns}`, to: 'user:eve' })
    await untilCurrent(lab)
    const build = await dbtProject(trino, 'dbt', ns, { orders: valuesOf(RAW) })
    const read = (user, name = 'orders') =>
      trino.query(user, `SELECT * FROM iceberg.${ns}.${name} ORDER BY id`)

    await build(0)
    for (const number of [1, 2]) {
      const rename = lab.relay.pause(/^POST .*\/tables\/rename/)
      const drop = lab.relay.pause(/^DELETE .*__dbt_backup/)
      const built = build(number)
      for (const [step, name] of [
        [rename, 'orders__dbt_tmp'],
        [drop, 'orders__dbt_backup'],
      ]) {
        await Promise.race([step.reached, built])
        await expect(read('eve', name).finally(step.release)).rejects.toThrow(DENIED)
      }
      await built
      expect(await read('ada')).toEqual(HASHED_EU.map((row) => [...row, number]))
      await expect(read('carl')).rejects.toThrow(DENIED)
    }
    expect(await trino.query('dbt', `SHOW TABLES FROM iceberg.${ns}`)).toEqual([['orders']])
  })
}
