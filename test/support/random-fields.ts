// As random-reads.ts, for nested fields, tags and attributes. A struct is an object, and a map a list of pairs.
import { ok } from './client.ts'
import { dice, masksFor, randomFilter } from './random-reads.ts'

let lastId = 0
/** A name that ends in `!` is required. */
const fieldsOf = (types) =>
  Object.entries(types).map(([name, type]) => ({
    id: ++lastId,
    name: name.replace('!', ''),
    type,
    required: name.endsWith('!'),
  }))
const struct = (types) => ({ type: 'struct', fields: fieldsOf(types) })
const list = (element) => ({ type: 'list', 'element-id': ++lastId, element, 'element-required': false })
const map = (value) => ({
  ...{ type: 'map', 'key-id': ++lastId, key: 'string' },
  ...{ 'value-id': ++lastId, value, 'value-required': false },
})

export const NESTED_COLUMNS = fieldsOf({
  'id!': 'long',
  region: 'string',
  customer: struct({
    name: 'string',
    'tier!': 'int',
    address: struct({ street: 'string', 'zip!': 'string', floor: 'int' }),
  }),
  items: list(struct({ sku: 'string', 'qty!': 'int' })),
  notes: list('string'),
  contacts: map(struct({ phone: 'string', kind: 'string' })),
  props: map('string'),
  grid: list(list(struct({ secret: 'string', open: 'int' }))),
})

function childrenOf({ type }) {
  if (typeof type === 'string') return []
  const child = (name) => ({
    id: type[`${name}-id`],
    name,
    type: type[name],
    required: type[`${name}-required`] ?? true,
  })
  return type.fields ?? (type.type === 'list' ? ['element'] : ['key', 'value']).map(child)
}

const below = (field, path) => [
  { ...field, path },
  ...childrenOf(field).flatMap((child) => below(child, [...path, child.name])),
]

/** The columns and all that is in them, each with its `path`. */
export const NESTED_FIELDS = NESTED_COLUMNS.flatMap((column) => below(column, [column.name]))
const SINGLE = NESTED_FIELDS.filter(
  ({ path, type }) => typeof type === 'string' && ['id', 'region', 'customer'].includes(path[0]),
).map((field) => ({ ...field, name: field.path.join('.') }))

export const valueAt = (row, path) => path.reduce((value, step) => value?.[step] ?? null, row)

/** The row with `replace(field)(value)` for each field for which that gives a function. */
export function replaced(row, replace) {
  const visit = (field, value) => {
    const apply = replace(field)
    if (apply) return apply(value)
    if (value === null || typeof field.type === 'string') return value
    const [first, second] = childrenOf(field)
    if (field.type.type === 'list') return value.map((item) => visit(first, item))
    if (field.type.type === 'map') return value.map(([key, item]) => [visit(first, key), visit(second, item)])
    return Object.fromEntries(field.type.fields.map((child) => [child.name, visit(child, value[child.name])]))
  }
  return visit({ type: { type: 'struct', fields: NESTED_COLUMNS } }, row)
}

const VALUES = { string: ['', 'a', 'abc', 'abd', 'Ünï😀cødé', 'ada@example.com'], int: ['-1', '0', '7'] }

export function randomNestedRows(seed, count) {
  const random = dice(seed)
  const cell = (field) => {
    const { type, required } = field
    const [first, second] = childrenOf(field)
    // PyIceberg itself turns a NULL list or map of structs into an empty one.
    const holdsStructs = (second ?? first)?.type.type === 'struct' && type.type !== 'struct'
    if (!required && !holdsStructs && random.below(5) === 0) return null
    if (typeof type === 'string') return random.pick(VALUES[type] ?? [null])
    if (type.fields) return Object.fromEntries(type.fields.map((child) => [child.name, cell(child)]))
    const keys = ['home', 'work'].slice(random.below(3))
    return keys.map((key) => (second ? [key, cell(second)] : cell(first)))
  }
  const row = { type: { type: 'struct', fields: NESTED_COLUMNS }, required: true }
  return Array.from({ length: count }, (_, id) => ({ ...cell(row), id: String(id) }))
}

function attributeFilter(random) {
  const { name, type } = random.pick(SINGLE.slice(1))
  const values = Array.from({ length: random.below(4) }, () => random.pick([...VALUES[type], 'none']))
  const text = `${name} ${random.pick(['IN', '='])} user.mine`
  return { text, values, test: (row) => values.includes(row[name]) }
}

function randomMask(random, field, user) {
  const isPrimitive = typeof field.type === 'string'
  const fitting = isPrimitive ? masksFor({ name: 'value', type: field.type }, random) : []
  const { spec, apply } = random.pick([
    { spec: 'nullify', apply: () => null },
    ...fitting.filter(({ spec }) => !spec.column && !spec.concat),
  ])
  const path = field.path.join('.')
  const columns = random.pick([
    path,
    path.replace(/\.(element|value)\.(?=[^.]*$)/, (all) => (/^(items|contacts)/.test(path) ? '.' : all)),
  ])
  const tag = `${user}.f${field.id}`
  const rules = random.pick([
    [{ mask: spec, columns }],
    [
      { tag, columns },
      { mask: spec, columnTags: tag },
    ],
  ])
  return { field, spec, rules, apply: (value) => apply({ value }) }
}

/** One reader's rules and attributes for each of `count` users. */
export function randomNestedReaders(seed, count) {
  const random = dice(seed)
  return Array.from({ length: count }, (_, index) => {
    const user = `nested${index}`
    const byAttribute = index % 3 === 0 ? attributeFilter(random) : undefined
    const filter =
      byAttribute ?? randomFilter(random, { columns: SINGLE, user, prefixesOnly: () => true }, index % 2)
    const masks = NESTED_FIELDS.filter(({ path }) => path.length > 1 && random.below(5) === 0).map((field) =>
      randomMask(random, field, user),
    )
    const rules = [{ allow: 'select' }, { filter: filter.text }, ...masks.flatMap((mask) => mask.rules)].map(
      (rule) => (rule.tag ? rule : { ...rule, to: `user:${user}` }),
    )
    const shows = (row) =>
      filter.test(Object.fromEntries(SINGLE.map(({ name, path }) => [name, valueAt(row, path)]))) === true
    const maskOn = (field, told) => {
      const own = masks.find((mask) => mask.field.id === field.id)
      const hasMaskedKey = masks.some((mask) => mask.field.id === field.type['key-id'])
      return hasMaskedKey ? () => null : own && told(own)
    }
    return {
      user,
      rules,
      masks,
      filter,
      attributes: byAttribute?.values.length ? { [`user:${user}`]: { mine: byAttribute.values } } : {},
      shows,
      about: JSON.stringify([rules, byAttribute?.values]),
      /** `told` gives the function that the target is told to apply in place of each mask. */
      sees: (rows, told = (mask) => mask.apply) =>
        rows.filter(shows).map((row) => replaced(row, (field) => maskOn(field, told))),
    }
  })
}

export function applyNestedRules(lab, name, readers) {
  const rules = readers.flatMap(({ user, rules }) =>
    rules.map((rule, index) => ({ ...rule, id: `${name}-${user}-${index}`, table: `lake.${name}` })),
  )
  const attributes = Object.assign({}, ...readers.map((reader) => reader.attributes))
  return ok(lab.admin.api('POST', `/policy/apply?source=${name.replace('.', '-')}`, { rules, attributes }))
}
