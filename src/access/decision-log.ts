import type { Context } from '../cluster/context.ts'
import { formatName, type Target } from '../policy/names.ts'
import type { Rule } from '../policy/rule.ts'

export interface DecisionRecord {
  readonly actor: string
  /** The engine through which the user asked. */
  readonly engine?: string
  readonly action: string
  readonly target: Target
  readonly columns?: readonly string[]
  readonly allowed: boolean
  readonly rules: readonly Rule[]
  readonly version: number
}

export function logDecision(
  { config, log, metrics }: Context,
  { actor, engine, action, target, columns, allowed, rules, version }: DecisionRecord,
): void {
  metrics.decisions.inc({ action, engine: engine ?? '', result: allowed ? 'allow' : 'deny' })
  const { decisions } = config.log
  if (decisions === 'none' || (decisions === 'denied' && allowed)) return
  const ids = rules.map(({ id }) => id)
  log.info(
    {
      user: actor,
      [target.type]: formatName(target.name),
      engine,
      action,
      columns,
      allowed,
      version,
      rules: ids,
    },
    'decision',
  )
}
