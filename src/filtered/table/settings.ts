// What points a client's S3 reader at Holdfast. A load's settings override the client's own and the catalog's.
import type { Credential } from '../credentials.ts'

export const REGION = 'us-east-1'
/** The first answer about a snapshot comes only once its files are rewritten. */
export const FIRST_ANSWER_MS = 600_000

export interface Access {
  readonly endpoint: string
  readonly refreshEndpoint: string
  readonly credential: Credential
  readonly expires: number
}

export const credentialSettings = ({ endpoint, refreshEndpoint, credential, expires }: Access) => ({
  's3.endpoint': endpoint,
  's3.path-style-access': 'true',
  's3.region': REGION,
  'client.region': REGION,
  's3.access-key-id': credential.accessKeyId,
  's3.secret-access-key': credential.secretAccessKey,
  's3.session-token': credential.sessionToken,
  's3.session-token-expires-at-ms': String(expires),
  'client.refresh-credentials-endpoint': refreshEndpoint,
})

export const CLIENT_SETTINGS = {
  // Iceberg's Java client.
  'io-impl': 'org.apache.iceberg.aws.s3.S3FileIO',
  'client.credentials-provider': '',
  's3.remote-signing-enabled': 'false',
  's3.sse.type': 'none',
  'http-client.apache.socket-timeout-ms': String(FIRST_ANSWER_MS),
  'http-client.urlconnection.socket-timeout-ms': String(FIRST_ANSWER_MS),
  // PyIceberg.
  's3.signer': '',
  's3.force-virtual-addressing': 'false',
  's3.request-timeout': String(FIRST_ANSWER_MS / 1000),
}
