import { z } from 'zod'
import type { Policy } from '../policy/policy.ts'
import { resolve } from '../policy/resolve.ts'
import type { Rule } from '../policy/rule.ts'
import { parseTableName } from '../policy/scope/scope.ts'
import { RULE_KINDS, ruleText } from './rule-text.ts'

export const ruleSearchSchema = z.object({
  table: z.string().optional().describe('Only rules whose scope covers this name'),
  kind: z.enum(RULE_KINDS).optional(),
  search: z.string().max(1000).optional().describe('Words that must all be in the rule or its description'),
})

export function searchRules(policy: Policy, { table, kind, search }: z.output<typeof ruleSearchSchema>) {
  const words = search?.toLowerCase().match(/\S+/g)
  const mentionsAll = ({ stored }: Rule) => {
    const text = `${ruleText(stored)} ${stored.description ?? ''}`.toLowerCase()
    return words?.every((word) => text.includes(word))
  }
  const rules = table ? resolve({ policy }, parseTableName(table)).written : [...policy.rules.values()]
  return rules.filter((rule) => (!kind || rule.kind === kind) && (!words || mentionsAll(rule)))
}
