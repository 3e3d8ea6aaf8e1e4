import { type Hold, heldBy, overlaps } from '../policy/hold.ts'
import type { Name, Target } from '../policy/names.ts'
import { Policy } from '../policy/policy.ts'
import { resolve } from '../policy/resolve.ts'
import { hasExpired, isAllow } from '../policy/rule.ts'
import { parseExpiry } from '../policy/rule-spec.ts'
import { ArchivedFolders } from '../policy/table/archived-folders.ts'
import { Tables } from '../policy/table/tables.ts'
import type { ArchiveMoves, Contents, Delta, Head, VersionedEdit } from '../store/delta.ts'
import { Compactor } from './compact.ts'
import { applyToPolicy } from './policy-edit.ts'
import { Tightenings } from './tightenings.ts'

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
  /** The last revision that archived a tombstone, or 0 if none has. */
  lastArchived = 0
  holds: readonly Hold[] = []
  readonly policy = new Policy()
  readonly tables = new Tables()
  readonly archivedFolders = new ArchivedFolders()
  readonly tightenings = new Tightenings()
  readonly suspended = new Set<string>()
  /** When each allow that has `expires` ends, by its id. */
  readonly expiries = new Map<string, number>()
  private readonly compact = new Compactor()
  /** Oldest first. */
  private readonly vacancies: Vacancy[] = []

  /** A name that a table has left is remembered for `vacanciesMs`, which is the cooldown. */
  constructor(private readonly vacanciesMs = 0) {}

  static async from(
    head: Head,
    parts: AsyncIterable<Partial<Contents>>,
    vacanciesMs: number,
  ): Promise<Snapshot> {
    const snapshot = new Snapshot(vacanciesMs)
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

  /**
   * No earlier than the last version that gave this name a restriction or took an allow from it. A version at or past
   * an allow's expiry lacks it, so this may be one that is yet to be taken: see `expiry.ts`.
   */
  tightenedAt(name: Name): number {
    const edited = this.tightenings.at(name)
    if (this.expiries.size === 0) return edited
    const now = Date.now()
    return resolve(this, name)
      .written.filter(isAllow)
      .filter((rule) => rule.via !== 'catalog' && hasExpired(rule, now))
      .reduce((last, { expiresAt = 0 }) => Math.max(last, expiresAt), edited)
  }

  vacatedSince(time: number): Vacancy[] {
    return this.vacancies.slice(this.vacancies.findLastIndex(({ at }) => at <= time) + 1)
  }

  private absorb({ edits = [], tables = [], holds = this.holds, archive }: Partial<Contents>): void {
    for (const edit of edits) if (edit.version > this.version) this.applyEdit(edit)
    for (const table of tables) if (table.revision > this.revision) this.tables.put(this.compact.table(table))
    this.holds = holds
    if (archive) this.move(archive)
  }

  private move({ archived, recalled, folders, last }: ArchiveMoves): void {
    for (const id of archived) this.tables.delete(id)
    for (const table of recalled) if (!this.tables.get(table.id)) this.tables.put(this.compact.table(table))
    for (const folder of folders) this.archivedFolders.add(folder)
    this.lastArchived = Math.max(this.lastArchived, last)
  }

  private applyEdit(edit: VersionedEdit): void {
    switch (edit.kind) {
      case 'rule':
        if (edit.after) this.compact.rule(edit.after)
        applyToPolicy(this.policy, edit)
        if (edit.after?.expires) this.expiries.set(edit.key, parseExpiry(edit.after.expires) ?? 0)
        else this.expiries.delete(edit.key)
        break
      case 'role':
      case 'attributes':
      case 'guard':
        applyToPolicy(this.policy, edit)
        break
      case 'suspension':
        if (edit.after) this.suspended.add(edit.key)
        else this.suspended.delete(edit.key)
        break
      case 'tighten':
        this.tightenings.add(edit.key, edit.after, edit.version)
        break
      case 'vacate':
        this.addVacancy(edit.after, performance.now() - edit.ageMs)
        break
    }
  }

  private addVacancy(name: Name, time: number): void {
    const at = Math.max(time, this.vacancies.at(-1)?.at ?? time)
    this.vacancies.push({ name, at })
    while ((this.vacancies[0]?.at ?? at) < at - this.vacanciesMs) this.vacancies.shift()
  }
}
