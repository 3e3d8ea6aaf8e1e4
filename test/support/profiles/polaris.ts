import { createProfile, edited, refusal } from './profile.ts'

const REALM = 'production'
const WAREHOUSE = 'analytics'

/** Polaris in production: every request names its realm, and the catalog's name is a prefix that it imposes. */
export const polaris = () =>
  createProfile({
    base: '/api/catalog',
    prefix: WAREHOUSE,
    settings: { warehouse: WAREHOUSE, headers: { 'Polaris-Realm': REALM } },
    layers: [needsRealm, imposesPrefix],
  })

const needsRealm = (call, next) =>
  call.headers['polaris-realm'] === REALM
    ? next(call)
    : refusal(404, 'MissingOrInvalidRealm', 'Missing or invalid realm')

async function imposesPrefix(call, next) {
  if (call.operation !== 'getConfig') return next(call)
  if (call.query.warehouse !== WAREHOUSE) return refusal(404, 'NotFoundException', 'Unable to find warehouse')
  return edited(await next(call), (config) => ({ ...config, overrides: { prefix: WAREHOUSE } }))
}
