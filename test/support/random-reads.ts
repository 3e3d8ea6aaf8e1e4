// Seeded random rows and rules, with a naive model of what their reader must see. It shares no code with src.
// A value is null or text, in the one form that every client under test can print.
import { createHash } from 'node:crypto'
import { ok } from './client.ts'

const TEXTS = [
  ...['', 'a', 'abc', 'abd', 'a%c', 'a_c', 'a\\c', "o'hara", 'Ünï😀cødé', '\uffff', 'line\nbreak'],
  ...['ada@example.com', '4111-1111 (x), 4444', 'reader0', 'reader1'],
]
const TIMES = ['1969-12-31T23:59:59.999999', '2024-02-29T08:30:00.000001']
export const VALUES = {
  string: TEXTS,
  int: ['-2147483648', '-1', '0', '7', '2147483647'],
  long: ['-9223372036854775808', '0', '9007199254740992', '9007199254740993', '9223372036854775807'],
  float: ['-1.5', '0', '-0', '0.1', '16777216', 'NaN'],
  double: ['-1.5', '0', '-0', '0.1', '100000000000000000000', 'NaN'],
  'decimal(9, 2)': ['-0.01', '0.00', '12.50', '9999999.99'],
  'decimal(20, 2)': ['-0.01', '0.00', '12.50', '999999999999999999.98', '999999999999999999.99'],
  boolean: ['true', 'false'],
  date: ['1700-07-15', '1969-12-31', '2024-02-29', '9999-12-31'],
  timestamp: TIMES.concat('2024-02-29T08:30:00.000000'),
  timestamptz: TIMES.concat('2025-01-01T00:00:00.000000').map((time) => `${time}Z`),
  time: ['00:00:00.000000', '08:30:00.000001', '23:59:59.999999'],
  uuid: ['00000000-0000-0000-0000-000000000001', 'f79c3e09-677c-4bbd-a479-3f349cb785e7'],
  binary: ['', '00ff', '616263'],
}
const PREFIXES = ['abc', 'a%', 'ab%', '%', 'a\\%%', 'a\\_c', 'a\\\\%', 'Ünï😀%', 'line%']
const PATTERNS = ['%c', 'a_c', '%@%.com', '_', '%\\%%', '___😀%', '%(x)%']

export const ALL_COLUMNS = Object.entries({
  ...{ id: 'long', name: 'string', note: 'string', code: 'string', qty: 'int', big: 'long', ratio: 'float' },
  ...{ score: 'double', price: 'decimal(20, 2)', flag: 'boolean', born: 'date', made: 'timestamp' },
  ...{ seen: 'timestamptz', clock: 'time', uid: 'uuid', bytes: 'binary' },
}).map(([name, type], index) => ({ id: index + 1, name, type, required: name === 'id' || name === 'code' }))

export function dice(seed) {
  let count = 0
  const below = (limit) => createHash('md5').update(`${seed}:${count++}`).digest().readUInt32BE() % limit
  const pick = (items) => items[below(items.length)]
  return { below, pick, some: (most, make) => Array.from({ length: 1 + below(most) }, make) }
}

export function randomRows(seed, count, columns) {
  const { below, pick } = dice(seed)
  const cell = ({ type, required }) => (!required && below(5) === 0 ? null : pick(VALUES[type]))
  return Array.from({ length: count }, (_, id) => ({
    ...Object.fromEntries(columns.map((column) => [column.name, cell(column)])),
    id: String(id),
  }))
}

/** Below, at or above zero, or NaN if the two have no order. */
export function order(type, a, b) {
  if (type === 'float') return Math.fround(a) - Math.fround(b)
  if (type === 'double') return Number(a) - Number(b)
  if (/^(int|long|decimal)/.test(type)) return Number(BigInt(a.replace('.', '')) - BigInt(b.replace('.', '')))
  return Buffer.compare(Buffer.from(a), Buffer.from(b))
}

const not = (truth) => (truth === null ? null : !truth)
const all = (truths) => (truths.includes(false) ? false : truths.includes(null) ? null : true)
const ordered = (test) => (sign) => (Number.isNaN(sign) ? null : test(sign))
const COMPARATORS = {
  '=': (sign) => sign === 0,
  '<>': (sign) => sign !== 0,
  '<': ordered((sign) => sign < 0),
  '<=': ordered((sign) => sign <= 0),
  '>': ordered((sign) => sign > 0),
  '>=': ordered((sign) => sign >= 0),
}

function isLike(text, pattern) {
  const [first, ...rest] = pattern
  if (first === undefined) return text.length === 0
  if (first === '%') return isLike(text, rest) || (text.length > 0 && isLike(text.slice(1), pattern))
  return (first === '_' ? text.length > 0 : text[0] === [...first].at(-1)) && isLike(text.slice(1), rest)
}

/** SQL text, and its three-valued truth for a row. */
export function randomFilter(random, options, depth = 2, isNegated = false) {
  const { below, pick, some } = random
  const shape = depth === 0 ? 'condition' : pick(['condition', 'condition', 'NOT', 'AND', 'OR', 'OR'])
  if (shape === 'NOT') {
    const inner = randomFilter(random, options, depth - 1, !isNegated)
    return { text: `NOT (${inner.text})`, test: (row) => not(inner.test(row)) }
  }
  if (shape !== 'condition') {
    const parts = [0, 1].map(() => randomFilter(random, options, depth - 1, isNegated))
    const flip = shape === 'OR' ? not : (truth) => truth
    return {
      text: parts.map(({ text }) => `(${text})`).join(` ${shape} `),
      test: (row) => flip(all(parts.map(({ test }) => flip(test(row))))),
    }
  }

  const { name, type } = pick(options.columns.slice(1))
  const kinds = [
    'compare',
    'compare',
    'in',
    'between',
    'null',
    ...(type === 'string' ? ['like', 'like'] : []),
  ]
  const kind = type === 'binary' ? 'null' : pick(kinds)
  if (kind === 'null') return { text: `${name} IS NULL`, test: (row) => row[name] === null }
  const literal = () => {
    if (type === 'string' && below(8) === 0) return { value: options.user, sql: 'current_user' }
    const value = pick(VALUES[type].filter((each) => each !== 'NaN'))
    return { value, sql: /^(int|long|float|double|decimal|boolean)/.test(type) ? value : quote(value) }
  }
  const holds = (cell, op, { value }) => COMPARATORS[op](order(type, cell, value))
  const negation = kind !== 'compare' && below(2) === 0
  const condition = (text, test) => ({
    text: `${name} ${negation ? 'NOT ' : ''}${text}`,
    test: (row) => (row[name] === null ? null : negation ? not(test(row[name])) : test(row[name])),
  })
  const [first, second, op] = [literal(), literal(), pick(Object.keys(COMPARATORS))]
  if (kind === 'compare') return condition(`${op} ${first.sql}`, (cell) => holds(cell, op, first))
  if (kind === 'between') {
    return condition(`BETWEEN ${first.sql} AND ${second.sql}`, (cell) =>
      all([holds(cell, '>=', first), holds(cell, '<=', second)]),
    )
  }
  if (kind === 'in') {
    const list = some(3, literal)
    return condition(`IN (${list.map(({ sql }) => sql)})`, (cell) =>
      list.some((each) => holds(cell, '=', each)),
    )
  }
  const isPrefixOnly = options.prefixesOnly?.(negation !== isNegated)
  const pattern = pick(isPrefixOnly ? PREFIXES : [...PREFIXES, ...PATTERNS])
  return condition(`LIKE ${quote(pattern)}`, (cell) => isLike([...cell], pattern.match(/\\.|./gsu)))
}

const quote = (text) => `'${text.replaceAll("'", "''")}'`
const redact = (letters) =>
  letters.map((c) => (/[0-9]/.test(c) ? 'n' : '(),.-@'.includes(c) ? c : 'x')).join('')
const sha256 = (bytes) => createHash('sha256').update(bytes).digest()

function hash(type, value) {
  if (type === 'string') return sha256(value).toString('hex')
  if (type === 'binary') return sha256(Buffer.from(value, 'hex')).toString('hex')
  const bytes = Buffer.alloc(8)
  bytes.writeBigInt64LE(BigInt(value))
  return String(type === 'int' ? sha256(bytes.subarray(0, 4)).readInt32LE() : sha256(bytes).readBigInt64LE())
}

/** The masks that suit a column: each one's spec, and its value for a row. Inputs come only from `note`. */
export function masksFor({ name, type }, { pick }) {
  const of = (spec, apply) => ({ spec, apply: (row) => (row[name] === null ? null : apply(row[name])) })
  const cut = (kept) => (value) =>
    value.slice(0, kept) + '0000-01-01T00:00:00.000000Z'.slice(kept, value.length)
  const constant = pick(VALUES[type].filter((value) => !['NaN', '-0'].includes(value)))
  const [start, length] = [pick([-20, -4, -1, 0, 1, 3]), pick([0, 2, 4, 18])]
  const substring = (value) => {
    const from = start > 0 ? start - 1 : start < 0 ? [...value].length + start : 0
    return [...value].filter((_, index) => index >= from && index < from + length).join('')
  }
  const textMasks = [
    of('redact', (value) => redact([...value])),
    of('first4', (value) => [...value].slice(0, 4).join('') + redact([...value].slice(4))),
    of('last4', (value) => redact([...value].slice(0, -4)) + [...value].slice(-4).join('')),
    of({ substring: [start, length] }, substring),
    { spec: { column: 'note' }, apply: (row) => row.note },
    {
      spec: { concat: ['<', { column: 'note' }] },
      apply: (row) => (row.note === null ? null : `<${row.note}`),
    },
    {
      spec: { concat: [{ column: name }, { column: 'note' }], separator: '-' },
      apply: (row) => [row[name], row.note].filter((part) => part !== null).join('-'),
    },
  ]
  return [
    { spec: 'nullify', apply: () => null },
    ...(type === 'binary'
      ? []
      : [{ spec: { constant: type === 'boolean' ? constant === 'true' : constant }, apply: () => constant }]),
    ...(['string', 'int', 'long', 'binary'].includes(type) ? [of('hash', (value) => hash(type, value))] : []),
    ...(/^(date|timestamp)/.test(type) ? [of('year', cut(4)), of('month', cut(7))] : []),
    ...(type === 'string' ? textMasks : []),
  ]
}

/**
 * One reader's filters and masks for each of `count` users. `prefixesOnly(isNegated)` keeps LIKE patterns to
 * prefixes, for a target that cannot say the others.
 */
export function randomReaders(seed, count, { columns, prefixesOnly = undefined }) {
  const random = dice(seed)
  return Array.from({ length: count }, (_, index) => {
    const user = `reader${index}`
    const filters = random.some(index % 3 === 0 ? 2 : 1, () =>
      randomFilter(random, { columns, user, prefixesOnly }),
    )
    const maskable = columns.filter(({ name }) => name !== 'id' && name !== 'note')
    const masks = maskable
      .filter(({ type }) => random.below(type === 'string' ? 6 : 2) > 0)
      .map((column) => ({ column, ...random.pick(masksFor(column, random)) }))
    const shows = (row) => filters.every(({ test }) => test(row) === true)
    return {
      user,
      filters,
      masks,
      shows,
      about: JSON.stringify([
        filters.map(({ text }) => text),
        masks.map(({ column, spec }) => [column.name, spec]),
      ]),
      /** `told` gives the mask that the target is told to apply in place of each. */
      sees: (rows, told = (mask) => mask) =>
        rows.filter(shows).map((row) => ({
          ...row,
          ...Object.fromEntries(masks.map((mask) => [mask.column.name, told(mask).apply(row)])),
        })),
    }
  })
}

/** Lab settings in which each reader signs in through a `plan` engine. */
export const planEngines = (readers) => ({
  engines: readers.map(({ user }) => ({ name: user, kind: 'plan', identity: { client: user } })),
  auth: {
    clients: [['admin', 'platform'], ['etl'], ...readers.map(({ user }) => [user])].map(
      ([id, ...groups]) => ({
        id,
        secret: `${id}-secret`,
        groups,
      }),
    ),
  },
})

export function applyRules(lab, name, readers) {
  const rules = readers.flatMap(({ user, filters, masks }) =>
    [
      { allow: 'select' },
      ...filters.map(({ text }) => ({ filter: text })),
      ...masks.map(({ column, spec }) => ({ mask: spec, columns: column.name })),
    ].map((rule, index) => ({
      ...rule,
      id: `${name}-${user}-${index}`,
      table: `lake.${name}`,
      to: `user:${user}`,
    })),
  )
  return ok(lab.admin.api('POST', `/policy/apply?source=${name.replace('.', '-')}`, { rules }))
}

/** Rows in the order of their ids, with each float in one spelling. */
export function tidy(rows, columns) {
  const spell = ({ type }, value) =>
    value === null || !['float', 'double'].includes(type)
      ? value
      : String(type === 'float' ? Math.fround(value) : Number(value))
  return rows
    .map((row) => Object.fromEntries(columns.map((column) => [column.name, spell(column, row[column.name])])))
    .sort((a, b) => a.id - b.id)
}
