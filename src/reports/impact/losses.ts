// Who would no longer be handed a table's files.
import { z } from 'zod'
import { decide, decideRawAccess } from '../../policy/decide.ts'
import type { Principal } from '../../policy/policy.ts'
import type { TableRules } from '../../policy/resolve.ts'
import { isAllow, isRestriction, isTag } from '../../policy/rule.ts'
import { type Eligibility, filteredReadOf } from '../filtered-read.ts'
import { principalOf, type Someone, subjectsNamedBy } from '../subjects.ts'
import { addSamples, isBuiltIn, isoTime, SAMPLES, type Stake, type Stakes } from './stakes.ts'

export const lossSchema = z.object({
  subject: z.string(),
  ifIn: z.string().optional().describe('Only if they are also in this group, which gave them the access'),
  from: z.string().optional().describe('Not at once, but at this time, when an allow would now expire'),
  count: z.int(),
  filtered: z
    .int()
    .optional()
    .describe('Of how many of those tables they would get a filtered table instead'),
  tables: z.array(z.string()).describe(`The first ${SAMPLES}`),
  rules: z.array(z.string()),
})

export type Loss = z.output<typeof lossSchema>

/** Fills in `losses`, and yields after each small step. */
export function* findLosses(
  stakes: Stakes,
  eligibility: Eligibility,
  losses: Map<string, Loss>,
): Generator<void> {
  for (const stake of stakes.all(false)) {
    yield
    // A new allow takes nothing away, nor does the end of a restriction.
    if (stake.touches.every(({ rule, how }) => how === (isAllow(rule) ? 'added' : 'removed'))) continue
    if (stake.at().before.all.some(isAllow)) yield* lossesOn(stakes, stake, eligibility, losses)
  }
}

function* lossesOn(
  stakes: Stakes,
  stake: Stake,
  eligibility: Eligibility,
  losses: Map<string, Loss>,
): Generator<void> {
  const { config } = stakes
  const { before, after } = stake.at()
  const expiries = stakes.expiries(stake, 'added')

  const losesAt = (someone: Someone, principal: Principal, time?: number): boolean => {
    const sides = stake.at(time)
    const was = rawAccess(sides.before, principal)
    const is = was.allowed && rawAccess(sides.after, principal)
    if (!is || is.allowed) return false
    const { subject, groups: [group] = [] } = someone
    const key = JSON.stringify([subject, group, time])
    const [ifIn, from] = [group && `group:${group}`, time === undefined ? undefined : isoTime(time)]
    const loss: Loss = losses.get(key) ?? { subject, ifIn, from, count: 0, tables: [], rules: [] }
    if (loss.count++ < SAMPLES) loss.tables.push(stake.text)
    if (filteredReadOf(config, eligibility, is.select).filteredRead === 'served')
      loss.filtered = (loss.filtered ?? 0) + 1
    addSamples(
      loss.rules,
      (is.blockers.length > 0 ? is.blockers : was.select.allows).map(({ id }) => id),
    )
    losses.set(key, loss)
    return true
  }
  const loses = (someone: Someone): boolean => {
    const principal = principalOf(config, someone, 'catalog')
    if (losesAt(someone, principal)) return true
    const subjects = expiries.length > 0 && !someone.groups && stakes.after.policy.subjectsOf(principal)
    if (subjects) expiries.some(({ time, isFor }) => isFor(subjects) && losesAt(someone, principal, time))
    return false
  }

  const added = stake.touches.flatMap(({ rule, how }) => (how === 'removed' ? [] : rule))
  const all = [...before.all, ...after.all, ...added.filter((rule) => !isTag(rule))]
  const policies = [stakes.before.policy, stakes.after.policy]
  const spared = new Set<string>()
  const groups: string[] = []
  for (const subject of new Set(policies.flatMap((policy) => [...subjectsNamedBy(config, policy, all)]))) {
    yield
    if (loses({ subject })) continue
    spared.add(subject)
    if (
      subject.startsWith('group:') &&
      rawAccess(before, principalOf(config, { subject }, 'catalog')).allowed
    )
      groups.push(subject)
  }
  // A new restriction on one group bites those of its members who read through another. So does a new tag.
  const biting = (added.some(isTag) ? after.all : added).filter(isRestriction)
  const restricted = stakes.after.policy.membersOf(biting.flatMap(({ to }) => to))
  for (const subject of restricted.filter((each) => spared.has(each) && !isBuiltIn(config, each)))
    for (const group of groups) {
      loses({ subject, groups: [group.slice('group:'.length)] })
      yield
    }
}

function rawAccess(rules: TableRules, principal: Principal) {
  const select = decide(rules, principal, 'select')
  return { ...decideRawAccess(select, rules.columnNames), select }
}
