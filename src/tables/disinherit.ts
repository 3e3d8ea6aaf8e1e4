// A column that is dropped and added again has a new field id, and is not the one that an allow was written for.

import type { Draft } from '../cluster/draft.ts'
import { fold } from '../policy/names.ts'
import { type Known, losesCaseCollision, resolve } from '../policy/resolve.ts'
import { type Allow, describeRule, isAllow, isCarried, parseRule } from '../policy/rule.ts'
import { isLiteralGlob, matchesGlob } from '../policy/scope/glob.ts'
import { everyName } from '../policy/table/column-history.ts'
import type { Table, TableFacts } from '../policy/table/tables.ts'
import { grantKind, ruleRecorder } from './rule-changes.ts'

/** The table's own allows that list such a column, each with the columns that it may keep. */
export function disinherited(
  known: Known,
  table: Table,
  facts: TableFacts,
): { rule: Allow; kept: string[] }[] {
  // A view's field ids are only positions.
  if (table.kind === 'view' || losesCaseCollision(known, table)) return []
  const before = everyName(table)
  const [had, has] = [new Set(before.map(({ id }) => id)), new Set(facts.columns.map(({ id }) => id))]
  const dropped = new Set(before.filter(({ id }) => !has.has(id)).map(({ name }) => fold(name)))
  const reborn = facts.columns.filter(({ id, name }) => !had.has(id) && dropped.has(fold(name)))
  if (reborn.length === 0) return []

  const allows = resolve(known, table.name).written.filter(isAllow).filter(isCarried)
  return allows.flatMap((rule) => {
    const listed = rule.stored.columns ?? []
    const kept = listed.filter((_, index) => {
      const glob = rule.columns?.[index]
      return !(glob && isLiteralGlob(glob) && reborn.some(({ name }) => matchesGlob(glob, name)))
    })
    return kept.length < listed.length ? [{ rule, kept }] : []
  })
}

export function disinherit(draft: Draft, table: Table, facts: TableFacts): void {
  for (const { rule, kept } of disinherited(draft.snapshot, table, facts)) {
    if (kept.length > 0) draft.putRule(parseRule({ ...rule.stored, columns: kept }))
    else draft.deleteRule(rule.id)
    const lost = rule.stored.columns?.filter((column) => !kept.includes(column)) ?? []
    const sentence = `Took ${lost.join(', ')} out of rule ${describeRule(rule)}: the column was dropped, and another has its name.`
    const details = { tableId: table.id, columns: lost }
    ruleRecorder(draft, table.name)(`${grantKind(rule)}:delete`, rule, sentence, details)
  }
}
