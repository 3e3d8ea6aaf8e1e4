import type { Action } from '../../../policy/rule-spec.ts'
import type { Naming } from '../../../sql/names.ts'
import type { Resources } from './model.ts'

/**
 * An access type of our own, which satisfies a request for "any access". Ranger tries a policy's types in the
 * order of a Java HashSet, and stops at the first that is allowed even if a deny outranks it. This name comes first.
 */
export const DESCRIBE = 'find-name'

/** Who is who in an engine, apart from the rules. Subjects are `user:`, `group:` or `everyone`. */
export interface EngineSettings {
  /** The engine's names for Holdfast's catalogs. */
  readonly catalogs: readonly string[]
  readonly allowsOtherCatalogs: boolean
  readonly admins: readonly string[]
  readonly impersonators: readonly string[]
}

/** An allow that no rule can take away. */
export interface BaselinePolicy {
  readonly name: string
  readonly resources: Resources
  readonly accesses: readonly string[]
  readonly to: readonly string[]
}

/** What an engine's Ranger plugin asks, and under which names. */
export interface RangerDialect extends Naming {
  /** Its resource for catalogs. A plugin without one cannot tell two catalogs apart. */
  readonly catalog: string | undefined
  /** Its resource for namespaces, whose levels it joins with dots. `table` and `column` lie below. */
  readonly schema: string
  /** Every other resource, with its parent or ''. */
  readonly otherResources: Readonly<Record<string, string>>
  /** The resources in whose values Ranger may replace `{USER}`. No rule's text reaches these. */
  readonly tokenResources?: readonly string[]
  readonly accesses: Readonly<Record<Action, readonly string[]>>
  readonly otherAccesses: readonly string[]
  /** Set where a create is checked on the parent of the new name: the access types it asks of a catalog. */
  readonly createOnCatalog?: readonly string[]
  /** Columns that the engine adds to each table, and that show partition values. */
  readonly revealingColumns?: readonly string[]
  /** Whether the plugin checks only the tables beneath a view, and never the view. */
  readonly skipsViews?: boolean
  /** Whether a row filter is evaluated on masked values. */
  readonly filtersSeeMasks?: boolean
  /** Every way in which the plugin may write a schema value. */
  schemaSpellings?(value: string): string[]
  /** The columns that the plugin asks about when this one is read. */
  columnsAskedFor?(name: string): string[]
  /** SQL for whether whoever runs the query is this user, or is in this group. In a view, that is not its owner. */
  readonly isReader?: (subject: string) => string
  baseline(settings: EngineSettings): BaselinePolicy[]
}

export const allowTo =
  (to: readonly string[]) =>
  (name: string, accesses: readonly string[], resources: Resources): BaselinePolicy => ({
    name,
    resources,
    accesses,
    to,
  })

export const allowAll = allowTo(['everyone'])

export const only = (...values: string[]) => ({ values })

/** Resources that match everything at each of these levels. */
export function anyOf(...levels: string[]): Resources {
  return Object.fromEntries(levels.map((level) => [level, { values: ['*'] }]))
}

export function accessTypesOf(dialect: RangerDialect): string[] {
  return [...new Set([DESCRIBE, ...Object.values(dialect.accesses).flat(), ...dialect.otherAccesses])]
}
