// A subject's attributes drift and merge value by value, as a role does member by member.
import type { AttributeValues } from '../rule-spec.ts'
import { type Entry, type Step, stepFor } from './apply.ts'

/** Each name, and each `name value`. The names are sorted, since the store keeps them in an order of its own. */
export const asMembers = (attributes: AttributeValues): string[] =>
  Object.entries(attributes)
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .flatMap(([name, values]) => [name, ...values.map((value) => `${name} ${value}`)])

export function fromMembers(members: readonly string[]): AttributeValues {
  const attributes = new Map<string, string[]>()
  for (const member of members) {
    const [name = ''] = member.split(' ', 1)
    const values = attributes.get(name) ?? []
    attributes.set(name, values)
    if (member !== name) values.push(member.slice(name.length + 1))
  }
  return Object.fromEntries(attributes)
}

export function stepForAttributes(entry: Entry<AttributeValues>): Step {
  const [written, applied, live] = [entry.written, entry.applied, entry.live].map(
    (each) => each && asMembers(each),
  )
  return stepFor({ ...entry, written, applied, live })
}
