import type { MirrorConfig } from '../config/mirrors.ts'
import type { Area } from '../policy/guard.ts'
import type { Scope } from '../policy/scope/scope.ts'
import type { Table } from '../policy/table/tables.ts'
import type { RangerResources, RangerRole } from './ranger-policy.ts'
import type { Service } from './services.ts'

export type MirrorSettings = Pick<
  MirrorConfig,
  'name' | 'type' | 'catalogs' | 'filesystem' | 'prefix' | 'via' | 'exclude'
>

/** One resource of a security zone. */
export interface ZoneResource {
  readonly resources: RangerResources
  readonly areas: readonly Area[]
  /** All that it may cover, and the text of those scopes whose tables it covers whole. */
  readonly scopes: readonly Scope[]
  readonly whole: ReadonlySet<string>
}

/** What the translation of every policy can see. */
export interface MirrorContext {
  readonly mirror: MirrorSettings
  readonly service: Service
  /** In milliseconds: the moment by which a schedule has or has not started. */
  readonly time: number
  /** The tables that Holdfast knows in the mirror's catalogs, and those of them in nested namespaces. */
  readonly tables: readonly Table[]
  readonly nestedTables: readonly Table[]
  readonly zones: ReadonlyMap<string, readonly ZoneResource[]>
  readonly rangerRoles: ReadonlyMap<string, RangerRole>
  /** Roles that a rule can name, because Holdfast has them. */
  readonly ownRoles: ReadonlySet<string>
}

export interface PolicyContext extends MirrorContext {
  /** Records one way in which the policy's meaning changes. */
  note(sentence: string): void
}

export const withoutNotes = (context: MirrorContext): PolicyContext => ({ ...context, note() {} })

/** What a list of names or people is for. An uncertain one is left out of an allow, and put in a restriction. */
export type Purpose = 'allow' | 'restrict'
