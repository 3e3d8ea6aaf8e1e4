// What the other records of a uuid mean for a table that turns up with it.

import { catalogOf, formatName, sameSpelling, tableTarget } from '../names.ts'
import { planColumnMove } from '../plan/column-move.ts'
import { uncoveredPart } from '../plan/cover.ts'
import { guardMove } from '../plan/guard-move.ts'
import { isCarried, isMirrored, planCarry, type Refusal } from '../plan/move.ts'
import type { Policy } from '../policy.ts'
import { isAllow, isRestriction, lineageOf, parseRule, type Rule } from '../rule.ts'
import type { Table, Tables } from './tables.ts'

/** The part of a snapshot that these questions need. */
export interface Known {
  readonly policy: Policy
  readonly tables: Tables
}

type Newcomer = Omit<Table, 'revision'>

export const OVERLAPPING = 'its location overlaps the files of another table'
export const FORGED_OWNER = 'it was registered with trino.run-as-owner, and not by an engine'

/** A reason for quarantine that lies in the table itself, and so follows it, whichever of these records it was. */
export function inherentReason(earlier: readonly Table[]): string | null {
  const isInherent = ({ note }: Table) => note === OVERLAPPING || note === FORGED_OWNER
  return earlier.every(isInherent) ? (earlier[0]?.note ?? null) : null
}

export const isGone = (table: Table): boolean => table.tombstone !== null || table.missingSince !== null

/** Twins share their rules, which belong to the one that came first. */
export const losesCaseCollision = ({ tables }: Known, { id, name }: Pick<Table, 'id' | 'name'>): boolean =>
  tables.named(name).some((twin) => twin.id !== id && twin.state !== 'quarantined')

/**
 * The rules that are this table's. A tombstone has its own allows, not those of whatever has its name now,
 * and keeps a restriction that was deleted since: whoever deleted it took the table for gone.
 */
export function rulesOf(known: Known, table: Table): Rule[] {
  const covering = known.policy.covering(tableTarget(table.name))
  if (!table.tombstone && !losesCaseCollision(known, table)) return covering
  const shared = covering.filter((rule) => !(isAllow(rule) && isCarried(rule)))
  const remembered = (table.tombstone?.rules ?? []).map(parseRule)
  return [...shared, ...remembered.filter((rule) => !shared.some(({ id }) => id === rule.id))]
}

/** The other records with this table's uuid that nothing has taken over from. */
export function withSameUuid({ tables }: Known, table: Pick<Table, 'id' | 'name' | 'uuid'>): Table[] {
  return tables
    .withUuid(catalogOf(table.name), table.uuid)
    .filter((other) => other.id !== table.id && !other.tombstone?.successor)
}

/** Whether adopting the record would bring anything with it, its id included. */
export function isWorthAdopting({ tombstone, owner, tags, columnTags }: Table): boolean {
  if (tombstone?.ending !== 'dropped') return true
  return tombstone.rules.length + tags.length + Object.keys(columnTags).length > 0 || owner !== null
}

/** Why the table must not be served under its name, given the `earlier` records that it may be. */
export function reasonToQuarantine(known: Known, table: Newcomer, earlier: readonly Table[]): string | null {
  const twin = known.tables
    .named(table.name)
    .filter((other) => !earlier.includes(other) && other.id !== table.id)
    .find((other) => !sameSpelling(other.name, table.name) && other.state !== 'quarantined')
  return twin
    ? `it differs only by case from ${formatName(twin.name)}`
    : reasonOfEscape(known, table, earlier)
}

/** The old name is left out, since those who read this may not be allowed to know it. */
export function reasonOfEscape(known: Known, table: Newcomer, earlier: readonly Table[]): string | null {
  const shed = new Set(earlier.flatMap((other) => restrictionsShed(known, other, table)))
  if (shed.size === 0) return null
  return `it was moved or copied from under rule ${[...shed].join(' and rule ')}`
}

/** As in a rename, a rule that the next move could shed, or that someone else can withdraw, is no cover. */
const isLastingCover = (rule: Rule): boolean => rule.follow === 'table' && !isMirrored(rule)

function restrictionsShed(known: Known, earlier: Table, table: Newcomer): string[] {
  // A table that only passed through a name, in quarantine, never came under the patterns there.
  const wasPassing = earlier.note !== null && earlier.predecessors.length > 0 && !earlier.ruledColumns
  const restrictions = rulesOf(known, earlier)
    .filter(isRestriction)
    .filter((rule) => !wasPassing || isCarried(rule))
  const plans: { copies?: readonly Rule[]; refusal: Refusal | undefined }[] = [
    planCarry(known.policy, restrictions, table.name),
    guardMove(known.policy, { table: earlier.name }, { table: table.name }),
  ]
  // A pattern may cover both names, and still lose a column that was renamed on the way.
  if (table.kind === 'table')
    plans.push(planColumnMove(known.policy, table.name, earlier.ruledColumns ?? earlier, table))
  const cover = known.policy.covering(tableTarget(table.name)).filter(isLastingCover)
  return plans.flatMap(({ copies = [], refusal }) => [
    ...copies.filter((copy) => uncoveredPart(known.policy, copy, cover)).map(lineageOf),
    ...(refusal?.rows.map(({ id }) => id) ?? []),
  ])
}
