import { BindError, type BoundMask, bindMask, inputsOf } from '../../../policy/bind.ts'
import { fold, formatName } from '../../../policy/names.ts'
import { coversColumn, type Mask, maskKey } from '../../../policy/rule.ts'
import { baseType, type Column } from '../../../policy/table/columns.ts'
import { maskSql, whyMaskIsStricter } from '../../../sql/index.ts'
import type { Entry, Feed } from './feed.ts'
import { firstMatch } from './first-match.ts'
import { type ColumnName, type KnownTable, reachesName } from './known-tables.ts'
import { type Item, PRIORITY } from './model.ts'
import { itemFor, overlapOf } from './subjects.ts'
import { columnValuesOf, narrow, type Place, placeOf, WILDCARDS } from './values.ts'

const UNTYPED_NULL = 'NULL'
const NULLIFY: BoundMask = { type: 'nullify' }
/** A column of one of these types may have had a narrower one, which an old snapshot still reads. */
const PROMOTED = ['long', 'double', 'decimal', 'timestamp', 'timestamp_ns']

/** Empty `sql` shows the raw value. */
export const maskItem = (subjects: readonly string[], sql: string): Item => ({
  dataMaskInfo: sql ? { dataMaskType: 'CUSTOM', valueExpr: sql } : { dataMaskType: 'MASK_NONE' },
  ...itemFor(subjects),
})

/** Until a column is known it is NULL. Exempt readers get that too: their item would hide every other mask. */
export function addFallbackMask(feed: Feed, entry: Entry<Mask>): void {
  const { scope, columns = [] } = entry.rule
  nullify(
    feed,
    entry,
    narrow(placeOf(feed.dialect, entry.catalogs, scope), { columns: columnValuesOf(columns) }),
  )
}

function nullify(feed: Feed, entry: Entry<Mask>, where: Place): void {
  feed.sharing.once('null', where, [entry], (place) =>
    feed.addRewrite(entry.rule.id, place, PRIORITY.fallback, [maskItem(entry.to, UNTYPED_NULL)]),
  )
}

export function addKnownMasks(feed: Feed, table: KnownTable): void {
  const masks = table.restrictions.filter((entry): entry is Entry<Mask> => entry.rule.kind === 'mask')
  if (masks.length === 0) return
  for (const named of table.names) {
    const reaching = masks.filter(({ rule }) => reachesName(rule, named))
    if (reaching.length > 0) addColumn(feed, table, named, reaching)
  }
}

function addColumn(feed: Feed, table: KnownTable, named: ColumnName, masks: readonly Entry<Mask>[]): void {
  const { name } = named
  const place = narrow(table.place, { columns: [name] })
  const noteAll = (why: string) => {
    for (const { rule } of masks) feed.note(rule, `column ${name} of ${formatName(table.name)} ${why}`)
  }
  const hasTwin = table.names.some((other) => other !== named && fold(other.name) === fold(name))
  if (hasTwin || WILDCARDS.test(name)) {
    noteAll('cannot be told from others, so it is NULL even for exempt readers')
    for (const entry of masks) nullify(feed, entry, place)
    return
  }

  const column = named.column ?? underFormerName(named)
  const nullSql = column ? maskSql(feed.engine.dialect, NULLIFY, column) : UNTYPED_NULL
  const sqlByKey = new Map<string, string>()
  const effects = masks.map((entry) => {
    const { rule, to, except } = entry
    const isInherited = named.column !== undefined && !coversColumn(rule, name)
    if (isInherited) feed.note(rule, `a masked column was once called ${name}, so that name is masked too`)
    const sql = (column && !isInherited && sqlOf(feed, table, entry, column)) || nullSql
    // Two different masks give NULL even where their SQL is the same.
    const key = sql === nullSql ? '' : maskKey(rule.mask)
    sqlByKey.set(key, sql)
    return { to, except, sql: key }
  })
  const combine = ([first, ...others]: readonly string[]) => {
    if (first === undefined) return ''
    return others.every((other) => other === first) ? (sqlByKey.get(first) ?? nullSql) : nullSql
  }
  const isExact = feed.sharing.once(
    JSON.stringify([nullSql, ...sqlByKey.values()]),
    place,
    effects,
    (shared) => {
      const { steps, isExact } = firstMatch(effects, combine)
      const items = steps.map(({ subjects, sql }) => maskItem(subjects, sql))
      feed.addRewrite(masks[0]?.rule.id ?? name, shared, PRIORITY.known, items)
      return isExact
    },
  )
  if (!isExact)
    noteAll('has several masks, and Ranger gives a reader only one, so some get NULL or lose an exemption')
}

/** The column as time travel reads it, if its type there is certain. */
function underFormerName({ name, formerly: [column, another] }: ColumnName): Column | undefined {
  return column && !another && !PROMOTED.includes(baseType(column.type)) ? { ...column, name } : undefined
}

/** Undefined where the mask gives NULL. */
function sqlOf(feed: Feed, table: KnownTable, entry: Entry<Mask>, column: Column): string | undefined {
  const { rule } = entry
  const mask = bindMask(rule.mask, column, table.columns)
  if (mask instanceof BindError) return undefined
  const guarded = inputsOf(mask, column).find((input) => mayBeGuarded(table, entry, column, input))
  const why = guarded
    ? `it reads column ${guarded.name} of ${formatName(table.name)}, which some readers may not see`
    : whyMaskIsStricter(feed.engine.dialect, mask, column)
  if (!why) return maskSql(feed.engine.dialect, mask, column)
  feed.note(rule, `${why}, so it gives NULL`)
  return undefined
}

/** Whether a reader with this mask could be kept from a column that the mask reads. */
function mayBeGuarded(table: KnownTable, mask: Entry<Mask>, own: Column, input: Column): boolean {
  const named = table.names.find(({ column }) => column === input)
  const guards = (other: Entry) =>
    other.rule.columns && named && reachesName(other.rule, named) && overlapOf(mask, other)
  return (
    table.restrictions.some(guards) ||
    table.columnAllows.some(({ rule }) => coversColumn(rule, own.name) && !coversColumn(rule, input.name))
  )
}
