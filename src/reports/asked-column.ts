// The column or field that a question is about.
import { badRequest } from '../errors.ts'
import { isOnFields } from '../policy/bind.ts'
import { fold, formatName } from '../policy/names.ts'
import type { TableRules } from '../policy/resolve.ts'
import { coversColumn, matchesAny, pathsOf, type Rule, selectedBy } from '../policy/rule.ts'
import { isPath } from '../policy/scope/scope.ts'
import { prefixesOf } from '../policy/select.ts'
import { everyName, sameColumn } from '../policy/table/column-history.ts'
import { findColumn } from '../policy/table/columns.ts'
import { fieldsOf } from '../policy/table/fields.ts'
import { everyField } from '../policy/table/schema-history.ts'
import type { Table } from '../policy/table/tables.ts'
import { closest } from '../wording.ts'
import { maskedParts } from './masked-parts.ts'

export interface AskedColumn {
  /** As the answer calls it. */
  readonly name: string
  /** The top-level column, which allows and denies decide on. */
  readonly column: string
  /** For a field: the whole present path of each that it can mean. None stands for all of the column. */
  readonly paths: readonly string[]
  /** Set if the column has no such field, so that all of it is answered for. */
  readonly caveat?: string
}

export function askedColumn(rules: TableRules, asked: string): AskedColumn {
  const { table } = rules
  const column = table ? ruledColumn(table, asked) : likelyColumn(rules, asked)
  if (column === asked) return { name: asked, column, paths: [] }
  if (!table) return { name: asked, column, paths: [asked] }
  const ids = new Set(fieldsCalled(table, asked).map(({ id }) => id))
  if (ids.size === 0) return { name: column, column, paths: [], caveat: noSuchField(table, column, asked) }
  const paths = fieldsOf(table.columns).flatMap(({ id, name }) => (ids.has(id) ? name : []))
  return { name: asked, column, paths: paths.length === ids.size ? paths : [] }
}

function noSuchField(table: Table, column: string, asked: string): string | undefined {
  // No schema lists what is inside a variant, or JSON text.
  if (typeof findColumn(table.columns, column)?.type === 'string') return undefined
  return `The table has no field ${asked}, so this answer is for all of ${column}.${hintFor(table, asked)}`
}

/** The top-level column that is asked about. A mistyped name would otherwise read as "no rule restricts it". */
function ruledColumn(table: Table, asked: string): string {
  const isColumn = (name: string) => everyName(table).some((column) => sameColumn(column.name, name))
  if (isColumn(asked)) return asked
  const column = [...prefixesOf(asked)].find(isColumn)
  if (column) return column
  throw badRequest(`${formatName(table.name)} has no column ${asked}.${hintFor(table, asked)}`)
}

function hintFor(table: Table, asked: string): string {
  const likely = closestColumn(table, asked)
  return likely ? ` Did you mean ${likely}?` : ''
}

export function closestColumn({ columns }: Table, written: string): string | undefined {
  const fields = written.includes('.') ? fieldsOf(columns) : []
  const names = (list: typeof columns) => list.map(({ name }) => name)
  // The column around a field is part of its path, and so would always seem close.
  return closest(written, names(fields)) ?? closest(written, names(columns))
}

/** Whether one is the other, or inside it. */
export const overlaps = (a: string, b: string): boolean =>
  `${fold(a)}.`.startsWith(`${fold(b)}.`) || `${fold(b)}.`.startsWith(`${fold(a)}.`)

/** Whether something in the asked column, by its whole path, is part of what was asked for or holds it. */
export const isAskedFor = ({ paths }: AskedColumn, path: string): boolean =>
  paths.length === 0 || !path.includes('.') || paths.some((each) => overlaps(each, path))

/** Whether a rule in force bears on what was asked about. Only a mask can be about less than a whole column. */
export function bearsOn(rules: TableRules, rule: Rule, asked: AskedColumn): boolean {
  const { column, name, paths } = asked
  const { table } = rules
  if (!table && rule.kind === 'mask') return writtenNamesFor(rule, asked).length > 0
  if (!table) return coversColumn(rule, column) || (rule.kind === 'deny' && coversColumn(rule, name))
  if (!rules.namesFor(column).some((each) => coversColumn(rule, each))) return false
  if (rule.kind !== 'mask' || paths.length === 0 || !isOnFields(rules, rule, column)) return true
  const present = table.columns.find(({ id }) => id === rules.columnCalled(column)?.id)
  return !present || maskedParts([rule], present, table).some((part) => isAskedFor(asked, part.column.name))
}

/** While the columns are not known: the names in, at or around the asked one that a mask is on. */
export function writtenNamesFor(rule: Rule, { name }: AskedColumn): string[] {
  const selected = selectedBy(rule)
  const around = [...prefixesOf(name), name].find((each) => matchesAny(selected, each))
  if (around) return [around]
  const inside = pathsOf(rule).map(({ pieces }) => pieces.join('*'))
  return inside.filter((path) => overlaps(path, name) || overlaps(path.split('*')[0] || name, name))
}

const fieldsCalled = (table: Table, path: string) =>
  everyField(table).filter(({ name, shortName }) => sameColumn(name, path) || sameColumn(shortName, path))

/** An allow takes no paths, so a dotted name in one is that of a top-level column. */
function likelyColumn({ all }: TableRules, asked: string): string {
  const isListed = ({ kind, columns = [] }: Rule) =>
    kind === 'allow' && matchesAny(columns.filter(isPath), asked)
  const [start] = prefixesOf(asked)
  return start && !all.some(isListed) ? start : asked
}
