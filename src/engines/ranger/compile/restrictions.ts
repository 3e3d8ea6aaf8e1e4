import { formatName } from '../../../policy/names.ts'
import type { Restriction } from '../../../policy/rule.ts'
import { globOf } from '../../../policy/scope/glob.ts'
import { addDenies, denyAll, noteOtherCatalogs } from './denies.ts'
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

/** The same on one table that a tag or a path selects, unless the restriction can be put on its known columns. */
export function addSelected(feed: Feed, table: KnownTable): void {
  const { name, rules, selector } = table
  for (const entry of table.selected) {
    noteOtherCatalogs(feed, entry, table)
    if (rules.table && entry.rule.columns) continue
    const levels = name.map((level) => globOf([level]))
    const scope = { type: 'table', text: formatName(name), levels } as const
    addRestriction(feed, changed(entry, { scope }, selector.catalogs))
  }
}

export function orDenyAll(feed: Feed, entry: RuleEntry<Restriction>, compile: () => void): void {
  feed.attempt(compile, (why) => {
    denyAll(feed, entry, selectorFor(feed.dialect, entry))
    feed.note(entry.rule, `${why}, so its subjects are denied all that it covers`)
  })
}
