// What `resolve` made of tags and paths for each table in use. A load asks several times, and a policy by tag has
// many rules that cover every table.
import { LRUCache } from 'lru-cache'
import type { Rule } from './rule.ts'

export interface WorkedOut {
  readonly written: readonly Rule[]
  /** Expired allows included. */
  readonly all: readonly Rule[]
  /** In milliseconds: when the first of them expires. */
  readonly until: number
}

/** About 60 MB, which is some 200,000 tagged columns. */
const MOST_PARTS = 500_000
const POINTERS_IN_A_PART = 16

/** By record. It is thrown away when a rule changes, and a record is replaced when it does. */
export type WorkedOutCache = LRUCache<object, WorkedOut>

export const workedOutCache = (): WorkedOutCache =>
  new LRUCache({ maxSize: MOST_PARTS, sizeCalculation: partsOf })

const partsOf = ({ written, all }: WorkedOut): number =>
  all.reduce(
    (parts, rule) => parts + (rule.written ? 1 + (rule.columns?.length ?? 0) : 0),
    1 + Math.ceil((written.length + all.length) / POINTERS_IN_A_PART),
  )
