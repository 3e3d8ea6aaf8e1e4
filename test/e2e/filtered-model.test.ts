// Random tables under random rules give what a naive model gives. PROPERTY_RUNS and PROPERTY_SEED choose the seeds.
import { stringify } from 'lossless-json'
import { expect, test } from 'vitest'
import { ok } from '../support/client.ts'
import { boundText } from '../support/filtered-formats.ts'
import { useFilteredLab } from '../support/filtered-lab.ts'
import { openTable } from '../support/filtered-reader.ts'
import { randomPredicate, randomReader } from '../support/filtered-rules.ts'
import { allFields, isPrimitive, isRepeated, RandomTable, valueAt } from '../support/filtered-tables.ts'
import { propertyRuns } from '../support/random.ts'
import { dice, order } from '../support/random-reads.ts'

// Some rows hold these names, for `current_user`.
const USERS = ['reader0', 'reader1']
const clients = [['admin', 'platform'], ...USERS.map((user) => [user])]
const lab = useFilteredLab({
  auth: { clients: clients.map(([id, ...groups]) => ({ id, secret: `${id}-secret`, groups })) },
})
const { numRuns, seed: firstSeed } = propertyRuns(8)

test.each(Array.from({ length: numRuns }, (_, index) => firstSeed + index))(
  'each reader of random table %i gets exactly their rows, by manifests and by plans',
  async (seed) => {
    const random = dice(seed)
    const table = await new RandomTable(lab.writer, `${await lab.namespace()}.random`, random).build()
    const snapshots = [...table.snapshots.keys()]

    for (const user of USERS) {
      const model = randomReader(random, table.schema, user)
      const about = [...table.history, JSON.stringify(model.rules), JSON.stringify(model.attributes)].join(
        '\n',
      )
      await ok(lab.admin.api('PUT', `/attributes/user:${user}`, model.attributes))
      for (const rule of model.rules)
        await lab.rule({ table: `lake.${table.name}`, to: `user:${user}`, ...rule })
      const reader = await openTable(lab[user], table.name)
      reader.rowsIn = remembering(reader.rowsIn)
      expect(reader.fields.map(({ name }) => name)).toEqual(model.schema.fields.map(({ name }) => name))

      for (const snapshot of new Set([snapshots.at(-1), random.pick(snapshots)])) {
        const expected = model.sees(table.rowsAt(snapshot))
        // Plans go first, while only the source's statistics can tell which files they need.
        for (let left = 3; left > 0; left--) {
          const { filter, test: passes } = randomPredicate(random, model.schema, expected)
          const planned = await reader.plannedRows({ 'snapshot-id': BigInt(snapshot), filter })
          const isPlanned = (row) => planned.some(({ id }) => id === row.id)
          const needed = expected.filter((row) => passes(row) === true || isPlanned(row))
          expect(planned, `${about}\n${stringify(filter)}`).toEqual(needed)
        }
        expect(await reader.rows(snapshot), about).toEqual(expected)
        for (const file of await reader.listFiles(snapshot)) await checkEntry(reader, file, about)
      }
    }
  },
)

function remembering(read) {
  const known = new Map()
  return (path) => known.get(path) ?? known.set(path, read(path)).get(path)
}

/** Clients count and skip files by their entries, without opening them. */
async function checkEntry(reader, file, about) {
  const rows = await reader.rowsIn(file.file_path)
  expect(rows.length).toBeGreaterThan(0)
  expect(Number(file.record_count)).toBe(rows.length)
  expect(Number(file.file_size_in_bytes)).toBe(
    Number((await reader.send(file.file_path, { method: 'HEAD' })).headers['content-length']),
  )

  const structsOnly = (fields) =>
    fields.map((field) => ({
      ...field,
      type: isPrimitive(field) ? field.type : { fields: structsOnly(field.type.fields ?? []) },
    }))
  const columns = allFields({ fields: structsOnly(reader.fields) }).filter(
    (each) => isPrimitive(each) && !isRepeated(each),
  )
  for (const { name, steps, type, field } of columns) {
    const values = rows.map((row) => valueAt(row, steps))
    const stated = (statistic) => file[statistic]?.find(({ key }) => key === field.id)?.value
    const count = (wanted) => BigInt(values.filter((value) => value === wanted).length)
    const isPast = (bound, sign) => (value) =>
      bound && value !== null && Math.sign(order(type, value, boundText(bound, type))) === sign
    const where = `${about}\n${name}`
    expect([undefined, count(null)], where).toContain(stated('null_value_counts'))
    expect([undefined, count('NaN')], where).toContain(stated('nan_value_counts'))
    expect(values.filter(isPast(stated('lower_bounds'), -1)), where).toEqual([])
    expect(values.filter(isPast(stated('upper_bounds'), 1)), where).toEqual([])
  }
}
