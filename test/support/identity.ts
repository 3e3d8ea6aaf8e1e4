import { afterAll } from 'vitest'
import { startReferenceCatalog } from '../../peers/reference-catalog.ts'
import { identifier, namespacePath, ok } from './client.ts'
import { useLab } from './lab.ts'

/** A lab in front of a reference catalog that no other test file uses. */
export function useOwnCatalog(settings = {}) {
  const own = {}
  afterAll(() => own.catalog?.stop())
  return useLab(async () => {
    own.catalog = await startReferenceCatalog()
    return { ...settings, upstream: own.catalog.url }
  })
}

/** Every record at `namespace.table`, tombstones included. */
export async function recordsAt(lab, name, catalog = 'lake') {
  const query = new URLSearchParams({ state: 'all', name: `${catalog}.${name}` })
  return (await ok(lab.admin.api('GET', `/tables?${query}`))).body.items
}

export const recordAt = async (lab, name, catalog = 'lake') =>
  (await recordsAt(lab, name, catalog)).find(({ state }) => state !== 'deleted')

export const recordById = async (lab, id) => (await ok(lab.admin.api('GET', `/tables/${id}`))).body

export const adopt = (lab, id, name, more = {}) =>
  lab.admin.api('POST', `/tables/${id}/adopt`, { as: `lake.${name}`, ...more })

export const release = (lab, id) => lab.admin.api('POST', `/tables/${id}/release`)

export const reconcile = async (lab, body = undefined) =>
  (await ok(lab.admin.api('POST', '/catalogs/lake/reconcile', body))).body

/** For each client, the reason why Holdfast refused its load, or else the status. */
export async function loads(name, ...clients) {
  const outcomes = []
  for (const client of clients) {
    const { error, status } = await client.load(name)
    outcomes.push(error?.reason ?? status)
  }
  return outcomes
}

/** What someone with their own route to the catalog can do. */
export function outside({ direct }) {
  const rename = (from, to, kind = 'table') => ok(direct.rename(from, to, { kind }))
  const metadataOf = async (name) => (await ok(direct.load(name))).body['metadata-location']
  const register = (name, location) => {
    const { namespace, name: table } = identifier(name)
    return ok(
      direct.post(`${namespacePath(namespace)}/register`, { name: table, 'metadata-location': location }),
    )
  }
  /** `edit` maps the current fields to new ones. */
  const alter = async (name, edit) => {
    const { metadata } = (await ok(direct.load(name))).body
    const { fields } = metadata.schemas.find(
      (schema) => schema['schema-id'] === metadata['current-schema-id'],
    )
    const schema = { type: 'struct', fields: edit(fields, metadata['last-column-id'] + 1) }
    await ok(
      direct.commit(name, [
        { action: 'add-schema', schema },
        { action: 'set-current-schema', 'schema-id': -1 },
      ]),
    )
  }
  return {
    rename,
    metadataOf,
    register,
    async replace(name) {
      await ok(direct.drop(name))
      await ok(direct.create(name))
    },
    async swap(a, b) {
      await rename(a, `${a}_tmp`)
      await rename(b, a)
      await rename(`${a}_tmp`, b)
    },
    renameColumn: (name, from, to) =>
      alter(name, (fields) => fields.map((field) => (field.name === from ? { ...field, name: to } : field))),
    dropColumn: (name, column) => alter(name, (fields) => fields.filter((field) => field.name !== column)),
    addColumn: (name, column) =>
      alter(name, (fields, id) => [...fields, { id, name: column, type: 'string', required: false }]),
  }
}
