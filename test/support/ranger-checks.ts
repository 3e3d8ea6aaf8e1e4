// The questions that a plugin asks about one table, each with a judge of Ranger's verdicts against `decide`.
import { filterFor, maskOn } from '../../src/policy/bind.ts'
import { decide, decideRawAccess, mayReadColumn } from '../../src/policy/decide.ts'
import { tableTarget } from '../../src/policy/names.ts'
import { userPrincipal } from '../../src/policy/policy.ts'
import { resolve } from '../../src/policy/resolve.ts'
import { filterSql, maskSql } from '../../src/sql/index.ts'
import { TAG_READERS } from './random-tags.ts'
import { questionFor, resourceOf } from './ranger-questions.ts'

const ROWS = ['eu', 'uk', 'us'].flatMap((region) =>
  ['eu', 'us'].flatMap((city) => [1, 2, 3].map((id) => ({ region, id, address: { city } }))),
)

/** Runs the little SQL that the filters in these tests come to. */
export function rowsPassing(sql, { user, groups }, rows: readonly object[] = ROWS) {
  const script = (sql ?? 'true')
    .replace(/(?:CAST\(|INTEGER |BIGINT )'(\d+)'(?: AS \w+\))?/g, '$1')
    .replace(/coalesce\(([^,]+), NULL\)/g, '$1')
    .replace(/["`]\.["`]/g, '.')
    .replace(/["`]([\w.]+)["`]/g, 'row.$1')
    .replace(/(row[\w.]+) IN \(([^)]*)\)/g, '[$2].includes($1)')
    .replaceAll('contains(current_groups(), ', 'groups.includes(')
    .replace(
      / AND | OR | = |FALSE/g,
      (word) => ({ AND: '&&', OR: '||', '=': '===', FALSE: 'false' })[word.trim()],
    )
  const passes = new Function('row', 'current_user', 'groups', `return ${script}`)
  return rows.filter((row) => passes(row, user, groups))
}

const isNull = (sql) => /^(NULL$|CAST\(NULL|IF\(FALSE)/.test(sql ?? '')
const subsetsOf = (items) => items.reduce((sets, item) => sets.flatMap((set) => [set, [...set, item]]), [[]])
const outcome = (isEqual, isStricter) => (isEqual ? 'equal' : isStricter ? 'stricter' : 'looser')

const access = (question, expected, mayDiffer = false) => ({
  questions: [question],
  expected,
  mayDiffer,
  judge: ({ allowed }) => outcome(allowed === expected, !allowed),
})

/** A judge says whether the verdicts on its `questions` are `equal` to Holdfast's, `stricter` or `looser`. */
export function* checksOn(dialect, state, reader, name) {
  const target = tableTarget(name)
  const rules = resolve({ ...state, time: state.version }, target)
  const decided = (action) => decide(rules, userPrincipal(reader.user, reader.groups, 'engine'), action)
  const select = decided('select')
  const raw = decideRawAccess(select, rules.columnNames)
  for (const action of ['describe', 'select', 'drop'])
    yield access(questionFor(dialect, action, target), decided(action).allowed)
  // On a table that exists, a create replaces it.
  yield access(questionFor(dialect, 'create', target), decided('create').allowed, !raw.allowed)

  // An engine loads a table before it commits to it or reads its metadata, and the fence holds that load.
  const isLoaded = rules.table !== undefined
  const isRaw = raw.allowed || (!isLoaded && raw.blockers.every(({ columns }) => columns) && select.allowed)
  yield access(questionFor(dialect, 'write', target), decided('write').allowed && isRaw, !isLoaded)
  if (dialect !== 'spark') {
    // A rule that names columns counts by its scope alone.
    const mayDiffer = !isLoaded || rules.restrictions.some(({ stored }) => stored.columns)
    const files = tableTarget([...name.slice(0, -1), `${name.at(-1)}$files`])
    const resource = resourceOf(dialect, files, 'email')
    yield access({ access: 'select', resource }, isRaw, mayDiffer)
    if (isLoaded && raw.allowed)
      yield {
        questions: [{ kind: 'mask', access: 'select', resource }],
        mayDiffer,
        judge: ({ mask }) => outcome(!mask, true),
      }
    if (dialect === 'trino' && isLoaded && select.allowed && select.filters.length === 0)
      yield access(
        { access: 'select', resource: resourceOf(dialect, target, '$partition') },
        isRaw,
        mayDiffer,
      )
  }
  if (!select.allowed) return
  yield filterCheck(dialect, select, reader)
  for (const column of isLoaded ? rules.namesInQueries : ['id', 'email', 'address', 'items'])
    yield columnCheck(dialect, select, column)
}

function filterCheck(dialect, select, reader) {
  const filters = select.filters.map((rule) => filterFor(select, rule))
  const expected = filters.map((filter) => (filter ? filterSql(dialect, filter) : 'FALSE')).join(' AND ')
  return {
    questions: [{ kind: 'filter', access: 'select', resource: resourceOf(dialect, select.rules.target) }],
    expected,
    judge({ filter }) {
      // These rows have no column with a dot in its name, so the two that `address.city` can mean are one.
      const [shown, right] = [filter, expected || undefined].map((sql) => rowsPassing(sql, reader))
      // A definer's view runs its owner's filter for other people, and must show them no more.
      const inViews = /current_/.test(filter)
        ? TAG_READERS.flatMap((other) => (other.user === reader.user ? [] : rowsPassing(filter, other)))
        : []
      const isWithin = [...shown, ...inViews].every((row) => right.includes(row))
      return outcome(isWithin && shown.length === right.length, isWithin)
    },
  }
}

function columnCheck(dialect, select, name) {
  const { rules } = select
  const column = rules.columnCalled(name)
  const sqlUnder = (masks) => {
    const mask = maskOn({ ...select, masks }, name)
    return mask && (column ? maskSql(dialect, mask, column) : 'NULL')
  }
  const isReadable = mayReadColumn(select, name)
  const expected = isReadable ? sqlUnder(select.masks) : 'hidden'
  const others = rules.all.filter(
    (rule) => rule.kind === 'mask' && rules.restricts(rule, name) && !select.masks.includes(rule),
  )
  const resource = resourceOf(dialect, rules.target, name)
  return {
    questions: ['access', 'mask'].map((kind) => ({ kind, access: 'select', resource })),
    expected,
    mayDiffer: !rules.table,
    judge({ allowed }, { mask }) {
      if (!allowed) return outcome(!isReadable, true)
      // Until a table is known, NULL stands in for a deny that depends on its schema.
      if (!isReadable) return outcome(false, !rules.table && isNull(mask))
      if (mask === expected) return 'equal'
      const hasMore = () => subsetsOf(others).some((more) => sqlUnder([...select.masks, ...more]) === mask)
      return outcome(false, !expected || isNull(mask) || hasMore())
    },
  }
}
