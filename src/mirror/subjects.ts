import { subjectSchema } from '../policy/rule-spec.ts'
import { EVERYONE } from '../policy/subjects.ts'
import type { PolicyContext, Purpose } from './context.ts'
import type { RangerItem, RangerRole } from './ranger-policy.ts'

export function union(...lists: (readonly string[])[]): string[] {
  const all = new Set(lists.flat())
  return all.has(EVERYONE) ? [EVERYONE] : [...all].sort()
}

const isWritable = (subject: string) => subjectSchema.safeParse(subject).data === subject

/** A role's direct members, or undefined if one of them cannot be written as a subject. */
export function membersOf({ users, groups, roles }: RangerRole, prefix: string): string[] | undefined {
  const members = [
    ...users.map(({ name }) => `user:${prefix}${name}`),
    ...groups.map(({ name }) => (name === 'public' ? EVERYONE : `group:${prefix}${name}`)),
    ...roles.map(({ name }) => `role:${name}`),
  ]
  return members.every((member) => isWritable(member) && !member.includes('{')) ? members : undefined
}

/** Whom an item names. Ranger's roles are replaced by their members, so a mirror writes no role of its own. */
export function subjectsOf(context: PolicyContext, item: RangerItem, purpose: Purpose): string[] {
  if (item.conditions.length > 0) {
    context.note(
      'Conditions cannot be evaluated: an item that has one never gives access, and always restricts.',
    )
    if (purpose === 'allow') return []
  }
  const unknown = (why: string) => {
    context.note(`${why}: it gives access to nobody, and restricts everyone.`)
    return purpose === 'allow' ? [] : [EVERYONE]
  }
  const written = (subject: string) =>
    isWritable(subject) ? [subject] : unknown(`${JSON.stringify(subject)} is not a name that a rule can hold`)
  const user = (name: string) => {
    if (name === '{OWNER}') return unknown('{OWNER} is not known')
    return name === '{USER}' ? [EVERYONE] : written(`user:${context.mirror.prefix}${name}`)
  }
  const group = (name: string) =>
    name === 'public' ? [EVERYONE] : written(`group:${context.mirror.prefix}${name}`)

  const found = [item.users.flatMap(user), item.groups.flatMap(group)]
  const roles = new Set(item.roles)
  for (const name of roles) {
    const role = context.rangerRoles.get(name)
    if (context.ownRoles.has(name) && !role) found.push(written(`role:${name}`))
    else if (!role) found.push(unknown(`The members of role ${name} are not known`))
    else {
      found.push(
        role.users.flatMap((member) => user(member.name)),
        role.groups.flatMap((member) => group(member.name)),
      )
      for (const inner of role.roles) roles.add(inner.name)
    }
  }
  return union(...found)
}

/** The item without the principals that the mirror is told to skip. */
function withoutExcluded({ mirror }: PolicyContext, item: RangerItem): RangerItem {
  const keep = (kind: string, prefix: string) => (name: string) =>
    !mirror.exclude.principals.includes(`${kind}:${prefix}${name}`)
  return {
    ...item,
    users: item.users.filter(keep('user', mirror.prefix)),
    groups: item.groups.filter(keep('group', mirror.prefix)),
    roles: item.roles.filter(keep('role', '')),
  }
}

/** Whom an item allows or restricts, as opposed to whom it exempts: exclusions apply only to these. */
export const targetsOf = (context: PolicyContext, item: RangerItem, purpose: Purpose): string[] =>
  subjectsOf(context, withoutExcluded(context, item), purpose).filter(
    (subject) => !context.mirror.exclude.principals.includes(subject),
  )
