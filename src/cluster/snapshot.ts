import { type Hold, heldBy, overlaps } from '../policy/hold.ts'
import { type Name, type Target, tableTarget } from '../policy/names.ts'
import { Policy } from '../policy/policy.ts'
import { parseRule } from '../policy/rule.ts'
import { parseScope } from '../policy/scope/scope.ts'
import { ScopeIndex } from '../policy/scope/scope-index.ts'
import { Tables } from '../policy/table/tables.ts'
import {
  type Contents,
  type Delta,
  type Head,
  VACANCIES_KEPT_MS,
  type VersionedEdit,
} from '../store/delta.ts'
import { Compactor } from './compact.ts'

interface Vacancy {
  readonly name: Name
  /** On the `performance.now()` clock, which never steps. */
  readonly at: number
}

/**
 * Everything that a decision needs, in memory. It changes in place, a whole revision at a time, so what
 * is read from it between two `await`s is consistent.
 */
export class Snapshot implements Head {
  revision = -1
  version = -1
  holds: readonly Hold[] = []
  readonly policy = new Policy()
  readonly tables = new Tables()
  readonly suspended = new Set<string>()
  private readonly compact = new Compactor()
  /** Oldest first. */
  private readonly vacancies: Vacancy[] = []
  private readonly tightenings = new Map<string, { version: number }>()
  private readonly tighteningsByName = new ScopeIndex<{ version: number }>()

  static async from(head: Head, parts: AsyncIterable<Partial<Contents>>): Promise<Snapshot> {
    const snapshot = new Snapshot()
    for await (const part of parts) snapshot.absorb(part)
    return Object.assign(snapshot, { revision: head.revision, version: head.version })
  }

  /** A delta may overlap what is already here, since a replica's own writes race its notifications. */
  apply(delta: Delta): void {
    if (delta.revision <= this.revision) return
    this.absorb(delta)
    this.revision = delta.revision
    this.version = delta.version
  }

  hold(id: string | undefined): Hold | undefined {
    return this.holds.find((hold) => hold.id === id)
  }

  holdOn(target: Target): Hold | undefined {
    return this.holds.find((hold) => heldBy(hold.intent).some((held) => overlaps(held, target)))
  }

  /** The last version that gave this name a restriction or took an allow from it, or 0. */
  tightenedAt(name: Name): number {
    return this.tighteningsByName
      .covering(tableTarget(name))
      .reduce((last, { version }) => Math.max(last, version), 0)
  }

  vacatedSince(time: number): Vacancy[] {
    return this.vacancies.slice(this.vacancies.findLastIndex(({ at }) => at <= time) + 1)
  }

  private absorb({ edits = [], tables = [], holds = this.holds }: Partial<Contents>): void {
    for (const edit of edits) if (edit.version > this.version) this.applyEdit(edit)
    for (const table of tables) if (table.revision > this.revision) this.tables.put(this.compact.table(table))
    this.holds = holds
  }

  private applyEdit(edit: VersionedEdit): void {
    switch (edit.kind) {
      case 'rule':
        if (edit.after) this.policy.putRule(parseRule(this.compact.rule(edit.after)))
        else this.policy.deleteRule(edit.key)
        break
      case 'role':
        if (edit.after) this.policy.putRole(edit.key, edit.after)
        else this.policy.deleteRole(edit.key)
        break
      case 'guard':
        if (edit.after) this.policy.guards.set(edit.key, edit.after)
        else this.policy.guards.delete(edit.key)
        break
      case 'suspension':
        if (edit.after) this.suspended.add(edit.key)
        else this.suspended.delete(edit.key)
        break
      case 'tighten': {
        const known = this.tightenings.get(edit.key)
        const mark = known ?? { version: edit.version }
        mark.version = edit.version
        this.tightenings.set(edit.key, mark)
        if (!known) this.tighteningsByName.add(parseScope(edit.after.type, edit.after.text), mark)
        break
      }
      case 'vacate':
        this.addVacancy(edit.after, performance.now() - edit.ageMs)
        break
    }
  }

  private addVacancy(name: Name, time: number): void {
    const at = Math.max(time, this.vacancies.at(-1)?.at ?? time)
    this.vacancies.push({ name, at })
    while ((this.vacancies[0]?.at ?? at) < at - VACANCIES_KEPT_MS) this.vacancies.shift()
  }
}
