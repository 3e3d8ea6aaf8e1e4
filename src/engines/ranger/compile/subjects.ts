import type { Item } from './model.ts'

export const EVERYONE = 'everyone'

/** Whom a rule reaches, as sorted `user:`, `group:` and `everyone` subjects. */
export interface Audience {
  readonly to: readonly string[]
  readonly except: readonly string[]
}

/** Ranger reads these as everybody, or as a resource's owner, and has no way to escape them. */
const RESERVED = new Set(['group:public', 'user:{USER}', 'user:{OWNER}'])

export const isReserved = (subject: string): boolean => RESERVED.has(subject)

/** Members that Ranger can name. One that it cannot name is left out, or `widen`s the list to everyone. */
export function nameable(members: readonly string[], widen: boolean): string[] {
  if (members.includes(EVERYONE) || (widen && members.some(isReserved))) return [EVERYONE]
  return members.filter((member) => !member.startsWith('engine:') && !isReserved(member)).sort()
}

export const reachesNobody = ({ to, except }: Audience): boolean =>
  except.includes(EVERYONE) || to.every((subject) => except.includes(subject))

export const isUser = (subject: string): boolean => subject.startsWith('user:')

/** At least those whom both reach, or undefined if nobody can be. Who is in which group is not known. */
export function overlapOf(a: Audience, b: Audience): Audience | undefined {
  const except = [...new Set([...a.except, ...b.except])].sort()
  const [narrow, wide] = a.to.includes(EVERYONE) || b.to.every(isUser) ? [b.to, a.to] : [a.to, b.to]
  const to = wide.every(isUser)
    ? narrow.filter((subject) => !isUser(subject) || wide.includes(subject))
    : narrow
  return [to, wide].some((each) => reachesNobody({ to: each, except })) ? undefined : { to, except }
}

export function itemFor(subjects: readonly string[], accesses: readonly string[] = ['select']): Item {
  const users: string[] = []
  const groups: string[] = []
  for (const subject of subjects) {
    if (subject.startsWith('user:')) users.push(subject.slice('user:'.length))
    else groups.push(subject === EVERYONE ? 'public' : subject.slice('group:'.length))
  }
  return {
    users: users.length > 0 ? users : undefined,
    groups: groups.length > 0 ? groups : undefined,
    accesses: accesses.map((type) => ({ type, isAllowed: true })),
  }
}
