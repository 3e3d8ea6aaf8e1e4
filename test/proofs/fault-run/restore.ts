import { ok } from '../../support/client.ts'
import { admin, awaitHolds, insist } from './calls.ts'
import { requireAllow } from './tables.ts'

/** The store forgets the moves since the backup, so those tables are quarantined until an admin adopts them. */
export async function restoreAndAdopt({ cluster, tally }, tables) {
  await cluster.restore()
  const isFinal = ({ status }) => status === 403 || status === 404
  for (const table of tables) {
    for (const replica of cluster.replicas)
      await insist(cluster, 'ada', (ada) => ada.load(table.name()), { isFinal, replica })
  }
  await awaitHolds(cluster)
  for (const table of tables) {
    await insist(cluster, 'etl', (etl) => etl.load(table.name()))
    const records = (await ok(admin(cluster, 'GET', '/tables?state=all&limit=1000'))).body.items
    const as = `lake.${table.name()}`
    const former = records.find(
      ({ fingerprint, name, state }) => fingerprint === table.uuid && name !== as && state !== 'deleted',
    )
    if (former) {
      await ok(admin(cluster, 'POST', `/tables/${former.id}/adopt`, { as }))
      tally.count('tables adopted after the restore')
    }
    await requireAllow({ cluster, tally }, table)
  }
}
