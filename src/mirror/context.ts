import type { MirrorConfig } from '../config/mirrors.ts'
import type { Table } from '../policy/table/tables.ts'
import type { RangerRole } from './ranger-policy.ts'
import type { Service } from './services.ts'

export type MirrorSettings = Pick<
  MirrorConfig,
  'name' | 'type' | 'catalogs' | 'filesystem' | 'prefix' | 'via' | 'exclude'
>

/** What the translation of every policy can see. */
export interface MirrorContext {
  readonly mirror: MirrorSettings
  readonly service: Service
  /** The tables that Holdfast knows in the mirror's catalogs, and those of them in nested namespaces. */
  readonly tables: readonly Table[]
  readonly nestedTables: readonly Table[]
  readonly rangerRoles: ReadonlyMap<string, RangerRole>
  /** Roles that a rule can name, because Holdfast has them. */
  readonly ownRoles: ReadonlySet<string>
}

export interface PolicyContext extends MirrorContext {
  /** Records one way in which the policy's meaning changes. */
  note(sentence: string): void
}

/** What a list of names or people is for. An uncertain one is left out of an allow, and put in a restriction. */
export type Purpose = 'allow' | 'restrict'
