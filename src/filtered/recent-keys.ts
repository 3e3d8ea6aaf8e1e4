// Spares a scan a second load of its table, for which the catalog would also have to get new storage keys.
import { LRUCache } from 'lru-cache'
import type { CatalogCall } from '../access/requester.ts'
import type { Members } from '../iceberg/json-scan.ts'
import { sameColumns } from '../policy/table/columns.ts'
import { homesOf } from '../policy/table/locations.ts'
import type { FilteredTable } from './admit.ts'
import type { SourceTable } from './source/metadata.ts'
import { membersWithKeys } from './source/vended-keys.ts'
import { loadSource } from './source-load.ts'

// Iceberg's own clients expect vended keys to last five minutes more.
const REUSED_MS = 60_000

const keyOf = ({ table }: FilteredTable): string => JSON.stringify([table.id, homesOf(table)])

export interface SourceWithKeys {
  readonly source: SourceTable
  /** The members of a load that have its keys. */
  readonly members: Members
  /** Set if the keys were kept from an earlier load, and so may have been revoked since. */
  readonly reload?: () => Promise<Members>
}

export class RecentKeys {
  private readonly vended = new LRUCache<string, Members>({ max: 1000, ttl: REUSED_MS })

  /** `known` is from a load that the reader has just made. The record's columns may have changed since that was answered. */
  async load(call: CatalogCall, filtered: FilteredTable, known?: SourceTable): Promise<SourceWithKeys> {
    const members = this.vended.get(keyOf(filtered))
    if (members && known && sameColumns(known.schema.columns, filtered.table.columns))
      return { source: known, members, reload: async () => (await this.load(call, filtered)).members }
    const loaded = await loadSource(call, filtered)
    this.vended.set(keyOf(filtered), membersWithKeys(loaded.members))
    return loaded
  }
}
