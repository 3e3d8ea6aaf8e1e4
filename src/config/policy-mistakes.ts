// Says what is wrong with a policy document, and what was probably meant.
import type { z } from 'zod'
import { ACTIONS, NAMED_MASKS, type RuleSpec, writtenFields } from '../policy/rule-spec.ts'
import { describeIssues, type Problem } from '../validation.ts'
import { closest } from '../wording.ts'

const DOCUMENT_KEYS = ['version', 'roles', 'rules']
export const RULE_KEYS = Object.keys(writtenFields.shape)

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

/** What is valid, but seldom what its author wants. */
export function* doubtsAbout(
  rule: RuleSpec,
  roles: ReadonlySet<string>,
): Generator<[field: string, doubt: string]> {
  if (rule.follow === 'name' && (rule.mask || rule.filter)) {
    const kind = rule.mask ? 'mask' : 'filter'
    const doubt = `has follow: name, so a rename leaves this ${kind} behind and exposes the data. Remove follow.`
    yield ['follow', doubt]
  }
  for (const field of ['to', 'except', 'columns'] as const) {
    for (const value of rule[field] ?? []) {
      if (/,\s|,(user|group|role|engine):/.test(value) || (field === 'columns' && value.includes(','))) {
        const kind = field === 'columns' ? 'column' : 'subject'
        yield [field, `names the single ${kind} "${value}". For several, write [${value}].`]
      }
      const role = field !== 'columns' && value.startsWith('role:') ? value.slice('role:'.length) : undefined
      if (role === undefined || roles.has(role)) continue
      const hint = didYouMean(role, [...roles]) ?? 'It matches nobody until it is defined.'
      yield [field, `names role ${role}, which these files do not define. ${hint}`]
    }
  }
}

function hintFor(issue: z.core.$ZodIssue, path: readonly PropertyKey[]): string | undefined {
  const { input } = issue
  const field = path.findLast((step) => typeof step === 'string')
  if (issue.code === 'unrecognized_keys') {
    const [key, known] = [String(path.at(-1)), path.length === 1 ? DOCUMENT_KEYS : RULE_KEYS]
    if (path.length === 1 && RULE_KEYS.includes(key)) return 'A rule goes in a list under "rules:".'
    return path.length > 3 ? undefined : (didYouMean(key, known) ?? `The keys are ${known.join(', ')}.`)
  }
  if (path.length === 0) return 'A policy file has "rules:" and "roles:" at its top.'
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
  if (issue.code === 'invalid_format' && isSubject && typeof input === 'string') {
    const [kind = '', ...name] = input.split(':')
    if (name.length === 0)
      return `Did you mean ${closest(kind, ['everyone']) ?? `user:${kind} or group:${kind}`}?`
    const meant = closest(kind, ['user', 'group', 'role', 'engine'])
    return meant && meant !== kind ? `Did you mean ${meant}:${name.join(':')}?` : undefined
  }
  return undefined
}

function didYouMean(word: string, known: readonly string[]): string | undefined {
  const synonym = SYNONYMS.get(word.toLowerCase())
  const meant = synonym && known.includes(synonym) ? synonym : closest(word, known)
  return meant && `Did you mean ${meant}?`
}
