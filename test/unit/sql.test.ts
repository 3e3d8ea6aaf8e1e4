// What the SQL means is tested on the engines themselves, in test/engines.
import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { filterSql, maskSql, whyFilterIsStricter, whyMaskIsStricter } from '../../src/sql/index.ts'

const column = (name, type = 'string') => ({ id: 1, name, type, required: false })
const awkward = fc.string({ unit: fc.constantFrom(...'{}[]$\'"`\\*a%\n😀'), minLength: 1 })

describe.each(['trino', 'spark', 'starrocks'])('%s', (dialect) => {
  test('no name or text gives anything that Ranger would rewrite or run', () => {
    const property = fc.property(awkward, awkward, (name, text) => {
      const own = column(name)
      const masks = [
        ...['nullify', 'hash', 'redact', 'first4', 'last4'].map((type) => ({ type })),
        { type: 'constant', value: text },
        { type: 'concat', parts: [text, own], separator: text },
      ]
      const outputs = [
        ...masks.map((mask) => maskSql(dialect, mask, own)),
        maskSql(dialect, { type: 'nullify' }, column(name, { type: 'list' })),
        filterSql(dialect, { op: 'in', column: own, values: [text, text] }),
        filterSql(dialect, { op: 'like', column: own, pattern: text }),
      ]
      for (const sql of outputs) expect(sql).not.toMatch(/[{}]|\[\[/)
    })
    fc.assert(property, { seed: 1, numRuns: 300 })
  })

  test('a column that cannot be named hides rows and values, and says why', () => {
    const [odd, plain] = [column('a{b}'), column('b')]
    const filter = {
      op: 'or',
      operands: [
        { op: 'is null', column: odd },
        { op: 'is null', column: plain },
      ],
    }
    expect(filterSql(dialect, filter)).toMatch(/^\(FALSE OR .b. IS NULL\)$/)
    expect(whyFilterIsStricter(dialect, filter)).toContain('a{b}')
    expect(maskSql(dialect, { type: 'hash' }, odd)).toBe(maskSql(dialect, { type: 'nullify' }, odd))
    expect(whyMaskIsStricter(dialect, { type: 'hash' }, odd)).toContain('a{b}')
    expect(whyMaskIsStricter(dialect, { type: 'hash' }, plain)).toBeUndefined()
  })
})
