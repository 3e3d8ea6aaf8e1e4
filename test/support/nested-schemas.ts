// Random histories of a schema with structs, lists and maps, and a naive reading of rules on it, by field id. It uses
// nothing of src/.
import fc from 'fast-check'

const field = (id, name, type = 'string') => ({ id, name, type, required: false })
const struct = (...fields) => ({ type: 'struct', fields })

export const FIRST_SCHEMA = [
  field(1, 'a'),
  field(2, 'b', struct(field(5, 'a'), field(6, 'c', struct(field(7, 'a'), field(8, 'b', 'int'))))),
  field(3, 'c', { type: 'list', 'element-id': 9, element: struct(field(10, 'a'), field(11, 'b')) }),
  field(4, 'd', { type: 'map', 'key-id': 12, key: 'string', 'value-id': 13, value: struct(field(14, 'a')) }),
  field(15, 'e', 'int'),
]

export function childrenIn({ type }) {
  if (typeof type === 'string') return []
  const steps = type.type === 'list' ? ['element'] : ['key', 'value']
  return (
    type.fields ?? steps.map((name) => ({ id: type[`${name}-id`], name, type: type[name], isStep: true }))
  )
}

/** Every column and field, with the `paths` that name it and the ids of its `parents`, outermost first. */
export function nodesOf(fields, prefixes = { long: '', short: '' }, parents = []) {
  return fields.flatMap((each) => {
    const [long, short] = [prefixes.long + each.name, prefixes.short + each.name]
    const isLeftOut = each.isStep && each.type.fields
    const inner = { long: `${long}.`, short: isLeftOut ? prefixes.short : `${short}.` }
    return [
      { ...each, paths: [long, short], parents },
      ...nodesOf(childrenIn(each), inner, [...parents, each.id]),
    ]
  })
}

export const leavesOf = (fields) =>
  nodesOf(fields)
    .filter(({ type }) => typeof type === 'string')
    .map(({ id }) => id)

const NAMES = ['a', 'a', 'b', 'b', 'c', 'd', 'e', 'ab', 'f', 'g', 'b.a']
const KINDS = ['rename', 'rename', 'rename', 'swap', 'drop', 'add', 'add struct', 'promote', 'go back']

export const edits = fc.array(
  fc.record({
    kind: fc.constantFrom(...KINDS),
    // An index of fast-check's own would seldom be far from either end.
    at: fc.noBias(fc.nat(999)),
    name: fc.constantFrom(...NAMES),
    isSelected: fc.noBias(fc.nat(7)).map((draw) => draw > 0),
  }),
  { maxLength: 8, size: 'max' },
)

/** The schema that an edit makes of `current`. `schemas` are all that the table has had. */
export function edited(current, schemas, { kind, at, name }) {
  if (kind === 'go back') return schemas[at % schemas.length]
  const next = structuredClone(current)
  const structs = [next, ...nodesOf(next).flatMap(({ type }) => (type.fields ? [type.fields] : []))]
  const places = structs.flatMap((siblings) => siblings.map((chosen) => ({ siblings, chosen })))
  const { siblings, chosen } = places[at % places.length]
  const other = siblings.find((each) => each.name === name)
  const id = Math.max(...nodesOf(schemas.flat()).map((each) => each.id)) + 1
  if (kind === 'swap' && other) [other.name, chosen.name] = [chosen.name, name]
  if (kind === 'rename' && !other) chosen.name = name
  if (kind === 'add' && !other) siblings.push(field(id, name))
  if (kind === 'add struct' && !other) siblings.push(field(id, name, struct(field(id + 1, 'a'))))
  if (kind === 'drop' && siblings.length > 1) siblings.splice(siblings.indexOf(chosen), 1)
  if (kind === 'promote' && chosen.type === 'int') chosen.type = 'long'
  return next
}

/** Oldest first. The last is current. */
export function schemasAfter(changes) {
  const schemas = [FIRST_SCHEMA]
  for (const change of changes) schemas.push(edited(schemas.at(-1), schemas, change))
  return schemas
}

const some = (...values) => fc.uniqueArray(fc.constantFrom(...values), { minLength: 1, maxLength: 2 })
const often = (value, chance) =>
  fc.noBias(fc.nat(chance - 1)).chain((draw) => (draw ? fc.constant(undefined) : value))
const columns = some(
  ...[
    'a',
    'b',
    'e',
    'b.a',
    'B.c',
    'b.c.a',
    'b.c.b',
    'c.a',
    'c.element.b',
    'c.element',
    'd.key',
    'd.value.a',
    'd.a',
  ],
  ...['f.a', 'b.f', '*', 'a*', 'b*', '*.a', 'b.*'],
)
const effect = fc.constantFrom({ mask: 'nullify' }, { mask: 'nullify' }, { deny: 'select' })
const tableTags = often(fc.constant(['secret']), 5)
const restriction = fc
  .tuple(
    effect,
    fc.oneof(
      fc.record({ columns, tableTags }),
      fc.record({ columnTags: some('pii', 'p*', 'key'), tableTags }),
    ),
  )
  .map((parts) => Object.assign({}, ...parts))
const tag = fc.record({ tag: some('pii', 'key'), columns, types: often(some('string', 'int', 'struct'), 3) })
const scope = fc.constantFrom(
  { table: 'lake.sales.orders' },
  { table: 'lake.sales.orders' },
  { namespace: 'lake' },
)

/** Restrictions on the columns and fields of `lake.sales.orders`, for everyone. */
export const nestedRules = fc.array(
  fc
    .tuple(fc.oneof(restriction, restriction, restriction, tag, tag, fc.constant({ tag: ['secret'] })), scope)
    .map((parts) => JSON.parse(JSON.stringify(Object.assign({}, ...parts)))),
  { minLength: 1, maxLength: 5, size: 'max' },
)

/** What a PATCH has set on a table with the first schema. */
export const labels = fc.record({
  tags: fc.constantFrom([], [], ['secret']),
  columnTags: fc.dictionary(fc.constantFrom('1', '2', '5', '6', '7', '10', '14'), some('pii', 'key'), {
    maxKeys: 2,
  }),
})

const matches = (glob, text) =>
  new RegExp(`^${glob.replaceAll('.', '\\.').replaceAll('*', '.*')}$`, 'i').test(text)
const matchesSome = (globs, texts) => globs.some((glob) => texts.some((text) => matches(glob, text)))

/** The ids that each restriction names. A field goes by its present path or, once it is dropped, by any that it had. */
export function namedBy(rules, { tags, columnTags }, schemas, current = schemas.at(-1)) {
  const [present, every] = [nodesOf(current), nodesOf(schemas.flat())]
  const nodes = [...present, ...every.filter(({ id }) => !present.some((each) => each.id === id))]
  const names = ({ columns }, { paths, parents }) =>
    matchesSome(
      columns.filter((glob) => parents.length === 0 || glob.includes('.')),
      paths,
    )
  const typesOf = (id) =>
    every
      .filter((each) => each.id === id)
      .flatMap(({ type }) => (type === 'long' ? ['long', 'int'] : (type.type ?? type)))
  const tagsOf = (node) => [
    ...(columnTags[node.id] ?? []),
    ...rules
      .filter((rule) => rule.tag && rule.columns && names(rule, node))
      .filter(({ types }) => !types || matchesSome(types, typesOf(node.id)))
      .flatMap((rule) => rule.tag),
  ]
  const ofTable = [...tags, ...rules.flatMap((rule) => (rule.tag && !rule.columns ? rule.tag : []))]
  return rules
    .filter((rule) => (rule.mask || rule.deny) && (!rule.tableTags || matchesSome(rule.tableTags, ofTable)))
    .map((rule) => ({
      rule,
      ids: nodes
        .filter((node) => (rule.columnTags ? matchesSome(rule.columnTags, tagsOf(node)) : names(rule, node)))
        .map(({ id }) => id),
    }))
}

/** The ids of the values that are in, or are, one of these columns or fields. */
export const valuesIn = (ids, schemas) => [
  ...new Set(leavesOf(nodesOf(schemas.flat()).filter(({ id }) => ids.includes(id)))),
]
