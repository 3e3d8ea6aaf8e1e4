import { randomUUID } from 'node:crypto'
import { catalogOf, fold, keyOf, type Name, sameSpelling } from '../names.ts'
import type { StoredRule } from '../rule.ts'
import type { ColumnHistory } from './column-history.ts'
import { Locations } from './location-index.ts'
import { otherLocationsAfter } from './locations.ts'
import { Multimap } from './multimap.ts'
import type { QuarantineReason } from './quarantine.ts'
import { historyAfter } from './schema-history.ts'

export type TableKind = 'table' | 'view'
export type TableState = 'active' | 'quarantined' | 'missing' | 'deleted'

/** What Holdfast remembers of a table's metadata. */
export interface TableFacts extends ColumnHistory {
  /** The upstream's uuid. It is a fingerprint: it shows that a table changed, and grants nothing. */
  readonly uuid: string
  readonly location: string
  /** Write paths, and where it was before. */
  readonly otherLocations?: readonly string[]
}

/** What people say about a table. It grants nothing, but restrictions may select by its tags. */
export interface Labels {
  readonly owner: string | null
  readonly tags: readonly string[]
  /** By field id, so a tag follows a renamed column and never reaches another of the same name. */
  readonly columnTags: Readonly<Record<number, readonly string[]>>
}

/** What a deleted table leaves behind. */
export interface Tombstone {
  /** Milliseconds on the store's clock. */
  readonly at: number
  /** A `vanished` table may turn out to have been renamed. The id of a `dropped` one is never used again. */
  readonly ending: 'dropped' | 'vanished'
  /** The rules that named it: the allows that went with it, and the restrictions that it was under. */
  readonly rules: readonly StoredRule[]
  /** The table that it turned out to be. From then on, the rules of that one are what counts. */
  readonly successor: string | null
}

/** A table or view, bound to a name. A deleted one stays as a tombstone. */
export interface Table extends TableFacts, Labels {
  readonly id: string
  readonly kind: TableKind
  readonly name: Name
  readonly state: TableState
  /** Why it is quarantined. */
  readonly reason: QuarantineReason | null
  /** The columns that its rules still speak of, while a change to them is what quarantines it. */
  readonly ruledColumns: ColumnHistory | null
  /** The records that had its uuid when it was first seen, until it is adopted or released. */
  readonly predecessors: readonly string[]
  /** When reconciliation first found it absent, in milliseconds on the store's clock. */
  readonly missingSince: number | null
  readonly tombstone: Tombstone | null
  /** The store's revision when this record last changed. */
  readonly revision: number
}

/** A record for a table seen for the first time. Its id is Holdfast's own, and owes nothing to the source. */
export function newTable(seen: Pick<Table, 'kind' | 'name'> & TableFacts): Omit<Table, 'revision'> {
  return {
    otherLocations: [],
    formerFields: [],
    formerTypes: [],
    ...seen,
    id: randomUUID(),
    state: 'active',
    reason: null,
    owner: null,
    tags: [],
    columnTags: {},
    ruledColumns: null,
    predecessors: [],
    missingSince: null,
    tombstone: null,
  }
}

/** The record of a table that the upstream has just shown again. */
export function refreshed(table: Table, facts: TableFacts): Table {
  return {
    ...table,
    ...facts,
    otherLocations: otherLocationsAfter(table, facts),
    ...historyAfter(facts.columns, table.kind === 'view' ? [] : [table, facts]),
    state: table.state === 'missing' ? 'active' : table.state,
    missingSince: null,
  }
}

/** Every live table, and the tombstones that are not archived, by id, name and uuid. */
export class Tables {
  readonly locations = new Locations<Table>()
  readonly tombstones = new Set<Table>()
  /** The few records that have another's uuid, by id. */
  readonly withPredecessors = new Map<string, Table>()
  private readonly byId = new Map<string, Table>()
  private readonly byName = new Multimap<Table>()
  private readonly byUuid = new Multimap<Table>()

  put(table: Table): void {
    const old = this.byId.get(table.id)
    if (old) this.unindex(old)
    this.byId.set(table.id, table)
    if (table.tombstone) this.tombstones.add(table)
    else if (table.predecessors.length > 0) this.withPredecessors.set(table.id, table)
    this.locations.add(table)
    if (table.state !== 'deleted') this.byName.add(keyOf(table.name), table)
    this.byUuid.add(fold(table.uuid), table)
  }

  delete(id: string): void {
    const old = this.byId.get(id)
    if (old) this.unindex(old)
    this.byId.delete(id)
  }

  get(id: string): Table | undefined {
    return this.byId.get(id)
  }

  /** Tombstones included. */
  all(): Iterable<Table> {
    return this.byId.values()
  }

  /** The tables under any spelling of a name. There is more than one only while a case collision is quarantined. */
  named(name: Name): readonly Table[] {
    return this.byName.get(keyOf(name))
  }

  /** The table that a request for this name is about. */
  at(name: Name): Table | undefined {
    const tables = this.named(name)
    if (tables.length < 2) return tables[0]
    return (
      tables.find((table) => sameSpelling(table.name, name)) ??
      tables.find(({ state }) => state !== 'quarantined')
    )
  }

  /** Tombstones included. */
  withUuid(catalog: string, uuid: string): readonly Table[] {
    return this.byUuid.get(fold(uuid)).filter(({ name }) => fold(catalogOf(name)) === fold(catalog))
  }

  private unindex(old: Table): void {
    this.tombstones.delete(old)
    this.withPredecessors.delete(old.id)
    this.locations.delete(old)
    this.byName.delete(keyOf(old.name), old)
    this.byUuid.delete(fold(old.uuid), old)
  }
}

export const isGone = (table: Table): boolean => table.tombstone !== null || table.missingSince !== null
