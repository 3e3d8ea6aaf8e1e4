import { expect, test } from 'vitest'
import { parseFilter } from '../../src/policy/filter/parse.ts'
import { printFilter } from '../../src/policy/filter/tree.ts'

test.each([
  ["region = 'eu' and amount < 10000", "region = 'eu' AND amount < 10000"],
  ['a = 1 or b = 2 and c = 3', 'a = 1 OR (b = 2 AND c = 3)'],
  ['not (a < 1 or b in (1, 2))', 'a >= 1 AND b NOT IN (1, 2)'],
  ['NOT a BETWEEN -1 AND 2.50 AND NOT b IS NOT NULL', 'a NOT BETWEEN -1 AND 2.50 AND b IS NULL'],
  ['10 < a', 'a > 10'],
  ['id != 9007199254740993', 'id <> 9007199254740993'],
  [`"my ""col""" not like 'it''s 100\\%'`, `"my ""col""" NOT LIKE 'it''s 100\\%'`],
  ["date >= DATE '2026-01-01'", "date >= '2026-01-01'"],
  ['owner = CURRENT_USER or "in" = TRUE', 'owner = current_user OR "in" = true'],
])('%s means %s', (source, canonical) => {
  expect(printFilter(parseFilter(source))).toBe(canonical)
  expect(parseFilter(canonical)).toEqual(parseFilter(source))
})

test.each([
  ['', 'expected a column, found the end'],
  ['region = eu', 'character 10: expected a value'],
  ["region = 'eu", 'never closed'],
  ['a = NULL', 'use IS NULL'],
  ['a = 1 -- comment', 'cannot read'],
  ['lower(a) = 1', 'expected a comparison'],
  ['a in ()', 'expected a value'],
  ['a = 1 b = 2', 'expected AND, OR or the end'],
  ["a like 'x\\'", 'backslash'],
  [`${'('.repeat(10_000)}a = 1`, 'nests deeper'],
  [`a = '${'x'.repeat(70_000)}'`, 'at most'],
])('a bad filter is refused with its cause (%#)', (source, cause) => {
  expect(() => parseFilter(source)).toThrow(cause)
})
