// Every scenario under test/scenarios is asked through every door, and each must give the written answer.
import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { parseAllDocuments } from 'yaml'
import { RangerPlugin } from '../../peers/ranger-plugin.ts'
import { COLUMNS, namespacePath, ok, tablePath } from '../support/client.ts'
import { SteppedEngine, TRINO } from '../support/engine.ts'
import { PEOPLE, useLab } from '../support/lab.ts'
import { opaClient, tableAt } from '../support/opa.ts'
import { column, NESTED, renamed, renamedById, toSchema } from '../support/schema.ts'
import { patch } from '../support/tagged.ts'

const FOLDER = join(import.meta.dirname, '../scenarios')

const scenarios = readdirSync(FOLDER).flatMap((file) =>
  parseAllDocuments(readFileSync(join(FOLDER, file), 'utf8')).map((document) => document.toJS()),
)
// Its polls are not confirmations that renames wait for.
const RANGER = {
  ...TRINO,
  name: 'ranger',
  identity: undefined,
  ephemeral: true,
  liveFor: '1ms',
  pollHold: '1ms',
}
const lab = useLab({ engines: [{ ...TRINO, kind: 'opa' }, RANGER] })
const opa = opaClient(lab)
const admin = async (...request) => (await ok(lab.admin.api(...request))).body

let ranger: RangerPlugin
beforeAll(async () => {
  ranger = await RangerPlugin.start()
})
afterAll(() => ranger.stop())

/** What a door showed, in the scenarios' words. */
function reading({ masked, filters, withheld }) {
  const limits = Object.entries({ masked, filters, withheld }).filter(
    ([, limit]) => (limit.length ?? limit) > 0,
  )
  return limits.length > 0 ? Object.fromEntries(limits) : 'raw'
}

/** Reports name a masked field by its path, and engines by its column. */
const readingOf = ({ masks, filters, hiddenColumns }) =>
  reading({
    masked: masks.map(({ column }) => column.split('.')[0]),
    filters: filters.length,
    withheld: hiddenColumns,
  })

async function throughExplain(user, name, via) {
  const answer = await admin('POST', '/explain', { user, table: `lake.${name}`, via })
  return answer.allowed ? readingOf(answer) : answer.visible ? 'listed' : 'hidden'
}

async function throughAuth(user, name) {
  const { status, body } = await lab[user].post(`${tablePath(name)}/auth`, { select: [] })
  if (status !== 200) return { 403: 'listed', 404: 'hidden' }[status]
  const withheld = body.holdfast.fields.filter(({ denied }) => denied).map((field) => field.name)
  const masked = Object.keys(body.columnMasking).filter((column) => !withheld.includes(column))
  return reading({ masked, filters: body.filter.length, withheld })
}

async function throughOpa(user, name, columns) {
  if (!(await opa.may(user, 'FilterTables', tableAt(name)))) return 'hidden'
  if (!(await opa.may(user, 'SelectFromColumns', tableAt(name, { columns: [] })))) return 'listed'
  const filterResources = [tableAt(name, { columns })]
  const shown = await opa.result('batch', user, { operation: 'FilterColumns', filterResources })
  const withheld = columns.filter((_, index) => !shown.includes(index))
  return reading({
    masked: Object.keys(await opa.masks(user, name, columns)).filter((each) => !withheld.includes(each)),
    filters: (await opa.filters(user, name)).length,
    withheld,
  })
}

async function throughRanger(user, name, columns) {
  const [schema, table] = name.split('.')
  const ask = (kind, access, more = [{}]) =>
    ranger.ask(
      more.map((each) => ({
        kind,
        user,
        groups: PEOPLE[user],
        access,
        resource: { catalog: 'iceberg', schema, table, ...each },
      })),
    )
  if (!(await ask('access', '_any'))[0].allowed) return 'hidden'
  if (!(await ask('access', 'select'))[0].allowed) return 'listed'
  const each = columns.map((column) => ({ column }))
  const [shown, masks] = [await ask('access', 'select', each), await ask('mask', 'select', each)]
  return reading({
    masked: columns.filter((_, index) => shown[index].allowed && masks[index].mask),
    filters: (await ask('filter', 'select'))[0].filter?.split(' AND ').length ?? 0,
    withheld: columns.filter((_, index) => !shown[index].allowed),
  })
}

async function throughAccess(query, name) {
  const item = (await admin('GET', `/access?limit=1000&${query}`)).items.find(
    ({ table }) => table === `lake.${name}`,
  )
  return item && { reads: readingOf(item), rawAccess: item.rawAccess }
}

test.each(scenarios)('$about', async (written) => {
  const ns = await lab.namespace()
  const firstSchema = written.nested ? NESTED : COLUMNS
  for (const table of written.tables) await ok(lab.direct.create(`${ns}.${table}`, { columns: firstSchema }))
  const {
    roles = {},
    attributes = {},
    rules,
    before = [],
    steps = [],
  } = JSON.parse(JSON.stringify(written).replaceAll('NS', ns))
  for (const table of written.tables) await ok(lab.etl.load(`${ns}.${table}`))
  const schemas = {}
  const alter = (table, edit) => {
    schemas[table] = edit(schemas[table] ?? firstSchema)
    return lab.etl.commit(`${ns}.${table}`, toSchema(schemas[table]))
  }
  const take = ({ rename, create, table, renameColumns, renameFields, addColumn, labels }, index) => {
    if (labels) return patch(lab, `${ns}.${table}`, labels)
    if (renameFields) return alter(table, (fields) => renamedById(renameFields, fields))
    if (rename) return lab.etl.rename(...rename.map((each) => `${ns}.${each}`))
    if (renameColumns) return alter(table, (fields) => renamed(renameColumns, fields))
    if (addColumn) return alter(table, (fields) => [...fields, column(COLUMNS.length + 1 + index, addColumn)])
    return lab.etl.create(`${ns}.${create}`, { columns: firstSchema })
  }
  for (const [index, step] of before.entries()) await ok(take(step, index))
  await admin('POST', `/policy/apply?source=${ns}`, {
    roles,
    attributes,
    rules: rules.map((rule, n) => ({ id: `${ns}-${n}`, ...rule })),
  })
  for (const [index, step] of steps.entries()) await ok(take(step, before.length + index))

  const { text } = await ok(new SteppedEngine(lab.url, RANGER).poll())
  expect(await ranger.load(text)).toBeGreaterThan(0)
  const denied = written.deniedInRanger ?? []
  for (const table of Object.keys(written.expect)) {
    const findings = await lab.findings('rules_made_stricter', `${ns}.${table} is denied to everyone`)
    expect(findings, table).toHaveLength(Number(denied.includes(table)))
  }

  for (const [table, people] of Object.entries(written.expect)) {
    for (const [user, wanted] of Object.entries(people)) {
      const name = `${ns}.${table}`
      const columns = (schemas[table] ?? firstSchema).map((each) => each.name)
      const { catalog = wanted, engine = wanted } = wanted
      const best = [catalog, engine].find((each) => each !== 'hidden' && each !== 'listed')
      const access = best && { reads: best, rawAccess: catalog === 'raw' }
      const { body: list } = await lab[user].get(`${namespacePath(ns)}/tables`)
      expect(
        {
          load: (await lab[user].load(name)).error?.reason ?? 'raw',
          list: list.identifiers?.some((each) => each.name === table) ?? false,
          auth: await throughAuth(user, name),
          opa: await throughOpa(user, name, columns),
          ranger: await throughRanger(user, name, columns),
          explain: [await throughExplain(user, name, 'catalog'), await throughExplain(user, name, 'engine')],
          accessOfSubject: await throughAccess(`subject=user:${user}`, name),
          accessToTable: await throughAccess(`subject=user:${user}&table=lake.${name}`, name),
        },
        `${user} on ${table}`,
      ).toEqual({
        load: { raw: 'raw', listed: 'forbidden', hidden: 'no_such_table' }[catalog] ?? 'restricted_table',
        list: catalog !== 'hidden',
        auth: catalog,
        opa: engine,
        ranger: denied.includes(table) ? 'hidden' : engine,
        explain: [catalog, engine],
        accessOfSubject: access,
        accessToTable: access,
      })
    }
  }

  for (const [table, people] of Object.entries(written.formerNames ?? {})) {
    for (const [user, names] of Object.entries(people)) {
      for (const [former, wanted] of Object.entries(names)) {
        const name = `${ns}.${table}`
        const limited = wanted === 'raw' ? wanted : { [wanted]: [former] }
        const explained = await admin('POST', '/explain', { user, table: `lake.${name}`, column: former })
        // It gives a masked field its present path.
        if (written.nested) explained.masks = explained.masks.map(() => ({ column: former }))
        expect(
          {
            opa: await throughOpa(user, name, [former]),
            ranger: await throughRanger(user, name, [former]),
            explain: explained.allowed ? readingOf(explained) : { withheld: [former] },
            auth: (await lab[user].post(`${tablePath(name)}/auth`, { select: [former] })).status,
          },
          `${user} on ${former} of ${table}`,
        ).toEqual({
          opa: limited,
          ranger: limited,
          explain: limited,
          auth: wanted === 'withheld' ? 403 : 200,
        })
      }
    }
  }
})
