// Which folders should have which entries. Pure: `queue.ts` stores the difference as jobs.

import { isDeepStrictEqual } from 'node:util'
import type { Snapshot } from '../cluster/snapshot.ts'
import type { AclTarget } from '../config/acls.ts'
import { catalogOf, formatName, tableTarget } from '../policy/names.ts'
import { covers } from '../policy/scope/scope.ts'
import { type Location, parseLocation, pathBelow } from '../policy/table/exact-location.ts'
import { locationsOf } from '../policy/table/locations.ts'
import type { Table } from '../policy/table/tables.ts'
import type { aclJobs } from '../store/schema/acls.ts'
import { type Entitlement, entitle } from './entitle.ts'
import { ancestorsOf, type Entries, READ, TRAVERSE } from './permissions.ts'
import { rootOf } from './storage.ts'

export type AclJob = typeof aclJobs.$inferSelect
export type Folder = Pick<AclJob, 'path' | 'kind' | 'tables' | 'wanted' | 'withheld'>

interface PlanInput {
  readonly snapshot: Pick<Snapshot, 'policy' | 'tables'>
  /** On the store's clock, so that replicas agree on which allows have expired. */
  readonly time: number
  readonly target: AclTarget
  /** The catalogs whose rules are enforced. */
  readonly catalogs: readonly string[]
  /** The last plan, by path. */
  readonly known: ReadonlyMap<string, AclJob>
  /** Whether the table, or a rule on its name, may have changed since. */
  isAffected(table: Table): boolean
}

const MOST_WITHHELD = 5

/** Every folder to keep, by path. No table's or retired folder in it lies inside another. */
export function planFolders(input: PlanInput): Map<string, Folder> {
  const { known, snapshot, time } = input
  const rules = { policy: snapshot.policy, tables: snapshot.tables, time }
  const isManaged = ({ name }: Table) =>
    input.catalogs.includes(catalogOf(name)) &&
    !input.target.exclude.tables.some((scope) => covers(scope, tableTarget(name)))
  const located = locateTables(input)
  const written = [...known.values()].filter((job) => job.kind !== 'parent' && hasEntries(job))
  // A folder that has lost its table stays in the plan until it is cleared, so that two jobs never share a file.
  for (const { path } of written) if (!located.has(path)) located.set(path, [])

  const plan = new Map<string, Folder>()
  for (const [path, tables] of mergeNested(located)) {
    const before = known.get(path)
    const names = tables.map(({ name }) => formatName(name)).sort()
    if (located.get(path)?.length === 0 || !tables.some(isManaged)) {
      if (before && before.kind !== 'parent' && hasEntries(before)) plan.set(path, retired(before))
    } else if (
      before?.kind === 'table' &&
      isDeepStrictEqual(before.tables, names) &&
      !tables.some(input.isAffected)
    ) {
      plan.set(path, before)
    } else {
      const { entries, withheld } = commonTo(
        tables.map((table) =>
          isManaged(table) ? entitle(rules, table, input.target) : { entries: {}, withheld: [] },
        ),
      )
      const reasons = withheld.slice(0, MOST_WITHHELD).join(' ') || null
      plan.set(path, { path, kind: 'table', tables: names, wanted: entries, withheld: reasons })
    }
  }
  // Entries inside an excluded table's folder are still Holdfast's to take back.
  for (const job of written) if (!enclosing(plan, job.path)) plan.set(job.path, retired(job))
  addParents(plan, known)
  return plan
}

/** Whether a plan could differ from the one at that revision. A table that has changed may have left the root. */
export function isPlanAffected(
  target: AclTarget,
  { tables }: PlanInput['snapshot'],
  revision: number,
  isAffected: PlanInput['isAffected'],
): boolean {
  const root = rootOf(target)
  for (const table of tables.all()) {
    if (table.revision > revision) return true
    if (isAffected(table) && pathsOf(root, table).length > 0) return true
  }
  return false
}

/** The planned folder whose job covers this path, if it lies at or inside one. */
export const enclosing = (plan: ReadonlyMap<string, Folder>, path: string): Folder | undefined =>
  [...ancestorsOf(path), path]
    .map((above) => plan.get(above))
    .find((folder) => folder && folder.kind !== 'parent')

const hasEntries = (job: AclJob): boolean => job.written.length > 0

function locateTables({ snapshot, target }: PlanInput): Map<string, Table[]> {
  const root = rootOf(target)
  const located = new Map<string, Table[]>()
  for (const table of snapshot.tables.all())
    for (const path of pathsOf(root, table)) located.set(path, [...(located.get(path) ?? []), table])
  return located
}

const pathsOf = (root: Location, table: Table): string[] =>
  table.kind !== 'table' || table.state === 'deleted'
    ? []
    : locationsOf(table).flatMap((location) => pathBelow(root, parseLocation(location)) ?? [])

/** Where one table's folder holds another's, nothing says whose a file is, so they count as one folder. */
function mergeNested(located: ReadonlyMap<string, readonly Table[]>): Map<string, Table[]> {
  const merged = new Map<string, Set<Table>>()
  for (const [path, tables] of located) {
    const outermost = ancestorsOf(path).find((above) => located.has(above)) ?? path
    const together = merged.get(outermost) ?? new Set()
    for (const table of tables) together.add(table)
    merged.set(outermost, together)
  }
  return new Map([...merged].map(([path, tables]) => [path, [...tables]]))
}

/** What every table in a folder gives. */
function commonTo(each: readonly Entitlement[]): Entitlement {
  const entries: Record<string, string> = {}
  const keys = new Set(each.flatMap((one) => Object.keys(one.entries)))
  for (const key of keys) {
    const given = new Set(each.map((one) => one.entries[key]))
    if (!given.has(undefined)) entries[key] = given.size > 1 ? READ : ([...given][0] as string)
  }
  const isNarrowed = Object.keys(entries).length < keys.size
  const sharing = isNarrowed
    ? ['These tables share a folder, so only those who may read all get an entry.']
    : []
  return { entries, withheld: [...sharing, ...each.flatMap((one) => one.withheld)] }
}

function retired({ path, tables }: AclJob): Folder {
  return { path, kind: 'retired', tables, wanted: {}, withheld: null }
}

function addParents(plan: Map<string, Folder>, known: PlanInput['known']): void {
  const parents = new Map<string, Record<string, string>>()
  for (const job of known.values())
    if (job.kind === 'parent' && hasEntries(job) && !enclosing(plan, job.path)) parents.set(job.path, {})
  for (const { path, wanted } of plan.values()) {
    const keys = Object.keys(wanted)
    for (const above of keys.length > 0 ? ancestorsOf(path) : []) {
      const entries = parents.get(above) ?? {}
      for (const key of keys) entries[key] = TRAVERSE
      parents.set(above, entries)
    }
  }
  for (const [path, wanted] of parents)
    plan.set(path, { path, kind: 'parent', tables: [], wanted, withheld: null })
}

/** Whether going from one set of entries to the other takes anything from anyone. */
export const takesAway = (before: Entries, after: Entries): boolean =>
  Object.entries(before).some(([key, had]) => !after[key] || (had.includes('w') && !after[key].includes('w')))
