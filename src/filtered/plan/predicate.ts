// A client's filter, as far as it can be used to leave files out. What is not understood leaves nothing out.
import { isLosslessNumber } from 'lossless-json'
import { canonicalLiteral, type WrittenLiteral } from '../../policy/filter/literals.ts'
import type { Comparator } from '../../policy/filter/tree.ts'
import { baseType, type Column } from '../../policy/table/columns.ts'
import { isRecord } from '../../validation.ts'
import { EXACT_TEXT_BYTES, type Predicate } from '../model.ts'

/** The column that a filter may test under this name, if any. */
export type FindColumn = (name: string) => Column | undefined

const COMPARATORS = new Map<unknown, Comparator>([
  ['eq', '='],
  ['lt', '<'],
  ['lt-eq', '<='],
  ['gt', '>'],
  ['gt-eq', '>='],
])
const PAIRS = [
  ['and', 'or'],
  ['eq', 'not-eq'],
  ['lt', 'gt-eq'],
  ['gt', 'lt-eq'],
  ['in', 'not-in'],
  ['is-null', 'not-null'],
  ['starts-with', 'not-starts-with'],
] as const
const OPPOSITE = new Map<unknown, string>([...PAIRS, ...PAIRS.map(([a, b]) => [b, a] as const)])
/** Each is tested against every file. */
const MOST_VALUES = 1000

/** `expression` was parsed losslessly. Undefined stands for true. */
export function predicateOf(expression: unknown, findColumn: FindColumn): Predicate | undefined {
  let valuesLeft = MOST_VALUES

  const read = (node: unknown, isNegated: boolean): Predicate | undefined => {
    if (!isRecord(node)) return undefined
    if (node.type === 'not') return read(node.child, !isNegated)
    const type = isNegated ? OPPOSITE.get(node.type) : node.type
    if (type === 'and' || type === 'or') {
      const operands = [node.left, node.right].flatMap((side) => read(side, isNegated) ?? [])
      if (operands.length === 2) return { op: type, operands }
      return type === 'and' ? operands[0] : undefined
    }
    const name = isRecord(node.term) && node.term.type === 'reference' ? node.term.term : node.term
    const column = typeof name === 'string' ? findColumn(name) : undefined
    const values = Array.isArray(node.values) ? node.values : [node.value]
    const cost = Math.max(values.length, 1)
    if (!column || cost > valuesLeft) return undefined
    valuesLeft -= cost
    const condition = conditionOf(type, column, values)
    // Some clients take NOT of a comparison with NULL to be true.
    return condition && isNegated && node.type !== 'is-null'
      ? { op: 'or', operands: [condition, { op: 'is null', column }] }
      : condition
  }
  return read(expression, false)
}

function conditionOf(type: unknown, column: Column, given: readonly unknown[]): Predicate | undefined {
  if (type === 'is-null' || type === 'not-null')
    return { op: type === 'is-null' ? 'is null' : 'is not null', column }
  const values = given.flatMap((value) => literalOf(value, column) ?? [])
  const [value] = values
  if (value === undefined || values.length < given.length) return undefined
  if (type === 'in') return { op: 'in', column, values }
  if (type === 'starts-with' && column.type === 'string')
    return { op: 'like', column, pattern: `${value.replace(/[\\%_]/g, '\\$&')}%` }
  const op = COMPARATORS.get(type)
  return op && { op, column, value }
}

function literalOf(value: unknown, { type }: Column): string | undefined {
  const written = isLosslessNumber(value) ? numberAs(baseType(type), value.value) : scalar(value)
  if (!written || Buffer.byteLength(written.text) > EXACT_TEXT_BYTES) return undefined
  return canonicalLiteral(written, type)
}

const scalar = (value: unknown): WrittenLiteral | undefined =>
  typeof value === 'string' || typeof value === 'boolean'
    ? { type: typeof value as WrittenLiteral['type'], text: String(value) }
    : undefined

/** Java sends a date as days, and a timestamp as microseconds. */
function numberAs(type: string, text: string): WrittenLiteral | undefined {
  if (!['date', 'timestamp', 'timestamptz'].includes(type)) return { type: 'number', text }
  if (!/^-?\d{1,18}$/.test(text)) return undefined
  const micros = BigInt(text) * (type === 'date' ? 86_400_000_000n : 1n)
  const fraction = ((micros % 1_000_000n) + 1_000_000n) % 1_000_000n
  const seconds = new Date(Number((micros - fraction) / 1000n)).toJSON()?.slice(0, 19) ?? ''
  const time = `${seconds}.${String(fraction).padStart(6, '0')}${type === 'timestamptz' ? 'Z' : ''}`
  return { type: 'string', text: type === 'date' ? seconds.slice(0, 10) : time }
}
