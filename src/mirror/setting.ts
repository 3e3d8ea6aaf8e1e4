import type { MirrorConfig } from '../config/mirrors.ts'
import type { Table } from '../policy/table/tables.ts'
import type { RangerRole } from './ranger-policy.ts'
import type { Service } from './services.ts'

export type MirrorSettings = Pick<
  MirrorConfig,
  'name' | 'type' | 'catalogs' | 'filesystem' | 'prefix' | 'via' | 'exclude'
>

/** What the translation of one policy can see. */
export interface Setting {
  readonly mirror: MirrorSettings
  readonly service: Service
  /** The tables that Holdfast knows in the mirror's catalogs, and those of them in nested namespaces. */
  readonly tables: readonly Table[]
  readonly nestedTables: readonly Table[]
  readonly rangerRoles: ReadonlyMap<string, RangerRole>
  /** Roles that a rule can name, because Holdfast has them. */
  readonly ownRoles: ReadonlySet<string>
  /** Records one way in which the policy's meaning changes. */
  note(sentence: string): void
}

/** Whether more of something gives more access or less. What is uncertain is left out, or put in, accordingly. */
export type Side = 'opens' | 'closes'
