import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { parse } from 'yaml'
import { ok } from '../../support/client.ts'
import { dbtProject } from './dbt-project.ts'
import { addRules, HASHED, newNamespace, RAW, sha256, valuesOf } from './orders.ts'

const RECIPE = join(import.meta.dirname, '../../../policies/dbt.yaml')
const MODELS = ['revenue', 'contacts']
const TAGGED = ['email', 'address.street', 'address.phone']
const MODEL = `SELECT 1 AS id, VARCHAR 'secret-email' AS email,
  CAST(ROW('secret-street', 'Leeds', 'secret-phone') AS ROW(street varchar, city varchar, phone varchar)) AS address`
const [EMAIL, STREET, PHONE] = ['email', 'street', 'phone'].map((name) => sha256(`secret-${name}`))

/** Runs each of `queries()` as `ada` until `work` has ended, and then once more. Returns every row that she got. */
async function readDuring(trino, queries, work) {
  const rows = []
  const readAll = async () => {
    for (const sql of queries()) rows.push(...(await trino.query('ada', sql).catch(() => [])))
  }
  let isWorking = true
  const reading = (async () => {
    while (isWorking) await readAll()
  })()
  try {
    await work()
  } finally {
    isWorking = false
    await reading
  }
  await readAll()
  return rows
}

async function labelColumns(lab, name, columnTags) {
  const { id } = lab.context.ledger.snapshot.tables.at(['lake', ...name.split('.')])
  await ok(lab.admin.api('PATCH', `/tables/${id}`, { columnTags }))
}

export function tagTests(lab, trino) {
  test('nothing raw is seen while tagged dbt models are rebuilt and their columns renamed, or by time travel', async () => {
    const ns = await newNamespace(lab)
    const at = (model) => `iceberg.${ns}.${model}`
    const recipe = parse(readFileSync(RECIPE, 'utf8').replaceAll('marts', ns))
    await ok(lab.admin.api('POST', '/policy/apply?source=dbt-tags', recipe))
    await addRules(
      lab,
      { tag: 'pii', table: `lake.${ns}.revenue`, columns: TAGGED },
      { mask: 'hash', namespace: `lake.${ns}`, columnTags: 'pii', except: 'user:etl' },
    )
    const build = await dbtProject(trino, 'etl', ns, { revenue: MODEL, contacts: MODEL })
    await build(0)
    await labelColumns(lab, `${ns}.contacts`, Object.fromEntries(TAGGED.map((name) => [name, ['pii']])))
    // She gets raw values wherever a tag fails to follow.
    await addRules(lab, { allow: 'select', namespace: `lake.${ns}`, to: 'user:ada' })
    const expectRow = async (row) => {
      for (const model of MODELS)
        expect(await trino.query('ada', `SELECT * FROM ${at(model)} LIMIT 1`)).toEqual([row])
    }

    const names = MODELS.flatMap((model) => [model, `${model}__dbt_tmp`, `${model}__dbt_backup`])
    const duringBuilds = await readDuring(
      trino,
      () => names.map((name) => `SELECT * FROM ${at(name)}`),
      async () => {
        for (const number of [1, 2]) {
          await build(number)
          await expectRow([1, EMAIL, [STREET, 'Leeds', PHONE], number])
        }
      },
    )

    const snapshots = []
    /** Writes a row, so that a snapshot has the schema of this moment. */
    const snapshotAfter = async (change) => {
      for (const model of MODELS) {
        if (change) await trino.query('etl', `ALTER TABLE ${at(model)} ${change}`)
        await trino.query('etl', `INSERT INTO ${at(model)} SELECT * FROM ${at(model)} LIMIT 1`)
        const { text } = await ok(lab.direct.load(`${ns}.${model}`))
        const [, snapshot] = /"current-snapshot-id" ?: ?(\d+)/.exec(text)
        snapshots.push(`SELECT * FROM ${at(model)} FOR VERSION AS OF ${snapshot}`)
      }
    }
    const duringRenames = await readDuring(
      trino,
      () => [...MODELS.map((model) => `SELECT * FROM ${at(model)}`), ...snapshots],
      async () => {
        await snapshotAfter(undefined)
        await snapshotAfter('RENAME COLUMN email TO contact')
        await snapshotAfter('RENAME COLUMN address TO home')
        await expectRow([1, EMAIL, [STREET, 'Leeds', PHONE], 2])
        for (const sql of snapshots)
          expect(await trino.query('ada', sql)).toContainEqual([1, EMAIL, [STREET, 'Leeds', PHONE], 2])

        await snapshotAfter('RENAME COLUMN home.street TO line')
        await expectRow([1, EMAIL, [STREET, 'Leeds', PHONE], 2])
        await snapshotAfter('DROP COLUMN home.phone')
        await expectRow([1, EMAIL, [STREET, 'Leeds'], 2])
        await snapshotAfter('DROP COLUMN home.line')
        await expectRow([1, EMAIL, ['Leeds'], 2])
      },
    )

    for (const rows of [duringBuilds, duringRenames]) {
      expect(rows.join()).not.toContain('secret')
      expect(rows.join()).toContain(STREET)
    }
    // Each snapshot is there to be read, by someone who may.
    for (const sql of snapshots) expect((await trino.query('etl', sql)).join()).toContain('secret-email')
  })

  test.each([
    ['name', [{ mask: 'hash', columns: 'email', except: 'user:etl' }]],
    [
      'tag',
      [
        { tag: 'pii', columns: '*email' },
        { mask: 'hash', columnTags: 'pii', except: 'user:etl' },
      ],
    ],
  ])(
    "a hash by %s that covers an invoker view and its table hashes twice, and the guide's ways out work",
    async (_by, rules) => {
      const ns = await newNamespace(lab)
      const orders = `iceberg.${ns}.orders`
      const all = [...rules, { allow: 'select', to: 'user:eve' }]
      await addRules(lab, ...all.map((rule) => ({ ...rule, namespace: `lake.${ns}` })))
      await trino.query('etl', `CREATE TABLE ${orders} AS ${valuesOf(RAW)}`)
      const joined = async (name, security, column) => {
        const view = `iceberg.${ns}.${name}`
        await trino.query(
          'etl',
          `CREATE VIEW ${view} SECURITY ${security} AS SELECT email AS ${column} FROM ${orders}`,
        )
        return trino.query(
          'eve',
          `SELECT o.* FROM ${orders} o JOIN ${view} v ON o.email = v.${column} ORDER BY id`,
        )
      }

      expect(await joined('twice', 'INVOKER', 'email')).toEqual([])
      expect(await trino.query('eve', `SELECT * FROM iceberg.${ns}.twice`)).toContainEqual([
        sha256(HASHED[0][1]),
      ])
      expect(await joined('renamed', 'INVOKER', 'email_hash')).toEqual(HASHED)
      expect(await joined('owned', 'DEFINER', 'email')).toEqual(HASHED)
    },
  )
}
