import { LIMITS } from '../../limits.ts'
import { filterError, type Token, tokenize } from './tokens.ts'
import { attributesIn, type Comparator, type Filter, type FilterValue, negate } from './tree.ts'

/** Each comparator, and the one that says the same with its sides exchanged. */
const MIRRORED: Record<Comparator, Comparator> = {
  '=': '=',
  '<>': '<>',
  '<': '>',
  '<=': '>=',
  '>': '<',
  '>=': '<=',
}
const TYPED_LITERAL = /^(date|time|timestamp|uuid)$/i
const ONLY_EQUAL =
  'an attribute cannot be negated or ordered. Give readers the values that they may see, and write column IN user.NAME'

export const ATTRIBUTE_NAME = /^[A-Za-z_]\w{0,199}$/

/** Parses the SQL-like filter language. Only the tree goes further: no engine ever sees the text. */
export function parseFilter(source: string): Filter {
  if (source.length > LIMITS.filterLength)
    throw filterError(LIMITS.filterLength, `a filter may have ${LIMITS.filterLength} characters at most`)
  return new FilterParser(source).parse()
}

class FilterParser {
  private readonly tokens: Token[]
  private index = 0

  constructor(private readonly source: string) {
    this.tokens = tokenize(source)
  }

  parse(): Filter {
    const filter = this.disjunction(0)
    if (this.peek().type !== 'end') throw this.expected('AND, OR or the end')
    return filter
  }

  private disjunction(depth: number): Filter {
    return this.series('or', () => this.series('and', () => this.term(depth)))
  }

  private series(op: 'and' | 'or', operand: () => Filter): Filter {
    const first = operand()
    const operands = [first]
    while (this.accept(op)) operands.push(operand())
    return operands.length === 1 ? first : { op, operands }
  }

  private term(depth: number): Filter {
    if (depth > LIMITS.filterDepth)
      throw filterError(this.peek().position, `it nests deeper than ${LIMITS.filterDepth} levels`)
    if (this.accept('not')) return this.negated(() => this.term(depth + 1))
    if (this.accept('(')) {
      const inner = this.disjunction(depth + 1)
      this.expect(')')
      return inner
    }
    if (this.peek().type === 'column' && !this.atTypedLiteral()) return this.condition(this.column())
    const value = this.value('a column')
    return { op: MIRRORED[this.comparator()], column: this.column(), value }
  }

  private condition(column: string): Filter {
    if (this.accept('is')) {
      const op = this.accept('not') ? 'is not null' : 'is null'
      this.expect('null')
      return { op, column }
    }
    if (this.accept('not')) return this.negated(() => this.wordCondition(column))
    if (this.peek().type === 'keyword') return this.wordCondition(column)
    const { position } = this.peek()
    const op = this.comparator()
    if (!this.atAttribute()) return { op, column, value: this.value() }
    if (op !== '=') throw filterError(position, ONLY_EQUAL)
    return this.attribute(column)
  }

  /** A reader who lacks the attribute would get every row. */
  private negated(operand: () => Filter): Filter {
    const { position } = this.peek()
    const filter = operand()
    if (attributesIn(filter).length > 0) throw filterError(position, ONLY_EQUAL)
    return negate(filter)
  }

  private atAttribute(): boolean {
    const next = this.tokens[this.index + 1]
    const { type, text } = this.peek()
    return type === 'column' && text.toLowerCase() === 'user' && next?.type === 'symbol' && next.text === '.'
  }

  private attribute(column: string): Filter {
    this.index += 2
    const { type, text } = this.peek()
    if (!((type === 'column' || type === 'keyword') && ATTRIBUTE_NAME.test(text)))
      throw this.expected('the name of an attribute, such as user.regions')
    return { op: 'in', column, values: [], attribute: this.take().text.toLowerCase() }
  }

  private wordCondition(column: string): Filter {
    if (this.accept('in')) {
      if (this.atAttribute()) return this.attribute(column)
      this.expect('(')
      const values = [this.value()]
      while (this.accept(',')) values.push(this.value())
      this.expect(')')
      return { op: 'in', column, values }
    }
    if (this.accept('between')) {
      const low = this.value()
      this.expect('and')
      return { op: 'between', column, low, high: this.value() }
    }
    if (this.accept('like')) return { op: 'like', column, pattern: this.likePattern() }
    throw this.expected('a comparison, IN, BETWEEN, LIKE or IS')
  }

  private likePattern(): string {
    const { type, text, position } = this.peek()
    if (type !== 'string') throw this.expected('a pattern in single quotes')
    if (text.replace(/\\[\\%_]/g, '').includes('\\'))
      throw filterError(position, 'in a LIKE pattern, a backslash may only come before %, _ or a backslash')
    return this.take().text
  }

  private column(): string {
    if (this.peek().type !== 'column' || this.peek().text === '') throw this.expected('a column')
    let path = this.take().text
    while (this.accept('.')) {
      if (this.peek().type !== 'column' || this.peek().text === '')
        throw this.expected('the name of a field after the dot (put a keyword in double quotes)')
      path += `.${this.take().text}`
    }
    return path
  }

  private comparator(): Comparator {
    const { type, text } = this.peek()
    if (type !== 'symbol' || !(text in MIRRORED)) throw this.expected('a comparison, IN, BETWEEN, LIKE or IS')
    return this.take().text as Comparator
  }

  private value(wanted = "a value such as 'text', 12 or current_user"): FilterValue {
    // The column's own type decides how the text of DATE '…' and its like is read.
    if (this.atTypedLiteral()) this.take()
    const { type, text, position } = this.peek()
    if (type === 'string' || type === 'number') return { type, text: this.take().text }
    if (this.accept('true') || this.accept('false')) return { type: 'boolean', text }
    if (this.accept('current_user')) return { type: 'current_user' }
    if (this.accept('null')) throw filterError(position, 'nothing equals NULL; use IS NULL or IS NOT NULL')
    if (this.atAttribute())
      throw filterError(position, 'an attribute stands alone on the right, as in region IN user.regions')
    throw this.expected(wanted)
  }

  private atTypedLiteral(): boolean {
    const { type, text } = this.peek()
    return type === 'column' && TYPED_LITERAL.test(text) && this.tokens[this.index + 1]?.type === 'string'
  }

  private peek(): Token {
    return this.tokens[this.index] ?? { type: 'end', text: '', position: this.source.length }
  }

  private take(): Token {
    const token = this.peek()
    this.index++
    return token
  }

  private accept(word: string): boolean {
    const { type, text } = this.peek()
    const found = (type === 'keyword' || type === 'symbol') && text === word
    if (found) this.index++
    return found
  }

  private expect(word: string): void {
    if (!this.accept(word)) throw this.expected(word.toUpperCase())
  }

  private expected(wanted: string): Error {
    const { type, text, position } = this.peek()
    const found = type === 'end' ? 'the end' : JSON.stringify(text.slice(0, 40))
    return filterError(position, `expected ${wanted}, found ${found}`)
  }
}
