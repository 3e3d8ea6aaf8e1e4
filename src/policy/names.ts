/** The levels of a name as they were spelled, the catalog first: `['lake', 'sales', 'orders']`. */
export type Name = readonly string[]

/** What a rule is asked about. Views count as tables. */
export interface Target {
  readonly type: 'table' | 'namespace'
  readonly name: Name
}

export const tableTarget = (name: Name): Target => ({ type: 'table', name })
export const namespaceTarget = (name: Name): Target => ({ type: 'namespace', name })

export const catalogOf = (name: Name): string => name[0] ?? ''
export const parentOf = (name: Name): Name => name.slice(0, -1)
export const leafOf = (name: Name): string => name.at(-1) ?? ''

const ALREADY_FOLDED = /^[ -@[-~]*$/
const PRINTABLE_ASCII = /^[ -~]*$/
const PLAIN_LEVEL = /^[^."*\s]+$/

export const isAscii = (text: string): boolean => PRINTABLE_ASCII.test(text)

/** Engines and some catalogs fold case, so two spellings that any of them could confuse are one name. */
export function fold(text: string): string {
  // Most names are, and the same string again costs no memory and no second hash.
  if (ALREADY_FOLDED.test(text)) return text
  if (isAscii(text)) return text.toLowerCase()
  // Lower-casing picks a sigma by its position, which would split a pattern from the names it covers.
  return text.normalize('NFKC').toUpperCase().toLowerCase().replaceAll('ς', 'σ')
}

/** Equal for every spelling of a name. The separator is a control character, which no level may hold. */
export const keyOf = (name: Name): string => name.map(fold).join('\x1f')

export const sameName = (a: Name, b: Name): boolean => keyOf(a) === keyOf(b)

export const sameSpelling = (a: Name, b: Name): boolean =>
  a.length === b.length && a.every((level, index) => level === b[index])

/** Whether `name` is `namespace` or lies below it. */
export const isWithin = (name: Name, namespace: Name): boolean =>
  sameName(name.slice(0, namespace.length), namespace)

export const formatLevel = (level: string): string =>
  PLAIN_LEVEL.test(level) ? level : `"${level.replaceAll('"', '""')}"`

/** The dotted form, which read back as a scope covers exactly this name. */
export const formatName = (name: Name): string => name.map(formatLevel).join('.')
