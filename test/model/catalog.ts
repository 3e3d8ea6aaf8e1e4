// What a client is shown at a name, in the same shape for tables and views.
import { nodesOf } from '../support/nested-schemas.ts'

export const KINDS = ['table', 'view']

export function currentFields(metadata) {
  const version = metadata.versions?.find((each) => each['version-id'] === metadata['current-version-id'])
  const id = version ? version['schema-id'] : metadata['current-schema-id']
  return metadata.schemas.find((schema) => schema['schema-id'] === id).fields
}

/** Undefined unless the load succeeds. A view's field ids are only positions, so its columns go by name. */
export async function look(client, name, kind) {
  const { metadata } = (await client.load(name, kind)).body
  if (!metadata) return undefined
  const fields = currentFields(metadata).map((field) =>
    kind === 'view' ? { ...field, id: field.name } : field,
  )
  return {
    uuid: metadata[`${kind}-uuid`],
    kind,
    name,
    fields,
    schemas: metadata.schemas.map((each) => each.fields),
  }
}

/** The columns, and the fields inside them under their paths. `root` is the id of a field's column. */
export const withNested = (fields) =>
  nodesOf(fields).map(({ id, paths: [name], type, parents: [root] }) => ({ id, name, type, root }))
