import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { Spec } from '../../src/filtered/source/partitions.ts'
import { matcherOf, mayMatch } from '../../src/filtered/source/prune.ts'
import { hashOf } from '../../src/filtered/source/transforms.ts'
import { fromLiteral } from '../../src/filtered/source/values.ts'
import { bindFilter } from '../../src/policy/bind-filter.ts'
import { parseFilter } from '../../src/policy/filter/parse.ts'
import { historyAfter } from '../../src/policy/table/schema-history.ts'
import { propertyRuns } from '../support/random.ts'

const bytes = (array) => Buffer.from(array.buffer).toString('hex')
const int = (value) => bytes(Int32Array.of(Number(value)))
const long = (value) => bytes(BigInt64Array.of(BigInt(value)))
const float = (value) => bytes(Float32Array.of(value))
const double = (value) => bytes(Float64Array.of(value))
const utf8 = (text) => Buffer.from(text).toString('hex')
const decimal = (value) => (value & 0xffffff).toString(16).padStart(6, '0')
const columnOf = (type) => ({ id: 1, name: 'c', type, required: false })
const specOf = (column, transform) =>
  new Spec({ specs: new Map([[0, [{ id: 1000, sourceId: 1, transform }]]]), fieldOf: () => column }, 0)
const filterOn = (type, text) => bindFilter(parseFilter(text), historyAfter([columnOf(type)], []))

describe('a file is skipped only if its statistics rule the filter out', () => {
  const [a, b] = ['00000000-0000-0000-0000-000000000001', 'f0000000-0000-0000-0000-000000000001']
  const uuid = (text) => text.replaceAll('-', '')
  test.each([
    ['long', 'c > 5', { lower: int(1), upper: int(5) }, false],
    ['long', 'c >= 5', { lower: int(1), upper: int(5) }, true],
    ['long', 'c = 9007199254740993', { lower: long(0), upper: long(9007199254740992n) }, false],
    ['int', 'c <> 5', { lower: int(5), upper: int(5) }, false],
    ['int', 'c NOT IN (4, 5)', { lower: int(5), upper: int(5) }, false],
    ['int', 'c IN (0, 9)', { lower: int(1), upper: int(5) }, false],
    ['int', 'c NOT BETWEEN 1 AND 5', { lower: int(1), upper: int(5) }, false],
    ['int', 'c = 3', { lower: int(9), upper: int(5) }, true],
    ['int', 'c IS NULL', { nulls: 0 }, false],
    ['int', 'c IS NULL', {}, true],
    ['int', 'c IS NOT NULL OR c <> 1', { nulls: 10 }, false],
    ['int', 'c = 1', { id: 2, nulls: 10 }, true],
    ['double', 'c <> 1', { lower: double(1), upper: double(1) }, true],
    ['double', 'c <> 1', { lower: double(1), upper: double(1), nans: 0 }, false],
    ['double', 'c > 1', { nans: 10 }, false],
    ['double', 'c > 1', { lower: double(Number.NaN), upper: double(0) }, true],
    ['double', 'c = 0.1', { lower: float(0.1), upper: float(0.1) }, false],
    ['float', 'c = 0.1', { lower: float(0.1), upper: float(0.1) }, true],
    ['decimal(9, 2)', 'c < -1.5', { lower: decimal(-150), upper: decimal(7) }, false],
    ['timestamp', "c = '1970-01-03'", { lower: int(2), upper: int(2) }, true],
    ['timestamp', "c > '1970-01-03'", { lower: int(2), upper: int(2) }, false],
    ['string', "c > '\uffff'", { lower: utf8('😀'), upper: utf8('😀') }, true],
    ['string', "c LIKE 'ab%'", { lower: utf8('ac'), upper: utf8('z') }, false],
    ['string', "c LIKE 'a\\%b%'", { lower: utf8('a%b'), upper: utf8('a%c') }, true],
    ['string', "c NOT LIKE 'a%'", { lower: utf8('aa'), upper: utf8('az') }, false],
    ['uuid', `c = '${b}'`, { lower: uuid(a), upper: uuid(a) }, false],
    ['uuid', `c = '${a}'`, { lower: uuid(b), upper: uuid(a) }, true],
    ['boolean', 'c = true', { lower: '00', upper: '00' }, false],
  ])('%s: %s with %j', (type, text, stats, expected) => {
    expect(mayMatch(matcherOf(filterOn(type, text)), { rows: 10, columns: [{ id: 1, ...stats }] })).toBe(
      expected,
    )
  })
})

test.each([
  ['int', '34', 2017239379],
  ['decimal', '14.20', -500754589],
  ['date', '2017-11-16', -653330422],
  ['time', '22:31:08', -662762989],
  ['timestamp', '2017-11-16T22:31:08.000001', -1207196810],
  ['timestamptz_ns', '2017-11-16T22:31:08.000001001Z', -1207196810],
  ['string', 'iceberg', 1210000089],
  ['uuid', 'f79c3e09-677c-4bbd-a479-3f349cb785e7', 1488055340],
])('a %s is hashed as in the specification', (base, text, hash) => {
  expect(hashOf(fromLiteral(text, base), base)).toBe(hash)
})

test.each([
  ['int', 'truncate[10]', 20, 'c = 30', false],
  ['int', 'truncate[10]', 2147483646, 'c = -2147483648', true],
  ['string', 'truncate[2]', 'ab', "c LIKE 'abz%'", true],
  ['string', 'truncate[2]', 'ab', "c >= 'ac'", false],
  ['int', 'bucket[16]', 3, 'c = 34', true],
  ['int', 'bucket[16]', 4, 'c = 34', false],
  ['date', 'year', 54, "c >= '2025-01-01'", false],
  ['date', 'month', 0, "c = '1969-12-15'", true],
  ['timestamptz', 'hour', 5, "c < '1970-01-01 05:00Z'", false],
  ['timestamp', 'day', null, 'c IS NOT NULL', false],
  ['int', 'void', null, 'c = 1', true],
  ['int', 'zorder', 7, 'c = 1', true],
])('%s by %s, in partition %j: %s', (type, transform, value, text, expected) => {
  const spec = specOf(columnOf(type), transform)
  const matches = matcherOf(filterOn(type, text))
  expect(matches((column) => spec.rangesInFile(column, { f1000: value }))).toBe(expected)
})

describe('random rows and filters', () => {
  const DAY = 86_400_000
  const order = (a, b) => (typeof a === 'string' ? order2(utf8(a), utf8(b)) : order2(a, b))
  const order2 = (a, b) => Number(a > b) - Number(a < b)
  const iso = (ms) => new Date(ms).toISOString().slice(0, -1)
  const floor = (value, width) => Math.floor(value / width) * width
  const months = (ms) => (new Date(ms).getUTCFullYear() - 1970) * 12 + new Date(ms).getUTCMonth()
  const near = (...centres) =>
    fc.tuple(fc.constantFrom(...centres), fc.integer({ min: -3, max: 3 })).map(([at, by]) => at + by)
  const letters = (unit) => fc.string({ unit: fc.constantFrom(...unit), maxLength: 4 })
  const periods = (ms) => ({
    year: [(value) => Math.floor(months(ms(value)) / 12), int],
    month: [(value) => months(ms(value)), int],
    day: [(value) => Math.floor(ms(value) / DAY), int],
  })
  const same = (value) => value

  // A transform is a function and the way in which its results are written as bounds.
  const KINDS = {
    long: {
      values: near(0, 10, -20),
      literal: String,
      bound: int,
      transforms: { identity: [same, int], 'truncate[4]': [(value) => floor(value, 4), long] },
    },
    double: {
      values: fc.constantFrom(-1.5, -0, 0, 0.5, 2),
      extra: [Number.NaN, Infinity, -Infinity],
      literal: String,
      bound: float,
      transforms: { identity: [same, double] },
    },
    'decimal(6, 2)': {
      values: near(0, 128, -128),
      literal: (value) => (value / 100).toFixed(2),
      bound: decimal,
      avro: (value) => Buffer.from(decimal(value), 'hex'),
      transforms: { 'truncate[5]': [(value) => floor(value, 5), decimal] },
    },
    string: {
      values: letters(['a', 'b', '%', '\uffff', '😀']),
      literal: same,
      bound: utf8,
      transforms: { identity: [same, utf8], 'truncate[2]': [(text) => [...text].slice(0, 2).join(''), utf8] },
    },
    date: {
      values: near(0, -365, 365, 31, 19_782),
      literal: (days) => iso(days * DAY).slice(0, 10),
      bound: int,
      transforms: periods((days) => days * DAY),
    },
    timestamp: {
      values: near(0, -DAY, 365 * DAY, 3_600_000, 59 * DAY),
      literal: iso,
      bound: (ms) => long(ms * 1000),
      transforms: { ...periods(same), hour: [(ms) => Math.floor(ms / 3_600_000), int] },
    },
  }

  function holds(filter, row) {
    const { op, value, values, low, high, pattern, operands } = filter
    if (operands) return operands[op === 'and' ? 'every' : 'some']((operand) => holds(operand, row))
    if (op === 'is null' || row === null) return op === 'is null' && row === null
    if (pattern !== undefined) {
      const parts = pattern.replace(/\\%|[%_]/g, (part) => ({ '%': '.*', _: '.' })[part] ?? '%')
      return new RegExp(`^${parts}$`, 'u').test(row) === (op === 'like')
    }
    const to = (other) => (Number.isNaN(row) ? Number.NaN : order(row, other))
    if (values) return values.some((each) => to(each) === 0) === (op === 'in')
    if (op === 'between') return to(low) >= 0 && to(high) <= 0
    if (op === 'not between') return to(low) < 0 || to(high) > 0
    if (op === 'is not null') return true
    const sign = to(value)
    return {
      '=': sign === 0,
      '<>': sign !== 0,
      '<': sign < 0,
      '<=': sign <= 0,
      '>': sign > 0,
      '>=': sign >= 0,
    }[op]
  }

  function filtersOf(type, { values }) {
    const ops = (...names) => fc.constantFrom(...names)
    const condition = fc.oneof(
      fc.record({ op: ops('=', '<>', '<', '<=', '>', '>='), value: values }),
      fc.record({ op: ops('in', 'not in'), values: fc.array(values, { minLength: 1, maxLength: 3 }) }),
      fc.record({ op: ops('between', 'not between'), low: values, high: values }),
      fc.record({ op: ops('is null', 'is not null') }),
      ...(type === 'string'
        ? [fc.record({ op: ops('like', 'not like'), pattern: letters(['a', 'b', '😀', '%', '_', '\\%']) })]
        : []),
    )
    return fc.oneof(condition, fc.record({ op: ops('and', 'or'), operands: fc.tuple(condition, condition) }))
  }

  function predicateOf(filter, column, literal) {
    if (filter.operands)
      return { op: filter.op, operands: filter.operands.map((each) => predicateOf(each, column, literal)) }
    const written = (key, value) =>
      key === 'values' ? value.map(literal) : /value|low|high/.test(key) ? literal(value) : value
    return { column, ...Object.fromEntries(Object.entries(filter).map(([key, v]) => [key, written(key, v)])) }
  }

  function statsOf(rows, bound) {
    const sorted = rows.filter((row) => row !== null && !Number.isNaN(row)).sort(order)
    const bounds = sorted.length > 0 && { lower: bound(sorted[0]), upper: bound(sorted.at(-1)) }
    return {
      id: 1,
      nulls: rows.filter((row) => row === null).length,
      nans: rows.filter(Number.isNaN).length,
      ...bounds,
    }
  }

  describe.each(Object.entries(KINDS))('of type %s', (type, kind) => {
    const column = columnOf(type)
    const row = fc.oneof({ arbitrary: kind.values, weight: 4 }, fc.constantFrom(null, ...(kind.extra ?? [])))
    const rows = fc.array(row, { minLength: 1, maxLength: 4 })
    const filters = filtersOf(type, kind)

    test('statistics never drop a matching row, and looser ones never drop more', () => {
      const omitted = fc.subarray(['nulls', 'nans', 'lower', 'upper'])
      let dropped = 0
      const property = fc.property(rows, rows, filters, omitted, (shown, hidden, filter, omit) => {
        const predicate = predicateOf(filter, column, kind.literal)
        const tight = mayMatch(matcherOf(predicate), {
          rows: shown.length,
          columns: [statsOf(shown, kind.bound)],
        })
        const all = [...shown, ...hidden]
        const stats = statsOf(all, kind.bound)
        if (type === 'string' && stats.lower)
          Object.assign(stats, { lower: stats.lower.slice(0, 4), upper: `${stats.upper.slice(0, 4)}ff` })
        for (const key of omit) delete stats[key]
        if (shown.some((each) => holds(filter, each))) expect(tight).toBe(true)
        if (tight) expect(mayMatch(matcherOf(predicate), { rows: all.length, columns: [stats] })).toBe(true)
        else dropped++
      })
      fc.assert(property, propertyRuns(1000))
      expect(dropped).toBeGreaterThan(100)
    })

    test.each(Object.entries(kind.transforms))(
      '%s never drops a matching row',
      (name, [transform, bound]) => {
        const spec = specOf(column, name)
        let dropped = 0
        const property = fc.property(rows, filters, (all, filter) => {
          const matches = matcherOf(predicateOf(filter, column, kind.literal))
          const partitions = all.map((each) => (each === null ? null : transform(each)))
          const { nulls, nans, lower, upper } = statsOf(partitions, bound)
          const summary = { hasNull: nulls > 0, hasNaN: nans > 0, lower, upper }
          for (const [index, value] of partitions.entries()) {
            const f1000 = value === null ? null : (kind.avro ?? same)(value)
            const kept =
              matches(() => spec.rangesInManifest(column, [summary])) &&
              matches(() => spec.rangesInFile(column, { f1000 }))
            if (holds(filter, all[index])) expect(kept).toBe(true)
            if (!kept) dropped++
          }
        })
        fc.assert(property, propertyRuns(500))
        expect(dropped).toBeGreaterThan(50)
      },
    )
  })
})
