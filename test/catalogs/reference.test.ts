import { renameSync } from 'node:fs'
import { fileURLToPath } from 'node:url'
import { describe, expect, test } from 'vitest'
import { startReferenceCatalog } from '../../peers/reference-catalog.ts'
import { ok } from '../support/client.ts'
import { reconcile, recordAt } from '../support/identity.ts'
import { keepsItsPromises } from './promises.ts'
import { useRealCatalog } from './real-catalog.ts'

const { lab } = useRealCatalog(() => startReferenceCatalog({}, '1.11.0'), { reconcile: { grace: 0 } })

keepsItsPromises(lab)

describe.each(['table', 'view'])('a %s whose metadata file is missing', (kind) => {
  const create = (client, name) => (kind === 'view' ? client.createView(name) : client.create(name))

  async function withoutItsFile() {
    const ns = await lab.namespace()
    const name = `${ns}.orders`
    const file = fileURLToPath((await ok(create(lab.etl, name))).body['metadata-location'])
    const allow = await lab.rule({ allow: 'select', table: `lake.${name}`, to: 'user:ada' })
    renameSync(file, `${file}.away`)
    expect((await lab.direct.load(name, kind)).status).toBe(404)
    return { ns, name, allow, putBack: () => renameSync(`${file}.away`, file) }
  }

  test('can be dropped, and its allows go with it', async () => {
    const { ns, name } = await withoutItsFile()

    expect((await lab.etl.drop(name, kind)).status).toBe(204)

    expect([await lab.direct.namesIn(ns, kind), await lab.rulesOn(name)]).toEqual([[], []])
  })

  test.each([
    ['a create at its name', async (name) => expect((await create(lab.etl, name)).error).toBeDefined()],
    ['a load', async (name) => expect((await lab.etl.load(name, kind)).status).toBe(404)],
    ['reconciliations', () => reconcile(lab).then(() => reconcile(lab))],
  ])('keeps its allows through %s', async (_, meanwhile) => {
    const { name, allow, putBack } = await withoutItsFile()
    const { id } = await recordAt(lab, name)

    await meanwhile(name)
    putBack()

    expect((await lab.ada.load(name, kind)).status).toBe(200)
    expect(await lab.rulesOn(name)).toEqual([allow])
    expect(await recordAt(lab, name)).toMatchObject({ id, state: 'active' })
  })
})
