// Stock clients, real Nessie and a real S3 store. The signer and the vended credentials are Nessie's own.
import { afterAll, describe, expect, test } from 'vitest'
import { type Nessie, startNessie } from '../../peers/nessie.ts'
import { ok } from '../support/client.ts'
import { unique, useLab } from '../support/lab.ts'
import { javaClient, pyiceberg } from '../support/stock-clients.ts'

const ONE_APPEND = '1@example.com 2@example.com'
const TWO_APPENDS = '1@example.com 1@example.com 2@example.com 2@example.com'
const CLIENTS = [
  ['PyIceberg', pyiceberg],
  ["Iceberg's Java client", javaClient],
] as const

describe.each([
  ['remote-signing', 'signing'],
  ['vended-credentials', 'vending'],
] as const)('on Nessie with %s', (delegation, storage) => {
  let nessie: Nessie
  afterAll(() => nessie?.stop())
  const lab = useLab(async () => {
    nessie = await startNessie({ storage })
    // A reader is vended credentials only under `readerAuth`. This Nessie takes any token.
    return { catalog: { url: nessie.url, readerAuth: { type: 'bearer', token: 'reader' } } }
  })

  async function namespace() {
    const name = unique('ns')
    await lab.rule({ allow: 'all', namespace: `lake.${name}`, to: 'user:etl' })
    await ok(lab.etl.createNamespace(name))
    return name
  }

  /** `script` pairs each step with its expected outcome. */
  async function expectSteps(client, script) {
    const properties = { uri: lab.url, warehouse: 'lake', 'header.X-Iceberg-Access-Delegation': delegation }
    const { outcomes, output } = await client(
      properties,
      script.map(([step]) => step),
    )
    expect(outcomes, output).toEqual(script.map(([, outcome]) => outcome))
  }

  test.each(CLIENTS)('%s creates, appends and scans, and a reader cannot append', async (_name, client) => {
    const ns = await namespace()
    await lab.rule({ allow: 'select', namespace: `lake.${ns}`, to: 'user:ada' })
    await expectSteps(client, [
      [`etl create ${ns}.t`, 'done'],
      [`etl append ${ns}.t`, 'done'],
      [`etl scan ${ns}.t`, ONE_APPEND],
      [`etl append ${ns}.t`, 'done'],
      [`ada append ${ns}.t`, expect.stringMatching(/Forbidden|403/)],
      [`ada scan ${ns}.t`, TWO_APPENDS],
      [`eve scan ${ns}.t`, expect.stringMatching(/^NoSuchTable/)],
    ])
  })

  // This Nessie answers PyIceberg's staged create with 500, directly too: it wants `last-column-id`.
  test("Iceberg's Java client writes rows into a staged create, and commits it", async () => {
    const ns = await namespace()
    await expectSteps(javaClient, [
      [`etl create-with-rows ${ns}.t`, 'done'],
      [`etl append ${ns}.t`, 'done'],
      [`etl scan ${ns}.t`, TWO_APPENDS],
    ])
  })

  test.each(CLIENTS)('%s renames a masked table, and its rules go with it', async (_name, client) => {
    const ns = await namespace()
    const [orders, sales] = [`${ns}.orders`, `${ns}.sales`]
    await expectSteps(client, [
      [`etl create ${orders}`, 'done'],
      [`etl append ${orders}`, 'done'],
    ])
    const table = `lake.${orders}`
    const allow = await lab.rule({ allow: 'select', table, to: 'group:analysts' })
    const mask = await lab.rule({ mask: 'hash', table, columns: 'email', to: 'user:carl' })

    await expectSteps(client, [
      [`carl scan ${orders}`, expect.stringMatching(/^Forbidden.*mask/)],
      [`etl rename ${orders} ${sales}`, 'done'],
      [`carl scan ${sales}`, expect.stringMatching(/^Forbidden.*mask/)],
      [`ada scan ${sales}`, ONE_APPEND],
      [`ada scan ${orders}`, expect.stringMatching(/^NoSuchTable/)],
    ])

    const ids = async (name) => (await lab.rulesOn(name)).map((rule) => rule.copiedFrom ?? rule.id).sort()
    expect(await ids(orders)).toEqual([mask.id])
    expect(await ids(sales)).toEqual([allow.id, mask.id].sort())
    expect(await lab.holds()).toEqual([])
  })

  test.each(CLIENTS)(
    "%s cannot rename a table out of a pattern's mask, and is told why",
    async (_name, client) => {
      const ns = await namespace()
      const [orders, sales, scope] = [`${ns}.orders`, `${ns}.sales`, `lake.${ns}.order*`]
      await lab.rule({ allow: 'select', namespace: `lake.${ns}`, to: 'user:carl' })
      const { id } = await lab.rule({ mask: 'hash', table: scope, columns: 'email', to: 'user:carl' })
      const { rules } = await lab.policy()

      await expectSteps(client, [
        [`etl create ${orders}`, 'done'],
        [`etl rename ${orders} ${sales}`, expect.stringContaining(id)],
        [`carl scan ${orders}`, expect.stringMatching(/^Forbidden.*mask/)],
        [`carl scan ${sales}`, expect.stringMatching(/^NoSuchTable/)],
      ])

      // Neither client shows more of an error than its message.
      expect((await lab.etl.rename(orders, sales)).error).toMatchObject({
        code: 409,
        reason: 'restriction_would_escape',
        rows: [{ id, kind: 'mask', scope }],
      })
      expect((await lab.policy()).rules).toEqual(rules)
    },
  )
})
