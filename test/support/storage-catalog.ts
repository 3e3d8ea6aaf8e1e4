// The reference catalog keeps tables in S3, but neither vends scoped credentials nor signs. This adds both,
// against a real store. Its signer signs whatever it is asked, so any limit on a signature is Holdfast's.
import { Hash } from '@smithy/hash-node'
import { SignatureV4 } from '@smithy/signature-v4'
import { NO_CLOUD, REGION, startMinio } from '../../peers/minio.ts'
import { startReferenceCatalog } from '../../peers/reference-catalog.ts'
import { startRelay } from './relay.ts'

const BUCKET = 'lake'

export async function startStorageCatalog() {
  Object.assign(process.env, NO_CLOUD)
  const store = await startMinio()
  const sign = (request) => signFor(store, request)
  await send(store, { method: 'PUT', uri: `${store.url}/${BUCKET}` })
  const reach = {
    's3.endpoint': store.url,
    's3.path-style-access': 'true',
    's3.region': REGION,
    'client.region': REGION,
  }
  const catalog = await startReferenceCatalog({
    warehouse: `s3://${BUCKET}/warehouse`,
    'io-impl': 'org.apache.iceberg.aws.s3.S3FileIO',
    's3.access-key-id': store.credentials.accessKeyId,
    's3.secret-access-key': store.credentials.secretAccessKey,
    ...reach,
  })
  const relay = await startRelay(catalog.url)

  const delegation = async ({ headers, url }, { location, 'table-uuid': uuid }) => {
    if (headers['x-iceberg-access-delegation'] === 'remote-signing') {
      // As Lakekeeper advertises its signer.
      const endpoint = `v1/signer/main/tabular-id/${uuid}/v1/aws/s3/sign`
      return {
        's3.remote-signing-enabled': 'true',
        's3.signer': 'S3V4RestSigner',
        's3.signer.uri': relay.url,
        's3.signer.endpoint': endpoint,
      }
    }
    const refresh = url.includes('/tables/') && {
      'client.refresh-credentials-endpoint': `${relay.url}${url.split('?')[0]}/credentials`,
    }
    return { ...(await vend(store, location, headers.authorization)), ...refresh }
  }
  relay.on(/^(GET .*\/tables\/[^/]+|POST .*\/tables)$/, async ({ request, forward }) => {
    const answer = await forward()
    if (answer.status !== 200 || request.headers.authorization === 'Bearer service') return answer
    const config = { ...reach, ...(await delegation(request, JSON.parse(answer.body).metadata)) }
    // Spliced in as text, since parsing would round the snapshot ids.
    return {
      status: 200,
      body: answer.body.replace(/(,"config":\{[^{}]*\})?\}$/, `,"config":${JSON.stringify(config)}}`),
    }
  })
  relay.on(/^GET .*\/credentials$/, async ({ request, forward }) => {
    const { location } = JSON.parse(
      (await forward({ url: request.url.replace(/\/credentials$/, '') })).body,
    ).metadata
    const config = await vend(store, location, request.headers.authorization)
    return { status: 200, body: { 'storage-credentials': [{ prefix: location, config }] } }
  })
  relay.on(/^POST \/v1\/signer\//, async ({ request }) => {
    const { method, uri, headers } = JSON.parse(request.body)
    const given = Object.entries(headers).map(([name, values]) => [name.toLowerCase(), values.join(',')])
    const signed = await sign({
      method,
      uri,
      headers: Object.fromEntries(given.filter(([name]) => /^(x-amz-|content-md5)/.test(name))),
    })
    return {
      status: 200,
      body: {
        uri,
        headers: Object.fromEntries(Object.entries(signed).map(([name, value]) => [name, [value]])),
      },
    }
  })

  const bearer = (token) => ({ type: 'bearer', token })
  return {
    url: relay.url,
    storeUrl: store.url,
    seen: relay.seen,
    /** A lab's `catalog` settings, apart from the optional `readerAuth`. */
    settings: { url: relay.url, auth: bearer('writer'), serviceAuth: bearer('service') },
    readerAuth: bearer('reader'),
    /** The status of a request to the store under vended credentials. */
    async statusWith(config, method, file) {
      const credentials = {
        accessKeyId: config['s3.access-key-id'],
        secretAccessKey: config['s3.secret-access-key'],
        sessionToken: config['s3.session-token'],
      }
      const uri = file.replace('s3:/', store.url)
      return (await fetch(uri, { method, headers: await signFor({ credentials }, { method, uri }) })).status
    },
    stop: () => Promise.all([relay.stop(), catalog.stop(), store.stop()]),
  }
}

async function signFor({ credentials }, { method, uri, headers = {}, body = undefined, service = 's3' }) {
  const { host, hostname, protocol, pathname, searchParams } = new URL(uri)
  const signer = new SignatureV4({
    region: REGION,
    service,
    credentials,
    sha256: Hash.bind(null, 'sha256'),
    uriEscapePath: false,
  })
  const payload = body ? {} : { 'x-amz-content-sha256': 'UNSIGNED-PAYLOAD' }
  const request = {
    method,
    protocol,
    hostname,
    path: pathname,
    query: Object.fromEntries(searchParams),
    body,
  }
  const { host: _host, ...signed } = (
    await signer.sign({ ...request, headers: { ...headers, ...payload, host } })
  ).headers
  return signed
}

async function send(store, request) {
  const response = await fetch(request.uri, { ...request, headers: await signFor(store, request) })
  if (!response.ok) throw new Error(`the store answered ${response.status}: ${await response.text()}`)
  return response.text()
}

/** Session credentials for one location, which can write unless the catalog was asked as its reader. */
async function vend(store, location, authorization) {
  const Action =
    authorization === 'Bearer reader'
      ? ['s3:GetObject']
      : ['s3:GetObject', 's3:PutObject', 's3:DeleteObject', 's3:AbortMultipartUpload']
  const folder = location.slice(`s3://${BUCKET}/`.length)
  const Statement = [
    { Effect: 'Allow', Action, Resource: [`arn:aws:s3:::${BUCKET}/${folder}/*`] },
    {
      Effect: 'Allow',
      Action: ['s3:ListBucket'],
      Resource: [`arn:aws:s3:::${BUCKET}`],
      Condition: { StringLike: { 's3:prefix': [`${folder}/*`] } },
    },
  ]
  const Policy = JSON.stringify({ Version: '2012-10-17', Statement })
  const body = new URLSearchParams({
    Action: 'AssumeRole',
    Version: '2011-06-15',
    DurationSeconds: '900',
    Policy,
  }).toString()
  const headers = { 'content-type': 'application/x-www-form-urlencoded' }
  const xml = await send(store, { method: 'POST', uri: `${store.url}/`, headers, body, service: 'sts' })
  const read = (tag) => new RegExp(`<${tag}>([^<]+)`).exec(xml)[1]
  return {
    's3.access-key-id': read('AccessKeyId'),
    's3.secret-access-key': read('SecretAccessKey'),
    's3.session-token': read('SessionToken'),
    's3.session-token-expires-at-ms': String(Date.parse(read('Expiration'))),
  }
}
