import { expect, test } from 'vitest'
import { collate } from '../../src/policy/collation.ts'
import { namespaceTarget, tableTarget } from '../../src/policy/names.ts'
import { Policy } from '../../src/policy/policy.ts'
import { parseRule } from '../../src/policy/rule.ts'

const { compare } = new Intl.Collator('und', { sensitivity: 'accent' })

test.each([
  ['orders', 'OR\u200bders\ufe0f'],
  ['q3', 'q٣'],
  ['カード', 'かーど'],
  ['café', 'cafe\u0301\u00ad'],
])('%s and %s collate alike', (a, b) => {
  expect([compare(a, b), collate(b)]).toEqual([0, collate(a)])
})

test.each([
  ['cafe', 'café'],
  ['かー', 'がー'],
  ['表', '裏'],
])('%s and %s stay apart', (a, b) => {
  expect(collate(a)).not.toBe(collate(b))
})

test('every character that the collation equates with an ASCII one, or ignores, collates as that', () => {
  const ascii = ['', ...'abcdefghijklmnopqrstuvwxyz0123456789_-'].sort(compare)
  const missed = []
  let found = 0
  for (let point = 0xa0; point < 0x20000; point++) {
    const character = String.fromCodePoint(point)
    if (/[\p{Cn}\p{Cs}\p{Co}\p{Unified_Ideograph}\p{Script=Hangul}]/u.test(character)) continue
    const equal = ascii.find((plain) => compare(character, plain) === 0)
    if (equal === undefined) continue
    found++
    if (collate(character) !== equal) missed.push(point.toString(16))
  }
  expect(found).toBeGreaterThan(2000)
  expect(missed).toEqual([])
})

test('a restriction is matched under the collation only where it misses the spelling itself', () => {
  const policy = new Policy()
  const put = (id, rule) => policy.putRule(parseRule({ id, to: ['user:eve'], origin: 'api', ...rule }))
  put('pii', { deny: ['select'], table: 'lake.hr.pii_*' })
  put('quarter', { deny: ['select'], table: 'lake.q٣.カード' })
  put('open', { allow: ['select'], table: 'lake.hr.open' })
  const matches = (...name) => policy.hasCollationMatch(tableTarget(['lake', ...name]))

  expect([matches('hr', 'p\u200bii_x'), matches('q3', 'カード'), matches('q٣', 'かーど')]).toEqual([
    true,
    true,
    true,
  ])
  expect([matches('hr', 'pii_x\u200b'), matches('q٣', 'カード'), matches('hr', 'o\u200bpen')]).toEqual([
    false,
    false,
    false,
  ])
  expect(policy.hasCollationMatch(namespaceTarget(['lake', 'q3']))).toBe(true)

  policy.deleteRule('quarter')
  expect(matches('q3', 'カード')).toBe(false)
})
