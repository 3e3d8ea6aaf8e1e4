// Reads what carries each tag from Ranger's ServiceTags: a plugin's cache of tags, or the download that fills it.
import { z } from 'zod'
import { text } from '../policy/rule-spec.ts'
import { check, unreadable } from './parse.ts'
import {
  isOnTags,
  list,
  type RangerPolicy,
  type RangerResources,
  type RangerSet,
  rangerPolicySchema,
  resourcesSchema,
  tagsNamedBy,
} from './ranger-policy.ts'

const ONLY_CHANGES = 'holds only the latest changes, not every tag'
const id = z.union([z.int(), text]).transform(String)
const tagSchema = z.object({
  type: text,
  validityPeriods: list(z.unknown()),
  options: z.object({ TAG_VALIDITY_PERIODS: z.unknown().optional() }).nullish(),
})

// Ranger leaves out whatever is empty, so a service with no tags has little more than `op`.
const serviceTagsSchema = z
  .object({
    op: z.enum(['add_or_update', 'replace'], ONLY_CHANGES).nullish(),
    isDelta: z.literal(false, ONLY_CHANGES).nullish(),
    serviceName: text.nullish(),
    tagVersion: z.number().nullish(),
    tags: z.record(text, tagSchema).nullish(),
    serviceResources: z.array(z.object({ id, resourceElements: resourcesSchema })).nullish(),
    resourceToTagIds: z.record(text, list(id)).nullish(),
  })
  .refine(
    ({ op, tagVersion, serviceResources }) => (op ?? tagVersion ?? serviceResources ?? null) !== null,
    'must have op, tagVersion or serviceResources',
  )

/**
 * Adds an entry for each tag, which is stored, listed and compared like a policy with no items. A tag that a policy
 * names gets one even if nothing carries it: without an entry, what carries a tag is not known.
 */
export function withTags(set: RangerSet, json: unknown, source: string, service?: string | null): RangerSet {
  const { serviceName, tags, serviceResources, resourceToTagIds } = check(serviceTagsSchema, json, source)
  if (service && serviceName && serviceName !== service)
    throw unreadable(`${source} has the tags of service ${serviceName}, not of ${service}`)
  const named = set.policies.filter(isOnTags).flatMap(tagsNamedBy)
  const carriers = new Map(named.map((tag) => [tag, new Map<string, RangerResources>()]))
  const temporary = new Set<string>()
  for (const { id, resourceElements } of serviceResources ?? []) {
    for (const tagId of resourceToTagIds?.[id] ?? []) {
      const tag = tags?.[tagId]
      if (!tag) throw unreadable(`${source} gives resource ${id} the tag ${tagId}, which it does not list`)
      carriers.set(tag.type, (carriers.get(tag.type) ?? new Map()).set(id, resourceElements))
      const older = tag.options?.TAG_VALIDITY_PERIODS
      if (tag.validityPeriods.length > 0 || (older && older !== '[]')) temporary.add(tag.type)
    }
  }
  const entries = [...carriers].map(([tag, byId]): RangerPolicy => {
    // Ranger lists them in no fixed order.
    const additionalResources = [...byId].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, each]) => each)
    const empty = rangerPolicySchema.parse({ id: `tag:${tag}`, name: `tag ${tag}`, resources: {} })
    return { ...empty, additionalResources, tag, ...(temporary.has(tag) && { isTemporary: true }) }
  })
  return { ...set, policies: [...set.policies, ...entries] }
}
