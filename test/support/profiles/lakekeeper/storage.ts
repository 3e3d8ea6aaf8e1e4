import { randomUUID } from 'node:crypto'
import { inject } from 'vitest'
import { edited, refusal } from '../profile.ts'
import { keyOf } from './staging.ts'

export const BUCKET = 's3://lakekeeper'
export const STORE = 'https://s3.us-east-1.amazonaws.com'

const SIGNER = /^\/v1\/signer\/[^/]+\/tabular-id\/([^/]+)\/v1\/aws\/s3\/sign$/

const replaced = (body, from, to) => body && JSON.parse(JSON.stringify(body).replaceAll(from, to))

/** Shows the reference catalog's folder as a bucket, where a table's default location is a new uuid. */
export async function inS3(call, next) {
  const { warehouse } = inject('services')
  const isCreate = call.operation === 'createTable' || call.operation === 'createView'
  const body = isCreate
    ? { ...call.body, location: call.body.location ?? `${BUCKET}/${randomUUID()}` }
    : call.body
  const answer = await next({ ...call, body: replaced(body, BUCKET, warehouse) })
  return { ...answer, body: replaced(answer.body, warehouse, BUCKET) }
}

/** A signer for each table's uuid, and a credentials route. Both serve staged tables too. */
export function storageAccess(warehouse, base) {
  const committed = new Map()

  function sign(uuid, { uri }) {
    const staged = [...warehouse.staged.values()].find((metadata) => metadata['table-uuid'] === uuid)
    const location = staged?.location ?? committed.get(uuid)
    return location && uri.startsWith(`${location.replace('s3:/', STORE)}/`)
      ? { status: 200, body: { uri, headers: { Authorization: [`AWS4-HMAC-SHA256 Signature=${uuid}`] } } }
      : refusal(400, 'RequestUriMismatch', 'The request is not for the location of that table')
  }

  function access({ headers, namespace, name }, { location, 'table-uuid': uuid }) {
    const uri = `http://${headers.host}${base}`
    if (headers['x-iceberg-access-delegation'] === 'remote-signing') {
      const endpoint = `v1/signer/${warehouse.id}/tabular-id/${uuid}/v1/aws/s3/sign`
      return {
        config: { 's3.remote-signing-enabled': 'true', 's3.signer.uri': uri, 's3.signer.endpoint': endpoint },
      }
    }
    const keys = { 's3.access-key-id': 'session', 's3.secret-access-key': `secret-of-${uuid}` }
    const refresh = `${uri}/v1/${warehouse.id}/namespaces/${namespace.join('%1F')}/tables/${name}/credentials`
    const config = { ...keys, 'client.refresh-credentials-endpoint': refresh }
    return { config: keys, 'storage-credentials': [{ prefix: location, config }] }
  }

  return async (call, next) => {
    const [, signingFor] = SIGNER.exec(call.path) ?? []
    if (signingFor) return sign(signingFor, call.body)
    if (call.operation === 'loadCredentials') {
      const staged = warehouse.staged.get(keyOf(call))
      const table = staged
        ? { status: 200, body: { metadata: staged } }
        : await next({ ...call, operation: 'loadTable' })
      return edited(table, ({ metadata }) => ({
        'storage-credentials': access(call, metadata)['storage-credentials'] ?? [],
      }))
    }
    const answer = await next(call)
    const metadata = answer.body?.metadata
    if (!metadata?.['table-uuid']) return answer
    if (!call.body?.['stage-create']) committed.set(metadata['table-uuid'], metadata.location)
    if (call.operation === 'updateTable') return answer
    return edited(answer, (body) => ({
      ...body,
      ...access({ ...call, name: call.name ?? call.body.name }, metadata),
    }))
  }
}
