// A table with fields inside its columns, for tests of what reports say about tags and paths.
import { ok } from './client.ts'
import { column, renamed, toSchema } from './schema.ts'

const struct = (...fields) => ({ type: 'struct', fields })

export const CUSTOMERS = [
  column(1, 'id', 'long'),
  column(2, 'email'),
  column(3, 'region'),
  column(
    4,
    'customer',
    struct(column(7, 'name'), column(8, 'address', struct(column(9, 'street'), column(10, 'zip', 'int')))),
  ),
  column(5, 'items', {
    type: 'list',
    'element-id': 11,
    element: struct(column(12, 'sku')),
    'element-required': false,
  }),
  column(6, 'phones', {
    type: 'map',
    'key-id': 13,
    key: 'string',
    'value-id': 14,
    value: 'string',
    'value-required': false,
  }),
]

/** `NS.t` with `CUSTOMERS`, which analysts may read. Restrictions made by `restrict` are for analysts alone. */
export async function customersIn(lab) {
  const ns = await lab.namespace()
  const [name, namespace, table] = [`${ns}.t`, `lake.${ns}`, `lake.${ns}.t`]
  await ok(lab.etl.create(name, { columns: CUSTOMERS }))
  const allow = await lab.rule({ allow: 'select', table, to: 'group:analysts' })
  const [{ id }] = (await ok(lab.admin.api('GET', `/tables?name=${table}`))).body.items
  return {
    ns,
    name,
    namespace,
    table,
    id,
    allow,
    restrict: (rule) => lab.rule({ to: 'group:analysts', ...(!rule.namespace && { table }), ...rule }),
    label: (labels) => ok(lab.admin.api('PATCH', `/tables/${id}`, labels)),
    /** Renames top-level columns through the proxy, keeping the ids that the catalog gave. */
    async renameColumns(names) {
      const [{ fields }] = (await ok(lab.direct.load(name))).body.metadata.schemas
      await ok(lab.etl.commit(name, toSchema(renamed(names, fields))))
    },
  }
}
