import type { RangerEngine } from '../../../config/engines.ts'
import type { Policy } from '../../../policy/policy.ts'
import type { Restriction } from '../../../policy/rule.ts'
import { EVERYONE } from '../../../policy/subjects.ts'
import type { Tables } from '../../../policy/table/tables.ts'
import { eachInSlices } from '../../../slices.ts'
import { addAllows } from './allows.ts'
import { addBaseline } from './baseline.ts'
import { addDenies, addKnownDenies, denyAll } from './denies.ts'
import { type CatalogMode, Feed, type RuleEntry } from './feed.ts'
import { addFallbackFilter, addKnownFilters } from './filters.ts'
import { byText, eachKnownTable, isAllowEntry, isRestrictionEntry } from './known-tables.ts'
import { addFallbackMask, addKnownMasks } from './masks.ts'
import { selectorOf } from './values.ts'

export interface FeedState {
  readonly policy: Policy
  readonly tables: Tables
}

/**
 * The result depends on what the rules and tables are, not on the order in which a replica learned them.
 * They change in place, so all that is needed of them is taken before the first `await`.
 * A rule or table that cannot be compiled closes what it covers, and nothing else.
 */
export async function compileFeed(engine: RangerEngine, state: FeedState, catalogs: readonly CatalogMode[]) {
  const feed = new Feed(engine, new Map(state.policy.roles), catalogs)
  const rules = [...state.policy.rules.values()]
  const tables = [...state.tables.all()]

  const entries: RuleEntry[] = []
  await eachInSlices(rules.sort(byText(({ id }) => id)), (rule) => {
    const entry = feed.entryFor(rule)
    if (entry) entries.push(entry)
  })
  addBaseline(feed)
  await addAllows(feed, entries.filter(isAllowEntry))
  await eachInSlices(entries.filter(isRestrictionEntry), (entry) =>
    feed.attempt(
      () => addRestriction(feed, entry),
      (why) => {
        denyAll(feed, entry, selectorOf(feed.dialect, entry.catalogs, entry.rule.scope))
        feed.note(entry.rule, `${why}, so its subjects are denied all that it covers`)
      },
    ),
  )
  const ofRules = feed.take()

  await eachKnownTable(feed, entries, tables, (table, rule) =>
    feed.attempt(
      () => {
        addKnownDenies(feed, table)
        addKnownFilters(feed, table)
        addKnownMasks(feed, table)
      },
      (why) => {
        denyAll(feed, { rule, to: [EVERYONE], except: [] }, table.selector)
        feed.denied.push({ name: table.name, rule, why })
      },
    ),
  )
  return { feed, entries, ofRules, ofTables: feed.take() }
}

function addRestriction(feed: Feed, { rule, catalogs, to, except }: RuleEntry<Restriction>): void {
  addDenies(feed, { rule, catalogs, to, except })
  if (rule.kind === 'filter') addFallbackFilter(feed, { rule, catalogs, to, except })
  if (rule.kind === 'mask') addFallbackMask(feed, { rule, catalogs, to, except })
  if (feed.mixesCatalogs && rule.kind !== 'deny')
    feed.note(rule, 'the plugin cannot tell catalogs apart, so it hides all that it covers')
}
