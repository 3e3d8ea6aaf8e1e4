// What is valid in policy files, but seldom what its author wants.
import type { PolicyDocument } from '../policy/document.ts'
import { parseFilter } from '../policy/filter/parse.ts'
import { attributesIn } from '../policy/filter/tree.ts'
import type { PlannedEntry } from '../policy/plan/apply.ts'
import { isQuoted, type RuleSpec } from '../policy/rule-spec.ts'
import { matchesGlob } from '../policy/scope/glob.ts'
import { parseColumn } from '../policy/scope/scope.ts'
import { didYouMean } from './policy-mistakes.ts'

interface Remark {
  readonly field?: string
  readonly text: string
  /** The value that it is about, as it is written. */
  readonly value?: string
  /** It says that the files lack something, which the API or another source may have. */
  readonly isAboutAbsence?: boolean
}

export type Doubt = Remark & Pick<PlannedEntry, 'kind' | 'id'>

/** The names that the files define. */
interface Defined {
  readonly roles: ReadonlySet<string>
  readonly attributes: ReadonlySet<string>
  readonly columnTags: ReadonlySet<string>
  readonly tableTags: ReadonlySet<string>
}

export function* doubtsAbout(policy: PolicyDocument): Generator<Doubt> {
  const defined = definedIn(policy)
  for (const [id, members] of Object.entries(policy.roles))
    for (const remark of members.flatMap((member) => aboutSubject(member, defined)))
      yield { ...remark, kind: 'role', id }
  for (const id of Object.keys(policy.attributes ?? {}))
    for (const remark of aboutSubject(id, defined, 'Give each its own entry.'))
      yield { ...remark, kind: 'attributes', id }
  for (const rule of policy.rules)
    for (const remark of aboutRule(rule, defined)) yield { ...remark, kind: 'rule', id: rule.id }
}

function definedIn({ roles, attributes = {}, rules }: PolicyDocument): Defined {
  const tagsOf = (some: RuleSpec[]) => new Set(some.flatMap(({ tag = [] }) => tag))
  const names = Object.values(attributes).flatMap((values) => Object.keys(values))
  return {
    roles: new Set(Object.keys(roles)),
    attributes: new Set(names.map((name) => name.toLowerCase())),
    columnTags: tagsOf(rules.filter(({ columns }) => columns)),
    tableTags: tagsOf(rules.filter(({ columns }) => !columns)),
  }
}

function* aboutRule(rule: RuleSpec, defined: Defined): Generator<Remark> {
  if (rule.follow === 'name' && (rule.mask || rule.filter || rule.tag)) {
    const kind = rule.mask ? 'mask' : rule.filter ? 'filter' : 'tag'
    const text = `has follow: name, so a rename leaves this ${kind} behind and exposes the data. Remove follow.`
    yield { field: 'follow', text }
  }
  for (const field of ['to', 'except'] as const)
    for (const subject of rule[field] ?? [])
      for (const remark of aboutSubject(subject, defined)) yield { ...remark, field }
  for (const field of ['columns', 'tag', 'columnTags', 'tableTags'] as const) {
    for (const value of rule[field] ?? []) {
      const remark =
        aboutSpelling(value, field === 'columns' ? 'column' : 'tag') ??
        (field === 'columnTags' || field === 'tableTags' ? aboutTag(value, field, defined) : undefined)
      if (remark) yield { ...remark, field }
    }
  }
  for (const name of rule.filter ? attributesIn(parseFilter(rule.filter)) : []) {
    if (defined.attributes.has(name)) continue
    const hint = didYouMean(name, [...defined.attributes]) ?? 'Add it under "attributes:".'
    const text = `reads user.${name}, which these files give nobody, so it matches no rows. ${hint}`
    yield { field: 'filter', text, isAboutAbsence: true }
  }
}

function aboutSubject(value: string, { roles }: Defined, fix?: string): Remark[] {
  // A directory's names have commas too: group:cn=interns,ou=people.
  if (/,\s*(user|group|role|engine):/.test(value) || /,(?!\s*\w+=)/.test(value)) {
    const prefix = value.slice(0, value.indexOf(':') + 1)
    const parts = value.split(',').flatMap((part) => part.trim() || [])
    const meant = parts.map((part) =>
      /^(everyone$|(user|group|role|engine):)/.test(part) ? part : prefix + part,
    )
    return [
      {
        value,
        text: `names the single subject "${value}". ${fix ?? `For several, write [${meant.join(', ')}].`}`,
      },
    ]
  }
  const role = value.slice('role:'.length)
  if (!value.startsWith('role:') || roles.has(role)) return []
  const hint = didYouMean(role, [...roles]) ?? 'It matches nobody until it is defined.'
  return [{ text: `names role ${role}, which these files do not define. ${hint}`, isAboutAbsence: true }]
}

function aboutSpelling(value: string, noun: string): Remark | undefined {
  if (isQuoted(value)) return undefined
  if (value.includes(','))
    return { value, text: `names the single ${noun} "${value}". For several, write [${value}].` }
  if (/^\u00a0|\u00a0$/.test(value))
    return {
      value,
      text: `names the ${noun} "${value}", which starts or ends with a no-break space. Remove it.`,
    }
  return undefined
}

function aboutTag(tag: string, field: 'columnTags' | 'tableTags', defined: Defined): Remark | undefined {
  const glob = parseColumn(tag)
  const isAmong = (tags: ReadonlySet<string>) =>
    tags.has(tag) || [...tags].some((each) => matchesGlob(glob, each))
  if (isAmong(defined[field])) return undefined
  const [noun, other] =
    field === 'columnTags' ? (['column', 'tableTags'] as const) : (['table', 'columnTags'] as const)
  const hint = isAmong(defined[other])
    ? `Did you mean ${other}?`
    : (didYouMean(tag, [...defined[field]]) ?? 'It restricts nothing until one has it.')
  return { text: `selects the tag ${tag}, which these files give no ${noun}. ${hint}`, isAboutAbsence: true }
}
