import type { Guard } from '../policy/guard.ts'
import type { Hold } from '../policy/hold.ts'
import type { Name } from '../policy/names.ts'
import type { StoredRule } from '../policy/rule.ts'
import type { AttributeValues } from '../policy/rule-spec.ts'
import type { Scope } from '../policy/scope/scope.ts'
import type { Table } from '../policy/table/tables.ts'

export const EVERY_NAME = { type: 'namespace', text: '*' } as const

export const tighteningKey = ({ type, text }: Pick<Scope, 'type' | 'text'>): string => `${type} ${text}`

export interface Head {
  readonly revision: number
  readonly version: number
}

interface Replacement<Kind, Value> {
  readonly kind: Kind
  readonly key: string
  readonly before?: Value | null
  readonly after: Value | null
}

/** One entry of the version log. */
export type PolicyEdit =
  | Replacement<'rule', StoredRule>
  | Replacement<'role', readonly string[]>
  | Replacement<'attributes', AttributeValues>
  | Replacement<'guard', Guard>
  | Replacement<'suspension', true>
  /** Names in the scope gained a restriction or lost an allow. The fence reads these. */
  | { readonly kind: 'tighten'; readonly key: string; readonly after: Pick<Scope, 'type' | 'text'> }
  /** A table left the name, `ageMs` before this was read. The cooldown reads these. */
  | { readonly kind: 'vacate'; readonly key: string; readonly after: Name; readonly ageMs: number }

export type VersionedEdit = PolicyEdit & { readonly version: number }

/** What takes a snapshot from an earlier revision to this one. */
export type Delta = Head & Contents

export interface Contents {
  readonly edits: readonly VersionedEdit[]
  readonly tables: readonly Table[]
  /** All that are open, not only those that changed. */
  readonly holds: readonly Hold[]
  readonly archive?: ArchiveMoves
}

/** The tombstones that leave memory, and those that come back. */
export interface ArchiveMoves {
  readonly archived: readonly string[]
  readonly recalled: readonly Table[]
  /** Where the archived ones have files: see `ArchivedFolders`. */
  readonly folders: readonly string[]
  /** The last of these revisions that archived any, or 0. */
  readonly last: number
}
