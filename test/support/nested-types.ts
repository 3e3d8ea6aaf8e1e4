// Nested Iceberg types, written without their ids.
export const struct = (fields) => ({ type: 'struct', fields })
export const list = (element) => ({ type: 'list', element })
export const map = (key, value) => ({ type: 'map', key, value })

/** A schema's columns from types by name. */
export function columnsOf(types) {
  let lastId = 0
  const fieldsOf = (byName) =>
    Object.entries(byName).map(([name, type]) => ({
      id: ++lastId,
      name,
      required: false,
      type: numbered(type),
    }))
  const member = (name, type) => ({ [`${name}-id`]: ++lastId, [name]: numbered(type) })
  const numbered = (type) => {
    if (typeof type === 'string') return type
    if (type.type === 'struct') return struct(fieldsOf(type.fields))
    if (type.type === 'list')
      return { type: 'list', ...member('element', type.element), 'element-required': false }
    return {
      type: 'map',
      ...member('key', type.key),
      ...member('value', type.value),
      'value-required': false,
    }
  }
  return fieldsOf(types)
}
