// What Spark cannot write: equality deletes, default values, and the types uuid, time and fixed.
import { columnsOf } from '../../support/nested-types.ts'

const TYPES = {
  id: 'long',
  region: 'string',
  email: 'string',
  device: 'uuid',
  opens: 'time',
  digest: 'fixed[3]',
}
const DEFAULTS = [
  { add: 'plan', type: 'string', default: "it's free" },
  { add: 'since', type: 'date', default: '1969-07-20' },
  { add: 'fee', type: 'decimal(9, 2)', default: '1.50' },
]

const inTurn = (id, ...values) => values[id % values.length]
const device = (id) => ({
  id,
  region: inTurn(id, 'eu', 'us'),
  email: inTurn(id, `${id}@example.com`, null, '😀'),
  device: inTurn(id, 'f79c3e09-677c-4bbd-a479-3f349cb785e7', '00000000-0000-0000-0000-000000000001', null),
  opens: inTurn(id, '00:00:00', '23:59:59.999999', '09:30:00', null, '12:00:00.5'),
  digest: inTurn(id, '00ff80', null, 'ffffff', '616263', '000000'),
})
const devices = (first, count) => Array.from({ length: count }, (_, index) => device(first + index))

/** In format 3 the older rows get their new columns from defaults. In format 2 the same values are written out. */
export async function writeDevices(writer, table, format) {
  const addColumns = (changes) => writer.alter(table, ...changes)
  const defaults = Object.fromEntries(DEFAULTS.map((change) => [change.add, change.default]))
  await writer.create(table, { fields: columnsOf(TYPES), partitionBy: [{ column: 'region' }], format })
  if (format === 2) await addColumns(DEFAULTS.map(({ add, type }) => ({ add, type })))
  await writer.append(
    table,
    devices(0, 20).map((row) => (format === 2 ? { ...row, ...defaults } : row)),
  )
  if (format === 3) await addColumns(DEFAULTS)
  await writer.deleteEqual(table, ['id'], [device(4), device(7), device(22)])
  await writer.deleteEqual(table, ['email'], [{ region: 'eu', email: null }])
  // Row 22 comes after its delete, so it stays.
  await writer.append(
    table,
    devices(20, 8).map((row) => ({
      ...row,
      plan: inTurn(row.id, 'paid', null, 'trial'),
      since: null,
      fee: '9.99',
    })),
  )
}
