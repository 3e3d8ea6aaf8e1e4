import { z } from 'zod'
import type { Context } from '../cluster/context.ts'
import type { EngineConfig } from '../config/engines.ts'

export const engineStatusSchema = z.object({
  name: z.string(),
  kind: z.enum(['ranger', 'opa', 'plan']),
  /** Only a `ranger` engine can be behind or silent: the others ask on every query. */
  state: z.enum(['current', 'behind', 'silent', 'idle', 'suspended']),
  suspended: z.boolean(),
  policyVersion: z.int(),
  instances: z.array(
    z.object({ plugin: z.string(), version: z.int(), live: z.boolean(), liveUntil: z.iso.datetime() }),
  ),
})

export type EngineStatus = z.output<typeof engineStatusSchema>

export async function engineStatus(context: Context, engine: EngineConfig): Promise<EngineStatus> {
  const seen = engine.kind === 'ranger' ? await context.confirmations.instancesOf(engine) : []
  const { suspended, version } = context.replica.current()
  const live = seen.filter((instance) => instance.live)
  const state = (): EngineStatus['state'] => {
    if (suspended.has(engine.name)) return 'suspended'
    if (engine.kind === 'ranger' && live.length === 0) return engine.ephemeral ? 'idle' : 'silent'
    return live.some((instance) => instance.version < version) ? 'behind' : 'current'
  }
  return {
    name: engine.name,
    kind: engine.kind,
    state: state(),
    suspended: suspended.has(engine.name),
    policyVersion: version,
    instances: seen.map((instance) => ({ ...instance, liveUntil: instance.liveUntil.toISOString() })),
  }
}
