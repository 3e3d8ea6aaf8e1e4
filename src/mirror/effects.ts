// What a policy's items do to whom, apart from where.
import type { Action } from '../policy/rule-spec.ts'
import { appliesToAnyone, EVERYONE, type Subjects } from '../policy/subjects.ts'
import type { PolicyContext, Purpose } from './context.ts'
import { type MaskOrFilter, translateFilter, translateMask } from './expressions.ts'
import { itemsOf, type RangerItem, type RangerPolicy } from './ranger-policy.ts'
import { subjectsOf, targetsOf, union } from './subjects.ts'
import { validityOf } from './validity.ts'

export type Grant = Subjects & { readonly allow: readonly Action[]; readonly expires?: string }
export type Restriction = Subjects & (MaskOrFilter | { readonly deny: readonly Action[] })

interface Effects {
  readonly grants: readonly Grant[]
  readonly restrictions: readonly Restriction[]
}

type ActionAudience = Subjects & { readonly action: Action }

export function effectsOf(context: PolicyContext, policy: RangerPolicy): Effects {
  const validity = validityOf(policy, context.time)
  if (policy.conditions.length > 0)
    context.note('Its conditions cannot be evaluated: it never gives access, and always restricts.')
  if (validity.type === 'inexact')
    context.note(`Its schedule ${validity.why}, so it gives no access, and always restricts.`)
  const givesNothing =
    policy.conditions.length > 0 || validity.type === 'inexact' || validity.type === 'ended'
  const { grants, restrictions } =
    policy.policyType === 0 ? accessEffects(context, policy, givesNothing) : hidingEffects(context, policy)
  if (restrictions.length > 0 && (validity.type === 'until' || validity.type === 'ended'))
    context.note('Only an allow can expire, so it goes on restricting after its schedule ends.')
  if (validity.type !== 'until') return { grants, restrictions }
  return { grants: grants.map((grant) => ({ ...grant, expires: validity.expires })), restrictions }
}

function hidingEffects(context: PolicyContext, policy: RangerPolicy): Effects {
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

/** Such as `_READ`. Which accesses it stands for depends on the service's definition. */
const hasCategory = (item: RangerItem) =>
  item.accesses.some(
    ({ type, isAllowed }) => isAllowed && /^_(ALL|CREATE|READ|UPDATE|DELETE|MANAGE)$/i.test(type),
  )

function accessEffects(context: PolicyContext, policy: RangerPolicy, givesNothing: boolean): Effects {
  if (itemsOf(policy).some(hasCategory))
    context.note('A category of accesses, such as _READ, allows nothing, and denies everything.')
  const among = (read: typeof subjectsOf, items: readonly RangerItem[], access: string, purpose: Purpose) =>
    union(
      ...items
        .filter((item) => has(item, access) || (purpose === 'restrict' && hasCategory(item)))
        .map((item) => read(context, item, purpose)),
    )
  const allowed: ActionAudience[] = []
  const denied: ActionAudience[] = []
  for (const [action, accesses] of Object.entries(context.service.accesses) as [Action, string[]][]) {
    const holders = accesses.map((access) =>
      givesNothing ? [] : among(targetsOf, policy.policyItems, access, 'allow'),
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
