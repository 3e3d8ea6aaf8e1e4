// The names that an engine's Ranger plugin cannot check. Renames to them, and its loads of them, are refused.
import type { Name } from '../policy/names.ts'
import { type Glob, globOf, isLiteralGlob } from '../policy/scope/glob.ts'

export interface Naming {
  readonly title: string
  /** What joins a table's name to that of its metadata table, as in `orders$files`. */
  readonly metadataMark?: string
  /** A schema that the engine itself provides in each catalog. */
  readonly systemSchema?: string
  /** Whether the plugin skips its checks on a table whose dotted name has more than three parts. */
  readonly skipsLongNames?: boolean
}

export const NAMING: Readonly<Record<'trino' | 'starrocks' | 'spark', Naming>> = {
  trino: { title: 'Trino', metadataMark: '$', systemSchema: 'information_schema' },
  starrocks: { title: 'StarRocks', metadataMark: '$', systemSchema: 'information_schema' },
  spark: { title: 'Spark', skipsLongNames: true },
}

export const WILDCARDS = /[*?]/

/** Whether the text between a glob's stars has any of these characters. */
export const hasText = ({ pieces, folded }: Glob, characters: RegExp): boolean =>
  pieces.some((piece) => characters.test(piece)) || folded.some((piece) => characters.test(piece))

/** Why an engine's policies cannot name exactly this table, if they cannot. */
export function whyInexpressible(engine: { dialect: keyof typeof NAMING }, name: Name): string | undefined {
  if (name.includes('')) return 'Ranger takes an empty name for every name'
  const levels = name.slice(1).map((level) => globOf([level]))
  return whyScopeInexpressible(NAMING[engine.dialect], levels.slice(0, -1), levels.at(-1))
}

/** The same for the levels of a scope. `table` is absent for a namespace. */
export function whyScopeInexpressible(
  { title, metadataMark, skipsLongNames, systemSchema }: Naming,
  schema: readonly Glob[],
  table: Glob | undefined,
): string | undefined {
  const inSchema = (characters: RegExp) => schema.some((level) => hasText(level, characters))
  const inTable = (characters: RegExp) => table !== undefined && hasText(table, characters)
  if (inSchema(WILDCARDS) || inTable(WILDCARDS)) return 'Ranger cannot escape * or ?'
  if (skipsLongNames) {
    if (schema.length > 1 || inSchema(/\./) || inTable(/\./))
      return `${title}'s plugin does not check metadata tables, tables in nested namespaces or names with dots`
    if (inSchema(/`/)) return `${title}'s plugin reads a backtick in a namespace as a quote`
  }
  if (inSchema(/\./)) return `${title} reads a dot in a namespace as nesting`
  if (metadataMark && table?.folded.some((piece) => piece.includes(metadataMark)))
    return `${title} reads a name with ${metadataMark} as that of a metadata table`
  const [only, deeper] = schema
  if (only && !deeper && isLiteralGlob(only) && only.folded[0] === systemSchema)
    return `${title} has its own ${systemSchema}`
  return undefined
}
