import { coversAction, coversColumn, type Deny, type Restriction } from '../../../policy/rule.ts'
import { isLiteral } from '../../../policy/scope/scope.ts'
import { accessTypesOf } from './dialect.ts'
import type { Entry, Feed } from './feed.ts'
import { type KnownTable, reachesName } from './known-tables.ts'
import { PRIORITY } from './model.ts'
import { foldsPlainly } from './names.ts'
import {
  ANY_NAME,
  columnValuesOf,
  hasText,
  metadataOf,
  narrow,
  type Place,
  placeOf,
  WILDCARDS,
} from './values.ts'

const ALL_COLUMNS = ['*']

function deny(feed: Feed, { rule, to, except }: Entry, place: Place, accesses: readonly string[]): void {
  feed.addAccess(place, { name: rule.id, effect: 'deny', priority: PRIORITY.deny, to, except, accesses })
}

/** What a deny says, and what follows from any limit on reading: no metadata tables, and no commits. */
export function addDenies(feed: Feed, entry: Entry<Restriction>): void {
  const { rule } = entry
  const place = narrow(placeOf(feed.dialect, entry.catalogs, rule.scope), { columns: ALL_COLUMNS })
  if (rule.columns?.some((column) => hasText(column, WILDCARDS)))
    feed.note(rule, 'Ranger cannot escape * or ?, so it also covers columns that those match')
  if (rule.kind === 'deny') addOwnDeny(feed, { ...entry, rule }, place)
  if (!coversAction(rule, 'select')) return

  // Metadata tables show each file's lowest and highest values, whatever the masks and filters say.
  const tables = metadataOf(feed.dialect, place.tables ?? [])
  if (tables.length > 0) deny(feed, entry, narrow(place, { tables }), ['select'])
  const columns = feed.dialect.revealingColumns
  if (rule.columns && columns) deny(feed, entry, narrow(place, { columns }), ['select'])
  if (!rule.columns || isLiteral(rule.scope) || feed.mixesCatalogs) denyRawAccess(feed, entry, place)
}

/** What a rule about columns adds on a table whose columns are known. */
export function addKnownDenies(feed: Feed, table: KnownTable): void {
  for (const entry of table.restrictions) {
    const { rule } = entry
    const reached = rule.columns ? table.names.filter((name) => reachesName(rule, name)) : []
    if (reached.length > 0 && !isLiteral(rule.scope))
      feed.sharing.once('no commits', table.place, [entry], (place) => denyRawAccess(feed, entry, place))
    // CREATE OR REPLACE is checked only as a create, and on a table that exists it is a commit.
    if (table.columns.length > 0 && (!rule.columns || reached.length > 0 || isLiteral(rule.scope))) {
      const accesses = feed.dialect.createOnCatalog ? [] : feed.dialect.accesses.create
      feed.sharing.once('no replacing', table.place, [entry], (place) => deny(feed, entry, place, accesses))
    }
    if (rule.kind !== 'deny') continue
    for (const { name, column } of reached) {
      const asked = feed.dialect.columnsAskedFor?.(name) ?? [name]
      const isCovered = coversColumn(rule, name)
      if (isCovered && foldsPlainly(name) && asked[0] === name) continue
      if (asked.length > 0) deny(feed, entry, narrow(table.place, { columns: asked }), ['select'])
      if (asked[0] !== name)
        feed.note(rule, `the plugin reads column ${name} as several, which are all denied`)
      if (column && !isCovered)
        feed.note(rule, `a denied column was once called ${name}, so that is denied too`)
    }
  }
}

/** A commit needs raw access. An engine rewrites whole files, and would store the masked values that it read. */
function denyRawAccess(feed: Feed, entry: Entry, place: Place): void {
  // With `*` this would also stop changes to the namespace itself.
  const tables = place.tables?.includes('*') ? [ANY_NAME] : place.tables
  const { write, alter } = feed.dialect.accesses
  deny(feed, entry, narrow(place, { tables, columns: ALL_COLUMNS }), [...write, ...alter])
}

function addOwnDeny(feed: Feed, entry: Entry<Deny>, place: Place): void {
  const { dialect } = feed
  const { rule, catalogs } = entry
  const everything = accessTypesOf(dialect)
  if (rule.columns) {
    const columns = columnValuesOf(rule.columns)
    const isWhole = columns.includes('*')
    if (isWhole) feed.note(rule, 'Ranger takes every column to mean the table, so count(*) is denied too')
    // Denying every access type also keeps the column out of listings.
    deny(feed, entry, narrow(place, { columns }), isWhole ? ['select'] : everything)
    return
  }
  const hides = rule.actions.includes('describe')
  deny(feed, entry, place, hides ? everything : rule.actions.flatMap((action) => dialect.accesses[action]))
  if (!dialect.createOnCatalog || !(hides || rule.actions.includes('create'))) return

  const isOnTables = rule.scope.type === 'table'
  const parent = isOnTables ? { catalogs, schemas: place.schemas } : { catalogs }
  deny(feed, entry, parent, isOnTables ? dialect.accesses.create : dialect.createOnCatalog)
  if (rule.scope.levels.length > 1)
    feed.note(
      rule,
      `a create is checked on the parent, so it denies every new ${isOnTables ? 'table in the schema' : 'schema'}`,
    )
}
