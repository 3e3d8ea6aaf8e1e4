import fc from 'fast-check'
import { expect, test } from 'vitest'
import { Compactor } from '../../src/cluster/compact.ts'
import { newTable } from '../../src/policy/table/tables.ts'

const column = fc.record({
  id: fc.nat(3),
  name: fc.oneof(fc.string({ unit: 'binary' }), fc.constantFrom('', 'a\0b', 'email')),
  required: fc.boolean(),
  type: fc.constantFrom(
    'long',
    'decimal(12, 2)',
    { type: 'list', element: 'int' },
    { type: 'list', element: 'long' },
  ),
})

test('a record reads the same once it is compacted, and so does a copy of it', () => {
  const compactor = new Compactor()
  fc.assert(
    fc.property(fc.array(column, { maxLength: 4 }), (columns) => {
      const facts = { uuid: 'u', location: 's3://b/t', columns, formerColumns: [] }
      const table = { ...newTable({ kind: 'table', name: ['lake', 'a', 't'], ...facts }), revision: 1 }
      const compact = compactor.table(table)
      expect([compact, { ...compact }]).toEqual([table, table])
    }),
  )
})
