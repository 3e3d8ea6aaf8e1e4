// Ranger gives a reader the first item that names them or one of their groups. Holdfast combines every rule
// that reaches them, and does not know who is in which group.
import { type Audience, EVERYONE, isUser } from './subjects.ts'

export interface Effect extends Audience {
  readonly sql: string
}

export interface FirstMatch {
  /** The last step is for everyone. */
  readonly steps: readonly { readonly subjects: readonly string[]; readonly sql: string }[]
  /** Otherwise some readers get the effect of a rule that might reach them, but does not. */
  readonly isExact: boolean
}

/**
 * Orders subjects so that each one settles the outcome for readers who matched none before it.
 * `combine` gives the outcome of several effects, and may only get stricter as more are added.
 */
export function firstMatch(
  effects: readonly Effect[],
  combine: (sqls: readonly string[]) => string,
): FirstMatch {
  const sets = effects.map(({ to, except, sql }) => ({ to: new Set(to), except: new Set(except), sql }))
  const pending = new Set(effects.flatMap(({ to, except }) => [...to, ...except]).sort())
  pending.delete(EVERYONE)
  const steps: { subjects: string[]; sql: string }[] = []
  let isExact = true

  while (pending.size > 0) {
    const open = sets.map((set) => ({
      mayJoin: kindsIn(set.to, pending),
      mayLeave: kindsIn(set.except, pending),
      ...set,
    }))
    const outcomes = [...pending].map((subject) => {
      // A reader has one name and any number of groups.
      const couldAlsoBe = (kinds: Kinds) => kinds.groups || (kinds.users && !isUser(subject))
      const certain: string[] = []
      const possible: string[] = []
      for (const { to, except, sql, mayJoin, mayLeave } of open) {
        if (except.has(subject)) continue
        const isIn = to.has(subject) || to.has(EVERYONE)
        if (isIn || couldAlsoBe(mayJoin)) possible.push(sql)
        if (isIn && !couldAlsoBe(mayLeave)) certain.push(sql)
      }
      const sql = combine(possible)
      return { subject, sql, isSettled: certain.length === possible.length || combine(certain) === sql }
    })
    const settled = outcomes.filter(({ isSettled }) => isSettled)
    isExact &&= settled.length > 0
    const subjectsBySql = new Map<string, string[]>()
    for (const { subject, sql } of settled.length > 0
      ? settled
      : outcomes.filter(({ subject }) => !isUser(subject))) {
      if (!subjectsBySql.get(sql)?.push(subject)) subjectsBySql.set(sql, [subject])
      pending.delete(subject)
    }
    for (const [sql, subjects] of subjectsBySql) steps.push({ subjects, sql })
  }

  const rest = combine(sets.filter(({ to }) => to.has(EVERYONE)).map(({ sql }) => sql))
  return { steps: [...steps, { subjects: [EVERYONE], sql: rest }], isExact }
}

interface Kinds {
  readonly users: boolean
  readonly groups: boolean
}

function kindsIn(subjects: ReadonlySet<string>, pending: ReadonlySet<string>): Kinds {
  const left = [...subjects].filter((subject) => pending.has(subject))
  return { users: left.some(isUser), groups: !left.every(isUser) }
}
