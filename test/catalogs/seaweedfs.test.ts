import { beforeAll, describe, expect, test } from 'vitest'
import { startSeaweedfs } from '../../peers/seaweedfs.ts'
import { Client, ok } from '../support/client.ts'
import { reconcile, recordAt } from '../support/identity.ts'
import { startLab } from '../support/lab.ts'
import { keepsItsPromises } from './promises.ts'
import { useRealCatalog } from './real-catalog.ts'

const { lab, server: seaweedfs } = useRealCatalog(startSeaweedfs)

keepsItsPromises(lab, { refuses: { properties: 404, renames: 404, views: 404 } })

describe('a second bucket', () => {
  beforeAll(() => seaweedfs.createBucket('second'))

  async function inBothBuckets() {
    const ns = await lab.namespace()
    const second = new Client(seaweedfs.url, { prefix: 'second' })
    await ok(second.createNamespace(ns))
    return { ns, second }
  }

  test('that a client asks for is refused, and not replaced by the default one', async () => {
    const { ns, second } = await inBothBuckets()
    const client = await lab.etl.configured({ prefix: 'second' })

    const { error } = await client.create(`${ns}.orders`)

    expect(error).toMatchObject({ code: 400, message: expect.stringContaining('second') })
    expect([await lab.direct.namesIn(ns), await second.namesIn(ns)]).toEqual([[], []])
  })

  test('is served and reconciled by a catalog that has it as its prefix', async () => {
    const { ns, second } = await inBothBuckets()
    await ok(second.create(`${ns}.unseen`))
    const other = await startLab({ upstream: seaweedfs.url, catalog: { prefix: 'second' } })
    await other.rule({ allow: 'all', namespace: `lake.${ns}`, to: 'user:etl' })

    await ok((await other.etl.configured({ prefix: 'second' })).create(`${ns}.orders`))
    await reconcile(other)

    expect([await lab.direct.namesIn(ns), await second.namesIn(ns)]).toEqual([[], ['orders', 'unseen']])
    expect(await recordAt(other, `${ns}.unseen`)).toMatchObject({ state: 'active' })
  })
})
