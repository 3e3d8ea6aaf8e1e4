import type { EngineConfig } from '../config/engines.ts'
import { unavailable } from '../errors.ts'
import { formatName, type Name } from '../policy/names.ts'
import type { Context } from './context.ts'
import { type Deadline, pollUntil } from './wait.ts'

/**
 * An engine loads a table before it checks its user. Holding the load back until the engine has the name's
 * newest restrictions means that the check cannot use older ones.
 */
export async function passFence(
  { replica, confirmations }: Context,
  engine: EngineConfig,
  name: Name,
  limit: Deadline,
): Promise<void> {
  const isCurrent = async () => {
    if (replica.current().suspended.has(engine.name)) {
      throw unavailable(`Engine ${engine.name} is suspended, and gets no tables until an admin resumes it.`)
    }
    if (engine.kind !== 'ranger') return true
    const needed = replica.current().tightenedAt(name)
    return (
      (await confirmations.hasConfirmed(engine, needed)) && needed === replica.current().tightenedAt(name)
    )
  }
  if (await pollUntil(isCurrent, limit)) return
  throw unavailable(
    `Engine ${engine.name} has not confirmed the newest rules on ${formatName(name)}. Check that its Ranger plugin is polling Holdfast.`,
  )
}
