import { COLUMNS } from './client.ts'

/** `COLUMNS` with new names, by old name. `null` drops a column. */
export const renamed = (names, columns = COLUMNS) =>
  columns.flatMap((column) =>
    names[column.name] === null ? [] : [{ ...column, name: names[column.name] ?? column.name }],
  )

export const column = (id, name, type = 'string') => ({ id, name, type, required: false })

export const addSchema = (fields, id = 99) => ({
  action: 'add-schema',
  schema: { type: 'struct', 'schema-id': id, fields },
})

export const selectSchema = (id = -1) => ({ action: 'set-current-schema', 'schema-id': id })

/** The updates with which clients change a schema. */
export const toSchema = (fields) => [addSchema(fields), selectSchema()]

export async function columnNames(client, table) {
  const { metadata } = (await client.load(table)).body
  const current = metadata.schemas.find((schema) => schema['schema-id'] === metadata['current-schema-id'])
  return current.fields.map(({ name }) => name)
}

export const appendOf = (manifestList) => ({
  action: 'add-snapshot',
  snapshot: {
    'snapshot-id': 1,
    'sequence-number': 1,
    'timestamp-ms': Date.now(),
    'manifest-list': manifestList,
    summary: { operation: 'append' },
  },
})

export const struct = (...fields) => ({ type: 'struct', fields })

/** A struct in a struct, and one each in a list and a map. The ids are those that a catalog would give. */
export const NESTED = [
  column(1, 'id', 'long'),
  column(
    2,
    'customer',
    struct(column(5, 'name'), column(6, 'address', struct(column(7, 'street'), column(8, 'country')))),
  ),
  column(3, 'items', {
    type: 'list',
    'element-id': 9,
    'element-required': false,
    element: struct(column(10, 'sku'), column(11, 'note')),
  }),
  column(4, 'phones', {
    type: 'map',
    'key-id': 12,
    key: 'string',
    'value-id': 13,
    'value-required': false,
    value: struct(column(14, 'number'), column(15, 'kind')),
  }),
]

/** A schema with new names at any depth, by field id. `null` drops a field. */
export function renamedById(names, fields = NESTED) {
  const edit = (list) =>
    list
      .filter(({ id }) => names[id] !== null)
      .map((each) => ({ ...each, name: names[each.id] ?? each.name }))
  return edit(JSON.parse(JSON.stringify(fields), (key, value) => (key === 'fields' ? edit(value) : value)))
}
