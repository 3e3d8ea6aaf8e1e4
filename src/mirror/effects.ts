// What a policy's items do to whom, apart from where.
import type { Action } from '../policy/rule-spec.ts'
import { appliesToAnyone, EVERYONE, type Subjects } from '../policy/subjects.ts'
import type { PolicyContext, Purpose } from './context.ts'
import { type MaskOrFilter, translateFilter, translateMask } from './expressions.ts'
import type { RangerItem, RangerPolicy } from './ranger-policy.ts'
import { subjectsOf, targetsOf, union } from './subjects.ts'

export type Grant = Subjects & { readonly allow: readonly Action[] }
export type Restriction = Subjects & (MaskOrFilter | { readonly deny: readonly Action[] })

interface Effects {
  readonly grants: readonly Grant[]
  readonly restrictions: readonly Restriction[]
}

type ActionAudience = Subjects & { readonly action: Action }

export function effectsOf(context: PolicyContext, policy: RangerPolicy): Effects {
  const isConditional = policy.conditions.length + policy.validitySchedules.length > 0
  if (isConditional) {
    context.note(
      'Its conditions or schedule cannot be evaluated: it never gives access, and always restricts.',
    )
  }
  if (policy.policyType === 0) return accessEffects(context, policy, isConditional)
  const masks = policy.policyType === 1 ? policy.dataMaskPolicyItems : []
  const filters = policy.policyType === 2 ? policy.rowFilterPolicyItems : []
  const restrictions = [
    ...firstMatch(context, masks, ({ dataMaskInfo }) => translateMask(context, dataMaskInfo)),
    ...firstMatch(context, filters, ({ rowFilterInfo }) =>
      translateFilter(context, rowFilterInfo.filterExpr),
    ),
  ]
  return { grants: [], restrictions }
}

const has = (item: RangerItem, access: string) =>
  item.accesses.some(({ type, isAllowed }) => isAllowed && [access, 'all'].includes(type.toLowerCase()))

function accessEffects(context: PolicyContext, policy: RangerPolicy, isConditional: boolean): Effects {
  const among = (read: typeof subjectsOf, items: readonly RangerItem[], access: string, purpose: Purpose) =>
    union(...items.filter((item) => has(item, access)).map((item) => read(context, item, purpose)))
  const allowed: ActionAudience[] = []
  const denied: ActionAudience[] = []
  for (const [action, accesses] of Object.entries(context.service.accesses) as [Action, string[]][]) {
    const holders = accesses.map((access) =>
      isConditional ? [] : among(targetsOf, policy.policyItems, access, 'allow'),
    )
    const holdsAll = (subject: string) =>
      holders.every((some) => some.includes(subject) || some.includes(EVERYONE))
    const to = union(holders.flat().filter(holdsAll))
    if (!holders.flat().every(holdsAll))
      context.note(`${action} needs ${accesses.join(' and ')}, so one alone gives nothing.`)
    const except = union(
      ...accesses.map((access) => among(subjectsOf, policy.allowExceptions, access, 'restrict')),
    )
    allowed.push({ action, to, except })

    const denials = accesses.map((access) => ({
      action,
      to: among(targetsOf, policy.denyPolicyItems, access, 'restrict'),
      except: among(subjectsOf, policy.denyExceptions, access, 'allow'),
    }))
    if (new Set(denials.map(audienceKey)).size > 1 && denials.some(appliesToAnyone))
      context.note(`Denying one of ${accesses.join(' and ')} denies ${action} as a whole.`)
    denied.push(...denials)
    // Denying `describe` would stop every action, those that the policy allows too.
    if (policy.isDenyAllElse && action !== 'describe')
      denied.push({ action, to: [EVERYONE], except: to }, { action, to: except, except: [] })
  }
  const restrictions = grouped(denied).map(({ actions, ...audience }) => ({ deny: actions, ...audience }))
  if (restrictions.some(({ deny }) => deny.includes('describe') && !deny.includes('select')))
    context.note('Denying show hides the table, and a hidden table cannot be used at all.')
  return {
    grants: grouped(allowed).map(({ actions, ...audience }) => ({ allow: actions, ...audience })),
    restrictions,
  }
}

const audienceKey = ({ to, except }: Subjects) => JSON.stringify([to, except])

/** One entry for all the actions that have the same audience. */
export function grouped(audiences: readonly ActionAudience[]): (Subjects & { actions: Action[] })[] {
  const groups = new Map<string, Subjects & { actions: Action[] }>()
  for (const { action, to, except } of audiences.filter(appliesToAnyone)) {
    const key = audienceKey({ to, except })
    const group = groups.get(key) ?? { to, except, actions: [] }
    if (!group.actions.includes(action)) group.actions.push(action)
    groups.set(key, group)
  }
  return [...groups.values()]
}

/** Ranger applies only the first item that names a reader, so each exempts those that came before it. */
function firstMatch<Item extends RangerItem>(
  context: PolicyContext,
  items: readonly Item[],
  translate: (item: Item) => MaskOrFilter | undefined,
): Restriction[] {
  const restrictions: Restriction[] = []
  let earlier: string[] = []
  for (const item of items) {
    const audience = { to: targetsOf(context, item, 'restrict'), except: earlier }
    const effect = appliesToAnyone(audience) && translate(item)
    if (effect) restrictions.push({ ...effect, ...audience })
    if (has(item, 'select')) earlier = union(earlier, subjectsOf(context, item, 'allow'))
    else if (effect) context.note('An item without select, which Ranger ignores, still restricts.')
  }
  return restrictions
}
