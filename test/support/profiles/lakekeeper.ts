import { randomUUID } from 'node:crypto'
import { drops } from './lakekeeper/drops.ts'
import { collatedNames } from './lakekeeper/names.ts'
import { pages } from './lakekeeper/pages.ts'
import { storedStaging } from './lakekeeper/staging.ts'
import { inS3, storageAccess } from './lakekeeper/storage.ts'
import { createProfile, edited, refusal } from './profile.ts'

const BASE = '/catalog'
const WAREHOUSE = 'demo'

/** Lakekeeper with one warehouse. Its `management` does what Lakekeeper's management API would. */
export function lakekeeper() {
  const warehouse = { id: randomUUID(), isActive: true, dropsSoftly: false, staged: new Map() }
  const { layer: dropping, ...unlisted } = drops(warehouse)
  const profile = createProfile({
    base: BASE,
    prefix: warehouse.id,
    settings: { warehouse: WAREHOUSE },
    layers: [
      oneWarehouse(warehouse),
      pages,
      collatedNames,
      storageAccess(warehouse, BASE),
      takenNameIsNotFound,
      storedStaging(warehouse),
      dropping,
      inS3,
    ],
  })
  profile.management = {
    ...unlisted,
    setActive: (isActive) => Object.assign(warehouse, { isActive }),
    setSoftDeletion: (dropsSoftly) => Object.assign(warehouse, { dropsSoftly }),
    /** Deletes the warehouse and makes an empty one of the same name. */
    makeAgain() {
      warehouse.id = randomUUID()
      profile.prefix = warehouse.id
      profile.namespaces.clear()
    },
  }
  return profile
}

const noWarehouse = () => refusal(404, 'NoSuchWarehouseException', 'The warehouse does not exist')

const oneWarehouse = (warehouse) => async (call, next) => {
  if (call.operation === 'getConfig') {
    if (!call.query.warehouse) return refusal(400, 'GetConfigNoWarehouseProvided', 'No warehouse specified')
    if (call.query.warehouse !== WAREHOUSE) return noWarehouse()
    return edited(await next(call), ({ endpoints }) => ({
      defaults: { prefix: warehouse.id, 'rest-page-size': '100' },
      overrides: { uri: `http://${call.headers.host}${BASE}` },
      endpoints: [
        ...endpoints.filter((endpoint) => endpoint.includes('{prefix}')),
        'GET /v1/{prefix}/namespaces/{namespace}/tables/{table}/credentials',
      ],
    }))
  }
  if (!call.path.includes(warehouse.id)) return noWarehouse()
  return warehouse.isActive ? next(call) : whileDeactivated(call)
}

/** A deactivated warehouse looks empty, though nothing in it is gone. */
function whileDeactivated({ operation, name }) {
  if (operation === 'listNamespaces') return { status: 200, body: { namespaces: [] } }
  if (operation === 'listTables' || operation === 'listViews')
    return { status: 200, body: { identifiers: [] } }
  if (operation === 'loadView') return refusal(404, 'NoSuchViewException', 'View not found')
  return name ? refusal(404, 'NoSuchTableException', 'Table not found') : noWarehouse()
}

async function takenNameIsNotFound(call, next) {
  const answer = await next(call)
  return call.operation?.startsWith('rename') && answer.status === 409
    ? refusal(404, 'NoSuchTableException', 'Table not found, or the destination is taken')
    : answer
}
