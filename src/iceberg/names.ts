// Names as they travel in paths and bodies.

import { z } from 'zod'
import { badRequest, HoldfastError } from '../errors.ts'
import { LIMITS } from '../limits.ts'
import type { Name } from '../policy/names.ts'
import type { TableKind } from '../policy/table/tables.ts'
import { listOf } from '../validation.ts'

export const UNIT_SEPARATOR = '\x1f'

export const identifierSchema = z.object({ namespace: listOf(z.string()), name: z.string() })
export type Identifier = z.output<typeof identifierSchema>

export const identifierOf = (name: Name): Identifier => ({
  namespace: name.slice(1, -1),
  name: name.at(-1) ?? '',
})

/** As catalogs print a name in their own errors, which some clients match. */
export const upstreamSpelling = (name: Name): string => name.slice(1).join('.')

const TITLES = { table: 'Table', view: 'View', namespace: 'Namespace' }
export const titleOf = (kind: TableKind | 'namespace'): string => TITLES[kind]

export function noSuch(kind: TableKind | 'namespace', name: Name): HoldfastError {
  return new HoldfastError(`no_such_${kind}`, `${titleOf(kind)} does not exist: ${upstreamSpelling(name)}`)
}

/** Java clients through 1.11 write a space as `+`, and every Java and Python client escapes a real plus. */
export function decodeSegment(segment: string): string {
  if (!/[%+]/.test(segment)) return segment
  try {
    return decodeURIComponent(segment.replaceAll('+', ' '))
  } catch {
    throw badRequest(`The path is not valid: ${quote(segment)} is not percent-encoded UTF-8.`)
  }
}

const PLAIN = /^[\w-]+$/
const AMBIGUITIES: readonly (readonly [RegExp, string])[] = [
  [/^$/, 'is empty'],
  [/[\p{Cc}\p{Cs}]/u, 'contains a control character'],
  [/(^|[/\\])\.\.?($|[/\\])/, 'could be read as a relative path'],
  [/%[\da-f]{2}/i, 'would change if the catalog decoded it a second time'],
  [/^\s|\s$/, 'starts or ends with a space, which some catalogs ignore'],
]

/** Refuses a level that an upstream could take for another: the table checked must be the table served. */
export function checkLevel(level: string): void {
  const why = whyRefused(level)
  if (why) throw unsupportedName(level, why)
}

/** For Nessie, where each of these is the table `t`, on any branch and at any time. */
export function whyTableReference(name: string): string | undefined {
  if (!/[@#]|^(['`])(.*\1)?$/s.test(name)) return undefined
  return 'is read by Nessie as a table on some branch or commit. Use the plain name, in the catalog that is configured for that branch'
}

/** Whether a name is made of what no catalog is known to read in two ways, apart from case. */
export const isPlain = (level: string): boolean => PLAIN.test(level)

/** Whether a table can be loaded under this very name. */
export const isServable = (name: Name): boolean => !name.some(whyRefused)

function whyRefused(level: string): string | undefined {
  if (level.length > LIMITS.nameLength) return `is longer than ${LIMITS.nameLength} characters`
  return PLAIN.test(level) ? undefined : AMBIGUITIES.find(([pattern]) => pattern.test(level))?.[1]
}

export function checkNamespace(levels: readonly string[], forbidden: readonly string[]): void {
  if (levels.length === 0 || levels.length > LIMITS.namespaceDepth)
    throw new HoldfastError('unsupported_name', `A namespace must have 1 to ${LIMITS.namespaceDepth} levels.`)
  for (const level of levels) {
    checkLevel(level)
    const separator = forbidden.find((text) => level.includes(text))
    if (separator)
      throw unsupportedName(level, `contains "${separator}", which the catalog may read as two levels`)
  }
}

const quote = (text: string): string => JSON.stringify(text.length > 80 ? `${text.slice(0, 80)}…` : text)

export function unsupportedName(level: string, why: string): HoldfastError {
  return new HoldfastError('unsupported_name', `The name ${quote(level)} is refused: it ${why}.`)
}

const percentEncoded = (character: string) => `%${character.charCodeAt(0).toString(16).toUpperCase()}`

export const encodeSegment = (text: string): string =>
  /^[\w-]*$/.test(text) ? text : encodeURIComponent(text).replace(/[!'()*]/g, percentEncoded)

export const encodeSeparator = (text: string): string => encodeSegment(text).replaceAll('.', '%2E')
