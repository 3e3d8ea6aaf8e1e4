// How Holdfast, and its command line, reach an identity provider.
import * as openid from 'openid-client'
import { z } from 'zod'
import { messageOf } from '../errors.ts'
import { outboundFetch } from '../outbound.ts'

const DISCOVERY_TIMEOUT_MS = 5000
const GRANT_TIMEOUT_S = 10

const metadataSchema = z.object({ issuer: z.string(), jwks_uri: z.url() }).catchall(z.json())

export async function discover(issuer: string): Promise<z.output<typeof metadataSchema>> {
  const url = `${issuer.replace(/\/$/, '')}/.well-known/openid-configuration`
  const response = await outboundFetch(url, { signal: AbortSignal.timeout(DISCOVERY_TIMEOUT_MS) })
  if (!response.ok) throw new Error(`${url} answered ${response.status}`)
  const metadata = metadataSchema.safeParse(await response.json().catch(() => undefined)).data
  if (!metadata) throw new Error(`${url} is not an OpenID configuration`)
  if (metadata.issuer !== issuer) throw new Error(`discovery names another issuer, ${metadata.issuer}`)
  return metadata
}

/** A client as it is registered at a provider. Without a secret, it is a public one. */
export interface Registration {
  readonly issuer: string
  readonly clientId: string
  readonly clientSecret?: string | undefined
  /** In milliseconds. */
  readonly clockTolerance: number
}

/** What `openid-client` needs to run a flow as this client. */
export async function connect(registration: Registration): Promise<openid.Configuration> {
  const { issuer, clientId, clientSecret, clockTolerance } = registration
  const client = new openid.Configuration(
    await discover(issuer),
    clientId,
    { [openid.clockTolerance]: clockTolerance / 1000 },
    clientSecret ? basicAuth(clientId, clientSecret) : openid.None(),
  )
  client[openid.customFetch] = outboundFetch as openid.CustomFetch
  client.timeout = GRANT_TIMEOUT_S
  if (new URL(issuer).protocol === 'http:') openid.allowInsecureRequests(client)
  return client
}

/** The library's own also escapes `-`, `_` and `.`, which fails at a provider that does not decode them. */
function basicAuth(...credentials: [id: string, secret: string]): openid.ClientAuth {
  const value = `Basic ${btoa(credentials.map(encodeURIComponent).join(':'))}`
  return (_server, _client, _body, headers) => headers.set('authorization', value)
}

/** The provider's error code, if `error` is its refusal and not a failure to reach it. */
export function refusalIn(error: unknown): string | undefined {
  if (error instanceof openid.WWWAuthenticateChallengeError) return 'invalid_client'
  return isOAuthError(error) ? error.error : undefined
}

/** The same with the provider's description. That may quote the request, so use it only where none has a secret. */
export const describedRefusalIn = (error: unknown): string | undefined =>
  isOAuthError(error) && error.error_description
    ? `${error.error} (${error.error_description})`
    : refusalIn(error)

const isOAuthError = (error: unknown) =>
  error instanceof openid.ResponseBodyError || error instanceof openid.AuthorizationResponseError

/** Both `fetch` and `openid-client` wrap the useful message in a general one. */
export const detailOf = (error: unknown): string =>
  messageOf(error instanceof Error && error.cause instanceof Error ? error.cause : error)
