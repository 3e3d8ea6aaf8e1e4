import { BindError } from '../policy/bind-column.ts'
import type { Column } from '../policy/table/columns.ts'

/**
 * What differs between engines' SQL. A member throws a `BindError` for what it cannot say exactly.
 * `value` is always SQL that was already rendered.
 */
export interface Dialect {
  identifier(name: string): string
  text(text: string): string
  /** `text` is canonical: see `canonicalLiteral`. */
  literal(text: string, column: Column, own: Reference): string
  /** NULL in the column's type. It never throws, since it is what everything else falls back to. */
  nullOf(column: Column, own: Reference): string
  currentUser(): string
  /** What follows a LIKE pattern to make the backslash its escape. */
  readonly likeEscape: string
  /** Only for an engine that sorts NaN above every number. Elsewhere NaN is neither above nor below. */
  isNaN?(value: string): string
  /** In code points. */
  length(value: string): string
  /** Of two or more values. NULL if any is. */
  concat(values: readonly string[]): string
  /** Iceberg's `sha-256-global`. */
  hash(value: string, column: Column): string
  /** Iceberg's `truncate-to-year` and `truncate-to-month`. Zoned values are cut in UTC. */
  truncate(unit: 'year' | 'month', value: string, column: Column): string
  /** A struct of these fields. A dialect without it reads no field, and masks a column whole or not at all. */
  struct?(fields: readonly { name: string; value: string }[]): string
  /** Only for an engine whose `regexp_replace` stops at the first match: what follows its arguments. */
  readonly replaceAll?: string
  /** Only for an engine without `transform` and `transform_values`. `item` is the SQL of each new `v`. */
  transform?(collection: 'list' | 'map', value: string, item: string): string
  /** Only where Holdfast names the input itself, so that no name in the table can be misread. */
  readonly aliases?: {
    /** Of a column, or of a field that a filter tests. */
    column(column: Column): string
    /** Of a field in its struct. */
    field(field: Column): string
  }
}

/** The SQL that reads a column or a field. It throws a `BindError` if there is none. */
export type Reference = () => string

/** Ranger rewrites these in a policy's SQL, and runs some of them as script. */
const RANGER_SYNTAX = /[{}]|\[\[/

export const canQuote = (name: string): boolean => !RANGER_SYNTAX.test(name)

/** No engine has escapes in identifiers, so one that Ranger would rewrite cannot be written at all. */
export function quoteIdentifier(name: string, quote: '"' | '`'): string {
  if (!canQuote(name)) throw new BindError(`the name of column ${name} has a brace or two opening brackets`)
  return `${quote}${name.replaceAll(quote, quote + quote)}${quote}`
}

/** Whether the text means the same between single quotes whatever the session's settings are. */
export const isPlainText = (text: string): boolean => /^[ -&(-[\]-~]*$/.test(text) && canQuote(text)

export const utf8Hex = (text: string): string => Buffer.from(text).toString('hex')

/** Reverses the bytes of some hex. `mark` is what precedes a group's number in a replacement. */
export function swapBytes(hex: string, bytes: number, mark: '$' | '\\'): string {
  const reversed = Array.from({ length: bytes }, (_, index) => `${mark}${bytes - index}`).join('')
  return `regexp_replace(${hex}, '${'(..)'.repeat(bytes)}', '${reversed}')`
}

export const unsupportedType = (engine: string, { name, type }: Column, use: string): BindError =>
  new BindError(`${engine} has no exact ${use} for column ${name}, of type ${String(type)}`)
