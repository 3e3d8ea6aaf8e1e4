import type { Context } from '../cluster/context.ts'
import { formatName } from '../policy/names.ts'
import type { Verdict } from './authorize.ts'

interface Circumstances {
  readonly actor: string
  /** The engine through which the user asked. */
  readonly engine: string | undefined
  readonly columns: readonly string[] | undefined
  readonly version: number
}

export function logDecision(
  { config, log, metrics }: Context,
  { action, target, allowed, rules, isFiltered: filtered }: Verdict,
  { actor, engine, columns, version }: Circumstances,
): void {
  metrics.decisions.inc({ action, engine: engine ?? '', result: allowed ? 'allow' : 'deny' })
  const { decisions } = config.log
  if (decisions === 'none' || (decisions === 'denied' && allowed)) return
  const [name, ids] = [formatName(target.name), rules.map(({ id }) => id)]
  const line = {
    user: actor,
    [target.type]: name,
    engine,
    action,
    columns,
    allowed,
    filtered,
    version,
    rules: ids,
  }
  log.info(line, 'decision')
}
