// Puts a decision into words. The deciding itself is `decide`, as at every door.

import { authorizeRawAccess, SECOND_NAME } from '../access/authorize.ts'
import type { Config } from '../config/config.ts'
import { type Decision, decide, decidingRules, mayReadColumn } from '../policy/decide.ts'
import { formatName, type Target } from '../policy/names.ts'
import type { Principal } from '../policy/policy.ts'
import { resolve, type TableRules } from '../policy/resolve.ts'
import { type Allow, coversAction, hasExpired, pathsOf, type Rule, selectsByTag } from '../policy/rule.ts'
import type { Action } from '../policy/rule-spec.ts'
import { describeReason } from '../policy/table/quarantine.ts'
import { listed, namedRules, timeText } from '../wording.ts'
import { type AskedColumn, askedColumn, bearsOn } from './asked-column.ts'
import { limitsSentences, restrictionsOf } from './explain-limits.ts'
import { tagReasons, tagSentences } from './explain-tags.ts'
import type { Explanation } from './explanation.ts'
import { directClientSentence, filteredReadOf } from './filtered-read.ts'
import { type PointInTime, resolveAt } from './history.ts'
import { principalOf, type Someone } from './subjects.ts'

interface Question extends Someone {
  readonly action: Action
  readonly target: Target
  /** A column, or the path of a field. */
  readonly column?: string
  /** Without it, the answer is for whichever way in allows more. */
  readonly via?: Principal['via']
}

export function explain(config: Config, point: PointInTime, question: Question): Explanation {
  const { action, target } = question
  const resolved = resolveAt(point, target)
  const { table } = resolved
  const asked = question.column === undefined ? undefined : askedColumn(resolved, question.column)
  const lacksRecord = point.tables === undefined && !table && target.type === 'table'
  const ask = (via: Principal['via'], rules = resolved) =>
    answerOf(rules, principalOf(config, question, via), action, asked, lacksRecord)
  const direct = ask('catalog')
  const isAnswered = question.via ? question.via === 'catalog' : direct.allowed && direct.hasFiles
  const inEngine = isAnswered ? undefined : ask('engine')
  const isRestricted = action === 'select' && !direct.raw.allowed
  const filtered = isRestricted ? filteredReadOf(config, point.eligibility, direct.decision) : {}
  const isServed = filtered.filteredRead === 'served'
  const engineOnly = isServed && inEngine ? columnsOnlyIn(inEngine.decision, direct.decision) : []
  const isDirectEnough = isServed && direct.allowed && (asked || engineOnly.length === 0)
  const answer = inEngine && (question.via || (inEngine.allowed && !isDirectEnough)) ? inEngine : direct

  const { decision, raw } = answer
  const isQuarantined = table?.state === 'quarantined' && ['select', 'write', 'alter'].includes(action)
  const allowed = answer.allowed && !isQuarantined
  const rawAccess = direct.hasFiles && target.type === 'table' && table?.state !== 'quarantined'
  const lackedFiles = (answer.lacksFiles || answer.onlyRenames) && !raw.allowed ? raw.rules : []
  const deciding = decidingRules(decision).filter((rule) => !asked || bearsOn(resolved, rule, asked))
  const rules = [...deciding, ...lackedFiles]
  const restrictions = restrictionsOf(allowed && action === 'select' ? decision : undefined, asked)
  const ways = question.via ? [question.via] : (['catalog', 'engine'] as const)
  const expired = answer.allowed
    ? []
    : expiredAllows(resolved, (before) => ways.map((via) => ask(via, before)))
  const tags = tagReasons(resolved, rules, asked)
  const caveat = lacksRecord ? caveatOf(answer) : asked?.caveat

  const denies = rules.filter((rule) => rule.kind === 'deny')
  const why = (): string => {
    if (answer.allowed && isQuarantined)
      return `: it is quarantined, because ${describeReason(table.reason)}.`
    if (answer.isRefusedElsewhere) return `: ${SECOND_NAME}.`
    if (expired.length > 0) return `: ${listed(expired.map(expiryText))}.`
    const obstacle =
      lackedFiles.length > 0 ? `${namedRules(lackedFiles)} would be bypassed` : 'no rule allows select'
    const needsFiles = `needs raw access, ${raw.allowed ? 'which cannot be confirmed' : `and ${obstacle}`}.`
    if (answer.lacksFiles) return `: writing ${needsFiles}`
    if (!allowed && denies.length === 0) return ': no rule allows it.'
    if (!allowed) {
      const hidesMore = asked && denies.some((rule) => rule.selected) && asked.column
      return `: it is denied by ${namedRules(denies)}.${hidesMore ? ` A deny on a field hides all of ${hidesMore}.` : ''}`
    }
    const allows = namedRules(rules.filter((rule) => rule.kind === 'allow'))
    if (answer.onlyRenames) return `, by ${allows}, but only to rename it: a commit ${needsFiles}`
    const limits = [`, by ${allows}.`, ...limitsSentences(restrictions)].join(' ')
    if (action !== 'select' || target.type !== 'table' || direct.raw.allowed) return limits
    const isEngineUser = !question.subject.startsWith('engine:') && (inEngine ?? ask('engine')).allowed
    const ways = { isEngineUser, engineOnly: answer === direct ? [] : engineOnly }
    return `${limits} ${directClientSentence(config, target.name, filtered, ways)}`
  }
  const what = `${asked ? `column ${asked.name} of ` : ''}${formatName(target.name)}`
  const verdict = `${question.subject} may ${allowed ? '' : 'not '}${action} ${what}${why()}`
  return {
    allowed,
    sentence: [verdict, ...tagSentences(tags), ...(caveat ? [caveat] : [])].join(' '),
    rules: [...new Set(rules.map(({ id }) => id))],
    via: answer.via,
    visible: decision.visible,
    rawAccess,
    ...filtered,
    ...restrictions,
    ...(tags.length > 0 && { tags }),
    ...(expired.length > 0 && { expired: expired.map(({ id }) => id) }),
    ...(caveat && { caveat }),
  }
}

type Answer = ReturnType<typeof answerOf>

/** For one way in. With `lacksRecord`, the table may have had tags that no rule tells of. */
function answerOf(
  rules: TableRules,
  principal: Principal,
  action: Action,
  asked: AskedColumn | undefined,
  lacksRecord: boolean,
) {
  const { target } = rules
  const decision = decide(rules, principal, action)
  const who = { decide: (each: Action) => decide(rules, principal, each) }
  const raw = authorizeRawAccess(who, target.name, rules.columnNames)
  const inDoubt = lacksRecord ? rules.written.filter((rule) => couldSelectMore(decision, rule, action)) : []
  const hasFiles = raw.allowed && !inDoubt.some((rule) => coversAction(rule, 'select'))
  const lacksColumn =
    asked &&
    (!mayReadColumn(decision, asked.column) || decision.denies.some((rule) => bearsOn(rules, rule, asked)))
  const lacksFiles = action === 'write' && decision.allowed && !hasFiles
  const allowed = decision.allowed && !lacksColumn && !lacksFiles
  return {
    via: principal.via,
    decision,
    raw,
    inDoubt,
    hasFiles,
    lacksFiles,
    allowed,
    isRefusedElsewhere: decision.isRefusedElsewhere || (lacksFiles && raw.lacks === 'first_name'),
    // A rename needs no files, so `alter` stays allowed without them.
    onlyRenames: action === 'alter' && target.type === 'table' && allowed && !hasFiles,
    allows: [
      ...decision.allows.filter((rule) => !asked || bearsOn(rules, rule, asked)),
      ...(action === 'write' ? who.decide('select').allows : []),
    ],
  }
}

/** Restrictions hold on both ways in, and allows may differ. */
const columnsOnlyIn = (one: Decision, other: Decision): string[] =>
  (one.rules.table?.columns ?? [])
    .map(({ name }) => name)
    .filter((name) => mayReadColumn(one, name) && !mayReadColumn(other, name))

function couldSelectMore({ rules, audience }: Decision, rule: Rule, action: Action): boolean {
  if (!selectsByTag(rule) || !audience.isUnder(rule)) return false
  const isSettled = !rule.columnTags && rules.all.some(({ id }) => id === rule.id)
  return !isSettled && (coversAction(rule, action) || coversAction(rule, 'select'))
}

function caveatOf({ decision, inDoubt }: Answer): string | undefined {
  const start = "The table's columns at that time"
  if (inDoubt.length > 0 && decision.allowed)
    return `${start}, and the tags set on it outside rules, are not known. So ${namedRules(inDoubt)} may have restricted more than is shown.`
  const hasPaths = [...decision.masks, ...decision.denies].some((rule) => pathsOf(rule).length > 0)
  return hasPaths ? `${start} are not known, so fields are shown as their rules name them.` : undefined
}

/** The allows with which a refused question would be allowed, had they not expired. */
function expiredAllows(
  { known, target, written }: TableRules,
  ask: (rules: TableRules) => Answer[],
): Allow[] {
  const isOver = (rule: Rule) => hasExpired(rule, known.time ?? Date.now())
  if (target.type === 'table' && !written.some(isOver)) return []
  const { policy, tables } = known
  const answers = ask(resolve({ policy, tables, time: -Infinity }, target))
  return [...new Set(answers.flatMap(({ allowed, allows }) => (allowed ? allows.filter(isOver) : [])))]
}

const expiryText = ({ id, expiresAt = 0 }: Allow): string =>
  `rule ${id} expired at ${timeText(new Date(expiresAt))}`
