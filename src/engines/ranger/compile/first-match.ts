// Ranger gives a reader the first item that names them or one of their groups. Holdfast combines every rule
// that applies to them, and does not know who is in which group.

import { EVERYONE, isUser, type Subjects } from '../../../policy/subjects.ts'
import type { Item } from './model.ts'

export interface Effect extends Subjects {
  readonly sql: string
}

/**
 * Orders subjects so that each one decides the outcome for readers who matched none before it. The last is everyone.
 * `combine` gives the outcome of several effects, and may only get stricter as more are added.
 */
export function firstMatch(
  effects: readonly Effect[],
  combine: (sqls: readonly string[]) => string,
): { items: Item[]; isExact: boolean } {
  const sets = effects.map(({ to, except, sql }) => ({ to: new Set(to), except: new Set(except), sql }))
  const pending = new Set(effects.flatMap(({ to, except }) => [...to, ...except]).sort())
  pending.delete(EVERYONE)
  const items: Item[] = []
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
      return { subject, sql, isDecided: certain.length === possible.length || combine(certain) === sql }
    })
    const decided = outcomes.filter(({ isDecided }) => isDecided)
    isExact &&= decided.length > 0
    const subjectsBySql = new Map<string, string[]>()
    const next = decided.length > 0 ? decided : outcomes.filter(({ subject }) => !isUser(subject))
    for (const { subject, sql } of next) {
      if (!subjectsBySql.get(sql)?.push(subject)) subjectsBySql.set(sql, [subject])
      pending.delete(subject)
    }
    for (const [sql, subjects] of subjectsBySql) items.push({ subjects, sql })
  }

  const rest = combine(sets.filter(({ to }) => to.has(EVERYONE)).map(({ sql }) => sql))
  return { items: [...items, { subjects: [EVERYONE], sql: rest }], isExact }
}

interface Kinds {
  readonly users: boolean
  readonly groups: boolean
}

function kindsIn(subjects: ReadonlySet<string>, pending: ReadonlySet<string>): Kinds {
  const left = [...subjects].filter((subject) => pending.has(subject))
  return { users: left.some(isUser), groups: !left.every(isUser) }
}
