import { keyOf, type Name, tableTarget } from '../policy/names.ts'
import { literalName, parseScope, type Scope } from '../policy/scope/scope.ts'
import { ScopeIndex } from '../policy/scope/scope-index.ts'
import { EVERY_NAME, tighteningKey } from '../store/delta.ts'

interface Pattern {
  readonly scope: Scope
  version: number
}

/** For each name, the last version that gave it a restriction or took an allow from it. The fence goes by these. */
export class Tightenings {
  /** The version of every name that has no later one of its own. */
  private floor = 0
  /** Nearly all marks are on one table, and need no index. By `keyOf` its name. */
  private readonly tables = new Map<string, number>()
  private readonly patterns = new Map<string, Pattern>()
  private readonly byName = new ScopeIndex<Pattern>()

  get size(): number {
    return this.tables.size + this.patterns.size
  }

  add(key: string, { type, text }: Pick<Scope, 'type' | 'text'>, version: number): void {
    if (key === tighteningKey(EVERY_NAME)) this.raiseFloor(version)
    if (version <= this.floor) return
    const scope = parseScope(type, text)
    const name = literalName(scope)
    if (name) {
      // Two spellings are two keys in the log, which a start reads in no order.
      this.tables.set(keyOf(name), Math.max(version, this.tables.get(keyOf(name)) ?? 0))
      return
    }
    const pattern = this.patterns.get(key) ?? { scope, version }
    pattern.version = version
    if (!this.patterns.has(key)) this.byName.add(scope, pattern)
    this.patterns.set(key, pattern)
  }

  /** Counts every name as tightened at this version, which is only ever stricter, and forgets the earlier marks. */
  raiseFloor(version: number): void {
    if (version <= this.floor) return
    this.floor = version
    for (const [key, marked] of this.tables) if (marked <= version) this.tables.delete(key)
    for (const [key, pattern] of this.patterns) {
      if (pattern.version > version) continue
      this.patterns.delete(key)
      this.byName.delete(pattern.scope, pattern)
    }
  }

  at(name: Name): number {
    const own = this.tables.get(keyOf(name)) ?? this.floor
    return this.byName.covering(tableTarget(name)).reduce((last, { version }) => Math.max(last, version), own)
  }
}
