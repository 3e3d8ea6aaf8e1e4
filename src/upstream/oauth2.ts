// The client credentials grant, with the form fields that Iceberg's own `OAuth2Util` sends.
import { type Dispatcher, fetch } from 'undici'
import { z } from 'zod'
import type { CatalogConfig } from '../config/catalogs.ts'
import type { OAuth2Auth } from '../config/upstream-auth.ts'
import { HoldfastError } from '../errors.ts'
import { outboundFetch } from '../outbound.ts'
import { TOKEN_TIMEOUT_MS, type Token } from './renewed-token.ts'
import { tokenEndpointDown, tokenRefused } from './sign-in-errors.ts'

const DEFAULT_LIFETIME_SECONDS = 3600
/** A catalog's `headers` must not change how the form is read, or who is signing in. */
const FORM_HEADERS = /^(content-type|authorization)$/i

const tokenSchema = z.object({
  access_token: z.string().regex(/^[!-~]+$/),
  expires_in: z.coerce.number().nullish(),
})

export async function fetchOAuth2Token(
  auth: OAuth2Auth,
  catalog: CatalogConfig,
  pool: Dispatcher,
): Promise<Token> {
  const response = await requestToken(auth, catalog, pool).catch((error) => {
    throw error instanceof HoldfastError ? error : tokenEndpointDown(catalog.name, error)
  })
  // A parser's error quotes its input, so it is dropped.
  const body = await response.json().catch(() => undefined)
  const token = tokenSchema.safeParse(body).data
  if (!response.ok || !token) throw tokenRefused(catalog.name, response.status, body)
  return {
    headers: { authorization: `Bearer ${token.access_token}` },
    lifetimeMs: (token.expires_in ?? DEFAULT_LIFETIME_SECONDS) * 1000,
  }
}

async function requestToken(auth: OAuth2Auth, catalog: CatalogConfig, pool: Dispatcher) {
  const url = new URL(auth.tokenUrl ?? `${catalog.url}/v1/oauth/tokens`)
  const request = {
    method: 'POST',
    body: formOf(auth),
    // Following one would take the secret somewhere else.
    redirect: 'manual',
    signal: AbortSignal.timeout(TOKEN_TIMEOUT_MS),
  } as const
  // The catalog's headers may hold keys, and its certificate is for it alone.
  if (url.origin !== new URL(catalog.url).origin) return outboundFetch(url, request)
  // Polaris finds the realm of a token request by a header, as it does for every other request.
  const headers = Object.entries(catalog.headers).filter(([name]) => !FORM_HEADERS.test(name))
  return fetch(url, { ...request, headers, dispatcher: pool })
}

function formOf({ clientId, clientSecret, scope, audience, resource }: OAuth2Auth): URLSearchParams {
  return new URLSearchParams({
    grant_type: 'client_credentials',
    // Snowflake Horizon refuses a request that has one.
    ...(clientId && { client_id: clientId }),
    client_secret: clientSecret,
    scope,
    ...(audience && { audience }),
    ...(resource && { resource }),
  })
}
