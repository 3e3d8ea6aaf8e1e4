import { expect, test } from 'vitest'
import { z } from 'zod'
import { parseJson } from '../../src/iceberg/request-body.ts'
import { oneOrMany } from '../../src/policy/rule-spec.ts'
import { listOf, MOST_MISTAKES, recordOf } from '../../src/validation.ts'

const numbered = (items) => Object.fromEntries(items.map((item, index) => [`k${index}`, item]))
const CONTAINERS = {
  listOf: [listOf, (items) => items],
  oneOrMany: [oneOrMany, (items) => items],
  recordOf: [(item) => recordOf(z.string(), item), numbered],
}

test.each(Object.keys(CONTAINERS))(
  '%s stops soon after the first mistake, and keeps all that is valid',
  (name) => {
    const [containerOf, fill] = CONTAINERS[name]
    let checked = 0
    const schema = containerOf(z.string().refine((text) => ++checked && text === 'good'))
    const good = Array(50).fill('good')
    expect(schema.parse(fill(good))).toEqual(fill(good))

    checked = 0
    const { error } = schema.safeParse(fill([...good, ...Array(10_000).fill('bad')]))
    expect(error.issues).toHaveLength(MOST_MISTAKES)
    expect(String(error.issues[0].path)).toMatch(/^k?50$/)
    expect(checked).toBeLessThan(200)
  },
)

test('a key that zod passes over does not cost a record its other entries', () => {
  const entries = numbered(Array(50).fill('a'))
  const given = JSON.parse(`{"__proto__":1,${JSON.stringify(entries).slice(1)}`)
  expect(recordOf(z.string(), z.string()).parse(given)).toEqual(entries)
})

test.each([
  ['200,000 items', (extra) => Array(200_000 + extra).fill(0)],
  ['100,000 different keys', (extra) => numbered(Array(100_000 + extra).fill(0))],
  ['4,096 bytes', (extra) => ({ ['k'.repeat(4096 + extra)]: 0 })],
  ['1,000,000 JSON values', (extra) => [...Array(9).fill(Array(111_110).fill([])), ...Array(extra).fill(0)]],
])('JSON may have %s, and no more', (limit, make) => {
  const parse = (extra) => parseJson(Buffer.from(JSON.stringify(make(extra))))
  expect(() => parse(0)).not.toThrow()
  expect(() => parse(1)).toThrow(`over the limit of ${limit}`)
})
