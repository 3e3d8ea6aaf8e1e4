// Partition values and defaults, from Iceberg's JSON single-value form to SQL.
import { parse } from 'lossless-json'
import { baseType, type Column } from '../../policy/table/columns.ts'
import { childrenOf } from '../../policy/table/fields.ts'
import { duckdb, storedName, structOf, typeOf } from '../../sql/duckdb.ts'
import { isRecord } from '../../validation.ts'
import type { FieldValues } from '../model.ts'
import { unreadable } from '../source/refusals.ts'

/** A field that a struct's value leaves out takes its own default. */
export function singleValueSql(json: string, column: Column, defaults: FieldValues): string {
  return `CAST(${render(parseExactly(json), column, defaults)} AS ${typeOf(column)})`
}

const invalid = (detail: unknown) =>
  unreadable('a default or a partition value does not fit its column', detail)

/** Numbers stay text. */
function parseExactly(json: string): unknown {
  try {
    return parse(json, null, (number) => number)
  } catch (error) {
    throw invalid(error)
  }
}

function render(value: unknown, column: Column, defaults: FieldValues): string {
  const type = typeOf(column)
  if (value === null) return `CAST(NULL AS ${type})`
  const children = childrenOf(column)
  const list = (items: unknown, item: Column | undefined) => {
    if (!Array.isArray(items) || !item) throw invalid(`field ${column.id}`)
    return `[${items.map((each) => render(each, item, defaults)).join(', ')}]`
  }
  const base = baseType(column.type)
  if (base === 'list') return list(value, children[0])
  if (base === 'map' && isRecord(value))
    return `map(${list(value.keys, children[0])}, ${list(value.values, children[1])})`
  if (base === 'struct' && isRecord(value)) {
    const given = ({ id }: Column) => (id in value ? value[id] : parseExactly(defaults[id] ?? 'null'))
    return structOf(
      children.map((field) => ({ name: storedName(field), value: render(given(field), field, defaults) })),
    )
  }
  if (children.length > 0 || typeof value === 'object' || wouldRound(String(value), column))
    throw invalid(`field ${column.id}`)
  if (type === 'BLOB') return `unhex(${duckdb.text(String(value))})`
  // ISO 8601 puts a plus before a year past 9999.
  return `CAST(${duckdb.text(base === 'string' ? String(value) : String(value).replace(/^\+/, ''))} AS ${type})`
}

/** DuckDB's casts from text round what has too many decimals. */
function wouldRound(text: string, { type }: Column): boolean {
  const base = baseType(type)
  if (['string', 'float', 'double'].includes(base)) return false
  const [, decimals = '', exponent = 0] =
    /(?:\.(\d*?)0*)?(?:e([-+]?\d+))?(?:Z|[-+]\d\d:\d\d)?$/i.exec(text) ?? []
  if (base === 'decimal')
    return decimals.length - Number(exponent) > Number(/(\d+)\s*\)/.exec(String(type))?.[1])
  return decimals.length > (base.endsWith('_ns') ? 9 : base.startsWith('time') ? 6 : 0)
}
