import { appliesToAnyone, EVERYONE, isEngine, isUser, type Subjects } from '../../../policy/subjects.ts'

/** Ranger reads these as everybody, or as a resource's owner, and has no way to escape them. */
const RESERVED = new Set(['group:public', 'user:{USER}', 'user:{OWNER}'])

export const isReserved = (subject: string): boolean => RESERVED.has(subject)

/** Members that Ranger can name. One that it cannot name is left out, or `widen`s the list to everyone. */
export function nameable(members: readonly string[], widen: boolean): string[] {
  if (members.includes(EVERYONE) || (widen && members.some(isReserved))) return [EVERYONE]
  return members.filter((member) => !isEngine(member) && !isReserved(member)).sort()
}

/** At least those to whom both apply, or undefined if nobody can be. Who is in which group is not known. */
export function overlapOf(a: Subjects, b: Subjects): Subjects | undefined {
  const except = unionOf([a.except, b.except])
  const [narrow, wide] = a.to.includes(EVERYONE) || b.to.every(isUser) ? [b.to, a.to] : [a.to, b.to]
  const to = wide.every(isUser)
    ? narrow.filter((subject) => !isUser(subject) || wide.includes(subject))
    : narrow
  return [to, wide].some((each) => !appliesToAnyone({ to: each, except })) ? undefined : { to, except }
}

export const unionOf = (lists: readonly (readonly string[])[]): string[] => [...new Set(lists.flat())].sort()
