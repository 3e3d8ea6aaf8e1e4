// A commit has no rename action. What it does to columns shows only by comparing names by field id.

import { isRecord } from '../../validation.ts'
import { fold } from '../names.ts'
import type { Column } from './columns.ts'

/** A field inside a column, under one of the paths that it has had. */
export interface FieldName {
  readonly id: number
  readonly parentId: number
  readonly name: string
  readonly shortName: string
}

/** Every name that a table's columns have, now or in another schema. The functions here read the top level alone. */
export interface ColumnHistory {
  readonly columns: readonly Column[]
  /** Names that columns had in other schemas, under which time travel still reads them. */
  readonly formerColumns: readonly { readonly id: number; readonly name: string }[]
  /** The same for the fields inside them. */
  readonly formerFields?: readonly FieldName[]
  /** The other types, without parameters, that columns and fields have had, dropped ones included. */
  readonly formerTypes?: readonly { readonly id: number; readonly type: string }[]
}

export const NO_COLUMNS: ColumnHistory = { columns: [], formerColumns: [] }

export interface ColumnRename {
  readonly id: number
  readonly from: string
  readonly to: string
  /** False if only a schema that is not current has the new name. Time travel can still read under it. */
  readonly isCurrent: boolean
}

/** A name that two columns have or had. */
export interface SharedName {
  readonly name: string
  readonly ids: readonly [number, number]
}

export const sameColumn = (a: string, b: string): boolean => fold(a) === fold(b)

export const everyName = (history: ColumnHistory) => [...history.columns, ...history.formerColumns]

/** The names whose rules are a column's rules: its present name or, once it is dropped, all that it had. */
export function ruledNames({ columns, formerColumns }: ColumnHistory): Map<number, string[]> {
  const names = new Map<number, string[]>()
  for (const { id, name } of formerColumns) {
    const earlier = names.get(id)
    if (earlier) earlier.push(name)
    else names.set(id, [name])
  }
  for (const { id, name } of columns) names.set(id, [name])
  return names
}

/** Includes a dropped column that comes back under another name. A change of case is no rename. */
export function renamesBetween(before: ColumnHistory, after: ColumnHistory): ColumnRename[] {
  const sources = ruledNames(before)
  const known = new Set(everyName(before).map(pairKey))
  const arrivals = [
    ...after.columns.map(({ id, name }) => ({ id, name, isCurrent: true })),
    ...after.formerColumns
      .filter((column) => !known.has(pairKey(column)))
      .map(({ id, name }) => ({ id, name, isCurrent: false })),
  ]
  return arrivals.flatMap(({ id, name: to, isCurrent }) =>
    (sources.get(id) ?? [])
      .filter((from) => !sameColumn(from, to))
      .map((from) => ({ id, from, to, isCurrent })),
  )
}

/** Whether a table has the columns of `wanted`, by id and name, and knows every name that it does. */
export function hasNames(seen: ColumnHistory, wanted: ColumnHistory): boolean {
  const known = new Set(everyName(seen).map(pairKey))
  return (
    seen.columns.map(pairKey).join('\n') === wanted.columns.map(pairKey).join('\n') &&
    wanted.formerColumns.every((column) => known.has(pairKey(column)))
  )
}

/** The names that come to stand for two columns, or that two columns take from each other. */
export function newlySharedNames(before: ColumnHistory, after: ColumnHistory): SharedName[] {
  const owners = new Map<string, Set<number>>()
  for (const { id, name } of [...everyName(before), ...everyName(after)])
    owners.set(fold(name), (owners.get(fold(name)) ?? new Set()).add(id))
  const [current, known] = [new Set(before.columns.map(pairKey)), new Set(everyName(before).map(pairKey))]
  return [
    ...after.columns.filter((column) => !current.has(pairKey(column))),
    ...after.formerColumns.filter((column) => !known.has(pairKey(column))),
  ].flatMap(({ id, name }) =>
    [...(owners.get(fold(name)) ?? [])]
      .filter((other) => other !== id)
      .map((other) => ({ name, ids: [id, other] as const })),
  )
}

/** The columns that a field enters or leaves. A rule on the column cannot follow it. */
export function regroupedColumns(before: ColumnHistory, after: ColumnHistory): string[] {
  const roots = new Map<number, { id: number; name: string }>(
    everyName(before).map((each) => [each.id, each]),
  )
  for (const column of before.columns) for (const id of fieldIds(column)) roots.set(id, column)
  return after.columns.flatMap((column) =>
    fieldIds(column).flatMap((id) => {
      const root = roots.get(id)
      return root && root.id !== column.id ? [root.name] : []
    }),
  )
}

const ID_MEMBERS = ['id', 'element-id', 'key-id', 'value-id']
const TYPE_MEMBERS = ['type', 'fields', 'element', 'key', 'value']

function fieldIds(node: Column | unknown, ids: number[] = []): number[] {
  if (Array.isArray(node)) for (const item of node) fieldIds(item, ids)
  if (!isRecord(node)) return ids
  for (const key of ID_MEMBERS) if (typeof node[key] === 'number') ids.push(node[key])
  for (const key of TYPE_MEMBERS) fieldIds(node[key], ids)
  return ids
}

const pairKey = ({ id, name }: { id: number; name: string }): string => `${id}:${fold(name)}`

/** The distinct pairs of field id and name in `seen` that are not in the current schema. */
export function formerColumns(
  current: ColumnHistory['formerColumns'],
  seen: ColumnHistory['formerColumns'],
): ColumnHistory['formerColumns'] {
  const pairs = new Map(seen.map(({ id, name }) => [`${id}:${name}`, { id, name }]))
  for (const { id, name } of current) pairs.delete(`${id}:${name}`)
  return [...pairs.values()]
}

/** The names that rules must cover: each column's present one, and all that a dropped column had. */
export function allColumnNames(table: ColumnHistory): string[] {
  if (table.formerColumns.length === 0) return table.columns.map(({ name }) => name)
  return [...ruledNames(table).values()].flat()
}

/** The names that the columns which were once called `name` are ruled by now. */
export function otherNamesOf(table: ColumnHistory | undefined, name: string): string[] {
  const former = table?.formerColumns.filter((column) => sameColumn(column.name, name))
  if (!table || !former?.length) return []
  const ruled = ruledNames(table)
  return former.flatMap(({ id }) => ruled.get(id) ?? []).filter((other) => !sameColumn(other, name))
}
