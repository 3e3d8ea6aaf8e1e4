import { expect, inject, test } from 'vitest'
import { ok } from '../support/client.ts'
import { useLab } from '../support/lab.ts'
import { ADDRESS_COLUMNS, ADDRESS_RULES } from '../support/nested-cases.ts'

const lab = useLab(() => ({
  filteredReads: {},
  catalog: { storage: { root: inject('services').warehouse } },
}))

test('a replica that starts later serves the same filtered table, with nested columns and several rules', async () => {
  const name = `${await lab.namespace()}.address`
  await ok(lab.etl.create(name, { columns: ADDRESS_COLUMNS }))
  const rules = [
    { allow: 'select' },
    { filter: 'id > 0' },
    { filter: "address.country = 'uk'" },
    ...ADDRESS_RULES,
  ]
  // Their ids run against the order in which they are written.
  for (const [index, rule] of rules.entries())
    await lab.rule({ ...rule, id: `rule-${9 - index}`, table: `lake.${name}`, to: 'user:ada' })

  const later = await lab.addReplica({ dataDir: `${lab.folder}/later` })
  const metadataAt = async ({ ada }) => (await ok(ada.load(name))).body.metadata
  expect(await metadataAt(later)).toEqual(await metadataAt(lab))
})
