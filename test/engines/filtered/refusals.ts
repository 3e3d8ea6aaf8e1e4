import { expect, test } from 'vitest'
import { ok } from '../../support/client.ts'
import { LATEST_ROWS, ORDERS } from './readers.ts'

/** `way` is how the client finds its files: by `manifests` or by `plans`. */
export function maxScanTests(lake, client, way) {
  /** A replica with an empty cache, which rewrites at most half of the table for one scan. */
  async function thriftyReplica() {
    const { metadata } = (await ok(lake.lab.direct.load(lake.request(ORDERS).table))).body
    const { summary } = metadata.snapshots.find(
      (each) => each['snapshot-id'] === metadata['current-snapshot-id'],
    )
    return lake.replica({ filteredReads: { maxScan: `${Math.floor(summary['total-files-size'] / 2000)}KB` } })
  }

  test('shows why a scan past maxScan is refused, and reads the table once it is not', async () => {
    const { url } = await thriftyReplica()
    await expect(lake.ask(client, ORDERS, url)).rejects.toThrow(/filteredReads\.maxScan allows.*trino/s)
    await lake.expectAsTrino(client, [ORDERS])
  })

  if (way === 'plans') {
    test('answers a selective query on a table that is past maxScan', async () => {
      const { url } = await thriftyReplica()
      expect(await lake.ask(client, LATEST_ROWS, url)).toEqual(lake.expectedOf(client, LATEST_ROWS))
    })
  }
}
