// Who may have a table's files. An ACL cannot mask, filter or deny, and Holdfast does not know who is in which
// group, so an allow counts only if it is certain to apply, and a restriction whenever it could.
import { type AclTarget, entryKey } from '../config/acls.ts'
import { decideRawAccess } from '../policy/decide.ts'
import { tableTarget } from '../policy/names.ts'
import type { Policy } from '../policy/policy.ts'
import { isAllow, isRestriction, type Rule } from '../policy/rule.ts'
import type { Action } from '../policy/rule-spec.ts'
import { allColumnNames } from '../policy/table/column-history.ts'
import type { Table } from '../policy/table/tables.ts'

/** Permissions on a folder, by `user:ID` or `group:ID`. */
export type Entries = Readonly<Record<string, string>>

export const READ = 'r-x'
export const WRITE = 'rwx'
export const TRAVERSE = '--x'

export interface Entitlement {
  readonly entries: Entries
  /** A sentence for each subject that an allow reaches and a restriction keeps out. */
  readonly withheld: readonly string[]
}

type Settings = Pick<AclTarget, 'principals' | 'exclude'>

export function entitle(policy: Policy, table: Table, { principals, exclude }: Settings): Entitlement {
  const entries: Record<string, string> = {}
  const withheld: string[] = []
  if (table.state !== 'active') return { entries, withheld: [`The table is ${table.state}.`] }
  const covering = policy.covering(tableTarget(table.name))
  const grants = covering
    .filter(isAllow)
    .filter(({ id, via }) => via !== 'engine' && !exclude.rules.includes(id))

  for (const [subject, id] of Object.entries(grants.length > 0 ? principals : {})) {
    if (exclude.principals.includes(subject)) continue
    const audience = new Audience(policy, subject)
    const sure = grants.filter((rule) => audience.isWhollyIn(rule.to) && !audience.mayMeet(rule.except))
    const allows = sure.filter(({ actions }) => actions.includes('select'))
    if (allows.length === 0) continue

    const possible = covering.filter(isRestriction).filter((rule) => audience.mayBeReachedBy(rule))
    const denying = (action: Action) =>
      possible
        .filter((rule) => rule.kind === 'deny')
        .filter(({ actions }) => actions.includes(action) || actions.includes('describe'))
    const masks = possible.filter((rule) => rule.kind === 'mask')
    const filters = possible.filter((rule) => rule.kind === 'filter')
    const select = { visible: true, allowed: true, allows, denies: denying('select'), masks, filters }
    const { allowed, blockers } = decideRawAccess(select, allColumnNames(table))
    const mayWrite = sure.some(({ actions }) => actions.includes('write')) && denying('write').length === 0
    if (allowed) entries[entryKey(subject, id)] = mayWrite ? WRITE : READ
    else withheld.push(`${subject} gets no entry because of rule ${blockers.map(({ id }) => id).join(', ')}.`)
  }
  return { entries, withheld }
}

const isEngine = (subject: string) => subject.startsWith('engine:')
const isUser = (subject: string) => subject.startsWith('user:')

/** Everyone who could be behind one subject's ACL entry. */
class Audience {
  private readonly certain: ReadonlySet<string>
  private readonly members: readonly string[]

  constructor(
    private readonly policy: Policy,
    subject: string,
  ) {
    this.members = policy.membersOf([subject])
    const subjects = this.members.some(isEngine) ? [subject] : [subject, 'everyone']
    this.certain = policy.subjectsOf({ subjects, via: 'catalog' })
  }

  isWhollyIn(subjects: readonly string[]): boolean {
    return subjects.some((subject) => this.certain.has(subject))
  }

  mayMeet(subjects: readonly string[]): boolean {
    return (
      this.isWhollyIn(subjects) || this.policy.membersOf(subjects).some((other) => this.mayInclude(other))
    )
  }

  mayBeReachedBy({ to, except }: Rule): boolean {
    if (this.isWhollyIn(except)) return false
    const isExempt = (other: string) => new Audience(this.policy, other).isWhollyIn(except)
    return (
      this.isWhollyIn(to) ||
      this.policy.membersOf(to).some((other) => this.mayInclude(other) && !isExempt(other))
    )
  }

  /** Any user may be in any group, but two users are two people, and an engine is in no group. */
  private mayInclude(other: string): boolean {
    return this.members.some(
      (member) =>
        member === other || !(isEngine(member) || isEngine(other) || (isUser(member) && isUser(other))),
    )
  }
}
