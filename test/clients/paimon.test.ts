import { beforeAll, describe, expect, test } from 'vitest'
import { paimonJava, paimonPython } from '../../peers/paimon.ts'
import { ok } from '../support/client.ts'
import { useLab } from '../support/lab.ts'
import {
  applyNestedRules,
  NESTED_COLUMNS,
  randomNestedReaders,
  randomNestedRows,
} from '../support/random-fields.ts'
import {
  ALL_COLUMNS,
  applyRules,
  planEngines,
  randomReaders,
  randomRows,
  tidy,
} from '../support/random-reads.ts'
import { pythonScript, runJob } from '../support/run-job.ts'

const columns = ALL_COLUMNS.filter(({ type }) => !['time', 'uuid', 'binary'].includes(type))
const rows = randomRows('paimon rows', 60, columns)
const readers = randomReaders('paimon', 200, { columns, prefixesOnly: (isNegated) => isNegated })
const nestedReaders = randomNestedReaders('paimon nested', 60)
const lab = useLab(planEngines([...readers, ...nestedReaders, { user: 'denied' }, { user: 'stranger' }]))

// Paimon is told nothing about a field, so a struct stands for lists and maps too.
const structColumns = NESTED_COLUMNS.filter(({ type }) => typeof type === 'string' || type.type === 'struct')

/** Paimon has no named masks, and constants only of text. */
function inPaimon(mask) {
  const { spec, column } = mask
  const isSayable = typeof spec === 'object' && (!('constant' in spec) || column.type === 'string')
  return isSayable ? mask : { apply: () => null }
}

let namespace = ''
beforeAll(async () => {
  namespace = await lab.namespace()
  await ok(lab.direct.create(`${namespace}.t`, { columns }))
  await applyRules(lab, `${namespace}.t`, readers)
  await lab.rule({ allow: 'select', table: `lake.${namespace}.t`, columns: 'id', to: 'user:denied' })
  await ok(lab.direct.create(`${namespace}.nested`, { columns: structColumns }))
  await applyNestedRules(lab, `${namespace}.nested`, nestedReaders)
})

describe.each([
  ['pypaimon', async () => [await paimonPython(), pythonScript('paimon_read.py')]],
  ["Paimon's Java client", paimonJava],
])('%s', (_, command) => {
  let results = []
  beforeAll(async () => {
    const tokens = ['denied', 'stranger', ...readers.map(({ user }) => user)].map((user) => lab[user].token)
    results = await runJob(await command(), { url: lab.url, namespace, table: 't', columns, rows, tokens })
  })

  test('shows what a naive model shows, on random rules and rows', () => {
    for (const [index, reader] of readers.entries()) {
      expect(tidy(results[index + 2], columns), reader.about).toEqual(
        tidy(reader.sees(rows, inPaimon), columns),
      )
    }
    const partial = results.slice(2).filter((shown) => shown.length > 0 && shown.length < rows.length)
    expect(partial.length).toBeGreaterThan(readers.length / 2)
  })

  test('gives NULL for a column with a masked field, and no row by a condition on a field', async () => {
    const rows = randomNestedRows('paimon nested rows', 30)
    const tokens = nestedReaders.map(({ user }) => lab[user].token)
    const job = { url: lab.url, namespace, table: 'nested', columns: structColumns, rows, tokens }
    const shown = await runJob(await command(), job)
    for (const [index, { masks, filter, shows, about }] of nestedReaders.entries()) {
      const isMasked = masks.some(({ field }) => field.path[0] === 'customer')
      const allowed = rows
        .filter(shows)
        .map(({ id, region, customer }) => ({ id, region, customer: isMasked ? null : customer }))
      if (!filter.text.includes('customer.')) expect(shown[index], about).toEqual(allowed)
      else if (!filter.text.includes('region')) expect(shown[index], about).toEqual([])
      else expect(allowed, about).toEqual(expect.arrayContaining(shown[index]))
    }
    expect(shown.filter((each) => each.length > 0).length).toBeGreaterThan(3)
  })

  test('understands a denied column and a hidden table', () => {
    expect(results[0]).toMatch(/^ForbiddenException: .*may not select name, note/)
    expect(results[1]).toMatch(/^NoSuchResourceException: /)
  })
})
