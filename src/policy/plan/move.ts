import { createHash } from 'node:crypto'
import { formatName, keyOf, type Name, sameName, tableTarget } from '../names.ts'
import type { Policy } from '../policy.ts'
import { type Known, resolve, type TableRules } from '../resolve.ts'
import {
  type Allow,
  effectKey,
  hasExpired,
  isAllow,
  isCarried,
  isLastingCover,
  isMirrored,
  isRestriction,
  lineageOf,
  parseRule,
  type Restriction,
  type Rule,
  rescoped,
  selectsByTag,
  specOf,
} from '../rule.ts'
import { covers } from '../scope/scope.ts'
import { type ColumnHistory, NO_COLUMNS } from '../table/column-history.ts'
import { uncoveredPart } from './cover.ts'
import { canBeOutdated, labelRules, unkeptLabels } from './labels.ts'
import { type Refusal, refusalBy, refuseEscapes, refuseMaskConflicts, refuseMirrored } from './refusal.ts'
import { refuseTaggedConflicts } from './tagged-conflicts.ts'

export { type Refusal, refusalBy, refuseMirrored }

/** What a move would carry. It is filled in even beside a refusal, since `observe` mode goes ahead anyway. */
export interface MovePlan {
  readonly refusal: Refusal | undefined
  /** New restrictions on the destination, inserted before the commit. */
  readonly copies: readonly Restriction[]
  /** Earlier copies on the destination that the source's rules supersede, deleted after the commit. */
  readonly outdated: readonly Restriction[]
  /** Allows on the source, moved after the commit. */
  readonly moves: readonly Allow[]
  /** Allows on the destination that equal a moved one, and give way to it. */
  readonly merged: readonly Allow[]
  /** Allows that stay behind, whose readers may lose the table. */
  readonly left: readonly Allow[]
  /** Allows on the destination that give someone more than they had. */
  readonly gained: readonly Allow[]
  /** Restrictions on the destination that are new to the table. */
  readonly imposed: readonly Restriction[]
}

/**
 * What renaming `from` to `to` does to the rules that cover it. With `isReplacing`, the allows that name `to` are
 * those of a table that has left it, and go with that table.
 */
export function planMove(known: Known, from: Name, to: Name, isReplacing = false): MovePlan {
  const rules = resolve(known, from)
  const plan = planCarry(known, rulesToCarry(rules, to), to, rules.table)
  return isReplacing ? { ...plan, merged: [], gained: plan.gained.filter((rule) => !isCarried(rule)) } : plan
}

/**
 * A table's rules as they are written, and the tags on its record that are selected under either name. A pattern's
 * restriction by tag that selects nothing in the table has nothing to lose.
 */
export function rulesToCarry(rules: TableRules, to: Name): Rule[] {
  const { known, written, table, target } = rules
  const labels = sameName(target.name, to)
    ? unkeptLabels(rules)
    : labelRules(table, [...written, ...resolve(known, to).written])
  if (!written.some(selectsByTag)) return [...written, ...labels]
  const selecting = new Set(rules.all.map((rule) => rule.written))
  const matters = (rule: Rule) =>
    !selectsByTag(rule) || isCarried(rule) || selecting.has(rule) || covers(rule.scope, tableTarget(to))
  return [...written.filter(matters), ...labels]
}

/** The same as `planMove` for a table whose rules are given: a tombstone's are no longer all in the policy. */
export function planCarry(
  { policy, time = Date.now() }: Known,
  source: readonly Rule[],
  to: Name,
  columns: ColumnHistory = NO_COLUMNS,
): MovePlan {
  const destination = resolve({ policy }, to).written
  const stays = new Set(destination)
  const leaving = source.filter((rule) => rule.follow === 'table' && !stays.has(rule))
  const covered = new Set(source)
  const arriving = destination.filter((rule) => !covered.has(rule))

  const carried = leaving.filter(isRestriction).filter(isCarried)
  const resident = arriving.filter(isRestriction).filter(isCarried)
  const isCarriedAsIs = (rule: Rule) => carried.some((original) => isSameCopy(original, rule))
  const isCarriedLineage = (rule: Rule) => carried.some((original) => lineageOf(original) === lineageOf(rule))
  const outdated = resident.filter(
    (rule) => canBeOutdated(rule) && isCarriedLineage(rule) && !isCarriedAsIs(rule),
  )
  const strangers = arriving
    .filter(isRestriction)
    .filter((rule) => !isCarriedAsIs(rule) && !outdated.includes(rule))
  const copies = carried
    .filter(
      (rule, index) => ![...resident, ...carried.slice(0, index)].some((other) => isSameCopy(rule, other)),
    )
    .map((rule) => copyOf(policy, rule, to))

  const cover = [...destination, ...copies].filter(isLastingCover).filter((rule) => !outdated.includes(rule))
  // A Ranger policy that lists both names is mirrored as one rule for each.
  const behind = leaving.filter(
    (rule) => !isCarried(rule) && !arriving.some((other) => isSameMirrored(rule, other)),
  )
  const shed = behind.filter(isRestriction)

  const moves = leaving.filter(isAllow).filter(isCarried)
  const movedEffects = new Set(moves.map(effectKey))
  const newAllows = arriving.filter(isAllow)
  return {
    refusal:
      refuseMirrored(shed.filter(isMirrored)) ??
      refuseEscapes(policy, shed, cover) ??
      refuseMaskConflicts(copies, strangers.filter(isCarried)) ??
      refuseTaggedConflicts(
        destination,
        { copies, outdated, strangers: strangers.filter(isCarried) },
        columns,
      ),
    copies,
    outdated,
    moves,
    merged: newAllows.filter((rule) => isCarried(rule) && movedEffects.has(effectKey(rule))),
    left: behind.filter(isAllow).filter((rule) => !hasExpired(rule, time)),
    gained: newAllows.filter(
      (rule) => actsOnTables(rule) && !hasExpired(rule, time) && uncoveredPart(policy, rule, source),
    ),
    imposed: strangers.filter((rule) => rule.kind !== 'tag' && uncoveredPart(policy, rule, source)),
  }
}

const isSameMirrored = (a: Rule, b: Rule): boolean =>
  isMirrored(a) && isMirrored(b) && a.stored.source === b.stored.source && effectKey(a) === effectKey(b)

export const isSameCopy = (a: Rule, b: Rule): boolean =>
  lineageOf(a) === lineageOf(b) && effectKey(a) === effectKey(b)

const actsOnTables = (rule: Allow): boolean =>
  rule.actions.some((action) => !['describe', 'create', 'register'].includes(action))

export function copyOf(policy: Policy, rule: Restriction, to: Name): Restriction {
  const copiedFrom = lineageOf(rule)
  for (let attempt = 0; ; attempt++) {
    const id = idOfCopy(rule, to, attempt)
    if (policy.rule(id)) continue
    return parseRule(rescoped({ ...specOf(rule.stored), id, origin: 'copy', copiedFrom }, to)) as Restriction
  }
}

function idOfCopy(rule: Rule, to: Name, attempt: number): string {
  const copiedFrom = lineageOf(rule)
  const seed = [copiedFrom, keyOf(to), effectKey(rule), attempt].join('\n')
  return `${[...copiedFrom].slice(0, 180).join('')}~${createHash('sha256').update(seed).digest('hex').slice(0, 8)}`
}

/** Whether the rule is a copy on this name, still as a rename made it. Its id was derived from what it said then. */
export const isUneditedCopy = (rule: Rule, name: Name): boolean =>
  rule.stored.origin === 'copy' && [0, 1, 2].some((attempt) => idOfCopy(rule, name, attempt) === rule.id)

export function refusalMessage(from: Name, to: Name, refusal: Refusal): string {
  return `Cannot rename ${formatName(from)} to ${formatName(to)}: ${refusal.explanation}`
}

/** Whether an engine's user could read more under the new name once the plan is carried out. */
export const opensDestination = ({ outdated, moves }: MovePlan): boolean =>
  outdated.length > 0 || moves.some(({ via }) => via !== 'catalog')
