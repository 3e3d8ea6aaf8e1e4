import type { Policy } from '../policy.ts'
import { coversAction, type Rule, verbOf } from '../rule.ts'
import type { Action } from '../rule-spec.ts'
import { type Glob, globOf, includesGlob } from '../scope/glob.ts'
import { isEngine } from '../subjects.ts'

const EVERY_COLUMN = globOf(['', ''])

/**
 * What `rule` does that `others` together do not, in words, or undefined if they do it all.
 * Subjects are compared as written, so the answer stays true when someone joins a group.
 */
export function uncoveredPart(policy: Policy, rule: Rule, others: readonly Rule[]): string | undefined {
  const peers = others.filter((other) => isComparable(rule, other))
  const missing = { actions: new Set<Action>(), columns: new Set<string>(), subjects: new Set<string>() }

  for (const action of 'actions' in rule ? rule.actions : [undefined]) {
    for (const column of rule.columns ?? [undefined]) {
      for (const subject of rule.to) {
        const covers = (peer: Rule) =>
          (!action || coversAction(peer, action)) &&
          hasColumn(peer, column) &&
          hasSubject(policy, peer, subject)
        if (peers.some(covers)) continue
        if (action) missing.actions.add(action)
        if (column) missing.columns.add(column.pieces.join('*'))
        missing.subjects.add(subject)
      }
    }
  }
  if (missing.subjects.size === 0) return undefined

  const list = (items: Iterable<string>) => [...items].join(', ')
  const verb = rule.kind === 'mask' ? verbOf(rule) : [rule.kind, list(missing.actions)].join(' ').trim()
  const columns = missing.columns.size > 0 ? ` of ${list(missing.columns)}` : ''
  const except = rule.except.length > 0 ? ` except ${list(rule.except)}` : ''
  return `${verb}${columns} to ${list(missing.subjects)}${except}`
}

function isComparable(rule: Rule, other: Rule): boolean {
  if (other.kind !== rule.kind || !other.except.every((subject) => rule.except.includes(subject)))
    return false
  if (rule.kind === 'allow' && other.kind === 'allow') return other.via === 'any' || other.via === rule.via
  return rule.kind === 'deny' || verbOf(other) === verbOf(rule)
}

function hasColumn(rule: Rule, column: Glob | undefined): boolean {
  if (!rule.columns) return true
  // A deny of every column still lets rows be counted, so it does not stand in for a deny of the table.
  if (!column && rule.kind === 'deny') return false
  return rule.columns.some((glob) => includesGlob(glob, column ?? EVERY_COLUMN))
}

function hasSubject(policy: Policy, rule: Rule, subject: string): boolean {
  if (rule.to.includes(subject)) return true
  return rule.to.includes('everyone') && !policy.membersOf([subject]).some(isEngine)
}
