// Seeded random rules and scan predicates for a `RandomTable`, with what docs/rules.md and docs/columns.md say of them.
import { LosslessNumber } from 'lossless-json'
import { allFields, changeAt, isPrimitive, isRepeated, valueAt } from './filtered-tables.ts'
import { masksFor, order, randomFilter, VALUES } from './random-reads.ts'

const testableIn = (schema) => allFields(schema).filter((field) => isPrimitive(field) && !isRepeated(field))
const readsNote = ({ spec }) => JSON.stringify(spec).includes('"note"')

/** The reader's `rules` and `attributes`, their `columns`, and what they see of some rows. */
export function randomReader(random, schema, user) {
  const { below } = random
  const columns = testableIn(schema)
  const attribute = randomAttribute(random, columns)
  const filters = Array.from({ length: [0, 1, 1, 1, 2][below(5)] }, () =>
    randomFilter(random, { columns, user }),
  )
  if (below(3) === 0) {
    const other = filters.pop()
    filters.push(
      other
        ? {
            text: `(${other.text}) OR ${attribute.text}`,
            test: (row) => other.test(row) || attribute.test(row),
          }
        : attribute,
    )
  }

  // A mask that reads a denied or masked column is refused, so `note` gets neither.
  const others = allFields(schema).slice(2)
  const denied = others.filter(() => below(12) === 0)
  const names = schema.fields.map(({ name }) => name)
  const allowed = below(4) === 0 ? names.filter((name) => name === 'id' || below(4) > 0) : undefined
  // A deny on a path hides its whole column.
  const shown = (allowed ?? names).filter((name) => !denied.some(({ steps }) => steps[0] === name))
  const masks = randomMasks(random, others, shown.includes('note'))

  const flat = (row) => Object.fromEntries(columns.map(({ name, steps }) => [name, valueAt(row, steps)]))
  const masked = (row) =>
    masks.reduce((result, { steps, apply }) => changeAt(result, steps, (value) => apply(value, row)), row)
  return {
    rules: [
      { allow: 'select', columns: allowed },
      // Without a restriction the reader would have raw access.
      ...(filters.length + denied.length + masks.length === 0 ? [{ filter: 'id IS NOT NULL' }] : []),
      ...filters.map(({ text }) => ({ filter: text })),
      ...denied.map(({ name }) => ({ deny: 'select', columns: [name] })),
      ...masks.flatMap(({ name, specs }) => specs.map((mask) => ({ mask, columns: [name] }))),
    ],
    attributes: { picks: attribute.values },
    schema: { fields: schema.fields.filter(({ name }) => shown.includes(name)) },
    sees: (rows) =>
      rows
        .filter((row) => filters.every(({ test }) => test(flat(row)) === true))
        .map(masked)
        .map((row) => Object.fromEntries(shown.map((name) => [name, row[name]])))
        .sort((a, b) => a.id - b.id),
  }
}

/** A value that is not of the column's type is left out. */
function randomAttribute({ pick, some }, columns) {
  const { name, type } = pick(columns.slice(1).filter((column) => column.type !== 'binary'))
  const fitting = some(4, () => pick(VALUES[type].filter((value) => value !== '')))
  return {
    values: [...fitting, 'of no type'],
    text: `${name} IN user.picks`,
    test: (row) => row[name] !== null && fitting.some((value) => order(type, row[name], value) === 0),
  }
}

/** Outer fields come first, so a NULL parent leaves nothing for the masks inside it. */
function randomMasks(random, fields, mayReadNote) {
  const { below, pick } = random
  return fields
    .filter((field) => below(isPrimitive(field) ? 3 : 10) === 0)
    .map((field) => {
      const { name, steps, type } = field
      const toNull = (...specs) => ({ name, steps, specs, apply: () => null })
      if (!isPrimitive(field)) return toNull('nullify')
      const fitting = masksFor({ name, type }, random).filter(
        (each) => steps.length === 1 || !readsNote(each),
      )
      const [mask, second] = [pick(fitting), pick(fitting)]
      if (mask !== second && below(10) === 0) return toNull(mask.spec, second.spec)
      if (readsNote(mask) && !mayReadNote) return toNull(mask.spec)
      return {
        name,
        steps,
        specs: [mask.spec],
        apply: (value, { note }) => mask.apply({ note, [name]: value }),
      }
    })
}

const COMPARISONS = {
  eq: (sign) => sign === 0,
  'not-eq': (sign) => sign !== 0,
  lt: (sign) => sign < 0,
  'lt-eq': (sign) => sign <= 0,
  gt: (sign) => sign > 0,
  'gt-eq': (sign) => sign >= 0,
}

function jsonValue(value, type) {
  if (/^(int|long|float|double)$/.test(type)) return new LosslessNumber(value)
  if (type === 'timestamptz') return value.replace('Z', '+00:00')
  return type === 'boolean' ? value === 'true' : value
}

/**
 * A plan's `filter`, and whether a row that the reader sees passes it. That is `null` where engines disagree, on a NULL
 * or a NaN. Its values are mostly those of `rows`, so that a predicate on a masked column can match.
 */
export function randomPredicate(random, schema, rows, depth = 2) {
  const { below, pick, some } = random
  const shape = depth > 0 && pick([false, false, false, 'not', 'and', 'or'])
  if (shape) {
    const [left, right] = [0, 1].map(() => randomPredicate(random, schema, rows, depth - 1))
    if (shape === 'not') {
      const test = (row) => (left.test(row) === null ? null : !left.test(row))
      return { filter: { type: 'not', child: left.filter }, test }
    }
    const decisive = shape === 'or'
    const test = (row) => {
      const truths = [left.test(row), right.test(row)]
      return truths.includes(decisive) ? decisive : truths.includes(null) ? null : !decisive
    }
    return { filter: { type: shape, left: left.filter, right: right.filter }, test }
  }

  const { name: term, steps, type } = pick(testableIn(schema))
  const seen = rows.map((row) => valueAt(row, steps))
  const literal = () => pick([...seen, ...VALUES[type]].filter((value) => value !== null && value !== 'NaN'))
  const condition = (filter, test) => ({
    filter: { term, ...filter },
    test: (row) => ([null, 'NaN'].includes(valueAt(row, steps)) ? null : test(valueAt(row, steps))),
  })
  const isNegated = below(3) === 0
  const kind = pick(['compare', 'compare', 'compare', 'in', 'null', 'own'])
  if (kind === 'null' || (kind === 'own' && /float|double/.test(type))) {
    const [name, wanted] = kind === 'null' ? ['null', null] : ['nan', 'NaN']
    const test = (row) => (valueAt(row, steps) === wanted) !== isNegated
    return { filter: { type: `${isNegated ? 'not' : 'is'}-${name}`, term }, test }
  }
  if (kind === 'own' && type === 'string') {
    const value = [...literal()].slice(0, 1 + below(3)).join('')
    const filter = { type: isNegated ? 'not-starts-with' : 'starts-with', value }
    return condition(filter, (cell) => cell.startsWith(value) !== isNegated)
  }
  if (kind === 'in') {
    const values = some(3, literal)
    const filter = {
      type: isNegated ? 'not-in' : 'in',
      values: values.map((value) => jsonValue(value, type)),
    }
    return condition(filter, (cell) => values.some((value) => order(type, cell, value) === 0) !== isNegated)
  }
  const [op, value] = [pick(Object.keys(COMPARISONS)), literal()]
  return condition({ type: op, value: jsonValue(value, type) }, (cell) =>
    COMPARISONS[op](order(type, cell, value)),
  )
}
