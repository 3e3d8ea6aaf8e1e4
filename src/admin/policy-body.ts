// Reads a policy document a few rules at a time. At 100,000 that takes a second, in which other requests go on.
import { checkStructure } from '../iceberg/json-check.ts'
import {
  encodeJson,
  joinArray,
  joinObject,
  OPEN_ARRAY,
  OPEN_OBJECT,
  skipSpace,
  splitObject,
  splitRuns,
} from '../iceberg/json-scan.ts'
import { asJson, checkShape, invalid, parseBody, parseJson } from '../iceberg/request-body.ts'
import { LIMITS } from '../limits.ts'
import { type PolicyDocument, policyDocumentSchema, repeatedIds } from '../policy/document.ts'
import { type RuleSpec, ruleSchema } from '../policy/rule-spec.ts'
import { eachInSlices } from '../slices.ts'
import {
  describeIssues,
  isRecord,
  MOST_MISTAKES,
  type Problem,
  problem,
  requireAtMost,
} from '../validation.ts'

const RUN_BYTES = 64 * 1024

export const POLICY_BODY = { values: LIMITS.policyValues, read: readPolicyBody }

/** The same as checking `policyDocumentSchema`, within the limits on a whole policy. */
async function readPolicyBody(body: Buffer): Promise<PolicyDocument> {
  if (body[skipSpace(body, 0)] !== OPEN_OBJECT) return parseBody(policyDocumentSchema, body)
  const members = asJson(body, () => {
    checkStructure(body, LIMITS.policyValues)
    return splitObject(body)
  })
  const list = members.get('rules')
  const hasList = list?.[0] === OPEN_ARRAY
  const rest = parseJson(hasList ? Buffer.concat(joinObject(members.set('rules', encodeJson([])))) : body)
  if (isRecord(rest)) checkSizes(rest)
  const document = checkShape(policyDocumentSchema, rest)
  return hasList ? { ...document, rules: await readRules(list) } : document
}

/** Before the schema, which takes far longer over each value. */
function checkSizes({ attributes, tests }: Record<string, unknown>): void {
  requireAtMost(
    LIMITS.policyAttributes,
    'subjects, names and values in its attributes',
    countMembers(attributes),
  )
  if (!Array.isArray(tests)) return
  requireAtMost(LIMITS.policyTests, 'tests', tests.length)
  const lists = tests.filter(isRecord).flatMap((test) => Object.values(test))
  const names = lists.reduce<number>((count, each) => count + countMembers(each), 0)
  requireAtMost(LIMITS.policyTestNames, 'groups and columns in its tests', names)
}

/** At any depth. */
const countMembers = (value: unknown): number =>
  typeof value === 'object' && value !== null
    ? Object.values(value).reduce<number>((count, member) => count + 1 + countMembers(member), 0)
    : 0

function* itemsOf(list: Buffer): Generator<[index: number, item: unknown]> {
  const { runs, items } = asJson(list, () => splitRuns(list, RUN_BYTES))
  requireAtMost(LIMITS.policyRules, 'rules', items)
  let index = 0
  for (const run of runs) for (const item of parseJson(joinArray([run])) as unknown[]) yield [index++, item]
}

async function readRules(list: Buffer): Promise<RuleSpec[]> {
  const rules: RuleSpec[] = []
  const problems: Problem[] = []
  const namespaces = new Set<string>()
  let [filterText, nameParts] = [0, 0]
  await eachInSlices(itemsOf(list), ([index, item]) => {
    const { data: rule, error } = ruleSchema.safeParse(item, { reportInput: true })
    if (error) {
      problems.push(...describeIssues(error, ['rules', index]).slice(0, MOST_MISTAKES))
      if (problems.length >= MOST_MISTAKES) throw invalid(problems)
      return
    }
    rules.push(rule)
    filterText += rule.filter?.length ?? 0
    const scope = rule.table ?? rule.namespace ?? ''
    addParents(namespaces, scope)
    requireAtMost(LIMITS.policyNamespaces, 'different namespaces in its scopes', namespaces.size)
    for (const names of [[scope], rule.columns, rule.tag, rule.columnTags, rule.tableTags])
      for (const name of names ?? []) nameParts += countParts(name)
    requireAtMost(LIMITS.policyFilterText, 'characters in its filters', filterText)
    requireAtMost(LIMITS.policyNameParts, 'levels, columns, tags and wildcards in its rules', nameParts)
  })
  if (problems.length > 0) throw invalid(problems)
  const repeats = repeatedIds(rules).map(({ path, message }) => problem(path, message))
  if (repeats.length > 0) throw invalid(repeats)
  return rules
}

function addParents(namespaces: Set<string>, scope: string): void {
  const parent = scope.slice(0, Math.max(scope.lastIndexOf('.'), 0))
  if (parent && !namespaces.has(parent)) addParents(namespaces.add(parent), parent)
}

const countParts = (name: string): number => 1 + (name.match(/[.*]/g)?.length ?? 0)
