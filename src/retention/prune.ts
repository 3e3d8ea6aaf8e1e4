// Applies `retention`. Nothing is removed that it does not ask for.

import type { Context } from '../cluster/context.ts'
import { readHead } from '../store/read.ts'
import { readWatermark } from '../store/watermark.ts'
import { pruneDormant } from './dormant.ts'
import { keepsUndelivered, nextWatermark, pruneHistory } from './history.ts'
import { pruneReads } from './reads.ts'
import { commonRevision, hasEarlierReplicas } from './replicas.ts'
import { Run } from './run.ts'
import { pruneTombstones } from './tombstones.ts'

export interface Pruned {
  readonly removed: Run['removed']
  /** Undefined while history is whole. */
  readonly historyStart: Date | undefined
  /** Why less went than `retention` may lead one to expect. */
  readonly notes: string[]
}

export async function prune(context: Context, actor: string, { dryRun = false } = {}): Promise<Pruned> {
  const { db, ledger, config } = context
  const { history, dormant, reads } = config.retention
  const run = new Run(context, actor, dryRun)
  const notes: string[] = []
  await ledger.catchUp()
  const { now } = await readHead(db)
  let start = await readWatermark(db)

  if (history === undefined && dormant === undefined)
    notes.push('Neither retention.history nor retention.dormant is set, so everything is kept but old reads.')
  if (dormant !== undefined) {
    const cutoff = new Date(now - dormant)
    const obstacle = await whyCopiesStay(context, cutoff, start?.at)
    if (obstacle) notes.push(obstacle)
    else await pruneDormant(context, run, cutoff)
  }
  if (history !== undefined) {
    // History is what shows that a name is dormant, or cooling down.
    const cutoff = new Date(now - Math.max(history, dormant ?? 0, config.holds.cooldown))
    const common = await commonRevision(context)
    start = await nextWatermark(db, cutoff, common)
    if (start) await pruneHistory(context, run, start)
    if (start) await pruneTombstones(context, run, start, common)
    if (start && start.at < cutoff) notes.push('Some history stays, since a replica has yet to read it.')
    if (start && (await keepsUndelivered(context, start)))
      notes.push('Some changes stay, since a webhook has yet to deliver them.')
  }
  await pruneReads(context, run, new Date(now - reads))
  return { removed: run.removed, historyStart: start?.at, notes }
}

async function whyCopiesStay(
  { db }: Context,
  cutoff: Date,
  historyStart?: Date,
): Promise<string | undefined> {
  if (historyStart && historyStart > cutoff)
    return 'Copies stay, since the history that is left is too short to show that their names are dormant.'
  // It would give a dropped table's folder to the next table of that name, taking the copies to be there still.
  if (await hasEarlierReplicas(db)) return 'Copies stay until every replica of the last release has stopped.'
  return undefined
}
