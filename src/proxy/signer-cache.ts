import { LRUCache } from 'lru-cache'
import type { NamedTable } from '../policy/hold.ts'
import type { Table } from '../policy/table/tables.ts'

/** How the upstream signs for one table. It holds no decision: the rules are asked on every request. */
export interface Signer {
  /** The table that the upstream had at the name, unless it is only staged. */
  readonly table?: Table
  /** The routes to try: the table's own in the REST specification, or a path below the catalog's URL. */
  routes: readonly (NamedTable | string)[]
  readonly headers: Readonly<Record<string, string>>
}

export type Signers = LRUCache<string, Promise<Signer>>

/** A client signs once for each file, so its table is loaded only this often. */
const RECHECK_MS = 30_000

export const createSigners = (): Signers => new LRUCache({ max: 10_000, ttl: RECHECK_MS })
