// What the other replicas still need.
import { and, gt, lt, min, ne } from 'drizzle-orm'
import type { Context } from '../cluster/context.ts'
import { FIRST_FORMAT } from '../cluster/formats.ts'
import { FORGET_AFTER_MS } from '../store/replicas.ts'
import { replicas } from '../store/schema/cluster.ts'
import { type Database, fromNow } from '../store/store.ts'

const mayReturn = () => gt(replicas.leaseUntil, fromNow(-FORGET_AFTER_MS))

/** A replica of a release without the archive would give a table a tombstone's folder, and recall nothing. */
export async function hasEarlierReplicas(db: Database): Promise<boolean> {
  return (await db.$count(replicas, and(lt(replicas.format, FIRST_FORMAT.archive), mayReturn()))) > 0
}

/** A revision that every replica has. This one's row is left out, since no write waits for it to be current. */
export async function commonRevision({ db, ledger, replica }: Context): Promise<number> {
  const own = ledger.snapshot.revision
  const [row] = await db
    .select({ revision: min(replicas.revision) })
    .from(replicas)
    .where(and(ne(replicas.id, replica.id), mayReturn()))
  return Math.min(own, row?.revision ?? own)
}
