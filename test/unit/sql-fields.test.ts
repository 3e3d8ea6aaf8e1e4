// What the SQL means is tested on the engines themselves, in test/engines.
import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { bindFields } from '../../src/policy/bind-fields.ts'
import { fieldsOf } from '../../src/policy/table/fields.ts'
import { schemaOf } from '../../src/policy/table/schema-history.ts'
import { filterSql, maskSql, whyFilterIsStricter, whyMaskIsStricter } from '../../src/sql/index.ts'
import { columnsOf, list, map, struct } from '../support/nested-types.ts'
import { policyOf } from '../support/policy.ts'

/** What `masks`, by path, do to a column `a` of this type. */
function masked(dialect, type, masks) {
  const [column] = columnsOf({ a: type })
  const specs = Object.entries(masks).map(([path, mask]) => ({ mask, table: 'lake.s.t', columns: [path] }))
  const mask = bindFields([...policyOf(specs).rules.values()], column, schemaOf([column]))
  return { sql: maskSql(dialect, mask, column), why: whyMaskIsStricter(dialect, mask, column) }
}

/** A condition on the last field of a column `a` of this type. */
function tested(dialect, type) {
  const filter = { op: 'is null', column: fieldsOf(columnsOf({ a: type })).at(-1) }
  return { sql: filterSql(dialect, filter), why: whyFilterIsStricter(dialect, filter) }
}

const PAIR = struct({ x: 'string', y: 'int' })

test('a struct is built again by the names of its fields, unless it is NULL', () => {
  expect(masked('trino', PAIR, { 'a.x': 'nullify' })).toEqual({
    sql: 'IF("a" IS NULL, NULL, ROW(NULL, coalesce("a", NULL)."y"))',
  })
  expect(masked('spark', PAIR, { 'a.x': 'nullify' })).toEqual({
    sql: "IF(`a` IS NULL, NULL, named_struct('x', CAST(NULL AS STRING), 'y', coalesce(`a`, NULL).`y`))",
  })
})

test('lists and maps are built again item by item', () => {
  expect(masked('trino', map('string', list(PAIR)), { 'a.value.x': 'nullify' })).toEqual({
    sql: 'transform_values("a", (k, v) -> transform(v, v -> IF(v IS NULL, NULL, ROW(NULL, v."y"))))',
  })
})

test('a mask that an engine cannot say makes only its own field NULL', () => {
  const type = struct({ at: 'timestamp_ns', y: 'int' })
  expect(masked('spark', type, { 'a.at': 'year' })).toEqual({
    sql: expect.stringContaining("'at', IF(FALSE, coalesce(`a`, NULL).`at`, NULL), 'y', coalesce"),
    why: expect.stringContaining('a.at'),
  })
})

test.each([
  ['a brace', { '{x}': 'int' }, 'brace'],
  ['no name', { '': 'int' }, 'empty name'],
  ['a name that differs only by case', { n: 'int', N: 'int' }, 'only by case'],
])('a field with %s makes its struct NULL, and a condition on it false', (_what, fields, reason) => {
  const type = struct({ y: 'int', inner: struct({ x: 'string', ...fields }) })
  const why = expect.stringContaining(reason)
  expect(masked('trino', type, { 'a.inner.x': 'hash' })).toEqual({
    sql: 'IF("a" IS NULL, NULL, ROW(coalesce("a", NULL)."y", NULL))',
    why,
  })
  expect(tested('trino', type)).toEqual({ sql: 'FALSE', why })
})

test('a path cannot be taken for a table and its column', () => {
  expect(tested('trino', struct({ b: struct({ 'c.d': 'int' }) }))).toEqual({
    sql: 'coalesce("a", NULL)."b"."c.d" IS NULL',
  })
})

test('StarRocks gets NULL for the whole column, and no rows', () => {
  const why = expect.stringContaining('fields inside a')
  const whole = { sql: 'IF(FALSE, `a`, NULL)', why }
  expect(masked('starrocks', PAIR, { 'a.x': 'hash' })).toEqual(whole)
  expect(masked('starrocks', list('string'), { 'a.element': 'hash' })).toEqual(whole)
  expect(tested('starrocks', PAIR)).toEqual({ sql: 'FALSE', why })
})

describe.each(['trino', 'spark', 'starrocks'])('%s', (dialect) => {
  test("no field's name gives anything that Ranger would rewrite or run", () => {
    const awkward = fc.string({ unit: fc.constantFrom(...'{}[]$\'"`\\*.a\n😀') })
    const property = fc.property(awkward, awkward, (outer, inner) => {
      const type = struct({ x: 'string', [outer]: struct({ [inner]: 'string' }) })
      const outputs = [
        masked(dialect, type, { 'a.x': 'hash' }),
        masked(dialect, list(type), { 'a.*a': 'hash', 'a.x': 'hash' }),
      ]
      for (const { sql } of [...outputs, tested(dialect, type)]) expect(sql).not.toMatch(/[{}]|\[\[/)
    })
    fc.assert(property, { seed: 1, numRuns: 200 })
  })
})
