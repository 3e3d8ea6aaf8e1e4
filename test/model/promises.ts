// P1 to P3, asked of a running replica. Denies are written for `carl`, masks and filters for `eve`, and both may
// read everything else, so a restriction that fails to follow shows. `ada` has only allows on single tables.
import { expect } from 'vitest'
import { ok, tablePath } from '../support/client.ts'
import { KINDS, look } from './catalog.ts'
import { checkRewrites, checkSnapshots } from './engines.ts'

export async function allowEveryone(lab) {
  await lab.rule({ allow: 'all', namespace: 'lake', to: ['user:etl', 'engine:trino'] })
  await lab.rule({ allow: 'select', namespace: 'lake', to: ['user:carl', 'user:eve'] })
  await lab.rule({ deny: 'select', namespace: 'lake', tableTags: 'secret', to: 'user:carl' })
  await lab.rule({ mask: 'hash', namespace: 'lake', columnTags: 'pii', to: 'user:eve' })
  await ok(lab.admin.api('PUT', '/attributes/user:eve', { regions: ['eu'] }))
}

/** P1 and P3, which hold at every moment. */
export async function checkSafety({ model, names, rig }, replica) {
  const checks = names.flatMap((name) => [
    ...KINDS.flatMap((kind) => checkLoads(model, rig, replica, name, kind)),
    replica.eve
      .post(`${tablePath(name)}/auth`, {})
      .then(({ status, body }) => status === 200 && checkPlan(model, name, body)),
  ])
  await Promise.all(checks)
}

/** P2, which holds whenever no change is under way. */
export async function checkAllows({ model }, { ada }) {
  for (const { name, kind } of model.present.filter(({ mustRead }) => mustRead))
    expect((await ada.load(name, kind)).error, `P2: ada cannot load ${name}`).toBeUndefined()
}

const ofKind = (table, ...kinds) => table?.restrictions.filter(({ kind }) => kinds.includes(kind)) ?? []

/** A view keeps no data of a column that it has lost, so a tag on that hides nothing. */
const hiding = (table, { fields }) =>
  table.restrictions.filter(
    ({ tag, field }) => !(tag && table.kind === 'view' && field && !fields.some(({ id }) => id === field)),
  )

function checkLoads(model, rig, { carl, eve, ada, trino, context }, name, kind) {
  const served = async (client) => {
    const found = await look(client, name, kind)
    // A table that the model has yet to see is one that is being created.
    const table = found && (model.tables.get(found.uuid) ?? { ...found, restrictions: [], wasGranted: false })
    return table && { ...table, schemas: found.schemas, restrictions: hiding(table, found) }
  }
  return [
    served(carl).then((table) => expect(ofKind(table, 'deny'), `P1: carl loaded ${name}`).toEqual([])),
    served(eve).then((table) =>
      expect(ofKind(table, 'mask', 'filter'), `P1: eve loaded ${name}`).toEqual([]),
    ),
    served(ada).then((table) => expect(table?.wasGranted, `P3: ada loaded ${name}`).not.toBe(false)),
    served(trino).then((table) => {
      if (table?.kind === 'table') checkSnapshots(context.ledger.snapshot, table, name)
      return table && rig.checkEngine(table, name)
    }),
  ]
}

function checkPlan(model, name, { filter, columnMasking, holdfast }) {
  const restrictions = ofKind(model.tables.get(holdfast.tableUuid), 'mask', 'filter')
  checkRewrites({ restrictions, fields: holdfast.fields }, name, Object.keys(columnMasking ?? {}), filter)
}
