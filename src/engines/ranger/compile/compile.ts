import type { RangerEngine } from '../../../config/engines.ts'
import type { Policy } from '../../../policy/policy.ts'
import type { Allow } from '../../../policy/rule.ts'
import type { Tables } from '../../../policy/table/tables.ts'
import { addAllows } from './allows.ts'
import { addBaseline } from './baseline.ts'
import { addDenies, addKnownDenies } from './denies.ts'
import { type CatalogMode, type Entry, Feed } from './feed.ts'
import { addFallbackFilter, addKnownFilters } from './filters.ts'
import { byText, knownTables } from './known-tables.ts'
import { addFallbackMask, addKnownMasks } from './masks.ts'
import { eachInSlices } from './slices.ts'

export interface FeedState {
  readonly policy: Policy
  readonly tables: Tables
}

/**
 * The result depends on what the rules and tables are, not on the order in which a replica learned them.
 * They change in place, so all that is needed of them is taken before the first `await`.
 */
export async function compileFeed(
  engine: RangerEngine,
  state: FeedState,
  catalogs: readonly CatalogMode[],
): Promise<{ feed: Feed; entries: Entry[] }> {
  const feed = new Feed(engine, new Map(state.policy.roles), catalogs)
  const rules = [...state.policy.rules.values()]
  const tables = [...state.tables.all()]

  const entries: Entry[] = []
  await eachInSlices(rules.sort(byText(({ id }) => id)), (rule) => {
    const entry = feed.entryFor(rule)
    if (entry) entries.push(entry)
  })
  addBaseline(feed)
  await addAllows(
    feed,
    entries.filter((entry): entry is Entry<Allow> => entry.rule.kind === 'allow'),
  )
  await eachInSlices(entries, (entry) => addRestriction(feed, entry))
  await eachInSlices(await knownTables(feed, entries, tables), (table) => {
    addKnownDenies(feed, table)
    addKnownFilters(feed, table)
    addKnownMasks(feed, table)
  })
  return { feed, entries }
}

function addRestriction(feed: Feed, { rule, catalogs, to, except }: Entry): void {
  if (rule.kind === 'allow') return
  addDenies(feed, { rule, catalogs, to, except })
  if (rule.kind === 'filter') addFallbackFilter(feed, { rule, catalogs, to, except })
  if (rule.kind === 'mask') addFallbackMask(feed, { rule, catalogs, to, except })
  if (feed.mixesCatalogs && rule.kind !== 'deny')
    feed.note(rule, 'the plugin cannot tell catalogs apart, so it hides all that it covers')
}
