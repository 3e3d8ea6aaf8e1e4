import { fold, type Name } from '../names.ts'
import type { Policy } from '../policy.ts'
import { resolve } from '../resolve.ts'
import {
  type Allow,
  coversColumn,
  dependsOnColumns,
  effectKey,
  hasExpired,
  isAllow,
  isCarried,
  isLastingCover,
  isMirrored,
  isRestriction,
  lineageOf,
  pathsOf,
  type Restriction,
  type Rule,
  verbOf,
} from '../rule.ts'
import {
  type ColumnHistory,
  type ColumnRename,
  everyName,
  NO_COLUMNS,
  renamesBetween,
  sameColumn,
} from '../table/column-history.ts'
import { fieldHistory, typeTest } from '../table/schema-history.ts'
import { uncoveredPart } from './cover.ts'
import { guardMove, standingOf } from './guard-move.ts'
import {
  copyOf,
  isSameCopy,
  type Refusal,
  refuseEscapes,
  refuseMaskConflicts,
  refuseMirrored,
} from './move.ts'
import { refuseBrokenFilters, refuseRegrouping, refuseSharedNames } from './refuse-column-change.ts'
import { refuseMovedFields, refuseSharedPaths } from './refuse-field-change.ts'
import {
  columnsReadBy,
  listsColumn,
  onColumn,
  type Rename,
  withColumnsRenamed,
  withInputsRenamed,
} from './rename-in-rule.ts'

/** What a change of schema would carry. Like a `MovePlan`, it is filled in even beside a refusal. */
export interface ColumnMovePlan {
  readonly refusal: Refusal | undefined
  readonly renames: readonly ColumnRename[]
  /** Of the fields inside columns, if any rule has a path. A field is renamed with each of its parents too. */
  readonly fieldRenames: readonly ColumnRename[]
  /** Masks, denies and tags on the new names, inserted before the commit. The originals guard time travel. */
  readonly copies: readonly Restriction[]
  /** Earlier copies on the new names that these supersede, deleted after the commit. */
  readonly outdated: readonly Restriction[]
  /** Allows, filters and masks built from other columns, as they read after the commit. Each keeps its id. */
  readonly rewritten: readonly Rule[]
  /** Allows that stay on an old name, whose readers may lose the column. */
  readonly left: readonly Allow[]
  /** Allows that cover a new name and did not cover the old one. */
  readonly gained: readonly Allow[]
}

/** Whether any change to this table's schema could matter to a rule. */
export const hasColumnRules = (policy: Policy, table: Name): boolean =>
  resolve({ policy }, table).written.some(dependsOnColumns) ||
  [...policy.guards.values()].some(({ areas }) => standingOf(areas, { table }) === 'covered')

/** What taking a table's columns from `before` to `after` does to the rules that cover it, and to its `labelRules`. */
export function planColumnMove(
  policy: Policy,
  table: Name,
  before: ColumnHistory,
  after: ColumnHistory,
  labels: readonly Rule[] = [],
): ColumnMovePlan {
  const covering = [...resolve({ policy }, table).written, ...labels]
  const rules = covering.filter((rule) => rule.follow === 'table' && dependsOnColumns(rule))
  const { renames, current, rename } = namesBetween(before, after)
  const onFields = rules.filter(hasPaths).map(withPathsOnly)
  const fieldsOf = (history: ColumnHistory) => (onFields.length > 0 ? fieldHistory(history) : NO_COLUMNS)
  const inside = { before: fieldsOf(before), after: fieldsOf(after) }
  const fields = namesBetween(inside.before, inside.after)
  const renameAny: Rename = (name) => (rename(name) === name ? fields.rename(name) : rename(name))

  const hasType = typeTest(rules.some(({ stored }) => stored.types) ? before : NO_COLUMNS)
  const fitting = (some: readonly Rule[], { id }: ColumnRename) =>
    some.filter(({ stored: { types } }) => !types || hasType(id, types))
  const steps = [
    ...renames.map((each) => planRestrictions(fitting(rules, each), each, rename, before)),
    ...fields.renames.map((each) => planRestrictions(fitting(onFields, each), each, rename, inside.before)),
  ]
  const outdated = steps.flatMap((step) => step.outdated)
  const copies = steps
    .flatMap((step) => step.copies)
    .filter((copy, index, all) => !all.slice(0, index).some((other) => isSameCopy(copy, other)))
    .map((copy) => copyOf(policy, copy, table))
  const cover = [...covering, ...copies].filter(isLastingCover).filter((rule) => !outdated.includes(rule))
  const shed = steps.flatMap((step) => step.shed)

  const allows = covering.filter(isAllow).filter(dependsOnColumns)
  const isMoved = (rule: Allow, { from }: ColumnRename) => isCarried(rule) && listsColumn(rule, from)
  const moved = allows.filter((rule) => current.some((each) => isMoved(rule, each)))
  const keepsItsColumn = (rule: Rule) =>
    before.columns.some(({ name }) => rename(name) === name && coversColumn(rule, name))
  const rewritten = [
    ...moved.map((rule) => withColumnsRenamed(rule, rename)),
    ...rules
      .filter((rule) => isCarried(rule) && (rule.kind === 'filter' || keepsItsColumn(rule)))
      .map((rule) => withInputsRenamed(rule, rule.kind === 'filter' ? renameAny : rename))
      .filter((rule) => !rules.includes(rule)),
  ]
  const change = { before, after, rewritten }
  return {
    refusal:
      renames
        .map(({ from, to }) => guardMove(policy, { table, column: from }, { table, column: to }).refusal)
        .find(Boolean) ??
      refuseMirrored(shed.filter(isMirrored)) ??
      refuseEscapes(policy, shed, cover) ??
      refuseBrokenFilters(rules, change) ??
      steps.map((step) => refuseMaskConflicts(step.copies, step.strangers)).find(Boolean) ??
      refuseSharedNames(rules, change) ??
      refuseSharedPaths(onFields, inside) ??
      refuseRegrouping(rules, change) ??
      refuseMovedFields(onFields, change),
    renames,
    fieldRenames: fields.renames,
    copies,
    outdated,
    rewritten,
    left: allows.filter((rule) => current.some((each) => isLeaving(rule, each) && !isMoved(rule, each))),
    gained: allows.filter(
      (rule) =>
        !hasExpired(rule, Date.now()) &&
        renames.some(
          ({ from, to }) =>
            coversColumn(rule, to) &&
            !(moved.includes(rule) && rename(to) !== to) &&
            uncoveredPart(policy, onColumn(rule, from), covering),
        ),
    ),
  }
}

function namesBetween(before: ColumnHistory, after: ColumnHistory) {
  const renames = renamesBetween(before, after)
  const present = new Set(before.columns.map(({ id }) => id))
  const current = renames.filter(({ id, isCurrent }) => isCurrent && present.has(id))
  const newNames = new Map(current.map(({ from, to }) => [fold(from), to]))
  const rename: Rename = (column) => newNames.get(fold(column)) ?? column
  return { renames, current, rename }
}

const hasPaths = (rule: Rule): boolean =>
  rule.kind === 'filter' ? columnsReadBy(rule).some((name) => name.includes('.')) : pathsOf(rule).length > 0

/** A pattern without a dot would match the text of a path, but does not reach the field. */
const withPathsOnly = (rule: Rule): Rule =>
  !rule.columns || pathsOf(rule).length === rule.columns.length ? rule : { ...rule, columns: pathsOf(rule) }

const isLeaving = (rule: Rule, { from, to }: ColumnRename): boolean =>
  coversColumn(rule, from) && !coversColumn(rule, to)

/** One rename's masks, denies and tags. `copies` and `shed` are given as they would read on the new name. */
function planRestrictions(rules: readonly Rule[], step: ColumnRename, rename: Rename, before: ColumnHistory) {
  const { id, from, to } = step
  const restrictions = rules.filter(isRestriction).filter((rule) => rule.columns)
  const leaving = restrictions.filter((rule) => isLeaving(rule, step))
  const isLiteral = (rule: Rule) => isCarried(rule) && listsColumn(rule, from)
  const carried = leaving.filter(isLiteral).map((rule) => onColumn(withInputsRenamed(rule, rename), to))
  const resident = restrictions.filter((rule) => isCarried(rule) && coversColumn(rule, to))
  const isThere = (copy: Rule, rule: Rule) => isSameCopy(copy, onColumn(rule, to))

  // A copy on a name that another column once had still guards that column's past.
  const wasAnothers = () =>
    everyName(before).some((column) => column.id !== id && sameColumn(column.name, to))
  const outdated = resident.filter(
    (rule) =>
      rule.stored.origin === 'copy' &&
      rule.columns?.length === 1 &&
      listsColumn(rule, to) &&
      carried.some((copy) => lineageOf(copy) === lineageOf(rule)) &&
      !carried.some((copy) => isThere(copy, rule)) &&
      !wasAnothers(),
  )
  const isFamiliar = (rule: Rule) =>
    coversColumn(rule, from) || carried.some((copy) => verbOf(copy) === verbOf(rule))
  const isSameEffect = (a: Rule, b: Rule) => effectKey(onColumn(a, to)) === effectKey(onColumn(b, to))
  // A Ranger policy that lists both names may be mirrored as one rule for each.
  const isMirroredThere = (rule: Rule) =>
    isMirrored(rule) &&
    restrictions.some((other) => coversColumn(other, to) && isMirrored(other) && isSameEffect(rule, other))
  return {
    copies: carried.filter((copy) => !resident.some((rule) => isThere(copy, rule))),
    outdated,
    strangers: resident.filter((rule) => !outdated.includes(rule) && !isFamiliar(rule)),
    shed: leaving
      .filter((rule) => !isLiteral(rule) && !isMirroredThere(rule))
      .map((rule) => ({ ...onColumn(rule, to), stored: rule.stored })),
  }
}
