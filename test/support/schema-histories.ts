// Random schema histories and nested roles, and a naive reading of what rules mean for them. It uses nothing of src/.
import fc from 'fast-check'

export const COLUMN_NAMES = ['a', 'b', 'ab', 'c', 'd', '']

const newName = fc.oneof(
  { weight: 25, arbitrary: fc.constantFrom('a', 'b', 'ab', 'c', 'd') },
  { weight: 1, arbitrary: fc.constant('') },
)
const kinds = fc.constantFrom('rename', 'rename', 'add', 'add', 'drop')
// Two renames in a row are needed for a column to have had an empty name, and seldom come by chance.
const isByWayOfEmpty = fc.nat(19).map((draw) => draw === 7)
const change = fc.tuple(kinds, fc.nat(9), newName, isByWayOfEmpty)
const field = (id, name) => ({ id, name, type: 'string', required: false })

/** A table's schemas, oldest first. */
export const schemaHistory = fc.array(change, { maxLength: 7, size: 'max' }).map((changes) => {
  const schemas = [[field(1, 'a'), field(2, 'b'), field(3, 'ab')]]
  for (const [step, [kind, position, name, detours]] of changes.entries()) {
    const fields = schemas.at(-1)
    const chosen = fields[position % fields.length]
    const renamed = (to) => fields.map((each) => (each === chosen ? field(each.id, to) : each))
    if (detours && fields.every((each) => each.name !== '')) schemas.push(renamed(''), fields)
    if (kind === 'drop') schemas.push(fields.filter((each) => each !== chosen || fields.length === 1))
    else if (fields.some((each) => each.name === name)) continue
    else if (kind === 'add') schemas.push([...fields, field(4 + step, name)])
    else schemas.push(renamed(name))
  }
  return schemas
})

/** The history as a table's record has it. */
export function recordOf(schemas) {
  const columns = schemas.at(-1)
  const former = schemas.flat().filter((each) => !columns.includes(each))
  const pairs = new Map(former.map(({ id, name }) => [`${id} ${name}`, { id, name }]))
  for (const { id, name } of columns) pairs.delete(`${id} ${name}`)
  return { columns, formerColumns: [...pairs.values()] }
}

const ROLES = ['role:inner', 'role:middle', 'role:outer']
const PEOPLE = ['user:ada', 'user:bob', 'group:g1', 'group:g2']
const some = (values, minLength) => fc.uniqueArray(fc.constantFrom(...values), { minLength, maxLength: 2 })

export const nestedRoles = fc.record({
  inner: some(PEOPLE, 0),
  middle: some([...PEOPLE, 'role:inner', 'role:inner'], 1),
  outer: some([...PEOPLE, 'role:inner', 'role:middle', 'role:middle'], 1),
})

const columns = some(['a', 'A', 'b', 'ab', 'c', 'd', 'a*', '*b'], 1)
const subjects = some([...PEOPLE, ...ROLES, 'everyone', 'everyone', 'everyone'], 1)
const effect = fc.oneof(
  { weight: 2, arbitrary: fc.constant({ allow: 'select' }) },
  { weight: 5, arbitrary: fc.record({ allow: fc.constant('select'), columns }) },
  { weight: 1, arbitrary: fc.record({ deny: fc.constant('select'), columns }) },
  { weight: 2, arbitrary: fc.record({ mask: fc.constantFrom('hash', 'redact', { column: 'b' }), columns }) },
)

/** Rules about the columns of `sales.orders` and `sales.other`, in one catalog or in all. */
export const columnRules = (catalog) =>
  fc.array(
    fc
      .tuple(
        effect,
        fc.constantFrom('orders', 'other', 'o*', undefined),
        subjects,
        fc.oneof(fc.constant([]), fc.constant([]), some([...PEOPLE, ...ROLES], 1)),
      )
      .map(([what, table, to, except]) => ({
        ...what,
        ...(table ? { table: `${catalog}.sales.${table}` } : { namespace: `${catalog}.sales` }),
        to,
        except,
      })),
    { minLength: 1, maxLength: 9, size: 'max' },
  )

const matches = (glob, text) => new RegExp(`^${glob.replaceAll('*', '.*')}$`, 'i').test(text)
const covers = (rule, name) => rule.columns?.some((glob) => matches(glob, name)) ?? true

/** Those of `columnRules` that apply to a reader of a table. */
export function rulesFor(rules, roles, { user, groups }, table) {
  const is = (subject) =>
    ['everyone', `user:${user}`, ...groups.map((group) => `group:${group}`)].includes(subject) ||
    (subject.startsWith('role:') && roles[subject.slice('role:'.length)].some(is))
  return rules.filter(
    (rule) => matches(rule.table ?? '*', table.join('.')) && rule.to.some(is) && !rule.except.some(is),
  )
}

/** The field ids that a query can read by this name, at one snapshot or another. */
export const fieldsCalled = (schemas, name) => [
  ...new Set(schemas.flatMap((fields) => fields.filter((each) => each.name === name).map(({ id }) => id))),
]

/** The right answers for a reader of `name`: `hidden`, `raw` or a type of mask. */
export function naiveColumn(applying, schemas, name) {
  const now = schemas.at(-1)
  const isPresent = (id) => now.some((each) => each.id === id)
  // Rules speak of a field by its present name or, once it is dropped, by any that it had.
  const namesOf = (id) =>
    (isPresent(id) ? now : schemas.flat()).filter((each) => each.id === id).map((each) => each.name)
  const othersOf = (asked) =>
    fieldsCalled(schemas, asked)
      .flatMap(namesOf)
      .filter((other) => other !== asked)
  const on = (kind, names) =>
    applying.filter((rule) => rule[kind] && names.some((each) => covers(rule, each)))
  const isReadable = (names) =>
    names.every((each) => on('allow', [each]).length > 0) && on('deny', names).length === 0

  const names = [name, ...othersOf(name)]
  if (!isReadable(names)) return ['hidden']
  const [mask, another] = new Set(on('mask', names).map((rule) => (rule.mask.column ? 'column' : rule.mask)))
  if (!mask) return ['raw']
  const ids = fieldsCalled(schemas, name)
  if (another || !ids.some(isPresent)) return ['nullify']
  const own = now.find((each) => each.name === name)?.id ?? (ids.length === 1 ? ids[0] : undefined)
  // A former name of several fields has no one type to mask by.
  if (own === undefined) return [mask, 'nullify']
  if (mask !== 'column') return [mask]
  const input = now.find((each) => each.name === 'b')
  const isOpen = othersOf('b').length === 0 && isReadable(['b']) && on('mask', ['b']).length === 0
  const isSafe = input && (input.id === own || isOpen) && on('mask', othersOf(name)).length === 0
  return [isSafe ? mask : 'nullify']
}
