import { sql } from 'drizzle-orm'
import { archiveTombstones } from '../../src/retention/archive.ts'
import { ok } from './client.ts'

/** Does now what the background job would. Returns the tombstones that stay in memory in this namespace. */
export async function archive({ context }, ns = undefined) {
  await context.ledger.catchUp()
  await archiveTombstones(context)
  await context.replica.publish()
  return tombstonesInMemory({ context }, ns)
}

export const tombstonesInMemory = ({ context }, ns) =>
  [...context.ledger.snapshot.tables.tombstones].filter(({ name }) => name[1] === ns)

/** Makes all the history so far this many days older. */
export async function age({ context: { db } }, days) {
  for (const table of ['revisions', 'changes', 'watermark'])
    await db.execute(sql`update ${sql.identifier(table)} set at = at - make_interval(days => ${days})`)
}

export const prune = async ({ admin }, query = '') => (await ok(admin.api('POST', `/prune${query}`))).body

/** One rebuild of a dbt model. Returns the metadata of the table that it dropped, and the file that has it. */
export async function swap({ etl }, name, backup = `${name}__dbt_backup`) {
  const { body } = await ok(etl.load(name))
  await ok(etl.create(`${name}__dbt_tmp`))
  await ok(etl.rename(name, backup))
  await ok(etl.rename(`${name}__dbt_tmp`, name))
  await ok(etl.drop(backup))
  return { ...body.metadata, file: body['metadata-location'] }
}

export const maskEmail = (lab, name) =>
  lab.rule({ mask: 'hash', table: `lake.${name}`, columns: 'email', to: 'group:analysts' })

/** A drop that leaves the files, as the reference catalog's does without `purgeRequested`. */
export async function dropped(lab, name) {
  const { body } = await ok(lab.etl.load(name))
  await ok(lab.etl.drop(name))
  return { ...body.metadata, file: body['metadata-location'] }
}
