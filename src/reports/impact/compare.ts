// What one principal could do or see on one table afterwards, and not before.
import { type Decision, decide, mayReadColumn } from '../../policy/decide.ts'
import { attributesIn } from '../../policy/filter/tree.ts'
import { attributeValues, type Principal } from '../../policy/policy.ts'
import {
  type Allow,
  coversColumn,
  type Mask,
  maskKey,
  matchesAny,
  pathsOf,
  type Rule,
  selectedBy,
  verbOf,
} from '../../policy/rule.ts'
import { ACTIONS, type Action } from '../../policy/rule-spec.ts'
import { prefixesOf } from '../../policy/select.ts'
import { isField, pathOf } from '../../policy/table/fields.ts'
import { maskedBy } from '../../rules/check-rule.ts'
import { isoTime, type Sides } from './stakes.ts'

export interface Opening {
  /** An allow is gained, or one of the others is lost. */
  readonly kind: 'allow' | 'deny' | 'mask' | 'filter'
  readonly actions?: Action[]
  readonly columns?: string[]
  /** The mask that takes the place of the lost one. */
  readonly mask?: string
  /** The attribute values whose rows a filter now lets through. */
  readonly values?: string[]
  readonly until?: string
  readonly rules: readonly Rule[]
}

/** What a mask can be on: a top-level column, or a field by its paths and those of the fields around it. */
interface Spot {
  readonly name: string
  readonly root: string
  readonly paths: readonly string[]
}

export function openingsFor({ before, after }: Sides, principal: Principal): Opening[] {
  const both = (action: Action) => ({
    action,
    was: decide(before, principal, action),
    is: decide(after, principal, action),
  })
  const decisions = ACTIONS.map(both)
  const gained = decisions.filter(({ was, is }) => is.allowed && !was.allowed)
  // Any other action implies it.
  const notable = gained.length > 1 ? gained.filter(({ action }) => action !== 'describe') : gained
  const openings = new Map<string, Opening>()
  for (const { action, was, is } of notable) {
    const denies = was.allows.length > 0 ? was.denies.filter(({ columns }) => !columns) : []
    const [kind, until] = [denies.length > 0 ? 'deny' : 'allow', endOf(is.allows)] as const
    const { actions = [], rules = [] } = openings.get(`${kind} ${until}`) ?? {}
    const causes = kind === 'deny' ? denies : is.allows
    openings.set(`${kind} ${until}`, {
      kind,
      actions: [...actions, action],
      until,
      rules: [...rules, ...causes],
    })
  }
  const select = decisions.find(({ action, was, is }) => action === 'select' && was.allowed && is.allowed)
  const inReads = [newColumns, lostMasks, lostFilters].flatMap((find) =>
    select ? find(select.was, select.is) : [],
  )
  return [...openings.values(), ...inReads]
}

function endOf(allows: readonly Allow[]): string | undefined {
  const end = allows.reduce((latest, { expiresAt }) => Math.max(latest, expiresAt ?? Infinity), 0)
  return end < Infinity ? isoTime(end) : undefined
}

/** Without a record, the patterns in the rules stand for the columns that they match. */
const textsOf = (rules: readonly Rule[]): string[] => [
  ...new Set(rules.flatMap(selectedBy).map(({ pieces }) => pieces.join('*'))),
]

function newColumns(was: Decision, is: Decision): Opening[] {
  if (was.denies.length === 0 && was.allows.some(({ columns }) => !columns)) return []
  const names = is.rules.table?.columns.map(({ name }) => name) ?? [
    ...new Set([...textsOf([...is.allows, ...was.denies]), '*']),
  ]
  const opened = names.filter((name) => mayReadColumn(is, name) && !mayReadColumn(was, name))
  const covering = <Of extends Rule>(rules: readonly Of[], columns: readonly string[]) =>
    rules.filter((rule) => columns.some((name) => coversColumn(rule, name)))
  const undenied = opened.filter((name) => covering(was.denies, [name]).length > 0)
  const allowed = opened.filter((name) => !undenied.includes(name))
  const allows = covering(is.allows, allowed)
  const openings: Opening[] = [
    { kind: 'allow', columns: allowed, until: endOf(allows), rules: allows },
    { kind: 'deny', columns: undenied, rules: covering(was.denies, undenied) },
  ]
  return openings.filter(({ columns }) => columns?.length)
}

function lostMasks(was: Decision, is: Decision): Opening[] {
  const openings = new Map<string | undefined, Opening>()
  for (const spot of maskedSpots(was)) {
    const [old, fresh] = [masksAt(was, spot), masksAt(is, spot)]
    const mask = effectOf(fresh)
    if (mask === 'nullify' || mask === effectOf(old) || !mayReadColumn(is, spot.root)) continue
    const { columns = [], rules = [] } = openings.get(mask) ?? {}
    openings.set(mask, {
      kind: 'mask',
      mask,
      columns: [...columns, spot.name],
      rules: [...new Set([...rules, ...old])],
    })
  }
  return [...openings.values()]
}

function maskedSpots({ rules: { table }, masks }: Decision): Spot[] {
  const spotAt = (name: string, root: string, spellings: string[]): Spot => ({
    name,
    root,
    paths: spellings.flatMap((path) => [...prefixesOf(path), path]).filter((path) => path.includes('.')),
  })
  if (!table) return textsOf(masks).map((text) => spotAt(text, text.split('.')[0] ?? '', [text]))
  const columns = new Map(masks.flatMap((rule) => maskedBy(rule, table)).map((each) => [each.id, each]))
  return [...columns.values()].map((each) =>
    spotAt(each.name, pathOf(each)[0] ?? '', isField(each) ? [each.name, each.shortName] : []),
  )
}

const masksAt = ({ masks }: Decision, { root, paths }: Spot): Mask[] =>
  masks.filter(
    (rule) => matchesAny(selectedBy(rule), root) || paths.some((path) => matchesAny(pathsOf(rule), path)),
  )

/** Two different masks give NULL. */
function effectOf(masks: readonly Mask[]): string | undefined {
  const [only, second] = new Set(masks.map(({ mask }) => maskKey(mask)))
  return second ? 'nullify' : only
}

/** A filter that is reworded counts as lost: whether the new one is narrower is not worked out. */
function lostFilters(was: Decision, is: Decision): Opening[] {
  const kept = new Set(is.filters.map(verbOf))
  const lost = was.filters.filter((rule) => !kept.has(verbOf(rule)))
  const valuesOf = ({ rules, audience }: Decision, name: string) =>
    attributeValues(rules.known.policy.attributes, audience.subjects ?? [], name)
  const widened = was.filters
    .filter((rule) => !lost.includes(rule))
    .flatMap((rule): Opening[] => {
      const values = attributesIn(rule.filter).flatMap((name) => {
        const had = new Set(valuesOf(was, name))
        return valuesOf(is, name).flatMap((value) => (had.has(value) ? [] : `${name} = ${value}`))
      })
      return values.length > 0 ? [{ kind: 'filter', values, rules: [rule] }] : []
    })
  return lost.length > 0 ? [{ kind: 'filter', rules: lost }, ...widened] : widened
}
