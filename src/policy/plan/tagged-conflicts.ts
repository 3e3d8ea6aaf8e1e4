// Two masks can meet without naming a column: a tag that is carried selects one, and a tag on the new name another.
import {
  describeRule,
  describeRules,
  isTag,
  type Mask,
  maskKey,
  matchesAny,
  pathsOf,
  type Rule,
  rowOf,
  selectedBy,
  selectsByTag,
} from '../rule.ts'
import { selectOn } from '../select.ts'
import type { ColumnHistory } from '../table/column-history.ts'
import { fieldHistory } from '../table/schema-history.ts'
import { TableTags } from '../tags.ts'
import type { Refusal } from './refusal.ts'

interface Arrival {
  readonly copies: readonly Rule[]
  readonly outdated: readonly Rule[]
  /** The rules on the new name that are new to what arrives there. */
  readonly strangers: readonly Rule[]
}

/** `present` are all the rules at the destination. With `only`, no other column or path is looked at. */
export function refuseTaggedConflicts(
  present: readonly Rule[],
  { copies, outdated, strangers }: Arrival,
  table: ColumnHistory,
  only?: string,
): Refusal | undefined {
  if (copies.length === 0 || strangers.length === 0) return undefined
  if (![...present, ...copies].some((rule) => rule.kind === 'mask' && selectsByTag(rule))) return undefined
  const except = (rules: readonly Rule[], left: readonly Rule[]) =>
    rules.filter((rule) => !left.some(({ stored }) => stored === rule.stored))
  const lasting = except(present, outdated)
  const others = except(lasting, strangers)
  const [usual, own, all] = [
    masksBy(others, table),
    masksBy([...others, ...copies], table),
    masksBy([...lasting, ...copies], table),
  ]

  for (const column of [...table.columns, ...fieldHistory(table).columns]) {
    if (only !== undefined && column.name !== only) continue
    const isTopLevel = table.columns.includes(column)
    const isOn = (mask: Mask) => matchesAny(isTopLevel ? selectedBy(mask) : pathsOf(mask), column.name)
    const newIn = (masks: readonly Mask[], known: readonly Mask[]) =>
      masks.find(
        (each) =>
          isOn(each) && !known.some((other) => isOn(other) && maskKey(other.mask) === maskKey(each.mask)),
      )
    const [brought, met] = [newIn(own, usual), newIn(all, own)]
    if (!brought || !met) continue
    const offenders = strangers.filter((rule) => rule.stored === met.stored || isSelectedBy(met, rule))
    const explanation = `on ${column.name}, mask ${brought.id} would meet ${describeRule(met)}, and two different masks give NULL. Make them equal, or take away ${describeRules(offenders)}.`
    return { reason: 'mask_conflict', rows: offenders.map(rowOf), explanation }
  }
  return undefined
}

function masksBy(rules: readonly Rule[], table: ColumnHistory): Mask[] {
  const tags = new TableTags(rules.filter(isTag), undefined, table)
  return selectOn(rules, () => tags, table).filter((rule) => rule.kind === 'mask')
}

const isSelectedBy = (mask: Mask, rule: Rule): boolean =>
  isTag(rule) &&
  rule.tags.some((tag) => matchesAny((rule.columns ? mask.columnTags : mask.tableTags) ?? [], tag))
