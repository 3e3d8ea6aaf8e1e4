// A long policy is read in pieces, by a compiled schema. Neither may change what it says.
import fc from 'fast-check'
import { expect, test } from 'vitest'
import { POLICY_BODY } from '../../src/admin/policy-body.ts'
import { LIMITS } from '../../src/limits.ts'
import { policyDocumentSchema } from '../../src/policy/document.ts'
import { ruleSchema } from '../../src/policy/rule-spec.ts'

const rule = (n) => ({ id: `r${n}`, mask: { constant: '],[{"é' }, columns: 'a', table: `lake.a.t${n}` })
const rules = (count) => Array.from({ length: count }, (_, n) => rule(n))
const half = () => Array(LIMITS.policyAttributes / 2).fill(1)
const read = (text) => POLICY_BODY.read(Buffer.from(text))

test.each([0, 1, 3000])('a document of %i rules reads as it would whole', async (count) => {
  const document = { rules: rules(count), roles: { é: 'user:a' } }
  const whole = policyDocumentSchema.parse(document)
  expect(await read(JSON.stringify(document))).toEqual(whole)
  expect(await read(JSON.stringify(document, null, 2).replaceAll('"id"', '"\\u0069d"'))).toEqual(whole)
})

test('a mistake far into a document is given with its place', async () => {
  const text = JSON.stringify({ rules: rules(3000).with(2500, { ...rule(2500), columns: [] }) })
  await expect(read(text)).rejects.toThrow('rules[2500].columns')
})

test.each([
  ['tests', () => ({ tests: Array(LIMITS.policyTests + 1).fill({}) })],
  [
    'groups and columns in its tests',
    () => ({ tests: [{ groups: Array(LIMITS.policyTestNames + 1).fill('g') }] }),
  ],
  ['subjects, names and values', () => ({ rules: [], attributes: { 'user:a': { a: half(), b: half() } } })],
  [
    'levels, columns, tags and wildcards',
    () => ({
      rules: [{ id: 'a', namespace: 'lake', tag: Array(LIMITS.policyNameParts / 250).fill('.'.repeat(250)) }],
    }),
  ],
])('a document with too many %s is refused', async (what, document) => {
  await expect(read(JSON.stringify(document()))).rejects.toThrow(new RegExp(`limit of [\\d,]+ ${what}`))
})

test('the compiled schema takes and refuses the same rules as the plain one', async () => {
  const any = (...values) => fc.constantFrom(...values)
  const subjects = any('user:a', ' Group: b ', 'EVERYONE', ['role:c', 'engine:d'], [], 'e', 'user:\0', 1)
  const changes = fc.record(
    {
      id: any('b', '', 'a b', 1),
      allow: any('SELECT', ['all', 'drop'], 'eat', undefined),
      mask: any('Hash', { constant: 0.1 + 0.2 }, { concat: ['a', { column: 'b' }] }, { column: 'a', b: 1 }),
      filter: any('a = 1', 'a ='),
      table: any('lake.a.*', 'lake.a', undefined, null),
      columns: any('a', ['a', 'b*'], [], '\ud800'),
      to: subjects,
      except: subjects,
      via: any('Engine', 'air'),
      follow: any('name', true),
      origin: any('api', 1),
      unknown: any(1),
    },
    { requiredKeys: [] },
  )
  const effect = any({ allow: 'select' }, { deny: 'all' }, { columns: 'a' }, {})
  const outcomes = new Set()
  await fc.assert(
    fc.asyncProperty(effect, changes, fc.nat(11), async (given, changed, first) => {
      const some = Object.fromEntries(Object.entries(changed).slice(first, first + 2))
      const written = { id: 'a', table: 'lake.a.b', to: 'user:a', ...given, ...some }
      // Zod uses the compiled form only for a synchronous parse.
      const [compiled, plain] = [ruleSchema.safeParse(written), await ruleSchema.safeParseAsync(written)]
      expect([compiled.success, compiled.data]).toStrictEqual([plain.success, plain.data])
      outcomes.add(plain.success)
    }),
    { numRuns: 3000 },
  )
  expect(outcomes.size).toBe(2)
})
