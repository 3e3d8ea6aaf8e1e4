import { bindDecision } from '../policy/bind.ts'
import { type BoundFilter, type BoundValue, CURRENT_USER } from '../policy/bind-filter.ts'
import type { Decision } from '../policy/decide.ts'
import { canonicalJson } from './keys.ts'
import type { Predicate, Projection } from './model.ts'

/** It has no rule's id or subject, so readers whose restrictions come to the same get equal ones. */
export function projectionOf(select: Decision, user: string): Projection {
  const { filters, masks, hidden } = bindDecision(select)
  const isHidden = new Set(hidden)
  return {
    filters: filters !== false && inOneOrder(filters.map((filter) => forUser(filter, user))),
    columns: (select.rules.table?.columns ?? [])
      .filter((column) => !isHidden.has(column))
      .map((column) => ({ column, mask: masks.get(column) })),
  }
}

/** Each replica has the rules in the order in which it learned of them. */
const inOneOrder = (filters: Predicate[]): Predicate[] =>
  filters.sort((a, b) => (canonicalJson(a) < canonicalJson(b) ? -1 : 1))

function forUser(filter: BoundFilter, user: string): Predicate {
  const fill = (value: BoundValue) => (value === CURRENT_USER ? user : value)
  if ('operands' in filter)
    return { ...filter, operands: filter.operands.map((operand) => forUser(operand, user)) }
  if ('value' in filter) return { ...filter, value: fill(filter.value) }
  if ('values' in filter) return { ...filter, values: filter.values.map(fill).sort() }
  return 'low' in filter ? { ...filter, low: fill(filter.low), high: fill(filter.high) } : filter
}
