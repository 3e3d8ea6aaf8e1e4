// Reads a policy document a rule at a time. At 100,000 rules that takes seconds, in which other requests go on.
import { checkStructure } from '../iceberg/json-check.ts'
import {
  encodeJson,
  joinObject,
  OPEN_ARRAY,
  OPEN_OBJECT,
  skipSpace,
  splitArray,
  splitObject,
} from '../iceberg/json-scan.ts'
import { asJson, checkShape, invalid, parseBody, parseJson } from '../iceberg/request-body.ts'
import { LIMITS } from '../limits.ts'
import {
  type PolicyDocument,
  policyDocumentSchema,
  type RuleSpec,
  repeatedIds,
  ruleSchema,
} from '../policy/rule-spec.ts'
import { eachInSlices } from '../slices.ts'
import { describeIssues, MOST_MISTAKES, type Problem, problem, requireAtMost } from '../validation.ts'

export const POLICY_BODY = { values: LIMITS.policyValues, read: readPolicyBody }

/** The same as checking `policyDocumentSchema`, within the limits on a whole policy. */
async function readPolicyBody(body: Buffer): Promise<PolicyDocument> {
  if (body[skipSpace(body, 0)] !== OPEN_OBJECT) return parseBody(policyDocumentSchema, body)
  const members = asJson(body, () => {
    checkStructure(body, LIMITS.policyValues)
    return splitObject(body)
  })
  const list = members.get('rules')
  if (list?.[0] !== OPEN_ARRAY) return parseBody(policyDocumentSchema, body)
  const rest = parseJson(Buffer.concat(joinObject(members.set('rules', encodeJson([])))))
  const document = checkShape(policyDocumentSchema, rest)
  return { ...document, rules: await readRules(asJson(list, () => splitArray(list))) }
}

async function readRules(items: readonly Buffer[]): Promise<RuleSpec[]> {
  requireAtMost(LIMITS.policyRules, 'rules', items.length)
  const rules: RuleSpec[] = []
  const problems: Problem[] = []
  const namespaces = new Set<string>()
  let [filterText, nameParts] = [0, 0]
  await eachInSlices(items.entries(), ([index, item]) => {
    const { data: rule, error } = ruleSchema.safeParse(parseJson(item), { reportInput: true })
    if (error) {
      problems.push(...describeIssues(error, ['rules', index]).slice(0, MOST_MISTAKES))
      if (problems.length >= MOST_MISTAKES) throw invalid(problems)
      return
    }
    rules.push(rule)
    filterText += rule.filter?.length ?? 0
    const scope = rule.table ?? rule.namespace ?? ''
    for (const { index: dot } of scope.matchAll(/\./g)) namespaces.add(scope.slice(0, dot))
    requireAtMost(LIMITS.policyNamespaces, 'different namespaces in its scopes', namespaces.size)
    for (const name of [scope, ...(rule.columns ?? [])]) nameParts += name.split(/[.*]/).length
    requireAtMost(LIMITS.policyFilterText, 'characters in its filters', filterText)
    requireAtMost(LIMITS.policyNameParts, 'levels, columns and wildcards in its rules', nameParts)
  })
  if (problems.length > 0) throw invalid(problems)
  const repeats = repeatedIds(rules).map(({ path, message }) => problem(path, message))
  if (repeats.length > 0) throw invalid(repeats)
  return rules
}
