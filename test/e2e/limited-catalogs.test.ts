// Catalogs that lack something which Holdfast would otherwise use for its own reads.
import { describe, expect, test } from 'vitest'
import { ok } from '../support/client.ts'
import { loads, reconcile, recordAt } from '../support/identity.ts'
import { useLab } from '../support/lab.ts'
import { s3Tables } from '../support/profiles/aws.ts'
import { biglake } from '../support/profiles/biglake.ts'
import { horizon } from '../support/profiles/horizon.ts'
import { restrictedTable } from '../support/scenes.ts'

describe.each([
  ['has flat namespaces', s3Tables],
  ['forbids the view routes that it declares', horizon],
  ['gives its tables no uuid', biglake],
])('in a catalog that %s', (_, profile) => {
  const lab = useLab({ profile: profile() })

  test('a table is created, changed and renamed under its rules', async () => {
    const { ns, from, to } = await restrictedTable(lab)

    await ok(lab.etl.create(`${ns}.other`))
    await ok(lab.etl.commit(from, [{ action: 'set-properties', updates: { team: 'sales' } }]))
    await ok(lab.etl.rename(from, to))

    expect(await loads(to, lab.ada, lab.carl)).toEqual([200, 'forbidden'])
    expect(await loads(`${ns}.other`, lab.ada, lab.carl)).toEqual(['no_such_table', 200])
    expect((await lab.ada.load(to)).body.metadata.properties.team).toBe('sales')
  })

  test('reconciliation finds a table, and notices when it has gone', async () => {
    const ns = await lab.namespace('kept', 'unseen')
    expect(await reconcile(lab)).toMatchObject({ outcome: 'done', skipped: 0 })
    expect(await recordAt(lab, `${ns}.unseen`)).toMatchObject({ state: 'active' })

    await ok(lab.direct.drop(`${ns}.unseen`))
    await reconcile(lab)

    expect(await recordAt(lab, `${ns}.unseen`)).toMatchObject({ state: 'missing' })
  })

  test('a restricted table that is renamed behind Holdfast is quarantined', async () => {
    const { from, to } = await restrictedTable(lab)
    await ok(lab.direct.rename(from, to))
    expect(await loads(to, lab.carl)).toEqual(['quarantined'])
  })
})
