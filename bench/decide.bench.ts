// One decision, in process, at 100,000 rules and at 1,000.

import { Snapshot } from '../src/cluster/snapshot.ts'
import { decide } from '../src/policy/decide.ts'
import { tableTarget } from '../src/policy/names.ts'
import { userPrincipal } from '../src/policy/policy.ts'
import { resolve } from '../src/policy/resolve.ts'
import { ruleSchema } from '../src/policy/rule-spec.ts'
import { fillerRules, inPairs, report } from './fixtures.ts'

const DECISIONS = 200_000
const principal = userPrincipal('ada', ['g1', 'g3', 'g50'], 'engine')

/** Asks about `tables` different tables, spread evenly over the policy. */
function decisionTime(rules: number, tables: number): () => Promise<number> {
  const snapshot = new Snapshot()
  const edits = fillerRules(rules).map((rule) => {
    const after = { ...ruleSchema.parse(rule), origin: 'api' as const }
    return { version: 1, kind: 'rule' as const, key: rule.id, after }
  })
  snapshot.apply({ revision: 1, version: 1, edits, tables: [], holds: [] })
  const targets = Array.from({ length: tables }, (_, position) => {
    const index = (position * 7919) % rules
    return tableTarget(['lake', `n${Math.floor(index / 100)}`, `t${index}${index % 10 === 0 ? '_x' : ''}`])
  })
  return async () => {
    let allowed = 0
    const start = performance.now()
    for (let done = 0; done < DECISIONS; done += tables) {
      for (const target of targets)
        if (decide(resolve(snapshot, target), principal, 'select').allowed) allowed++
    }
    if (allowed === 0) throw new Error('No decision allowed anything, so the rules were not reached.')
    return ((performance.now() - start) * 1000) / DECISIONS
  }
}

report(
  'a decision on one of 1,000 tables, at 100,000 rules against 1,000',
  'µs',
  await inPairs(9, decisionTime(100_000, 1000), decisionTime(1000, 1000)),
)
