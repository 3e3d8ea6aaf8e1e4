// Rules that no longer match the columns of their tables.

import type { FindingDetail } from '../../policy/finding.ts'
import { fold, formatName } from '../../policy/names.ts'
import { columnsReadBy } from '../../policy/plan/rename-in-rule.ts'
import { coversColumn, isRestriction, type Mask, maskKey, type Rule, verbOf } from '../../policy/rule.ts'
import { isLiteralGlob } from '../../policy/scope/glob.ts'
import { isLiteral } from '../../policy/scope/scope.ts'
import { findColumn } from '../../policy/table/columns.ts'
import type { Table } from '../../policy/table/tables.ts'
import { bindErrorOf } from '../../rules/check-rule.ts'
import { namedRules } from '../../wording.ts'
import { closestColumn } from '../explain.ts'
import { ruleText, ruleTexts } from '../rule-text.ts'
import type { Survey } from './survey.ts'

/** Only rules that name their table count: a pattern is written for tables with and without the column. */
export function permissionsOnMissingColumns({ guarded }: Survey): FindingDetail[] {
  return guarded.flatMap(({ table, rules }) => {
    const missing = new Map<string, { column: string; naming: Rule[] }>()
    for (const rule of rules.filter(({ scope }) => isLiteral(scope))) {
      for (const column of new Set(columnsNamedBy(rule))) {
        if (findColumn(table.columns, column)) continue
        missing.set(fold(column), { column, naming: [...(missing.get(fold(column))?.naming ?? []), rule] })
      }
    }
    return [...missing.values()].map(({ column, naming }) => missingColumn(table, column, naming, rules))
  })
}

export function rulesMadeStricter({ guarded }: Survey): FindingDetail[] {
  return guarded.flatMap(({ table, rules }) => {
    const subject = formatName(table.name)
    const unbound = rules.flatMap((rule) => {
      const bindError = bindErrorOf(rule, table)
      if (!bindError) return []
      const result = rule.kind === 'filter' ? 'shows no rows' : 'gives NULL'
      return {
        subject,
        sentence: `Rule ${rule.id} ${result} on ${subject}, because ${bindError.why}.`,
        fix: `Change the ${rule.kind} to fit the table's columns, or narrow its scope.`,
        samples: [ruleText(rule.stored)],
      }
    })
    return [...unbound, ...rivalMasks(table, rules)]
  })
}

function columnsNamedBy(rule: Rule): string[] {
  if (rule.kind === 'filter') return columnsReadBy(rule)
  return (rule.columns ?? []).filter(isLiteralGlob).flatMap(({ pieces }) => pieces)
}

function missingColumn(table: Table, column: string, naming: Rule[], all: readonly Rule[]): FindingDetail {
  const start = `${formatName(table.name)} has no column ${column}, which is named by ${namedRules(naming)}.`
  const about = { subject: formatName(table.name), samples: ruleTexts(naming) }
  const former = table.formerColumns.find(({ name }) => fold(name) === fold(column))
  const renamed = table.columns.find(({ id }) => id === former?.id)?.name
  const isCarriedOver = (rule: Rule) =>
    !renamed || all.some((other) => verbOf(other) === verbOf(rule) && coversColumn(other, renamed))
  const guardsOldSnapshots = (rule: Rule) =>
    isRestriction(rule) && rule.kind !== 'filter' && isCarriedOver(rule)
  if (former && naming.every(guardsOldSnapshots)) {
    return {
      ...about,
      sentence: `${start} It was ${renamed ? `renamed to ${renamed}` : 'dropped'}, and older snapshots are still read under the old name.`,
      fix: `Keep ${namedRules(naming)} until those snapshots have expired.`,
      isExpected: true,
    }
  }
  const likely = renamed ?? closestColumn(table, column)
  return {
    ...about,
    sentence: likely ? `${start} ${renamed ? 'It is now' : 'Its likely new name is'} ${likely}.` : start,
    fix: likely
      ? `Name ${likely} in ${namedRules(naming)}.`
      : `Correct or delete ${namedRules(naming)}, unless the column is still to be added.`,
  }
}

function rivalMasks(table: Table, rules: readonly Rule[]): FindingDetail[] {
  const masks = rules.filter((rule) => rule.kind === 'mask')
  if (masks.length < 2) return []
  const exempts = (rule: Mask, other: Mask) => other.to.every((subject) => rule.except.includes(subject))
  const areRivals = (a: Mask, b: Mask) =>
    maskKey(a.mask) !== maskKey(b.mask) && !exempts(a, b) && !exempts(b, a)
  return table.columns.flatMap(({ name }) => {
    const onColumn = masks.filter((rule) => coversColumn(rule, name))
    const rivals = onColumn.filter((rule) => onColumn.some((other) => areRivals(rule, other)))
    if (rivals.length === 0) return []
    return {
      subject: formatName(table.name),
      sentence: `Column ${name} of ${formatName(table.name)} has different masks from ${namedRules(rivals)}. A reader who gets two of them sees NULL.`,
      fix: "Make the masks equal, or list one rule's subjects under the other's except.",
      samples: ruleTexts(rivals),
    }
  })
}
