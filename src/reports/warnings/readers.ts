import { appliesTo } from '../../policy/decide.ts'
import type { Rule } from '../../policy/rule.ts'
import { EVERYONE, isEngine } from '../../policy/subjects.ts'
import { isBuiltIn } from '../impact/stakes.ts'
import { principalOf, type Someone } from '../subjects.ts'
import type { Review } from './review.ts'

/** Of each rule's subjects, how many are tried together with the other's groups. */
const PAIRED = 30

/** Someone who is under both rules, in words. Tokens say who is in which group, so anyone may be in any. */
export function readerUnderBoth(review: Review, a: Rule, b: Rule): string | undefined {
  const { policy } = review
  const { config } = review.context
  const isUnderBoth = (someone: Someone) => {
    review.steps--
    const subjects = policy.subjectsOf(principalOf(config, someone, 'engine'))
    return appliesTo(a, subjects) && appliesTo(b, subjects)
  }
  const [ofA, ofB] = [policy.membersOf(a.to), policy.membersOf(b.to)]
  const alone = [...ofA, ...ofB].find((subject) => isUnderBoth({ subject }))
  if (alone) return alone === EVERYONE ? 'readers' : alone

  const together = (subjects: string[], others: string[]) => {
    const groups = others.filter((each) => each.startsWith('group:')).slice(0, PAIRED)
    for (const subject of subjects
      .filter((each) => !isEngine(each) && !isBuiltIn(config, each))
      .slice(0, PAIRED)) {
      const group = groups.find((each) => isUnderBoth({ subject, groups: [each.slice('group:'.length)] }))
      if (group) return `${subject}, if also in ${group},`
    }
    return undefined
  }
  return together(ofA, ofB) ?? together(ofB, ofA)
}
