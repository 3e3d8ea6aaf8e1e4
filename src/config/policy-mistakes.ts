// Says what is wrong with a policy document, and what was probably meant.
import type { z } from 'zod'
import { ATTRIBUTE_NAME } from '../policy/filter/parse.ts'
import { ACTIONS, NAMED_MASKS, writtenFields } from '../policy/rule-spec.ts'
import { testFields } from '../policy/test-spec.ts'
import { describeIssues, type Problem } from '../validation.ts'
import { closest } from '../wording.ts'

export const DOCUMENT_KEYS = ['version', 'roles', 'attributes', 'rules', 'tests']
export const RULE_KEYS = Object.keys(writtenFields.shape)
export const TEST_KEYS = Object.keys(testFields.shape)

const SUBJECT_KINDS = ['user', 'group', 'role', 'engine']

// Words from SQL and Ranger.
const SYNONYMS = new Map(
  Object.entries({
    select: ['read'],
    write: ['insert', 'update', 'delete'],
    nullify: ['null'],
    hash: ['sha256', 'md5'],
    allow: ['grant'],
    to: ['users', 'groups', 'subjects', 'principals', 'for'],
    namespace: ['schema', 'database', 'catalog'],
    filter: ['where'],
    id: ['name'],
    rules: ['policies'],
    expires: ['until', 'expiry'],
    allowed: ['expect', 'expected'],
    clear: ['unmasked', 'visible'],
  }).flatMap(([word, others]) => others.map((other) => [other, word])),
)

export function mistakesOf(error: z.ZodError): Problem[] {
  return error.issues.flatMap((issue) =>
    describeIssues({ ...error, issues: [issue] }).map(({ path, text }) => {
      const hint = hintFor(issue, path)
      return { path, text: hint ? `${text}. ${hint}` : text }
    }),
  )
}

function hintFor(issue: z.core.$ZodIssue, path: readonly PropertyKey[]): string | undefined {
  const { input } = issue
  const field = path.findLast((step) => typeof step === 'string')
  if (issue.code === 'unrecognized_keys') {
    const key = String(path.at(-1))
    const known = path.length === 1 ? DOCUMENT_KEYS : path[0] === 'tests' ? TEST_KEYS : RULE_KEYS
    if (path.length === 1 && RULE_KEYS.includes(key)) return 'A rule goes in a list under "rules:".'
    return path.length > 3 ? undefined : (didYouMean(key, known) ?? `The keys are ${known.join(', ')}.`)
  }
  if (path.length === 0) return 'A policy file has "rules:" and "roles:" at its top.'
  if (path[0] === 'attributes') return hintForAttributes(issue, path)
  if (path[0] === 'tests' && issue.code === 'invalid_type' && issue.expected === 'boolean')
    return `Write ${String(field)}: true or ${String(field)}: false.`
  if (input === null)
    return field === 'mask' ? 'For NULL, write nullify.' : 'Give it a value, or remove the line.'
  if (issue.code === 'invalid_value' && typeof input === 'string') {
    if (input.includes(',')) return `For several, write [${input}].`
    const known = field === 'allow' || field === 'deny' ? [...ACTIONS, 'all'] : issue.values.map(String)
    return didYouMean(input, known)
  }
  if (field === 'mask' && typeof input === 'string') return didYouMean(input, NAMED_MASKS)
  if (issue.code === 'invalid_type' && issue.expected === 'string' && input !== undefined) {
    const [pair] = typeof input === 'object' && !Array.isArray(input) ? Object.entries(input) : []
    if (pair) return `Write ${pair.join(':')}, with no space after the colon.`
    return Array.isArray(input) ? 'It takes one value: write a rule for each.' : 'Put it in quotes.'
  }
  const isSubject = path[0] === 'roles' || field === 'to' || field === 'except'
  return issue.code === 'invalid_format' && isSubject && typeof input === 'string'
    ? likelySubject(input)
    : undefined
}

function hintForAttributes(issue: z.core.$ZodIssue, path: readonly PropertyKey[]): string | undefined {
  const key = String(path.at(-1))
  const shape = 'Write each as group:sales: { regions: [eu, uk] }.'
  if (issue.code !== 'invalid_key')
    return issue.code === 'invalid_type' && path.length < 3 ? shape : undefined
  if (path.length === 2) return SUBJECT_KINDS.includes(key) ? shape : likelySubject(key)
  const plain = key.replace(/^user\./i, '').replace(/\W+/g, '_')
  return ATTRIBUTE_NAME.test(plain) ? `Did you mean ${plain}?` : undefined
}

function likelySubject(written: string): string | undefined {
  const [kind = '', ...name] = written.split(':')
  if (name.length === 0)
    return `Did you mean ${closest(kind, ['everyone']) ?? `user:${kind} or group:${kind}`}?`
  const meant = closest(kind, SUBJECT_KINDS)
  return meant && meant !== kind ? `Did you mean ${meant}:${name.join(':')}?` : undefined
}

export function didYouMean(word: string, known: readonly string[]): string | undefined {
  const synonym = SYNONYMS.get(word.toLowerCase())
  const meant = synonym && known.includes(synonym) ? synonym : closest(word, known)
  return meant && `Did you mean ${meant}?`
}
