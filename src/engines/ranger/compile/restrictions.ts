import { hidesData } from '../../../policy/decide.ts'
import type { Restriction } from '../../../policy/rule.ts'
import { globOf } from '../../../policy/scope/glob.ts'
import { addDenies, denyAll, denyMetadata, noteOtherCatalogs } from './denies.ts'
import { changed, type Feed, type RuleEntry } from './feed.ts'
import { addFallbackFilter } from './filters.ts'
import type { KnownTable } from './known-tables.ts'
import { addFallbackMask } from './masks.ts'
import { selectorFor } from './values.ts'

/** What a restriction does throughout its scope, whatever the tables' columns are. */
export function addRestriction(feed: Feed, { rule, catalogs, to, except }: RuleEntry<Restriction>): void {
  addDenies(feed, { rule, catalogs, to, except })
  if (rule.kind === 'filter') addFallbackFilter(feed, { rule, catalogs, to, except })
  if (rule.kind === 'mask') addFallbackMask(feed, { rule, catalogs, to, except })
  if (feed.mixesCatalogs && rule.kind !== 'deny')
    feed.note(rule, 'the plugin cannot tell catalogs apart, so it hides all that it covers')
}

/** The same on one table, for the restrictions that reach it by a tag or a path. */
export function addSelected(feed: Feed, table: KnownTable): void {
  const { name, rules, selector } = table
  for (const entry of table.selected) {
    const scope = {
      ...entry.rule.scope,
      type: 'table',
      levels: name.map((level) => globOf([level])),
    } as const
    const here = changed(entry, { scope }, selector.catalogs)
    noteOtherCatalogs(feed, entry, table)
    if (!rules.table || !entry.rule.columns) addRestriction(feed, here)
    else if (hidesData(entry.rule, rules.columnNames)) denyMetadata(feed, here)
  }
}

export function orDenyAll(feed: Feed, entry: RuleEntry<Restriction>, compile: () => void): void {
  feed.attempt(compile, (why) => {
    denyAll(feed, entry, selectorFor(feed.dialect, entry))
    feed.note(entry.rule, `${why}, so its subjects are denied all that it covers`)
  })
}
