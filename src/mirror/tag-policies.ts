// A tag service's policies, as restrictions by tag on the mirror's catalogs.
import type { Area } from '../policy/guard.ts'
import { fold, formatLevel } from '../policy/names.ts'
import type { MirrorContext, PolicyContext } from './context.ts'
import { isAny, type RuleScope } from './coverage.ts'
import { effectsOf, type Restriction } from './effects.ts'
import { mentionsOf } from './expressions.ts'
import { isOnTags, type RangerPolicy, resourcesOf, restricts, tagsNamedBy } from './ranger-policy.ts'
import { isPlainTag, type Tagged, translateTag } from './tag-entries.ts'
import { doubtfulPrefix, forService } from './tag-items.ts'
import { emptyDraft, KINDS, type PolicyDraft, type ScopedRestriction } from './translate-policy.ts'

export const ALLOW_BY_TAG = 'A tag only ever restricts, so what it allows by tag gives nothing.'

/**
 * Drafts for the tag policies among `enabled`, and for the tags that they restrict by. Any other tag would only stop
 * renames, so it is left out unless `keepsEveryTag`.
 */
export function translateTags(
  context: MirrorContext,
  enabled: readonly RangerPolicy[],
  keepsEveryTag: boolean,
): PolicyDraft[] {
  const policies = enabled.filter(isOnTags)
  const named = new Set(policies.filter(restricts).flatMap(tagsNamedBy))
  const tags = enabled.flatMap((entry) =>
    entry.tag !== undefined && (keepsEveryTag || named.has(entry.tag))
      ? translateTag(context, entry, entry.tag)
      : [],
  )
  const drafts = policies.map((policy) => translateTagPolicy(context, policy, tags))
  const selected = new Set(drafts.flatMap(({ policy, tagRules }) => (tagRules[0] ? tagsNamedBy(policy) : [])))
  if (new Set(policies.flatMap(({ service }) => service ?? [])).size > 1) {
    for (const { notes } of drafts.filter(({ restrictions }) => restrictions.length > 0))
      notes.add('The file does not say which of its tag services applies, so all of them restrict.')
  }
  return [
    ...drafts,
    ...tags.filter(({ tag }) => keepsEveryTag || selected.has(tag)).map(({ draft }) => draft),
  ]
}

function translateTagPolicy(
  shared: MirrorContext,
  policy: RangerPolicy,
  tags: readonly Tagged[],
): PolicyDraft {
  const own = forService(policy, shared.service)
  const names = tagsNamedBy(policy)
  const tagged = tags.filter(({ tag }) => names.some((name) => fold(name) === fold(tag)))
  const differences = new Set<string>()
  const context: PolicyContext = { ...shared, note: (sentence) => differences.add(sentence) }
  // Its allows matter only as the exceptions to "deny all other accesses".
  const restricting = own.isDenyAllElse ? own : { ...own, policyItems: [], allowExceptions: [] }
  const { restrictions } = effectsOf(context, restricting)
  const named = restrictions.flatMap((restriction) =>
    tagged.flatMap(({ scopes }) => scopes.flatMap((where) => onTagged(context, own, restriction, where))),
  )
  if (policy.zoneName) context.note('It restricts by tag outside its security zone too.')
  for (const { tag, scopes, draft } of tagged) {
    if (scopes.length > 0 && !names.includes(tag))
      context.note(`Tags have no case here, so it restricts what carries ${tag} too.`)
    for (const note of draft.notes) context.note(`Tag ${tag}: ${note}`)
  }

  const isReadable = names.every(isPlainTag) && !resourcesOf(policy).some(({ tag }) => tag?.isExcludes)
  const whyUnknown = restricts(policy) && whyUnmirrored(shared, policy, isReadable, tagged)
  // Ranger puts a conditional deny, EXPIRES_ON, in every tag service. It differs in nothing until the tag is used.
  const isIdle = !whyUnknown && named.length === 0 && differences.size > 0
  const isWritten = isReadable && !isIdle && restrictions.length > 0
  const areas = tagged.flatMap((each) => each.areas).filter((area) => own.policyType !== 2 || isWhole(area))
  const draft: PolicyDraft = {
    ...emptyDraft(policy),
    restrictions: isWritten ? named : [],
    tagRules: isWritten ? restrictions.flatMap((each) => byTag(shared, own, each, names)) : [],
    isUnmirrored: Boolean(whyUnknown),
    guard: {
      kind: KINDS[policy.policyType] ?? 'deny',
      grants: false,
      mentions: mentionsOf(own),
      areas: isWritten ? areas : [],
      tags: names,
    },
  }
  if (whyUnknown) draft.notes.add(whyUnknown)
  if (isWritten) for (const sentence of differences) draft.notes.add(sentence)
  if (own.policyItems.length > 0) draft.notes.add(ALLOW_BY_TAG)
  if (restrictions.length === 0 && own.dataMaskPolicyItems.length + own.rowFilterPolicyItems.length > 0)
    draft.notes.add(
      'It hides nothing. In Ranger that lifts the masks or filters of other policies; here it does not.',
    )
  return draft
}

function whyUnmirrored(
  { service }: MirrorContext,
  policy: RangerPolicy,
  isReadable: boolean,
  tagged: readonly Tagged[],
): string | undefined {
  const result = 'it guards no rename, and no allow is carried until it is excluded'
  if (!isReadable) return `It restricts by a pattern of tags, or a tag that a rule cannot name: ${result}.`
  if (!tagsNamedBy(policy).every((name) => tagged.some(({ tag }) => tag === name))) {
    const why = policy.read?.tagsFailure ? ` (${policy.read.tagsFailure})` : ''
    return `It restricts by tag, and what carries Ranger's tags is not known${why}. It protects nothing that is tagged only in Ranger, ${result} or the tags are given, with tagsFile or --tags.`
  }
  const prefix = doubtfulPrefix(policy, service)
  return (
    prefix &&
    `It restricts by tag in services of type ${prefix}, and the file does not give this one's serviceType: ${result}.`
  )
}

const isWhole = ({ column }: Area) => column.excludes || isAny(column.values)

/** What a restriction comes to on one tagged place. A column's tag does not reach its table. */
function onTagged(
  { service, note }: PolicyContext,
  { policyType }: RangerPolicy,
  restriction: Restriction,
  { columns, ...scope }: RuleScope,
): ScopedRestriction[] {
  const where = { ...scope, isByTag: true }
  if ('mask' in restriction) return [{ ...restriction, ...where, columns: columns ?? ['*'] }]
  if (!columns) return [{ ...restriction, ...where }]
  if (policyType === 2 || 'filter' in restriction) return []
  const found: ScopedRestriction[] = []
  if (restriction.deny.some((action) => action === 'select'))
    found.push({ ...restriction, deny: ['select'], ...where, columns })
  // Only Hive asks about columns for anything but a read.
  const others = service.type === 'hive' ? restriction.deny.filter((action) => action !== 'select') : []
  if (others.length > 0) {
    note(`Only select can be denied on columns, so ${others.join(', ')} is denied on their tables.`)
    found.push({ ...restriction, deny: others, ...scope })
  }
  return found
}

/** A table's tag reaches all of its columns, so a mask or a deny of `select` takes two rules. */
function byTag({ mirror }: MirrorContext, policy: RangerPolicy, restriction: Restriction, tags: string[]) {
  const selections: object[] = []
  if ('mask' in restriction) selections.push({ columnTags: tags }, { tableTags: tags, columns: ['*'] })
  else selections.push({ tableTags: tags })
  if (policy.policyType === 0 && 'deny' in restriction && restriction.deny.some((each) => each === 'select'))
    selections.push({ deny: ['select'], columnTags: tags })
  return [...new Set(Object.values(mirror.catalogs))].flatMap((catalog) =>
    selections.map((selection) => ({ ...restriction, namespace: formatLevel(catalog), ...selection })),
  )
}
