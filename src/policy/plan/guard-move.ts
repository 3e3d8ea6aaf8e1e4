// What mirrored Ranger policies mean for renames.

import type { Area, Guard, Selector } from '../guard.ts'
import { catalogOf, fold, formatName, leafOf, type Name, sameName, tableTarget } from '../names.ts'
import type { Policy } from '../policy.ts'
import { covers, parseScope } from '../scope/scope.ts'
import { matchesWildcard } from '../scope/wildcard.ts'
import type { Refusal } from './move.ts'

/** A table, or one of its columns, before or after a move. */
export interface TableOrColumn {
  readonly table: Name
  readonly column?: string
}

export interface GuardedMove {
  readonly refusal: Refusal | undefined
  /** Allows that stay on the old name, whose readers may lose access. */
  readonly left: readonly Guard[]
}

/** `excluded` means that only an exclusion list keeps the policy off the place. */
type Standing = 'covered' | 'excluded' | 'outside'

export function guardMove(policy: Policy, from: TableOrColumn, to: TableOrColumn): GuardedMove {
  const blocking: Guard[] = []
  const left: Guard[] = []
  const isSame = sameName(from.table, to.table) && fold(from.column ?? '') === fold(to.column ?? '')
  for (const guard of isSame ? [] : policy.guards.values()) {
    const before = standingOf(guard.areas, from)
    const isAbout = before !== 'outside' || guard.zone !== undefined || readsColumn(guard, from)
    if (!isAbout || guard.skips.some((text) => covers(parseScope('table', text), tableTarget(from.table))))
      continue
    const after = standingOf(guard.areas, to)
    if (isEscaped(guard, from, before, after) || shedsTag(guard, from, to) || readsColumn(guard, from))
      blocking.push(guard)
    else if (before === 'covered' && after !== 'covered') left.push(guard)
  }
  return { refusal: refusalFor(blocking, from), left }
}

export const describeGuard = ({
  name,
  policyId,
  mirror,
}: Pick<Guard, 'name' | 'policyId' | 'mirror'>): string =>
  `Ranger policy ${JSON.stringify(name)} (id ${policyId}) of mirror ${mirror}`

export const formatTableOrColumn = ({ table, column }: TableOrColumn): string =>
  column === undefined ? formatName(table) : `column ${column} of ${formatName(table)}`

export function standingOf(areas: readonly Area[], { table, column }: TableOrColumn): Standing {
  // Engines show a nested namespace as one schema with dots in its name.
  const schema = table.slice(1, -1).join('.')
  const standings = areas.map((area): Standing => {
    if (fold(area.catalog) !== fold(catalogOf(table))) return 'outside'
    const levels = [standingAt(area.schema, schema), standingAt(area.table, leafOf(table))]
    if (column !== undefined) levels.push(standingAt(area.column, column))
    return levels.includes('outside') ? 'outside' : levels.includes('excluded') ? 'excluded' : 'covered'
  })
  return standings.includes('covered') ? 'covered' : standings.includes('excluded') ? 'excluded' : 'outside'
}

function standingAt({ values, excludes }: Selector, name: string): Standing {
  const isListed = values.some((value) => matchesWildcard(fold(value), fold(name)))
  if (excludes) return isListed ? 'excluded' : 'covered'
  return isListed ? 'covered' : 'outside'
}

function isEscaped(guard: Guard, from: TableOrColumn, before: Standing, after: Standing): boolean {
  if (guard.zone !== undefined) return before !== after
  // Leaving the list for a name outside the policy is refused too: a second rename could come back under it.
  if (before === 'excluded') return guard.grants && after !== 'excluded'
  const hidesColumns = from.column === undefined && guard.areas.some(({ column }) => column.excludes)
  return before === 'covered' && after !== 'covered' && (guard.kind !== 'allow' || hidesColumns)
}

/** A tag is on many tables, so the new name may well have it, and on other columns than the old one. */
function shedsTag({ tags, zone, areas }: Guard, from: TableOrColumn, to: TableOrColumn): boolean {
  if (!tags || zone !== undefined || from.column !== undefined) return false
  const columnsAt = (place: TableOrColumn) =>
    areas.filter((area) => standingOf([area], place) === 'covered').map(({ column }) => column)
  const kept = columnsAt(to).flatMap(({ values, excludes }) => (excludes ? [] : values))
  // A question mark would match a star itself, though not all that it stands for.
  const isKept = (value: string) =>
    kept.some((each) => !each.includes('?') && matchesWildcard(fold(each), fold(value)))
  const keptAsIs = new Set(columnsAt(to).map((column) => JSON.stringify(column)))
  return columnsAt(from).some(
    (column) =>
      !keptAsIs.has(JSON.stringify(column)) && !(column.excludes ? ['*'] : column.values).every(isKept),
  )
}

function readsColumn(guard: Guard, { table, column }: TableOrColumn): boolean {
  return (
    column !== undefined &&
    guard.mentions.includes(fold(column)) &&
    standingOf(guard.areas, { table }) === 'covered'
  )
}

const adviceFor = ({ tags }: Guard) =>
  tags ? `tag the new name ${tags.join(' or ')} as the old one is` : 'add the new name to it'

function refusalFor(guards: readonly Guard[], from: TableOrColumn): Refusal | undefined {
  if (guards.length === 0) return undefined
  const zoned = guards.find(({ zone }) => zone !== undefined)
  const named = guards.map(
    (guard) =>
      `${describeGuard(guard)} has ${guard.kind === 'allow' ? 'an exclusion list' : `a ${guard.kind}`}`,
  )
  const advice = zoned
    ? `put both names in security zone ${JSON.stringify(zoned.zone)} or neither`
    : [...new Set(guards.map(adviceFor))].join(' and ')
  return {
    reason: 'external_policy',
    rows: guards.map((guard) => ({
      id: guard.id,
      kind: guard.kind,
      scope: formatName(from.table),
      mirror: guard.mirror,
      policy: guard.name,
      policyId: guard.policyId,
    })),
    explanation: `${named.join(' and ')} that would not follow it. Holdfast never rewrites a Ranger policy: ${advice}, or disable it, in Ranger first.`,
  }
}
