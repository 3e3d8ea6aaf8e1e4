import type { Context } from '../../cluster/context.ts'
import type { Snapshot } from '../../cluster/snapshot.ts'
import type { Config } from '../../config/config.ts'
import { isRangerEngine } from '../../config/engines.ts'
import { rulesMadeStricter } from '../../engines/ranger/compile/stricter.ts'
import type { FindingDetail } from '../../policy/finding.ts'
import { ruleText } from '../rule-text.ts'
import { stricterInPlanEngines } from './plan-engines.ts'

// This check compiles each feed, so its result is kept until the feeds change, which takes a version.
const remembered = new WeakMap<Snapshot, { version: number; found: Promise<FindingDetail[]> }>()

/** The rules and tables that a Ranger plugin or a `plan` engine cannot be given exactly. */
export function stricterInFeeds({ config, replica }: Context): Promise<FindingDetail[]> {
  const snapshot = replica.current()
  const known = remembered.get(snapshot)
  if (known?.version === snapshot.version) return known.found
  const found = check(config, snapshot)
  remembered.set(snapshot, { version: snapshot.version, found })
  return found
}

async function check(config: Config, snapshot: Snapshot): Promise<FindingDetail[]> {
  const { engines, catalogs } = config
  const found: FindingDetail[] = []
  for (const engine of engines.filter(isRangerEngine)) {
    for (const { ruleId, sentence, table } of await rulesMadeStricter(engine, snapshot, catalogs)) {
      const rule = snapshot.policy.rules.get(ruleId)
      found.push({
        subject: engine.name,
        sentence,
        fix: `${table ? 'Copy the data to a table whose columns Ranger can name' : 'Write the rule so that Ranger can say it'}: see docs/engines/ranger-feed.md.`,
        samples: rule ? [ruleText(rule.stored)] : [],
      })
    }
  }
  return found.concat(await stricterInPlanEngines(config, snapshot))
}
