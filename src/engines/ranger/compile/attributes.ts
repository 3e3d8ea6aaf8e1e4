// Who has which attributes, as Ranger can name them, and filters with those filled in.
import { type BoundFilter, withAttributes } from '../../../policy/bind-filter.ts'
import { membersOf } from '../../../policy/policy.ts'
import { EVERYONE, isEngine } from '../../../policy/subjects.ts'
import { filterSql } from '../../../sql/index.ts'
import type { Feed } from './feed.ts'
import { isReserved } from './subjects.ts'

export const NO_ROWS = 'FALSE'

/** Each attribute's values, by its name in lower case. */
export type Values = ReadonlyMap<string, readonly string[]>

/** Users alone or groups alone, who all have the same values. */
export interface Holders {
  readonly subjects: readonly string[]
  readonly values: Values
}

export interface Holdings {
  readonly everyone: Values
  readonly users: readonly Holders[]
  readonly groups: readonly Holders[]
  /** A holder that was left out, since Ranger would take it for everybody. */
  readonly reserved: string | undefined
}

/** Who has any of these attributes. A role's values go to its members. */
export function holdingsOf({ roles, attributes }: Feed, names: readonly string[]): Holdings {
  const given = new Map<string, Values[]>()
  for (const [subject, all] of attributes) {
    const wanted = Object.entries(all).filter(
      ([name, values]) => names.includes(name.toLowerCase()) && values[0] !== undefined,
    )
    const own = wanted.map(([name, values]) => new Map([[name.toLowerCase(), values]]))
    for (const member of own.length > 0 ? membersOf(roles, [subject]) : [])
      if (!isEngine(member) && !given.get(member)?.push(...own)) given.set(member, [...own])
  }
  const subjects = [...given.keys()].sort()
  const valuesOf = (subject: string) => joinValues(given.get(subject) ?? [])
  const holders = (kind: string) => {
    const byValues = new Map<string, { subjects: string[]; values: Values }>()
    for (const subject of subjects.filter((each) => each.startsWith(kind) && !isReserved(each))) {
      const values = valuesOf(subject)
      const key = JSON.stringify(names.map((name) => values.get(name)))
      if (!byValues.get(key)?.subjects.push(subject)) byValues.set(key, { subjects: [subject], values })
    }
    return [...byValues.values()]
  }
  const reserved = subjects.find(isReserved)
  return { everyone: valuesOf(EVERYONE), users: holders('user:'), groups: holders('group:'), reserved }
}

export function joinValues(all: readonly Values[]): Values {
  const names = new Set(all.flatMap((values) => [...values.keys()]))
  const unionOf = (name: string) => [...new Set(all.flatMap((values) => values.get(name) ?? []))].sort()
  return new Map([...names].map((name) => [name, unionOf(name)]))
}

export const filledIn = (filter: BoundFilter, values: Values): BoundFilter | false =>
  withAttributes(filter, (name) => values.get(name) ?? [])

/** For a reader with these values. */
export function sqlWith({ engine }: Feed, filter: BoundFilter, values: Values): string {
  const filled = filledIn(filter, values)
  return filled ? filterSql(engine.dialect, filled) : NO_ROWS
}

/** The SQL of all the filters that a reader is under. */
export const allOf = (sqls: readonly string[]): string =>
  sqls.includes(NO_ROWS) ? NO_ROWS : [...new Set(sqls)].join(' AND ')
