import type { Context } from '../../cluster/context.ts'
import type { FindingDetail } from '../../policy/finding.ts'
import { formatName } from '../../policy/names.ts'
import { coversColumn, type Rule } from '../../policy/rule.ts'
import { allColumnNames } from '../../policy/table/column-history.ts'
import { rulesOf } from '../../policy/table/lineage.ts'
import { isInside, locationsOf, normalize } from '../../policy/table/locations.ts'
import type { Table } from '../../policy/table/tables.ts'
import { namedRules } from '../../wording.ts'
import { ruleText } from '../rule-text.ts'
import { isLive, type Survey } from './survey.ts'

/** Whoever has the files of one table in a shared folder has those of the others. */
export function restrictedInSharedLocations({ config }: Context, { snapshot }: Survey): FindingDetail[] {
  const folders = new Map<Table, string>()
  for (const folder of config.catalogs.flatMap(({ sharedLocations }) => sharedLocations)) {
    const shared = normalize(folder)
    for (const table of snapshot.tables.locations.overlapping(shared)) {
      const isThere = locationsOf(table).some((location) => isInside(normalize(location), shared))
      if (isThere && isLive(table)) folders.set(table, folder)
    }
  }
  return [...folders].flatMap(([table, folder]) => {
    const rules = rulesOf(snapshot, table).filter((rule) => hidesData(rule, table))
    if (rules.length === 0) return []
    const subject = formatName(table.name)
    return {
      subject,
      sentence: `${subject} keeps files in the shared location ${folder}, where anyone with raw access to another table can read them despite ${namedRules(rules)}.`,
      fix: 'Rewrite it as a new table with a folder of its own, or keep only tables with the same readers there.',
      samples: rules.map(({ stored }) => ruleText(stored)),
    }
  })
}

function hidesData(rule: Rule, table: Table): boolean {
  if (rule.kind === 'allow') return false
  if (rule.kind === 'deny' && !rule.actions.some((action) => action === 'select' || action === 'describe'))
    return false
  return !rule.columns || allColumnNames(table).some((column) => coversColumn(rule, column))
}
