// Callers see these messages, so they hold no address and no free text from the token endpoint.
import { HoldfastError, type Reason } from '../errors.ts'

/** From RFC 6749 and RFC 8707. Anything else in `error` could be an echo of the secret. */
const OAUTH_ERRORS: readonly unknown[] = [
  'invalid_request',
  'invalid_client',
  'invalid_grant',
  'invalid_scope',
  'invalid_target',
  'unauthorized_client',
  'unsupported_grant_type',
  'access_denied',
  'server_error',
  'temporarily_unavailable',
]

export function signInFailed(catalog: string, why: string, cause?: unknown): HoldfastError {
  return failure('upstream_failed', catalog, why, cause)
}

/** The token endpoint answered, with no token. */
export function tokenRefused(catalog: string, status: number, body: unknown): HoldfastError {
  if (status === 429)
    return failure('too_many_requests', catalog, 'the token endpoint answered 429. Try again later')
  const { error } = Object(body)
  const detail = OAUTH_ERRORS.includes(error) ? `(${error})` : 'without a token'
  return signInFailed(catalog, `the token endpoint answered ${status} ${detail}`)
}

export function tokenEndpointSilent(catalog: string, error: unknown): HoldfastError {
  const { name, code, cause } = Object(error)
  const why = name === 'TimeoutError' ? 'timed out' : (cause?.code ?? code)
  const shown = typeof why === 'string' ? why : 'no response'
  return signInFailed(catalog, `the token endpoint did not answer (${shown})`, error)
}

function failure(reason: Reason, catalog: string, why: string, cause?: unknown): HoldfastError {
  const message = `Holdfast could not get its token for the catalog behind ${catalog}: ${why}.`
  return new HoldfastError(reason, message, { cause })
}
