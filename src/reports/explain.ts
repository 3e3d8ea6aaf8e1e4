// Puts a decision into words. The deciding itself is `decide`, as at every door.

import { authorizeRawAccess, SECOND_NAME } from '../access/authorize.ts'
import type { Config } from '../config/config.ts'
import { badRequest } from '../errors.ts'
import { maskOn, masksOn } from '../policy/bind.ts'
import { BindError } from '../policy/bind-column.ts'
import { bindFilter } from '../policy/bind-filter.ts'
import { type Decision, decide, decidingRules, mayReadColumn } from '../policy/decide.ts'
import { formatName, type Target } from '../policy/names.ts'
import type { Principal } from '../policy/policy.ts'
import { resolve } from '../policy/resolve.ts'
import { coversColumn, maskKey, type Rule } from '../policy/rule.ts'
import type { Action } from '../policy/rule-spec.ts'
import { everyName, sameColumn } from '../policy/table/column-history.ts'
import { describeReason } from '../policy/table/quarantine.ts'
import type { Table } from '../policy/table/tables.ts'
import { closest, listed, namedRules } from '../wording.ts'
import type { Explanation, Restrictions } from './explanation.ts'
import type { PointInTime } from './history.ts'
import { maskText } from './rule-text.ts'
import { principalOf, type Someone } from './subjects.ts'

interface Question extends Someone {
  readonly action: Action
  readonly target: Target
  readonly column?: string
  /** Without it, the answer is for whichever way in allows more. */
  readonly via?: Principal['via']
}

export function explain(config: Config, point: PointInTime, question: Question): Explanation {
  const { action, target } = question
  const resolved = resolve(point, target)
  const { table } = resolved
  const column = ruledColumn(table, question.column)
  const ask = (via: Principal['via']) => {
    const principal = principalOf(config, question, via)
    const decision = decide(resolved, principal, action)
    const who = { decide: (each: Action) => decide(resolved, principal, each) }
    const raw = authorizeRawAccess(who, target.name, resolved.columnNames)
    const lacksColumn = column !== undefined && !mayReadColumn(decision, column)
    const lacksFiles = action === 'write' && decision.allowed && !raw.allowed
    const allowed = decision.allowed && !lacksColumn && !lacksFiles
    const isRefusedElsewhere = decision.isRefusedElsewhere || (lacksFiles && raw.lacks === 'first_name')
    // A rename needs no files, so `alter` stays allowed without them.
    const onlyRenames = action === 'alter' && target.type === 'table' && allowed && !raw.allowed
    return { via: principal.via, decision, raw, lacksFiles, isRefusedElsewhere, onlyRenames, allowed }
  }
  const direct = ask('catalog')
  const isAnswered = question.via ? question.via === 'catalog' : direct.allowed && direct.raw.allowed
  const inEngine = isAnswered ? undefined : ask('engine')
  const answer = inEngine && (question.via || inEngine.allowed) ? inEngine : direct

  const { decision, raw } = answer
  const isQuarantined = table?.state === 'quarantined' && ['select', 'write', 'alter'].includes(action)
  const allowed = answer.allowed && !isQuarantined
  const rawAccess = direct.raw.allowed && target.type === 'table' && table?.state !== 'quarantined'
  const aboutColumn = (rule: Rule) =>
    column === undefined || resolved.namesFor(column).some((name) => coversColumn(rule, name))
  const lackedFiles = answer.lacksFiles || answer.onlyRenames ? raw.rules : []
  const rules = [...decidingRules(decision).filter(aboutColumn), ...lackedFiles]
  const restrictions = restrictionsOf(allowed && action === 'select' ? decision : undefined, table, column)

  const denies = rules.filter((rule) => rule.kind === 'deny')
  const why = (): string => {
    if (answer.allowed && isQuarantined)
      return `: it is quarantined, because ${describeReason(table.reason)}.`
    if (answer.isRefusedElsewhere) return `: ${SECOND_NAME}.`
    const needsFiles = `needs raw access, and ${lackedFiles.length > 0 ? `${namedRules(lackedFiles)} would be bypassed` : 'no rule allows select'}.`
    if (answer.lacksFiles) return `: writing ${needsFiles}`
    if (!allowed)
      return denies.length > 0 ? `: it is denied by ${namedRules(denies)}.` : ': no rule allows it.'
    const allows = rules.filter((rule) => rule.kind === 'allow')
    if (answer.onlyRenames) return `, by ${namedRules(allows)}, but only to rename it: a commit ${needsFiles}`
    const notRaw = action === 'select' && target.type === 'table' && !rawAccess
    const isEngineUser =
      notRaw && !question.subject.startsWith('engine:') && (inEngine ?? ask('engine')).allowed
    const wayIn = isEngineUser
      ? 'so it must be read through an engine'
      : 'and no rule allows it through an engine'
    return `, by ${namedRules(allows)}.${limitsOf(restrictions)}${notRaw ? ` A direct client is refused, ${wayIn}.` : ''}`
  }
  const what = `${column === undefined ? '' : `column ${column} of `}${formatName(target.name)}`
  return {
    allowed,
    sentence: `${question.subject} may ${allowed ? '' : 'not '}${action} ${what}${why()}`,
    rules: [...new Set(rules.map(({ id }) => id))],
    via: answer.via,
    visible: decision.visible,
    rawAccess,
    ...restrictions,
  }
}

/** The top-level column that is asked about. A mistyped one would otherwise read as "no rule restricts it". */
export function ruledColumn(table: Table | undefined, asked: string | undefined): string | undefined {
  if (!table || asked === undefined) return asked
  // A rule on a struct covers its fields.
  for (const name of [asked, asked.split('.')[0] ?? ''])
    if (everyName(table).some((column) => sameColumn(column.name, name))) return name
  const likely = closestColumn(table, asked)
  const hint = likely ? ` Did you mean ${likely}?` : ''
  throw badRequest(`${formatName(table.name)} has no column ${asked}.${hint}`)
}

export function closestColumn({ columns }: Table, written: string): string | undefined {
  const names = columns.map(({ name }) => name)
  return closest(written, names)
}

/** Without the table's columns, masks and denies are told as their rules are written. */
function restrictionsOf(select: Decision | undefined, table: Table | undefined, only?: string): Restrictions {
  if (!select) return { filters: [], masks: [], hiddenColumns: [] }
  const filters = select.filters.map((rule) => {
    const bound = table && bindFilter(rule.filter, table)
    const problem = bound instanceof BindError ? { problem: bound.why } : {}
    return { rule: rule.id, filter: rule.stored.filter ?? '', ...problem }
  })
  const written = (rules: readonly Rule[]) => rules.flatMap(({ stored }) => stored.columns ?? [])
  const known = table?.columns.map(({ name }) => name) ?? written([...select.masks, ...select.denies])
  const names = only === undefined ? [...new Set(known)] : [only]
  const hiddenColumns = names.filter((name) =>
    table ? !mayReadColumn(select, name) : select.denies.some((rule) => coversColumn(rule, name)),
  )
  const masks = names.flatMap((name) => {
    const rules = masksOn(select, name)
    const [first] = rules
    if (!first || hiddenColumns.includes(name)) return []
    const givesNull = table
      ? maskOn(select, name)?.type === 'nullify'
      : rules.some(({ mask }) => maskKey(mask) !== maskKey(first.mask))
    const mask = givesNull ? 'nullify' : maskText(first.mask)
    return { column: name, mask, rules: rules.map(({ id }) => id) }
  })
  const isPartial = !table && only === undefined && select.allows.every(({ columns }) => columns)
  return { filters, masks, hiddenColumns, ...(isPartial && { onlyColumns: written(select.allows) }) }
}

function limitsOf({ filters, masks, hiddenColumns, onlyColumns }: Restrictions): string {
  const broken = filters.find(({ problem }) => problem)
  const limits = [
    broken && `No rows are shown, because rule ${broken.rule} does not fit: ${broken.problem}.`,
    !broken &&
      filters.length > 0 &&
      `Rows are filtered by ${namedRules(filters.map(({ rule }) => ({ id: rule })))}.`,
    masks.length > 0 && `Masked: ${listed(masks.map(({ column }) => column))}.`,
    onlyColumns && `Only: ${listed(onlyColumns)}.`,
    hiddenColumns.length > 0 && `Hidden: ${listed(hiddenColumns)}.`,
  ]
  return limits.map((limit) => (limit ? ` ${limit}` : '')).join('')
}
