import { type Name, tableTarget } from '../policy/names.ts'
import { parseScope, type Scope } from '../policy/scope/scope.ts'
import { ScopeIndex } from '../policy/scope/scope-index.ts'
import { EVERY_NAME, tighteningKey } from '../store/delta.ts'

interface Mark {
  readonly type: Scope['type']
  readonly text: string
  version: number
}

/** For each name, the last version that gave it a restriction or took an allow from it. The fence goes by these. */
export class Tightenings {
  /** The version of every name that has no later one of its own. */
  private floor = 0
  private readonly marks = new Map<string, Mark>()
  private readonly byName = new ScopeIndex<Mark>()

  get size(): number {
    return this.marks.size
  }

  add(key: string, { type, text }: Pick<Scope, 'type' | 'text'>, version: number): void {
    if (key === tighteningKey(EVERY_NAME)) this.raiseFloor(version)
    if (version <= this.floor) return
    const known = this.marks.get(key)
    if (known) {
      known.version = version
      return
    }
    const mark = { type, text, version }
    this.marks.set(key, mark)
    this.byName.add(parseScope(type, text), mark)
  }

  /** Counts every name as tightened at this version, which is only ever stricter, and forgets the earlier marks. */
  raiseFloor(version: number): void {
    if (version <= this.floor) return
    this.floor = version
    for (const [key, mark] of this.marks) {
      if (mark.version > version) continue
      this.marks.delete(key)
      this.byName.delete(parseScope(mark.type, mark.text), mark)
    }
  }

  at(name: Name): number {
    return this.byName
      .covering(tableTarget(name))
      .reduce((last, { version }) => Math.max(last, version), this.floor)
  }
}
