// Whether rows may match a predicate, judged only by what is known of their columns. A NULL matches only IS NULL,
// and a NaN is unequal to every number, and neither above nor below any.
import type { Comparator, Condition } from '../../policy/filter/tree.ts'
import { baseType, type Column } from '../../policy/table/columns.ts'
import type { FileStats, Predicate } from '../model.ts'
import { type Bounds, type Range, rangeOfStats } from './ranges.ts'
import { compare, fromLiteral, type Value } from './values.ts'

/** `rangesOf` gives everything that is known of a column. All of it holds at once. */
export type Matcher = (rangesOf: (column: Column) => readonly Range[]) => boolean

type Test = (range: Range) => boolean

/** False only if no row of the file matches. Tighter statistics never turn false into true. */
export function mayMatch(matches: Matcher, { rows, columns }: FileStats): boolean {
  const statsOf = ({ id }: Column) => columns.find((stats) => stats.id === id)
  return rows !== 0 && matches((column) => [rangeOfStats(column, rows, statsOf(column))])
}

/** Literals are parsed once, for all the files that the matcher is asked about. */
export function matcherOf(predicate: Predicate): Matcher {
  if ('operands' in predicate) {
    const operands = predicate.operands.map(matcherOf)
    const quantifier = predicate.op === 'and' ? 'every' : 'some'
    return (rangesOf) => operands[quantifier]((matches) => matches(rangesOf))
  }
  const tests = testsOf(predicate)
  return (rangesOf) => {
    const ranges = rangesOf(predicate.column)
    return tests.some((test) => ranges.every(test))
  }
}

/** A row that matches passes at least one of these. */
function testsOf(condition: Condition<Column, string>): Test[] {
  const base = baseType(condition.column.type)
  const compared = (op: Comparator, text: string) => comparison(op, fromLiteral(text, base))
  if ('value' in condition) return [compared(condition.op, condition.value)]
  if ('pattern' in condition) return [likeness(condition.op, condition.pattern)]
  if ('values' in condition) {
    if (condition.op === 'in') return condition.values.map((text) => compared('=', text))
    return [allOf(condition.values.map((text) => compared('<>', text)))]
  }
  if ('low' in condition) {
    const { op, low, high } = condition
    if (op === 'between') return [allOf([compared('>=', low), compared('<=', high)])]
    return [compared('<', low), compared('>', high)]
  }
  return [condition.op === 'is null' ? (range) => range.mayHaveNull : mayHaveNonNull]
}

const mayHaveNonNull: Test = (range) => range.mayHaveValue || range.mayHaveNaN

function allOf(tests: readonly Test[]): Test {
  return (range) => tests.every((test) => test(range))
}

function comparison(op: Comparator, value: Value | undefined): Test {
  if (value === undefined) return mayHaveNonNull
  return (range) => {
    if (op === '<>' && range.mayHaveNaN) return true
    if (!range.mayHaveValue) return false
    const lower = range.lower === undefined ? -1 : compare(range.lower, value)
    const upper = range.upper === undefined ? 1 : compare(range.upper, value)
    switch (op) {
      case '=':
        return lower <= 0 && upper >= 0 && (range.admits?.(value) ?? true)
      case '<>':
        return lower !== 0 || upper !== 0
      case '<':
        return lower < 0
      case '<=':
        return lower <= 0
      case '>':
        return upper > 0
      case '>=':
        return upper >= 0
    }
  }
}

/** Only the text before a pattern's first wildcard is used. A backslash escapes. */
function likeness(op: 'like' | 'not like', pattern: string): Test {
  const [start = ''] = /^(?:[^%_\\]|\\[%_\\])*/.exec(pattern) ?? []
  const prefix = Buffer.from(start.replace(/\\(.)/g, '$1'))
  const rest = pattern.slice(start.length)
  if (rest === '') return comparison(op === 'like' ? '=' : '<>', prefix)

  const order = (bound: Bounds['lower'], unknown: number) =>
    typeof bound === 'object' ? Buffer.compare(bound.subarray(0, prefix.length), prefix) : unknown
  if (op === 'like')
    return ({ mayHaveValue, lower, upper }) => mayHaveValue && order(lower, -1) <= 0 && order(upper, 1) >= 0
  const takesAnyRest = /^%+$/.test(rest)
  return ({ mayHaveValue, lower, upper }) =>
    mayHaveValue && !(takesAnyRest && order(lower, -1) === 0 && order(upper, 1) === 0)
}
