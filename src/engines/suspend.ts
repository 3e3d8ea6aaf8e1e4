import type { Context } from '../cluster/context.ts'
import type { EngineConfig } from '../config/engines.ts'
import { findNamed } from '../errors.ts'

/** Renames do not wait for a suspended engine. In return it gets no tables, so its stale rules open nothing. */
export async function setSuspended(
  context: Context,
  actor: string,
  name: string,
  isSuspended: boolean,
): Promise<EngineConfig> {
  const engine = findNamed(context.config.engines, name, 'engine')
  await context.ledger.write({ actor, trigger: isSuspended ? 'suspend' : 'resume' }, (draft) => {
    if (draft.snapshot.suspended.has(name) !== isSuspended) draft.suspend(name, isSuspended)
  })
  await context.replica.publish(context.hangUp)
  return engine
}
