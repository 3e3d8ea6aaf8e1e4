import { HoldfastError } from '../../errors.ts'
import { KEYWORDS } from './tree.ts'

export interface Token {
  readonly type: 'keyword' | 'symbol' | 'column' | 'string' | 'number' | 'end'
  readonly text: string
  readonly position: number
}

// A string, a quoted column, a number, a word, a symbol or space. Named groups are much slower.
const TOKEN = new RegExp(
  [
    "'([^']*(?:''[^']*)*)'",
    '"([^"]*(?:""[^"]*)*)"',
    String.raw`(-?\d+(?:\.\d+)?(?:[eE][-+]?\d{1,3})?)(?![\p{L}\d_.])`,
    String.raw`([\p{L}_][\p{L}\p{M}\d_]*)`,
    '(<>|!=|<=|>=|[=<>(),.])',
    String.raw`\s+`,
  ].join('|'),
  'uy',
)

export function tokenize(source: string): Token[] {
  const tokens: Token[] = []
  for (let position = 0; position < source.length; position = TOKEN.lastIndex) {
    TOKEN.lastIndex = position
    const groups = TOKEN.exec(source)
    if (!groups) {
      const isQuote = `'"`.includes(source.charAt(position))
      const rest = JSON.stringify(source.slice(position, position + 20))
      throw filterError(position, isQuote ? 'this quote is never closed' : `cannot read ${rest}`)
    }
    const token = classify(groups)
    if (token) tokens.push({ type: token.type, text: token.text, position })
  }
  return tokens
}

export function filterError(position: number, why: string): HoldfastError {
  return new HoldfastError('invalid_rule', `the filter is not valid at character ${position + 1}: ${why}`)
}

function classify(groups: readonly (string | undefined)[]): Omit<Token, 'position'> | undefined {
  const [, string, quoted, number, word, symbol] = groups
  if (string !== undefined) return { type: 'string', text: string.replaceAll("''", "'") }
  if (quoted !== undefined) return { type: 'column', text: quoted.replaceAll('""', '"') }
  if (number !== undefined) return { type: 'number', text: number }
  if (symbol !== undefined) return { type: 'symbol', text: symbol === '!=' ? '<>' : symbol }
  if (word === undefined) return undefined
  const keyword = word.toLowerCase()
  return KEYWORDS.has(keyword) ? { type: 'keyword', text: keyword } : { type: 'column', text: word }
}
