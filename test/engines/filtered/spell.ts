// One text form for what Trino and each client give, led by the column's Iceberg type.

const DATE_AND_TIME = /^(?:(\d{4}-\d\d-\d\d)[ T])?(\d\d:\d\d:\d\d)(?:\.(\d+))?(?: UTC|\+00:00)?$/

function spellTime(text) {
  const [, date = '', time, fraction = ''] = DATE_AND_TIME.exec(text) ?? ['', '', `not a time: ${text}`]
  return `${date} ${time}.${fraction.padEnd(6, '0')}`.trim()
}

const spellNumber = (number) => (Object.is(number, -0) ? '-0' : String(number))
const hex = (base64) => Buffer.from(base64, 'base64').toString('hex')

/** Java writes a small decimal with an exponent. */
function spellDecimal(text) {
  const [, sign, digit, rest = '', exponent] = /^(-?)(\d)(?:\.(\d+))?E-(\d+)$/.exec(text) ?? []
  return exponent ? `${sign}0.${'0'.repeat(exponent - 1)}${digit}${rest}` : text
}

export function spell(value, type) {
  if (value === null) return null
  if (type.type === 'struct') return spellStruct(value, type.fields)
  if (type.type === 'list') return value.map((item) => spell(item, type.element))
  if (type.type === 'map') {
    const pairs = Array.isArray(value) ? value.map(Object.values) : Object.entries(value)
    return pairs.map(([key, item]) => [spell(key, type.key), spell(item, type.value)]).sort()
  }
  if (type === 'float') return spellNumber(Math.fround(Number(value)))
  if (type === 'double') return spellNumber(Number(value))
  if (type.startsWith('decimal')) return spellDecimal(value)
  if (type.startsWith('time')) return spellTime(value)
  if (type === 'binary' || type.startsWith('fixed')) return hex(value)
  // Polars has no type for a uuid, and gives its bytes.
  if (type === 'uuid') return value.length === 36 ? value.replaceAll('-', '') : hex(value)
  return String(value)
}

/** Trino gives a struct's values by position. A client's names are kept as they come, so a wrong one shows. */
function spellStruct(value, fields) {
  const named = Array.isArray(value)
    ? value.map((item, at) => [fields[at].name, item])
    : Object.entries(value)
  const typeOf = (name) => fields.find((field) => field.name === name)?.type ?? 'string'
  return Object.fromEntries(named.map(([name, item]) => [name, spell(item, typeOf(name))]))
}

/** Rows by column name, as sorted lines. */
export const spellRows = (rows, columns) =>
  rows.map((row) => JSON.stringify(spellStruct(row, columns))).sort()

/** A count, and then the least and greatest value of each of the named columns. */
export function spellSummary([count, ...ends], names, columns) {
  const typeAt = (index) => columns.find(({ name }) => name === names[Math.floor(index / 2)]).type
  return [String(count), ...ends.map((value, index) => spell(value, typeAt(index)))]
}
