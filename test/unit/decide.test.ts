// The indexed evaluator and the move planner, against a naive reading of the rules.
import fc from 'fast-check'
import { expect, test } from 'vitest'
import { maskOn } from '../../src/policy/bind.ts'
import { decide, mayReadColumn } from '../../src/policy/decide.ts'
import { describableIn } from '../../src/policy/listing.ts'
import { planMove } from '../../src/policy/plan/move.ts'
import { enginePrincipal, userPrincipal } from '../../src/policy/policy.ts'
import { resolve } from '../../src/policy/resolve.ts'
import { coversColumn } from '../../src/policy/rule.ts'
import { policyOf } from '../support/policy.ts'
import { propertyRuns } from '../support/random.ts'
import { READERS, stateOf } from '../support/random-feeds.ts'
import {
  COLUMN_NAMES,
  columnRules,
  fieldsCalled,
  naiveColumn,
  nestedRoles,
  recordOf,
  rulesFor,
  schemaHistory,
} from '../support/schema-histories.ts'

const RUNS = propertyRuns(2000)
const [PAST, FUTURE] = ['2001-01-01T00:00:00Z', '2999-01-01T00:00:00Z']
const ROLES = { staff: ['group:g1', 'role:bots'], bots: ['user:u2'] }
const PRINCIPALS = [
  [userPrincipal('u1', ['g1'], 'catalog'), ['user:u1', 'group:g1', 'role:staff', 'everyone']],
  [userPrincipal('u2', [], 'engine'), ['user:u2', 'role:bots', 'role:staff', 'everyone']],
  [userPrincipal('u3', [], 'engine'), ['user:u3', 'everyone']],
  [enginePrincipal('e'), ['engine:e']],
]

const some = (values, least) => fc.uniqueArray(fc.constantFrom(...values), { minLength: least, maxLength: 2 })
const subjects = (least) =>
  some(['user:u1', 'user:u2', 'group:g1', 'role:staff', 'engine:e', 'everyone'], least)
const levels = (values, least, most) =>
  fc.array(fc.constantFrom(...values), { minLength: least, maxLength: most })
const GLOBS = ['a', 'a', 'A', 'ab', 'ab', 'b', '*', 'a*', '*b', 'a*b', '*a*']
const scope = fc.oneof(
  levels(GLOBS, 2, 3).map((each) => ({ table: ['lake', ...each].join('.') })),
  levels(['a', 'ab'], 2, 2).map((each) => ({ table: ['lake', ...each].join('.') })),
  levels(GLOBS, 0, 2).map((each) => ({ namespace: ['lake', ...each].join('.') })),
)
const actions = some(['describe', 'select', 'write', 'register', 'all'], 1)
const columns = some(['x', 'xy', 'x*', '*'], 1)
const selected = some(['p', 'q', '*'], 1)
const effect = fc.oneof(
  fc.record({ allow: actions, via: fc.constantFrom('any', 'catalog', 'engine') }),
  fc.record({ allow: actions, expires: fc.constantFrom(PAST, FUTURE) }),
  fc.record({ deny: actions }),
  fc.record({ deny: actions, tableTags: selected }),
  fc.record({ deny: fc.constant(['select']), columnTags: selected }),
  fc.record(
    { mask: fc.constant('hash'), columnTags: selected, tableTags: selected },
    { requiredKeys: ['mask', 'columnTags'] },
  ),
  fc.record({ tag: some(['p', 'Q'], 1) }),
  fc.record({ tag: some(['p', 'Q'], 1), columns }),
  fc.record({ allow: fc.constant(['select']), columns }),
  fc.record({ deny: fc.constant(['select']), columns }),
  fc.record({ mask: fc.constantFrom('hash', 'redact'), columns }),
  fc.record({ filter: fc.constantFrom('x = 1', 'x = 2') }),
)
const rules = fc.array(
  fc
    .tuple(scope, effect, fc.record({ to: subjects(1), except: subjects(0) }))
    .map(([where, what, whom]) => ({ ...where, ...what, ...(!what.tag && whom) })),
  { maxLength: 16, size: 'max' },
)
const tableName = (most) => levels(['a', 'AB', 'b'], 2, most).map((each) => ['lake', ...each])

const matches = (glob, text) => new RegExp(`^${glob.replaceAll('*', '.*')}$`, 'i').test(text)
const globsOf = (rule) => (rule.table ?? rule.namespace).split('.')
const agrees = (rule, name) =>
  globsOf(rule)
    .slice(0, name.length)
    .every((glob, index) => matches(glob, name[index]))
const coversTable = (rule, name) =>
  agrees(rule, name) &&
  (rule.table ? globsOf(rule).length === name.length : globsOf(rule).length < name.length)
const isFor = (rule, [principal, own]) =>
  rule.to.some((subject) => own.includes(subject)) &&
  !rule.except.some((subject) => own.includes(subject)) &&
  [undefined, 'any', principal.via].includes(rule.via)

/** What the rules that cover one name come to there, without tags or expiry. */
function inForce(covering) {
  const tagging = (wanted) =>
    covering.filter((rule) => rule.tag?.some((tag) => wanted.some((glob) => matches(glob, tag))))
  return covering
    .filter((rule) => !rule.tag && rule.expires !== PAST)
    .filter(({ tableTags }) => !tableTags || tagging(tableTags).some((rule) => !rule.columns))
    .map((rule) =>
      rule.columnTags
        ? { ...rule, columns: tagging(rule.columnTags).flatMap((each) => each.columns ?? []) }
        : rule,
    )
    .filter((rule) => rule.columns?.length !== 0)
}

function naive(applying, action, column) {
  const onColumn = (rule) => rule.columns.some((glob) => matches(glob, column))
  const allows = (rule) =>
    rule.allow &&
    (action === 'describe' ||
      rule.allow.includes(action) ||
      (rule.allow.includes('all') && action !== 'register')) &&
    (!rule.columns || !column || onColumn(rule))
  const denies = (rule) =>
    rule.deny?.some((denied) => [action, 'all', 'describe'].includes(denied)) &&
    (!rule.columns || (column && onColumn(rule)))
  return applying.some(allows) && !applying.some(denies)
}

test('decisions on tables agree with the naive model, also after rules are deleted', () => {
  const property = fc.property(rules, tableName(3), fc.nat(4), (written, name, deleted) => {
    const policy = policyOf(written, ROLES)
    for (let index = 0; index < deleted; index++) policy.deleteRule(`r${index}`)
    for (const asker of PRINCIPALS) {
      const applying = inForce(written.slice(deleted).filter((rule) => coversTable(rule, name))).filter(
        (rule) => isFor(rule, asker),
      )
      const ask = (action) => decide(resolve({ policy }, { type: 'table', name }), asker[0], action)
      for (const action of ['describe', 'select', 'write', 'register'])
        expect(ask(action).allowed).toBe(naive(applying, action))
      const select = ask('select')
      for (const column of ['x', 'XY', 'z'])
        expect(mayReadColumn(select, column)).toBe(naive(applying, 'select', column))
      expect(select.masks.length + select.filters.length).toBe(
        applying.filter((rule) => rule.mask || rule.filter).length,
      )
    }
  })
  fc.assert(property, RUNS)
})

test('a column name shows no more than each field that it can read, under any history and nested roles', () => {
  const name = ['lake', 'sales', 'orders']
  const seen = new Set()
  const property = fc.property(columnRules('lake'), nestedRoles, schemaHistory, (written, roles, schemas) => {
    const resolved = resolve(stateOf(written, [{ name, ...recordOf(schemas) }], roles), name)
    for (const reader of READERS.filter(({ groups }) => !groups.includes('g3'))) {
      const select = decide(resolved, userPrincipal(reader.user, reader.groups, 'engine'), 'select')
      const applying = rulesFor(written, roles, reader, name)
      for (const column of COLUMN_NAMES) {
        const got = mayReadColumn(select, column) ? (maskOn(select, column)?.type ?? 'raw') : 'hidden'
        const right = naiveColumn(applying, schemas, column)
        if (!right.includes(got)) throw new Error(JSON.stringify({ reader, column, got, right }))
        if (fieldsCalled(schemas, column).length > 1) seen.add(got)
      }
    }
  })
  fc.assert(property, propertyRuns(500))
  expect([...seen]).toEqual(expect.arrayContaining(['hidden', 'raw', 'hash', 'redact', 'nullify']))
})

test('a namespace is visible exactly when an allow reaches it or something in it, and no deny hides it', () => {
  const property = fc.property(rules, levels(['a', 'AB', 'b'], 1, 2), (written, below) => {
    const name = ['lake', ...below]
    const policy = policyOf(written, ROLES)
    for (const asker of PRINCIPALS) {
      // A namespace has no tags.
      const near = inForce(written.filter((rule) => !rule.tag)).filter(
        (rule) => isFor(rule, asker) && agrees(rule, name),
      )
      const isAbove = (rule) => rule.namespace && globsOf(rule).length <= name.length
      const applying = near.filter(
        (rule) => isAbove(rule) || (rule.allow && globsOf(rule).length > name.length),
      )
      expect(decide(resolve({ policy }, { type: 'namespace', name }), asker[0], 'describe').allowed).toBe(
        naive(applying, 'describe'),
      )
    }
  })
  fc.assert(property, RUNS)
})

test('the shortcut for long lists agrees with a decision on each name', () => {
  const property = fc.property(rules, levels(['a', 'AB', 'b'], 1, 2), (written, below) => {
    const namespace = ['lake', ...below]
    const policy = policyOf(written, ROLES)
    const tables = ['zz', 'a', 'AB', 'b', 'ba', 'acb', 'z']
    for (const [principal] of PRINCIPALS) {
      const decided = tables.map(
        (table) =>
          decide(resolve({ policy }, { type: 'table', name: [...namespace, table] }), principal, 'describe')
            .allowed,
      )
      expect(tables.map(describableIn({ policy }, principal, namespace))).toEqual(decided)
    }
  })
  fc.assert(property, RUNS)
})

test('after any move that is not refused, everyone is at least as restricted as before', () => {
  let carried = 0
  const restrictionsOn = (policy, principal, name) =>
    ['select', 'write', 'register'].flatMap((action) => {
      const { denies, masks, filters } = decide(
        resolve({ policy }, { type: 'table', name }),
        principal,
        action,
      )
      const perColumn = (rule, verb) =>
        ['x', 'xy', 'z'].filter((column) => coversColumn(rule, column)).map((column) => `${verb} ${column}`)
      return [
        ...denies.flatMap((rule) => [...perColumn(rule, action), ...(rule.columns ? [] : [action])]),
        ...masks.flatMap((rule) => perColumn(rule, rule.mask)),
        ...filters.map((rule) => rule.stored.filter),
      ]
    })
  const property = fc.property(rules, tableName(2), tableName(3), (written, from, to) => {
    const policy = policyOf(written, ROLES)
    const plan = planMove({ policy }, from, to)
    if (plan.refusal) return
    carried += plan.copies.length
    const before = PRINCIPALS.map(([principal]) => restrictionsOn(policy, principal, from))
    for (const copy of plan.copies) policy.putRule(copy)
    for (const [index, [principal]] of PRINCIPALS.entries()) {
      expect(restrictionsOn(policy, principal, to)).toEqual(expect.arrayContaining(before[index]))
    }
    expect(
      planMove({ policy }, to, from).copies.filter(({ stored }) =>
        plan.copies.some((copy) => copy.stored.copiedFrom === stored.copiedFrom),
      ),
    ).toEqual([])
  })
  fc.assert(property, RUNS)
  expect(carried).toBeGreaterThan(100)
})
