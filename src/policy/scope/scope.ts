import { LRUCache } from 'lru-cache'
import { badRequest, HoldfastError } from '../../errors.ts'
import { LIMITS } from '../../limits.ts'
import type { Name, Target } from '../names.ts'
import { type Glob, globOf, isLiteralGlob, matchesGlob } from './glob.ts'

/** The names that a rule is about: matching tables, or matching namespaces with everything below them. */
export interface Scope {
  readonly type: Target['type']
  readonly text: string
  readonly levels: readonly Glob[]
}

const LEVEL = /"((?:[^"]|"")*)"|([^."]*)/y
const MOST_LEVELS = LIMITS.namespaceDepth + 2
// Every level at its longest, in quotes, and made of doubled quotes.
const LONGEST_TEXT = MOST_LEVELS * (2 * LIMITS.nameLength + 3)

const bareGlob = (text: string): Glob => globOf(text.includes('*') ? text.split('*') : [text])
// Rules repeat the same catalogs and namespaces, which can then share one glob. Last levels would only push those out.
const parents = new LRUCache<string, Glob>({ max: 4096, memoMethod: bareGlob })

export function parseScope(type: Scope['type'], text: string): Scope {
  const levels = parseLevels(text)
  if (type === 'table' && levels.length < 3)
    throw invalid(text, 'a table is named as catalog.namespace.table')
  return { type, text, levels }
}

/** One table's name, written as a scope without wildcards. */
export function parseTableName(text: string): Name {
  const name = literalName(parseScope('table', text))
  if (!name) throw invalid(text, 'one table is needed here; put a level that contains * in double quotes')
  return name
}

export function parseNamespaceName(text: string): Name {
  const { levels } = parseScope('namespace', text)
  if (levels.every(isLiteralGlob)) return levels.flatMap(({ pieces }) => pieces)
  throw badRequest('One namespace is needed here. Put a level that contains * in double quotes.')
}

/** A column, a path or a tag. A dot is ordinary text in the glob: `isPath` says what else it can match. */
export function parseColumn(text: string): Glob {
  const quoted = /^"((?:[^"]|"")+)"$/.exec(text)?.[1]
  return globOf(quoted === undefined ? text.split('*') : [quoted.replaceAll('""', '"')])
}

/** Whether it can also match the paths of fields. One without a dot matches top-level columns alone. */
export const isPath = ({ folded }: Glob): boolean => folded.some((piece) => piece.includes('.'))

/** The one table that the scope names. Every other scope is a pattern. */
export function literalName(scope: Scope): Name | undefined {
  return isLiteral(scope) ? scope.levels.map((level) => level.pieces[0] ?? '') : undefined
}

export const isLiteral = (scope: Scope): boolean =>
  scope.type === 'table' && scope.levels.every(isLiteralGlob)

export function covers(scope: Scope, { type, name }: Target): boolean {
  const depth = scope.levels.length
  const isDeepEnough =
    scope.type === 'table'
      ? type === 'table' && name.length === depth
      : name.length - (type === 'table' ? 1 : 0) >= depth
  return isDeepEnough && startsLike(scope, name)
}

/** Whether the scope covers the target or, if that is a namespace, could cover anything in it. */
export function touches(scope: Scope, target: Target): boolean {
  if (covers(scope, target)) return true
  return (
    target.type === 'namespace' && scope.levels.length > target.name.length && startsLike(scope, target.name)
  )
}

function startsLike(scope: Scope, name: Name): boolean {
  return scope.levels.every((level, index) => index >= name.length || matchesGlob(level, name[index] ?? ''))
}

function parseLevels(text: string): Glob[] {
  if (text.length > LONGEST_TEXT) throw invalid(text, `it is over ${LONGEST_TEXT} characters`)
  if (/\p{Cc}/u.test(text)) throw invalid(text, 'it contains a control character')
  const levels: Glob[] = []
  for (let position = 0; position <= text.length; position = LEVEL.lastIndex + 1) {
    LEVEL.lastIndex = position
    const [, quoted, bare = ''] = LEVEL.exec(text) ?? []
    const level = quoted?.replaceAll('""', '"') ?? bare
    if ((text[LEVEL.lastIndex] ?? '.') !== '.')
      throw invalid(text, 'double quotes must enclose a whole level')
    if (level === '') throw invalid(text, 'it has an empty level')
    if (bare !== bare.trim())
      throw invalid(text, 'a level starts or ends with a space; remove it or quote the level')
    if (level.length > LIMITS.nameLength)
      throw invalid(text, `a level is over ${LIMITS.nameLength} characters`)
    if (quoted !== undefined) levels.push(globOf([level]))
    else levels.push(LEVEL.lastIndex < text.length ? parents.memo(level) : bareGlob(level))
  }
  if (levels.length > MOST_LEVELS) throw invalid(text, 'it has too many levels')
  // An array that grew keeps spare room, and there is one of these for every rule.
  return levels.slice()
}

const invalid = (text: string, why: string) =>
  new HoldfastError('invalid_rule', `${JSON.stringify(text.slice(0, 300))} is not a valid name: ${why}`)
