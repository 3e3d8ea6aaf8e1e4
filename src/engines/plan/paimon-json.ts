// Filters and masks in the JSON that Paimon's readers parse, with more names for what Paimon lacks.
// Only what `paimon-portable.ts` lets through may reach a stock reader.
import { stringify } from 'lossless-json'
import { type BoundFilter, CURRENT_USER, valuesOf } from '../../policy/bind-filter.ts'
import type { BoundMask } from '../../policy/bind-mask.ts'
import { baseType, type Column } from '../../policy/table/columns.ts'
import { maskedValues } from './field-masks.ts'
import { jsonValue } from './json-value.ts'

const TYPES: Record<string, string> = {
  boolean: 'BOOLEAN',
  int: 'INT',
  long: 'BIGINT',
  float: 'FLOAT',
  double: 'DOUBLE',
  string: 'STRING',
  date: 'DATE',
  time: 'TIME(3)',
  timestamp: 'TIMESTAMP(6)',
  timestamp_ns: 'TIMESTAMP(9)',
  timestamptz: 'TIMESTAMP(6) WITH LOCAL TIME ZONE',
  timestamptz_ns: 'TIMESTAMP(9) WITH LOCAL TIME ZONE',
  uuid: 'BINARY(16)',
  binary: 'BYTES',
  variant: 'VARIANT',
}

const FUNCTIONS = {
  '=': 'EQUAL',
  '<>': 'NOT_EQUAL',
  '<': 'LESS_THAN',
  '<=': 'LESS_OR_EQUAL',
  '>': 'GREATER_THAN',
  '>=': 'GREATER_OR_EQUAL',
  in: 'IN',
  'not in': 'NOT_IN',
  between: 'BETWEEN',
  'not between': 'NOT_BETWEEN',
  like: 'LIKE',
  'not like': 'NOT_LIKE',
  'is null': 'IS_NULL',
  'is not null': 'IS_NOT_NULL',
}

const NULL = { name: 'NULL' }
const NO_ROWS = { kind: 'LEAF', transform: NULL, function: 'FALSE', literals: [] }

export const predicateText = (filter: BoundFilter | false, user: string | undefined): string =>
  stringify(filter ? predicate(filter, user) : NO_ROWS) as string

export const transformText = (mask: BoundMask, column: Column): string =>
  stringify(transform(mask, column)) as string

/** Undefined for a nested type, and for one that Paimon does not have. */
export function paimonType({ type, required }: Column): string | undefined {
  const base = baseType(type)
  const size = String(type).match(/\d+/g)?.join(', ')
  const name = base === 'decimal' ? `DECIMAL(${size})` : base === 'fixed' ? `BINARY(${size})` : TYPES[base]
  return name && (required ? `${name} NOT NULL` : name)
}

function predicate(filter: BoundFilter, user: string | undefined): object {
  if ('operands' in filter) {
    const children = filter.operands.map((operand) => predicate(operand, user))
    return { kind: 'COMPOUND', function: filter.op.toUpperCase(), children }
  }
  const values = valuesOf(filter).map((value) => (value === CURRENT_USER ? user : value))
  if (!values.every((value) => value !== undefined)) return NO_ROWS
  return {
    kind: 'LEAF',
    transform: { name: 'FIELD_REF', fieldRef: reference(filter.column) },
    function: FUNCTIONS[filter.op],
    literals: values.map((value) => jsonValue(value, filter.column)),
  }
}

function transform(mask: BoundMask, column: Column): object {
  switch (mask.type) {
    case 'nullify':
      return NULL
    case 'constant':
      return column.type === 'string'
        ? { name: 'CONCAT', inputs: [mask.value] }
        : { name: 'CONSTANT', value: jsonValue(mask.value, column) }
    case 'column':
      return { name: 'FIELD_REF', fieldRef: reference(mask.column) }
    case 'substring':
      return { name: 'SUBSTRING', inputs: [reference(column), mask.start, mask.length] }
    case 'concat': {
      const inputs = mask.parts.map((part) => (typeof part === 'string' ? part : reference(part)))
      return mask.separator === undefined
        ? { name: 'CONCAT', inputs }
        : { name: 'CONCAT_WS', inputs: [mask.separator, ...inputs] }
    }
    case 'fields': {
      const fields = maskedValues(column, mask).map(([field, inner]) => ({
        index: field.id,
        transform: transform(inner, field),
      }))
      return { name: 'FIELDS', fields }
    }
    default:
      return { name: mask.type.toUpperCase() }
  }
}

/** Readers bind by name. Paimon's convention for a server is the field id in `index`. */
const reference = (column: Column) => ({ index: column.id, name: column.name, type: paimonType(column) })
