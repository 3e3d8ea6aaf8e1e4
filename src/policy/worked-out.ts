// What `resolve` made of tags and paths for each table in use. A load asks several times, and a policy by tag has
// many rules that cover every table.
import { LRUCache } from 'lru-cache'
import { isAllow, type Rule } from './rule.ts'

/** Restrictions by tag or path. Most tables have the same ones, and then share this object. */
interface Selective {
  readonly rules: readonly Rule[]
  /** By a principal's subjects: whether any of the rules is for them. */
  readonly appliesTo: WeakMap<object, boolean>
}

export interface WorkedOut {
  readonly written: readonly Rule[]
  /** The allows, and the restrictions that need no working out. */
  readonly direct: readonly Rule[]
  readonly selective: Selective
  /** In milliseconds: when the first allow expires. */
  readonly until: number
  /** Those and what the selective ones select, once that has been needed. */
  readonly all?: readonly Rule[]
}

/** About 60 MB, which is some 200,000 tagged columns. */
const MOST_PARTS = 500_000
const POINTERS_IN_A_PART = 16

/** It is thrown away when a rule changes. A record is replaced when it changes. */
export class WorkedOutCache {
  readonly byRecord = new LRUCache<object, WorkedOut>({ maxSize: MOST_PARTS, sizeCalculation: partsOf })
  private readonly shared = new LRUCache<string, Selective>({
    maxSize: MOST_PARTS,
    sizeCalculation: ({ rules }) => rules.length + POINTERS_IN_A_PART,
  })

  sort(written: readonly Rule[]): WorkedOut {
    const direct = written.filter((rule) => rule.isPlain || isAllow(rule))
    const rules = written.filter((rule) => !rule.isPlain && !isAllow(rule) && rule.kind !== 'tag')
    const key = rules.map(({ id }) => id).join('\n')
    const selective = this.shared.get(key) ?? { rules, appliesTo: new WeakMap() }
    this.shared.set(key, selective)
    const until = direct
      .filter(isAllow)
      .reduce((first, { expiresAt = first }) => Math.min(first, expiresAt), Infinity)
    return { written, direct, selective, until }
  }
}

const partsOf = ({ written, all = [] }: WorkedOut): number =>
  all.reduce(
    (parts, rule) => parts + (rule.written ? 1 + (rule.columns?.length ?? 0) : 0),
    2 + Math.ceil((written.length + all.length) / POINTERS_IN_A_PART),
  )
