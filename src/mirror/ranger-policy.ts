// The parts of Ranger's JSON that carry meaning. The rest, such as times and audit settings, is dropped, so
// that it never makes a policy look changed.
import { z } from 'zod'
import { text } from '../policy/rule-spec.ts'

/** Ranger writes an empty value as null, or leaves it out, depending on its version. */
const orElse = <Schema extends z.ZodType>(schema: Schema, fallback: z.output<Schema>) =>
  schema.nullish().transform((value) => (value ?? fallback) as NonNullable<z.output<Schema>>)
export const list = <Item extends z.ZodType>(item: Item) => orElse(z.array(item), [])

const conditions = list(z.object({ type: orElse(text, ''), values: list(text) }))

const item = z.object({
  users: list(text),
  groups: list(text),
  roles: list(text),
  accesses: list(z.object({ type: text, isAllowed: orElse(z.boolean(), true) })),
  conditions,
})

const maskInfo = z.object({
  dataMaskType: text.nullish(),
  valueExpr: text.nullish(),
  conditionExpr: text.nullish(),
})

export const resourcesSchema = z.record(
  text,
  z.object({
    values: list(text),
    isExcludes: orElse(z.boolean(), false),
    isRecursive: orElse(z.boolean(), false),
  }),
)

const schedule = z.object({
  startTime: text.nullish(),
  endTime: text.nullish(),
  timeZone: text.nullish(),
  /** Only whether it has any matters. */
  recurrences: list(z.object({})),
})

export const rangerPolicySchema = z.object({
  id: z.union([z.int(), text.min(1)]).transform(String),
  name: orElse(text, ''),
  service: text.nullish(),
  isEnabled: orElse(z.boolean(), true),
  /** Access, mask, row filter or audit. */
  policyType: orElse(z.int().min(0).max(3), 0),
  policyPriority: orElse(z.int(), 0),
  zoneName: orElse(text, ''),
  resources: resourcesSchema,
  additionalResources: list(resourcesSchema),
  conditions,
  validitySchedules: list(schedule),
  isDenyAllElse: orElse(z.boolean(), false),
  policyItems: list(item),
  allowExceptions: list(item),
  denyPolicyItems: list(item),
  denyExceptions: list(item),
  dataMaskPolicyItems: list(item.extend({ dataMaskInfo: orElse(maskInfo, {}) })),
  rowFilterPolicyItems: list(
    item.extend({ rowFilterInfo: orElse(z.object({ filterExpr: text.nullish() }), {}) }),
  ),
})

const members = list(z.object({ name: text }))
export const rangerRoleSchema = z.object({ name: text, users: members, groups: members, roles: members })

export const zoneResourcesSchema = list(z.record(text, list(text)))

export type RangerPolicy = z.output<typeof rangerPolicySchema> & {
  readonly isZone?: true
  /** The id that its file gives it, if an earlier policy there has the same. */
  readonly repeatedId?: string
  /** Set on the entry whose resources carry this tag. With `isTemporary`, some do so only for a period. */
  readonly tag?: string
  readonly isTemporary?: true
  /** On a tag policy, and no part of it: Ranger's name for the service's type, and why its tags could not be read. */
  readonly read?: { readonly serviceType?: string; readonly tagsFailure?: string }
}
export type RangerItem = z.output<typeof item>
export type RangerResources = z.output<typeof resourcesSchema>
export type RangerLevel = RangerResources[string]
export type RangerMask = z.output<typeof maskInfo>
export type RangerRole = z.output<typeof rangerRoleSchema>

/** Everything that one read of a service gives. */
export interface RangerSet {
  readonly policies: readonly RangerPolicy[]
  readonly roles: readonly RangerRole[]
}

/** A security zone is kept as a policy with no items, so that it is stored, listed and compared like one. */
export function zoneEntry(
  zoneName: string,
  zoneResources: z.output<typeof zoneResourcesSchema>,
): RangerPolicy {
  // A zone's paths are always recursive.
  const additionalResources = zoneResources.map((levels) =>
    Object.fromEntries(Object.entries(levels).map(([key, values]) => [key, { values, isRecursive: true }])),
  )
  const fields = { id: `zone:${zoneName}`, name: `security zone ${zoneName}`, zoneName, additionalResources }
  return { ...rangerPolicySchema.parse({ ...fields, resources: {} }), isZone: true }
}

export const itemsOf = (policy: RangerPolicy): RangerItem[] => [
  ...policy.policyItems,
  ...policy.allowExceptions,
  ...policy.denyPolicyItems,
  ...policy.denyExceptions,
  ...policy.dataMaskPolicyItems,
  ...policy.rowFilterPolicyItems,
]

export const resourcesOf = (policy: RangerPolicy): RangerResources[] =>
  [policy.resources, ...policy.additionalResources].filter((each) => Object.keys(each).length > 0)

/** Tag policies belong to another service, and apply to whatever carries their tag. */
export const isOnTags = (policy: RangerPolicy): boolean => resourcesOf(policy).some((each) => 'tag' in each)

export const tagsNamedBy = (policy: RangerPolicy): string[] => [
  ...new Set(resourcesOf(policy).flatMap(({ tag }) => (tag?.values.length ? tag.values : ['']))),
]

/** A zone or a tag, which is kept among the policies and cannot be excluded. */
export const isEntry = ({ isZone, tag }: RangerPolicy): boolean => isZone === true || tag !== undefined

/** Whether it could restrict anyone, in a service of any type. */
export const restricts = (policy: RangerPolicy): boolean =>
  policy.isDenyAllElse ||
  [policy.denyPolicyItems, policy.dataMaskPolicyItems, policy.rowFilterPolicyItems].some(
    ({ length }) => length > 0,
  )

/** Records what a read found out beside a tag policy. Any other policy stays as it is. */
export const withRead = (policy: RangerPolicy, read: RangerPolicy['read']): RangerPolicy =>
  isOnTags(policy) ? { ...policy, read: { ...policy.read, ...read } } : policy
