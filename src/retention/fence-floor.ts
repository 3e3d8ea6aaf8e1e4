// The fence remembers, for each name, the version that last tightened it. Once every engine has a version, one mark
// on every name stands for all that came before it, in memory and at start-up. That is only ever stricter.

import { and, desc, eq, gt } from 'drizzle-orm'
import type { Context } from '../cluster/context.ts'
import { isRangerEngine } from '../config/engines.ts'
import { EVERY_NAME, tighteningKey } from '../store/delta.ts'
import { readFloor } from '../store/read.ts'
import { policyEdits } from '../store/schema/policy.ts'
import type { Database } from '../store/store.ts'

/** The newest marks stay as they are, so that an engine which restarts a little behind loses few tables. */
const MARKS_KEPT = 1000
/** No write logs an edit at this position. */
const FLOOR_POSITION = -1

export async function raiseFenceFloor(context: Context): Promise<void> {
  const { db, ledger } = context
  const { version, kind } = policyEdits
  const floor = await readFloor(db)
  const [next] = await db
    .select({ version })
    .from(policyEdits)
    .where(and(eq(kind, 'tighten'), gt(version, floor)))
    .orderBy(desc(version))
    .offset(MARKS_KEPT)
    .limit(1)
  const rises = next !== undefined && (await isConfirmed(context, next.version))
  if (rises) await moveFloor(db, floor, next.version)
  // The store may have been restored since, and an engine cannot confirm a version that is no more.
  const { snapshot } = ledger
  snapshot.tightenings.raiseFloor(Math.min(rises ? next.version : floor, snapshot.version))
}

async function isConfirmed({ config, confirmations, ledger }: Context, version: number): Promise<boolean> {
  const engines = config.engines
    .filter(isRangerEngine)
    .filter(({ name }) => !ledger.snapshot.suspended.has(name))
  for (const engine of engines) if (!(await confirmations.hasConfirmed(engine, version))) return false
  return true
}

/** It is an ordinary edit in the log, where a replica of the last release finds it too. */
function moveFloor(db: Database, from: number, to: number): Promise<void> {
  const { version, position } = policyEdits
  const mark = { kind: 'tighten', key: tighteningKey(EVERY_NAME), after: EVERY_NAME }
  return db.transaction(async (tx) => {
    await tx
      .insert(policyEdits)
      .values({ ...mark, version: to, position: FLOOR_POSITION })
      .onConflictDoNothing()
    await tx.delete(policyEdits).where(and(eq(version, from), eq(position, FLOOR_POSITION)))
  })
}
