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
  ['customer . address."zip code" = \'1\'', `"customer.address.zip code" = '1'`],
  ['1 < date.day', '"date.day" > 1'],
  ['region in USER.Regions or level = user.in', 'region IN user.regions OR level IN user.in'],
  ['user.id = user.id and not user = 1', '"user.id" IN user.id AND user <> 1'],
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
  ['a. = 1', 'the name of a field after the dot'],
  ['a.in = 1', 'put a keyword in double quotes'],
  ['a.b.1 = 1', 'the name of a field after the dot'],
  ['a NOT IN user.x', 'cannot be negated'],
  ['NOT (b = 1 AND (c = 1 OR a = user.x))', 'cannot be negated'],
  ['a <> user.x', 'cannot be negated'],
  ['a <= user.x', 'cannot be negated or ordered'],
  ['a IN (user.x)', 'stands alone on the right'],
  ['a BETWEEN user.x AND 2', 'stands alone on the right'],
  ['a LIKE user.x', 'a pattern in single quotes'],
  ['a IN user."x y"', 'the name of an attribute'],
  ['a IN user.x.y', 'expected AND, OR or the end'],
  ["a like 'x\\'", 'backslash'],
  [`${'('.repeat(10_000)}a = 1`, 'nests deeper'],
  [`a = '${'x'.repeat(70_000)}'`, 'at most'],
])('a bad filter is refused with its cause (%#)', (source, cause) => {
  expect(() => parseFilter(source)).toThrow(cause)
})
