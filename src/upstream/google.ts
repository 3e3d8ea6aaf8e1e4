// Google's tokens, from a key file or from Application Default Credentials.
import { setTimeout as sleep } from 'node:timers/promises'
import type { CatalogConfig } from '../config/catalogs.ts'
import { readTextFile } from '../config/text-file.ts'
import type { GoogleAuthConfig } from '../config/upstream-auth.ts'
import { HoldfastError } from '../errors.ts'
import { TOKEN_TIMEOUT_MS, type Token } from './renewed-token.ts'
import { signInFailed, tokenEndpointDown, tokenRefused } from './sign-in-errors.ts'

const QUOTA_PROJECT = 'x-goog-user-project'
/** For the kinds of credential whose expiry the library keeps to itself. */
const DEFAULT_LIFETIME_MS = 5 * 60_000

export function fetchGoogleToken(auth: GoogleAuthConfig, catalog: CatalogConfig): Promise<Token> {
  // The library has no timeout that covers all of its requests.
  const overdue = sleep(TOKEN_TIMEOUT_MS, undefined, { ref: false }).then(() => {
    throw signInFailed(catalog.name, 'Google did not answer in time')
  })
  return Promise.race([signIn(auth, catalog), overdue]).catch((error) => {
    throw explain(error, catalog.name)
  })
}

/** Each call makes a new client. An old one would offer a refused token again, and miss a rotated key. */
async function signIn({ keyFile, scopes }: GoogleAuthConfig, catalog: CatalogConfig): Promise<Token> {
  // The library is slow to load, and most deployments never need it.
  const { GoogleAuth } = await import('google-auth-library')
  const client = await new GoogleAuth({
    scopes,
    credentials: keyFile ? readKeyFile(keyFile) : undefined,
    // Tokens need no project. Given none, the library runs `gcloud` and calls other services to find one.
    projectId: 'unused',
  }).getClient()
  const { token } = await client.getAccessToken()
  if (!token) throw signInFailed(catalog.name, 'Google answered without a token')
  const isQuotaConfigured = Object.keys(catalog.headers).some((name) => name.toLowerCase() === QUOTA_PROJECT)
  const quotaProject = isQuotaConfigured ? undefined : client.quotaProjectId
  const expiry = client.credentials.expiry_date
  return {
    headers: { authorization: `Bearer ${token}`, ...(quotaProject && { [QUOTA_PROJECT]: quotaProject }) },
    lifetimeMs: expiry ? expiry - Date.now() : DEFAULT_LIFETIME_MS,
  }
}

/** Always an object: given nothing, the library would fall back to another identity. */
const readKeyFile = (path: string): object => Object(JSON.parse(readTextFile(path).text))

function explain(error: unknown, catalog: string): HoldfastError {
  if (error instanceof HoldfastError) return error
  // This error quotes the file, and a refusal may quote the request, so neither is kept as a cause.
  if (error instanceof SyntaxError) return signInFailed(catalog, 'its Google credentials are not valid JSON')
  const { response, config } = Object(error)
  if (response) return tokenRefused(catalog, response.status, response.data)
  if (config) return tokenEndpointDown(catalog, error)
  const why = 'it found no usable Google credentials. Check keyFile or GOOGLE_APPLICATION_CREDENTIALS'
  return signInFailed(catalog, why, error)
}
