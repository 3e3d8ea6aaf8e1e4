// A column can gain a field, or come back with another type, under a name that this replica already knows.
import type { Decision } from '../../policy/decide.ts'
import { fold } from '../../policy/names.ts'
import { isTag, pathsOf, type Rule } from '../../policy/rule.ts'
import { baseType, type Column, typeName } from '../../policy/table/columns.ts'
import { childrenOf } from '../../policy/table/fields.ts'
import type { Resource } from './input.ts'

const TRINO_TYPES: Readonly<Record<string, string>> = {
  int: 'integer',
  long: 'bigint',
  float: 'real',
  string: 'varchar',
  binary: 'varbinary',
  fixed: 'varbinary',
  time: 'time(6)',
  timestamp: 'timestamp(6)',
  timestamptz: 'timestamp(6) with time zone',
  timestamp_ns: 'timestamp(9)',
  timestamptz_ns: 'timestamp(9) with time zone',
}

/** A column whose type in a question about masks is not the record's, if some rule could depend on that. */
export function findRetyped(select: Decision, resources: readonly Resource[]): string | undefined {
  const { rules } = select
  const byType = rules.written.some((rule) => isTag(rule) && rule.types)
  if (!rules.written.some((rule) => rule.columnTags || hasPaths(rule))) return undefined
  const columns = new Map(rules.table?.columns.map((column) => [fold(column.name), column]))
  const isRetyped = ({ columnName, columnType = '' }: NonNullable<Resource['column']>) => {
    const known = columns.get(fold(columnName)) ?? rules.columnCalled(columnName)
    const matters = byType || typeof known?.type === 'object' || /^(row|array|map)\(/.test(columnType)
    return known && matters && plain(trinoType(known)) !== plain(columnType)
  }
  return resources.find(({ column }) => column && isRetyped(column))?.column?.columnName
}

/** A nested column that would be denied if it had gained a field. A question about access has no types. */
export function findWithDeniableFields(
  { rules, audience }: Decision,
  names: readonly string[],
): string | undefined {
  const tagsFields = rules.written.some((rule) => isTag(rule) && hasPaths(rule))
  const deniesFields = (rule: Rule) =>
    rule.kind === 'deny' && audience.isUnder(rule) && (rule.columnTags ? tagsFields : hasPaths(rule))
  if (!rules.written.some(deniesFields)) return undefined
  return names.find((name) => typeof rules.columnCalled(name)?.type === 'object')
}

const hasPaths = (rule: Rule): boolean => pathsOf(rule).length > 0

function trinoType(column: Column): string {
  const kind = baseType(column.type)
  if (typeof column.type === 'string') return TRINO_TYPES[kind] ?? typeName(column.type)
  const parts = childrenOf(column).map(
    (child) => `${kind === 'struct' ? child.step : ''} ${trinoType(child)}`,
  )
  return `${kind === 'struct' ? 'row' : kind === 'list' ? 'array' : 'map'}(${parts.join(',')})`
}

/** Releases differ in whether they quote a field's name. */
const plain = (type: string): string => fold(type).replace(/[" ]/g, '')
